#include "core/layers/layers.h"
#include "core/random.h"

#include <assert.h>

/* to (+)= mask·from. The mask is not stored: backward draws the same random numbers again. */
static void apply_mask(real *to, bool add, const real *from, const Layer *layer,
                       const Chunk *chunk) {
    double rate = ((const DropoutLayer *)layer)->rate;
    for (int n = 0; n < chunk->examples; n++) {
        Random random = random_stream(chunk->seed, layer->name, chunk->epoch, chunk->positions[n]);
        for (size_t i = 0; i < shape_size(layer->shape); i++, to++, from++) {
            real kept = *from * (random_uniform(&random) < rate ? 0 : 1 / (1 - rate));
            *to = add ? *to + kept : kept;
        }
    }
}

static void forward(Layer *layer, const Chunk *chunk) {
    apply_mask(layer->output, false, input_of(layer)->output, layer, chunk);
}

static void backward(Layer *layer, const Chunk *chunk) {
    apply_mask(input_of(layer)->gradient, layer->inputs[0].adds_gradient, layer->gradient, layer,
               chunk);
}

Layer *dropout_layer(Layer *input, const char *name, double rate) {
    static const LayerType TYPE = {LAYER_DROPOUT, NULL,        forward,
                                   backward,      PHASE_OTHER, .in_place = true};
    const Net *net = input->net;
    if (rate == 0 || net->settings.mode != NET_TRAIN)
        return input;
    for (int i = 0; i < net->count; i++) /* two layers of one name would draw the same mask */
        assert(strcmp(net->layers[i]->name, name) != 0);
    input = cast_layer(input, PRECISION_FULL);
    DropoutLayer *dropout = net_add(input, &TYPE, sizeof *dropout, name, input->shape);
    dropout->rate = rate;
    return &dropout->layer;
}
