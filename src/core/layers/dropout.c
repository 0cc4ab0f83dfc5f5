#include "core/layers/layers.h"
#include "core/random.h"

typedef struct {
    Layer layer;
    double rate;
} Dropout;

/* The mask is a function of the example's position, so backward draws it again. */
static void mask(real *to, const real *from, const Layer *layer, const Chunk *chunk) {
    double rate = ((const Dropout *)layer)->rate;
    for (int n = 0; n < chunk->examples; n++) {
        Random random = random_stream(chunk->seed, "dropout", chunk->epoch, chunk->positions[n]);
        for (size_t i = 0; i < shape_size(layer->shape); i++)
            *to++ = *from++ * (random_uniform(&random) < rate ? 0 : 1 / (1 - rate));
    }
}

static void forward(Layer *layer, const Chunk *chunk) {
    mask(layer->output, layer->input->output, layer, chunk);
}

static void backward(Layer *layer, const Chunk *chunk) {
    mask(layer->input->gradient, layer->gradient, layer, chunk);
}

Layer *dropout_layer(Layer *input, double rate) {
    static const LayerType TYPE = {NULL, forward, backward, PHASE_OTHER, .in_place = true};
    if (rate == 0 || input->net->settings.mode != NET_TRAIN)
        return input;
    Dropout *dropout = net_add(input, &TYPE, sizeof *dropout, "dropout", input->shape);
    dropout->rate = rate;
    return &dropout->layer;
}
