/* Padding, cropping and subsampling: each output pixel is a copy of an input pixel, or zeros. */
#include "core/layers/layers.h"

/* The channels that an output pixel shares with an input pixel, as offsets within one example. */
typedef struct {
    size_t x, y;
    int count; /* 0 in the padding */
} Run;

static Run run_of(const Layer *layer, int pixel) {
    const PadSpec *spec = &((const PadLayer *)layer)->spec;
    Shape in = input_of(layer)->shape, out = layer->shape;
    ptrdiff_t i = (ptrdiff_t)(pixel / out.width - spec->before.height) * spec->stride;
    ptrdiff_t j = (ptrdiff_t)(pixel % out.width - spec->before.width) * spec->stride;
    int cropped = max_int(-spec->before.channels, 0), zeros = max_int(spec->before.channels, 0);
    int count = min_int(in.channels - cropped, out.channels - zeros);
    if (i < 0 || i >= in.height || j < 0 || j >= in.width || count <= 0)
        return (Run){0};
    return (Run){(i * in.width + j) * in.channels + cropped, (size_t)pixel * out.channels + zeros,
                 count};
}

static void forward(Layer *layer, const Chunk *chunk) {
    size_t value_bytes = precision_bytes(layer->precision);
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++) {
        void *x = output_of(input_of(layer), n), *y = output_of(layer, n);
        memset(y, 0, shape_size(layer->shape) * value_bytes);
        for (int pixel = 0; pixel < layer->shape.height * layer->shape.width; pixel++) {
            Run run = run_of(layer, pixel);
            memcpy(value_at(layer, y, run.y), value_at(layer, x, run.x), run.count * value_bytes);
        }
    }
}

/* Each thread needs a pixel of the input, in full precision. */
static void plan(Layer *layer) {
    net_reserve_scratch(layer->net, input_of(layer)->shape.channels);
}

static void backward_example(const Layer *layer, int n, real *values) {
    void *dx = input_gradient_to_add_to(layer, n), *dy = output_gradient_of(layer, n);
    for (int pixel = 0; pixel < layer->shape.height * layer->shape.width; pixel++) {
        Run run = run_of(layer, pixel);
        kernels_of(layer)->to_reals(values, false, value_at(layer, dy, run.y), run.count);
        kernels_of(layer)->from_reals(value_at(layer, dx, run.x), true, values, run.count);
    }
}

static void backward(Layer *layer, const Chunk *chunk) {
    const Workspace *workspace = &layer->net->workspace;
#pragma omp parallel for
    for (int thread = 0; thread < workspace->threads; thread++)
        for (int n = thread; n < chunk->examples; n += workspace->threads)
            backward_example(layer, n, workspace->scratch + thread * workspace->size);
}

Shape padded_shape(Shape in, PadSpec spec) {
    return (Shape){divide_up(in.height, spec.stride) + spec.before.height + spec.after.height,
                   divide_up(in.width, spec.stride) + spec.before.width + spec.after.width,
                   in.channels + spec.before.channels + spec.after.channels};
}

Layer *pad_layer(Layer *input, const char *name, PadSpec spec) {
    static const LayerType TYPE = {LAYER_PAD, plan, forward, backward, .phase = PHASE_OTHER};
    PadLayer *pad = net_add(input, &TYPE, sizeof *pad, name, padded_shape(input->shape, spec));
    pad->spec = spec;
    return &pad->layer;
}
