/* Max pooling and average pooling. */
#include "core/layers/layers.h"

#include <string.h>

static Shape halved(Shape in) {
    return (Shape){divide_up(in.height, 2), divide_up(in.width, 2), in.channels};
}

/* The state is shaped as the output, and says which pixel each window chose: return_indices. */
static void max_plan(Layer *layer) {
    size_t values = layer->runs_backward ? layer->net->capacity * shape_size(layer->shape) : 0;
    layer->state_size = values * precision_bytes(layer->precision);
}

static void *choices_of(const Layer *layer, int n) {
    return layer->runs_backward ? value_at(layer, layer->state, n * shape_size(layer->shape))
                                : NULL;
}

static void max_forward(Layer *layer, const Chunk *chunk) {
    Shape in = input_of(layer)->shape, out = layer->shape;
#pragma omp parallel for collapse(2)
    for (int n = 0; n < chunk->examples; n++)
        for (int row = 0; row < out.height; row++)
            kernels_of(layer)->max_pool(output_of(layer, n), choices_of(layer, n),
                                        output_of(input_of(layer), n), in, out, row);
}

static void max_backward(Layer *layer, const Chunk *chunk) {
    Shape in = input_of(layer)->shape, out = layer->shape;
#pragma omp parallel for collapse(2)
    for (int n = 0; n < chunk->examples; n++)
        for (int row = 0; row < in.height; row++)
            kernels_of(layer)->max_pool_backward(
                output_gradient_of(input_of(layer), n), layer->inputs[0].adds_gradient,
                output_gradient_of(layer, n), choices_of(layer, n), in, out, row);
}

Layer *max_pool_layer(Layer *input) {
    static const LayerType TYPE = {LAYER_MAX_POOL, max_plan, max_forward, max_backward,
                                   .phase = PHASE_OTHER};
    return net_add(input, &TYPE, sizeof(Layer), "maxpool", halved(input->shape));
}

/* The input pixels that one output pixel averages. Windows do not overlap. */
typedef struct {
    int top, left, height, width;
} Window;

static Window window_of(const Layer *layer, int pixel) {
    Shape in = input_of(layer)->shape;
    if (layer->type->kind == LAYER_GLOBAL_POOL)
        return (Window){0, 0, in.height, in.width};
    int top = pixel / layer->shape.width * 2, left = pixel % layer->shape.width * 2;
    return (Window){top, left, min_int(2, in.height - top), min_int(2, in.width - left)};
}

/* For one example: adds each window's mean of x to y, or with `to_x` spreads y over its window. */
static void add_windows(const Layer *layer, real *x, real *y, bool to_x) {
    Shape in = input_of(layer)->shape;
    for (int pixel = 0; pixel < layer->shape.height * layer->shape.width;
         pixel++, y += in.channels) {
        Window window = window_of(layer, pixel);
        real share = (real)1 / (window.height * window.width);
        for (ptrdiff_t i = window.top; i < window.top + window.height; i++)
            for (int j = window.left; j < window.left + window.width; j++) {
                real *inside = x + (i * in.width + j) * in.channels;
                real *to = to_x ? inside : y, *from = to_x ? y : inside;
                for (int c = 0; c < in.channels; c++)
                    to[c] += share * from[c];
            }
    }
}

static void average_forward(Layer *layer, const Chunk *chunk) {
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++) {
        real *y = output_of(layer, n);
        memset(y, 0, shape_size(layer->shape) * sizeof(real));
        add_windows(layer, output_of(input_of(layer), n), y, false);
    }
}

static void average_backward(Layer *layer, const Chunk *chunk) {
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        add_windows(layer, input_gradient_to_add_to(layer, n), output_gradient_of(layer, n), true);
}

Layer *average_pool_layer(Layer *input) {
    static const LayerType TYPE = {LAYER_AVERAGE_POOL, NULL, average_forward, average_backward,
                                   .phase = PHASE_OTHER};
    Layer *full = cast_layer(input, PRECISION_FULL);
    return net_add(full, &TYPE, sizeof(Layer), "pool", halved(input->shape));
}

Layer *global_pool_layer(Layer *input) {
    static const LayerType TYPE = {LAYER_GLOBAL_POOL, NULL, average_forward, average_backward,
                                   .phase = PHASE_OTHER};
    Layer *full = cast_layer(input, PRECISION_FULL);
    return net_add(full, &TYPE, sizeof(Layer), "avgpool", (Shape){1, 1, input->shape.channels});
}
