/* Nearest resizing and concatenation, as in a U-Net's decoder block. Each output pixel is a copy of
 * the nearest input pixel's channels, followed by those of the same pixel of each further input. */
#include "core/layers/layers.h"

/* The input's row (axis 0) or column (axis 1) for the output's, with PyTorch's rounding. */
static int nearest(const Layer *layer, int axis, int index) {
    Shape in = input_of(layer)->shape, out = layer->shape;
    int size = axis ? in.width : in.height;
    real ratio = resize_ratio(size, axis ? out.width : out.height,
                              ((const ResizeLayer *)layer)->spec.scale[axis]);
    return min_int((int)((real)index * ratio), size - 1);
}

static void *pixel_of(const Layer *layer, void *values, size_t row, int column) {
    return value_at(layer, values, (row * layer->shape.width + column) * layer->shape.channels);
}

/* Rows are counted through all the chunk's examples. */
static size_t input_row(const Layer *layer, int row) {
    int in = input_of(layer)->shape.height, out = layer->shape.height;
    return (size_t)(row / out) * in + nearest(layer, 0, row % out);
}

static void forward(Layer *layer, const Chunk *chunk) {
    const Layer *input = input_of(layer);
    size_t value_bytes = precision_bytes(layer->precision);
    size_t first_bytes = input->shape.channels * value_bytes;
#pragma omp parallel for
    for (int row = 0; row < chunk->examples * layer->shape.height; row++) {
        size_t source = input_row(layer, row);
        for (int j = 0; j < layer->shape.width; j++) {
            char *y = pixel_of(layer, layer->output, row, j);
            int column = nearest(layer, 1, j);
            memcpy(y, pixel_of(input, input->output, source, column), first_bytes);
            y += first_bytes;
            for (int n = 1; n < layer->input_count; n++) {
                const Layer *appended = layer->inputs[n].layer;
                y = mempcpy(y, pixel_of(appended, appended->output, row, j),
                            appended->shape.channels * value_bytes);
            }
        }
    }
}

/* Each thread needs a row of the input, and a pixel of the output, in full precision. */
static void plan(Layer *layer) {
    Shape in = input_of(layer)->shape;
    net_reserve_scratch(layer->net, (size_t)in.width * in.channels + layer->shape.channels);
}

/* Gives each appended input its channels of one pixel's dy. `values` is scratch memory. */
static void split_gradient(const Layer *layer, size_t row, int column, real *values) {
    void *dy = pixel_of(layer, layer->gradient, row, column);
    for (int n = layer->input_count - 1, first = layer->shape.channels; n > 0; n--) {
        const Layer *appended = layer->inputs[n].layer;
        int channels = appended->shape.channels;
        first -= channels;
        if (!appended->gradient)
            continue;
        kernels_of(layer)->to_reals(values, false, value_at(layer, dy, first), channels);
        kernels_of(layer)->from_reals(pixel_of(appended, appended->gradient, row, column),
                                      layer->inputs[n].adds_gradient, values, channels);
    }
}

/* Gives one row of the input the sum of its copies' gradients, and the appended inputs those of the
 * same output rows. */
static void backward_row(const Layer *layer, int row, real *sums) {
    const Layer *input = input_of(layer);
    const Kernels *kernels = kernels_of(layer);
    Shape in = input->shape, out = layer->shape;
    size_t channels = in.channels, row_size = in.width * channels;
    memset(sums, 0, row_size * sizeof(real));
    for (int i = 0; i < out.height; i++) {
        if (nearest(layer, 0, i) != row % in.height)
            continue;
        size_t copy = (size_t)(row / in.height) * out.height + i;
        for (int j = 0; j < out.width; j++) {
            void *dy = pixel_of(layer, layer->gradient, copy, j);
            kernels->to_reals(sums + nearest(layer, 1, j) * channels, true, dy, channels);
            split_gradient(layer, copy, j, sums + row_size);
        }
    }
    if (input->gradient)
        kernels->from_reals(pixel_of(input, input->gradient, row, 0),
                            layer->inputs[0].adds_gradient, sums, row_size);
}

static void backward(Layer *layer, const Chunk *chunk) {
    const Workspace *workspace = &layer->net->workspace;
    int rows = chunk->examples * input_of(layer)->shape.height;
#pragma omp parallel for
    for (int thread = 0; thread < workspace->threads; thread++)
        for (int row = share_start(rows, thread, workspace->threads);
             row < share_start(rows, thread + 1, workspace->threads); row++)
            backward_row(layer, row, workspace->scratch + thread * workspace->size);
}

Layer *upsample_layer(Layer *input, const char *name, ResizeSpec spec) {
    static const LayerType TYPE = {LAYER_UPSAMPLE, plan,        forward,
                                   backward,       PHASE_OTHER, .recompute = forward};
    ResizeLayer *resize = net_add(input, &TYPE, sizeof *resize, name,
                                  (Shape){spec.height, spec.width, input->shape.channels});
    resize->spec = spec;
    return &resize->layer;
}

void upsample_append(Layer *upsample, Layer *appended) {
    assert(appended->shape.height == upsample->shape.height &&
           appended->shape.width == upsample->shape.width);
    upsample->shape.channels += appended->shape.channels;
    layer_add_input(upsample, appended);
}
