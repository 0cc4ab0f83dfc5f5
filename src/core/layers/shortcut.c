#include "core/layers/layers.h"

#include <string.h>

/* Within one example: where an output pixel lies in x, and where x's channels lie in y. */
static size_t input_offset(const Layer *layer, size_t pixel) {
    Shape in = input_of(layer)->shape;
    size_t stride = ((const ShortcutLayer *)layer)->stride, width = layer->shape.width;
    return (pixel / width * in.width + pixel % width) * stride * in.channels;
}

static size_t output_offset(const Layer *layer, size_t pixel) {
    size_t channels = layer->shape.channels;
    return pixel * channels + (channels - input_of(layer)->shape.channels) / 2;
}

static void forward(Layer *layer, const Chunk *chunk) {
    size_t value_bytes = precision_bytes(layer->precision);
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++) {
        void *x = output_of(input_of(layer), n), *y = output_of(layer, n);
        memset(y, 0, shape_size(layer->shape) * value_bytes);
        for (int pixel = 0; pixel < layer->shape.height * layer->shape.width; pixel++)
            memcpy(value_at(layer, y, output_offset(layer, pixel)),
                   value_at(layer, x, input_offset(layer, pixel)),
                   input_of(layer)->shape.channels * value_bytes);
    }
}

/* Each thread needs a pixel of the input, in full precision. */
static void plan(Layer *layer) {
    net_reserve_scratch(layer->net, input_of(layer)->shape.channels);
}

static void backward_example(const Layer *layer, int n, real *values) {
    const Kernels *kernels = kernels_of(layer);
    void *dx = input_gradient_to_add_to(layer, n), *dy = output_gradient_of(layer, n);
    int channels = input_of(layer)->shape.channels;
    for (int pixel = 0; pixel < layer->shape.height * layer->shape.width; pixel++) {
        kernels->to_reals(values, false, value_at(layer, dy, output_offset(layer, pixel)),
                          channels);
        kernels->from_reals(value_at(layer, dx, input_offset(layer, pixel)), true, values,
                            channels);
    }
}

static void backward(Layer *layer, const Chunk *chunk) {
    const Workspace *workspace = &layer->net->workspace;
#pragma omp parallel for
    for (int thread = 0; thread < workspace->threads; thread++)
        for (int n = thread; n < chunk->examples; n += workspace->threads)
            backward_example(layer, n, workspace->scratch + thread * workspace->size);
}

Layer *shortcut_layer(Layer *input, int channels, int stride) {
    static const LayerType TYPE = {LAYER_SHORTCUT, plan, forward, backward, .phase = PHASE_OTHER};
    Shape in = input->shape;
    ShortcutLayer *shortcut =
        net_add(input, &TYPE, sizeof *shortcut, "shortcut",
                (Shape){divide_up(in.height, stride), divide_up(in.width, stride), channels});
    shortcut->stride = stride;
    return &shortcut->layer;
}
