/* Max pooling and average pooling. */
#include "core/layers/layers.h"

#include <string.h>

static void max_forward(Layer *layer, const Chunk *chunk) {
    Shape in = layer->input->shape, out = layer->shape;
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        layer->net->settings.kernels.max_pool(example_of(layer->output, out, n),
                                              example_of(layer->input->output, in, n), in, out);
}

static void max_backward(Layer *layer, const Chunk *chunk) {
    Shape in = layer->input->shape, out = layer->shape;
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        layer->net->settings.kernels.max_pool_backward(
            input_gradient_to_add_to(layer, n), example_of(layer->gradient, out, n),
            example_of(layer->input->output, in, n), example_of(layer->output, out, n), in, out);
}

Layer *max_pool_layer(Layer *input) {
    static const LayerType TYPE = {LAYER_MAX_POOL, NULL,        max_forward,
                                   max_backward,   PHASE_OTHER, .can_add_gradient = true};
    Shape in = input->shape;
    Layer *layer = net_add(input, &TYPE, sizeof *layer, "maxpool",
                           (Shape){divide_up(in.height, 2), divide_up(in.width, 2), in.channels});
    layer->reads_input = layer->reads_output = true;
    return layer;
}

static void global_forward(Layer *layer, const Chunk *chunk) {
    Shape in = layer->input->shape;
    int pixels = in.height * in.width;
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++) {
        const real *x = example_of(layer->input->output, in, n);
        real *y = example_of(layer->output, layer->shape, n);
        memset(y, 0, in.channels * sizeof(real));
        for (int pixel = 0; pixel < pixels; pixel++, x += in.channels)
            for (int c = 0; c < in.channels; c++)
                y[c] += x[c];
        for (int c = 0; c < in.channels; c++)
            y[c] /= pixels;
    }
}

static void global_backward(Layer *layer, const Chunk *chunk) {
    Shape in = layer->input->shape;
    int pixels = in.height * in.width;
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++) {
        const real *dy = example_of(layer->gradient, layer->shape, n);
        real *dx = input_gradient_to_add_to(layer, n), share = (real)1 / pixels;
        for (int pixel = 0; pixel < pixels; pixel++, dx += in.channels)
            for (int c = 0; c < in.channels; c++)
                dx[c] += share * dy[c];
    }
}

Layer *global_pool_layer(Layer *input) {
    static const LayerType TYPE = {LAYER_GLOBAL_POOL, NULL,        global_forward,
                                   global_backward,   PHASE_OTHER, .can_add_gradient = true};
    return net_add(input, &TYPE, sizeof(Layer), "avgpool", (Shape){1, 1, input->shape.channels});
}
