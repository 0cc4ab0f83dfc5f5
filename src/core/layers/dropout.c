/* Dropout of single values, of channels, or of whole examples, which is stochastic depth. */
#include "core/layers/layers.h"
#include "core/random.h"

/* to (+)= mask·from, for one example. The mask is not stored: backward draws the same random
 * numbers again. Values that lie `period` apart share a draw. */
static void apply_mask(real *to, bool add, const real *from, const Layer *layer, Random random) {
    const DropoutLayer *dropout = (const DropoutLayer *)layer;
    size_t size = shape_size(layer->shape);
    size_t period = dropout->unit == DROP_VALUES     ? size
                    : dropout->unit == DROP_CHANNELS ? (size_t)layer->shape.channels
                                                     : 1;
    for (size_t first = 0; first < period; first++) {
        double factor = random_uniform(&random) < dropout->rate ? 0 : 1 / (1 - dropout->rate);
        for (size_t i = first; i < size; i += period) {
            real kept = from[i] * factor;
            to[i] = add ? to[i] + kept : kept;
        }
    }
}

static Random stream_of(const Layer *layer, const Chunk *chunk, int n) {
    return random_stream(chunk->seed, layer->name, chunk->epoch, chunk->positions[n]);
}

static void forward(Layer *layer, const Chunk *chunk) {
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        apply_mask(output_of(layer, n), false, output_of(input_of(layer), n), layer,
                   stream_of(layer, chunk, n));
}

static void backward(Layer *layer, const Chunk *chunk) {
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        apply_mask(output_gradient_of(input_of(layer), n), layer->inputs[0].adds_gradient,
                   output_gradient_of(layer, n), layer, stream_of(layer, chunk, n));
}

Layer *dropout_layer(Layer *input, const char *name, double rate, DropUnit unit) {
    static const LayerType TYPE = {LAYER_DROPOUT, NULL,        forward,
                                   backward,      PHASE_OTHER, .in_place = true};
    if (rate == 0 || input->net->settings.mode != NET_TRAIN)
        return input;
    input = cast_layer(input, PRECISION_FULL);
    DropoutLayer *dropout = net_add(input, &TYPE, sizeof *dropout, name, input->shape);
    dropout->rate = rate;
    dropout->unit = unit;
    return &dropout->layer;
}
