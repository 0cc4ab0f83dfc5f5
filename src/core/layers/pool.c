/* Max pooling and average pooling, over moving windows or over an adaptive grid. */
#include "core/layers/layers.h"

#include <math.h>

/* Along one axis, the input pixels of one window, and by how many an average divides. */
typedef struct {
    int first, end, divisor;
} Span;

static Span span_of(const PoolSpec *spec, WindowAxis axis, int index, int in, int out) {
    if (spec->is_adaptive) {
        int first = share_start(in, index, out);
        int end = (int)(((int64_t)in * (index + 1) + out - 1) / out);
        return (Span){first, end, end - first};
    }
    int start = index * axis.stride - axis.before;
    int stop = min_int(start + axis.kernel, in + axis.after);
    int first = max_int(start, 0), end = min_int(stop, in);
    return (Span){first, end, spec->count_include_pad ? stop - start : end - first};
}

typedef struct {
    Span down, across;
} Box;

static Box box_of(const Layer *layer, int pixel) {
    const PoolSpec *spec = &((const PoolLayer *)layer)->spec;
    Shape in = input_of(layer)->shape, out = layer->shape;
    return (Box){span_of(spec, spec->window.down, pixel / out.width, in.height, out.height),
                 span_of(spec, spec->window.across, pixel % out.width, in.width, out.width)};
}

/* For one example: adds each window's mean of x to y, or with `to_x` spreads y over its window. */
static void add_windows(const Layer *layer, real *x, real *y, bool to_x) {
    Shape in = input_of(layer)->shape;
    for (int pixel = 0; pixel < layer->shape.height * layer->shape.width;
         pixel++, y += in.channels) {
        Box box = box_of(layer, pixel);
        real share = (real)1 / (box.down.divisor * box.across.divisor);
        for (ptrdiff_t i = box.down.first; i < box.down.end; i++)
            for (int j = box.across.first; j < box.across.end; j++) {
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

/* The state is shaped as the output, and says which pixel each window chose: return_indices. */
static void max_plan(Layer *layer) {
    layer->state_size = layer->net->capacity * shape_size(layer->shape) * sizeof(int);
}

/* The first maximum wins. So does a NaN, so that divergence shows. */
static void max_forward(Layer *layer, const Chunk *chunk) {
    int pixels = layer->shape.height * layer->shape.width, width = input_of(layer)->shape.width;
    ptrdiff_t channels = layer->shape.channels;
#pragma omp parallel for
    for (int index = 0; index < chunk->examples * pixels; index++) {
        const real *image = output_of(input_of(layer), index / pixels);
        real *y = (real *)layer->output + index * channels;
        int *choices = (int *)layer->state + index * channels;
        Box box = box_of(layer, index % pixels);
        for (int c = 0; c < channels; c++) {
            y[c] = -INFINITY;
            choices[c] = box.down.first * width + box.across.first;
        }
        for (int i = box.down.first; i < box.down.end; i++)
            for (int at = i * width + box.across.first; at < i * width + box.across.end; at++)
                for (int c = 0; c < channels; c++) {
                    real x = image[at * channels + c];
                    bool wins = x > y[c] || isnan(x);
                    choices[c] = wins ? at : choices[c];
                    y[c] = wins ? x : y[c];
                }
    }
}

static void max_backward(Layer *layer, const Chunk *chunk) {
    size_t size = shape_size(layer->shape), channels = layer->shape.channels;
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++) {
        real *dx = input_gradient_to_add_to(layer, n), *dy = output_gradient_of(layer, n);
        const int *choices = (int *)layer->state + n * size;
        for (size_t pixel = 0; pixel < size; pixel += channels)
            for (size_t c = 0; c < channels; c++)
                dx[choices[pixel + c] * channels + c] += dy[pixel + c];
    }
}

/* ResNet's MaxPool2d(3, 2, 1) has kernels of its own, whose choices are stored as activations. */
static bool is_resnets(PoolSpec spec) {
    const Window resnets = square_window(3, 2, 1);
    return spec.is_max && !spec.is_adaptive && !spec.ceil_mode &&
           memcmp(&spec.window, &resnets, sizeof resnets) == 0;
}

static void resnet_plan(Layer *layer) {
    size_t values = layer->runs_backward ? layer->net->capacity * shape_size(layer->shape) : 0;
    layer->state_size = values * precision_bytes(layer->precision);
}

static void *choices_of(const Layer *layer, int n) {
    return layer->runs_backward ? value_at(layer, layer->state, n * shape_size(layer->shape))
                                : NULL;
}

static void resnet_forward(Layer *layer, const Chunk *chunk) {
    Shape in = input_of(layer)->shape, out = layer->shape;
#pragma omp parallel for collapse(2)
    for (int n = 0; n < chunk->examples; n++)
        for (int row = 0; row < out.height; row++)
            kernels_of(layer)->max_pool(output_of(layer, n), choices_of(layer, n),
                                        output_of(input_of(layer), n), in, out, row);
}

static void resnet_backward(Layer *layer, const Chunk *chunk) {
    Shape in = input_of(layer)->shape, out = layer->shape;
#pragma omp parallel for collapse(2)
    for (int n = 0; n < chunk->examples; n++)
        for (int row = 0; row < in.height; row++)
            kernels_of(layer)->max_pool_backward(
                output_gradient_of(input_of(layer), n), layer->inputs[0].adds_gradient,
                output_gradient_of(layer, n), choices_of(layer, n), in, out, row);
}

/* With ceil_mode, a last window counts if it starts inside the input. */
static int count_windows(WindowAxis axis, int size, bool ceil_mode) {
    axis.after += ceil_mode ? axis.stride - 1 : 0;
    int count = window_positions(axis, size);
    return count - (ceil_mode && (count - 1) * axis.stride >= size + axis.before);
}

Shape pooled_shape(Shape in, PoolSpec spec) {
    if (spec.is_adaptive)
        return (Shape){spec.height, spec.width, in.channels};
    return (Shape){count_windows(spec.window.down, in.height, spec.ceil_mode),
                   count_windows(spec.window.across, in.width, spec.ceil_mode), in.channels};
}

Layer *pool_layer(Layer *input, const char *name, PoolSpec spec) {
    static const LayerType AVERAGE = {LAYER_POOL, NULL, average_forward, average_backward,
                                      .phase = PHASE_OTHER},
                           MAX = {LAYER_POOL, max_plan, max_forward, max_backward,
                                  .phase = PHASE_OTHER},
                           RESNET = {LAYER_POOL, resnet_plan, resnet_forward, resnet_backward,
                                     .phase = PHASE_OTHER};
    if (spec.is_adaptive && !spec.is_max && spec.height * spec.width == 1)
        return global_pool_layer(input);
    const LayerType *type = is_resnets(spec) ? &RESNET : spec.is_max ? &MAX : &AVERAGE;
    input = type == &RESNET ? input : cast_layer(input, PRECISION_FULL);
    PoolLayer *pool = net_add(input, type, sizeof *pool, name, pooled_shape(input->shape, spec));
    pool->spec = spec;
    return &pool->layer;
}
