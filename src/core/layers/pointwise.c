/* y = relu(x·scale + bias + skip), on the norms' kernels, with the same scale and shift for every
 * channel. */
#include "core/layers/layers.h"

static void plan(Layer *layer) {
    size_t channels = layer->shape.channels;
    layer->state_size = 3 * channels * sizeof(real);
    net_reserve_scratch(layer->net,
                        2 * channels * layer->net->capacity * (sizeof(double) / sizeof(real)));
}

static Affine affine_of(const Layer *layer) {
    real *zeros = layer->state, *scale = zeros + layer->shape.channels;
    return (Affine){zeros, scale, scale + layer->shape.channels};
}

static void forward(Layer *layer, const Chunk *chunk) {
    const PointwiseLayer *pointwise = (PointwiseLayer *)layer;
    Affine affine = affine_of(layer);
    for (int c = 0; c < layer->shape.channels; c++) {
        affine.mean[c] = 0;
        affine.scale[c] = pointwise->scale ? *parameter_of(layer, pointwise->scale) : 1;
        affine.shift[c] = pointwise->bias ? *parameter_of(layer, pointwise->bias) : 0;
    }
    if (layer->input->folded) {
        conv_run(layer->input, chunk, layer->output,
                 &(Epilogue){affine.scale, affine.shift, skip_of(layer, 0), layer->relu});
        return;
    }
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        layer->net->settings.kernels.apply(example_of(layer->output, layer->shape, n),
                                           example_of(layer->input->output, layer->shape, n),
                                           affine, skip_of(layer, n), (Relu){.on = layer->relu},
                                           layer->shape);
}

static void add_total(real *gradient, const double *values, size_t count) {
    double total = 0;
    for (size_t i = 0; gradient && i < count; i++)
        total += values[i];
    if (gradient)
        *gradient += total;
}

static void backward(Layer *layer, const Chunk *chunk) {
    const PointwiseLayer *pointwise = (PointwiseLayer *)layer;
    const Kernels *kernels = &layer->net->settings.kernels;
    Shape shape = layer->shape;
    size_t channels = shape.channels, cells = chunk->examples * channels;
    double *dy_sums = (double *)layer->net->workspace.scratch, *dy_x_sums = dy_sums + cells;
    real *zeros = affine_of(layer).mean;
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++) {
        real *dy = example_of(layer->gradient, shape, n);
        /* Only the scale's gradient needs x. Without a scale x is not kept, so the kernel gets dy
         * in its place, and that sum goes unused. */
        const real *x = layer->reads_input ? example_of(layer->input->output, shape, n) : dy;
        kernels->sum_gradients((Sums){dy_sums + n * channels, dy_x_sums + n * channels}, dy,
                               (Relu){.on = layer->relu}, example_of(layer->output, shape, n), x,
                               zeros, shape);
        if (layer->input->gradient)
            kernels->apply_gradient(example_of(layer->input->gradient, shape, n),
                                    layer->adds_gradient, dy, affine_of(layer).scale, dy,
                                    (Affine){zeros, zeros, zeros}, shape);
    }
    add_total(gradient_of(layer, pointwise->bias), dy_sums, cells);
    add_total(gradient_of(layer, pointwise->scale), dy_x_sums, cells);
}

static Tensor *declare_scalar(const Layer *layer, const char *name, double initial) {
    Tensor scalar = {(char *)name, .rank = 1, .shape = {1}, .initial.constant = initial,
                     .slow = true};
    return name ? registry_declare(layer->net->registry, layer->name, scalar) : NULL;
}

Layer *pointwise_layer(Layer *input, const char *name, const char *scale, const char *bias,
                       Tail tail) {
    static const LayerType TYPE = {LAYER_POINTWISE, plan,        forward,
                                   backward,        PHASE_NORMS, .can_add_gradient = true,
                                   .in_place = true};
    PointwiseLayer *pointwise = net_add(input, &TYPE, sizeof *pointwise, name, input->shape);
    Layer *layer = &pointwise->layer;
    pointwise->scale = declare_scalar(layer, scale, 1);
    pointwise->bias = declare_scalar(layer, bias, 0);
    layer->relu = layer->reads_output = tail.relu;
    layer->skip = tail.skip;
    layer->reads_input = tensor_is_trainable(pointwise->scale);
    layer->trainable = layer->reads_input || tensor_is_trainable(pointwise->bias);
    layer->foldable = true;
    return layer;
}
