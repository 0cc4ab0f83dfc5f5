/* y = activation((x − mean)·scale + bias + skip), on the norms' kernels. */
#include "core/layers/pieces.h"

static void plan(Layer *layer) {
    size_t channels = layer->shape.channels, pieces = count_pieces(layer, layer->net->capacity);
    layer->state_size = 4 * channels * sizeof(real);
    net_reserve_scratch(layer->net, 2 * channels * pieces * (sizeof(double) / sizeof(real)));
}

static Affine affine_of(const Layer *layer) {
    real *mean = layer->state, *scale = mean + layer->shape.channels;
    return (Affine){mean, scale, scale + layer->shape.channels};
}

static real *zeros_of(const Layer *layer) {
    return affine_of(layer).shift + layer->shape.channels;
}

static double constant_for_channel(const Constants *constants, int c, double if_absent) {
    return constants->count ? constants->values[c % constants->count] : if_absent;
}

static real value_for_channel(const Layer *layer, const Tensor *tensor, int c, real if_absent) {
    return tensor ? parameter_of(layer, tensor)[c % tensor->size] : if_absent;
}

static void forward(Layer *layer, const Chunk *chunk) {
    const PointwiseLayer *pointwise = (PointwiseLayer *)layer;
    Affine affine = affine_of(layer);
    for (int c = 0; c < layer->shape.channels; c++) {
        zeros_of(layer)[c] = 0;
        affine.mean[c] = constant_for_channel(&pointwise->mean, c, 0);
        affine.scale[c] = value_for_channel(layer, pointwise->scale, c,
                                            1 / constant_for_channel(&pointwise->std, c, 1));
        affine.shift[c] = value_for_channel(layer, pointwise->bias, c, 0);
    }
    if (input_of(layer)->folded) {
        run_folded(layer, chunk, affine.scale, affine.shift);
        return;
    }
#pragma omp parallel for
    for (int i = 0; i < count_pieces(layer, chunk->examples); i++) {
        Piece piece = piece_of(layer, i);
        kernels_of(layer)->apply(output_at(layer, piece), output_at(input_of(layer), piece), affine,
                                 output_at(skip_of(layer), piece), activator_at(layer, piece),
                                 piece.shape);
    }
}

/* sums: [pieces][channels]. A scalar gets them all. */
static void add_to_gradient(const Layer *layer, const Tensor *tensor, const double *sums,
                            size_t count) {
    real *gradient = gradient_of(layer, tensor);
    for (size_t first = 0; gradient && first < tensor->size; first++) {
        double total = 0;
        for (size_t i = first; i < count; i += tensor->size)
            total += sums[i];
        gradient[first] += total;
    }
}

static void backward(Layer *layer, const Chunk *chunk) {
    const PointwiseLayer *pointwise = (PointwiseLayer *)layer;
    const Kernels *kernels = kernels_of(layer);
    int pieces = count_pieces(layer, chunk->examples);
    size_t channels = layer->shape.channels, cells = pieces * channels;
    double *dy_sums = (double *)layer->net->workspace.scratch, *dy_x_sums = dy_sums + cells;
    real *zeros = zeros_of(layer);
#pragma omp parallel for
    for (int i = 0; i < pieces; i++) {
        Piece piece = piece_of(layer, i);
        void *dy = gradient_at(layer, piece);
        Activator activator = activator_at(layer, piece);
        kernels->sum_gradients((Sums){dy_sums + i * channels, dy_x_sums + i * channels, false}, dy,
                               activator, saved_input_at(layer, piece), affine_of(layer),
                               piece.shape);
        if (input_of(layer)->gradient)
            kernels->apply_gradient(
                gradient_at(input_of(layer), piece), layer->inputs[0].adds_gradient, dy, activator,
                affine_of(layer).scale, dy, (Affine){zeros, zeros, zeros}, piece.shape);
    }
    add_to_gradient(layer, pointwise->bias, dy_sums, cells);
    add_to_gradient(layer, pointwise->scale, dy_x_sums, cells);
}

Layer *pointwise_layer(Layer *input, const char *name, Tensor *scale, Tensor *bias, Tail tail) {
    static const LayerType TYPE = {LAYER_POINTWISE,   plan,        forward,
                                   backward,          PHASE_NORMS, .in_place = true,
                                   .takes_skip = true};
    PointwiseLayer *pointwise = net_add(input, &TYPE, sizeof *pointwise, name, input->shape);
    Layer *layer = &pointwise->layer;
    pointwise->scale = scale;
    pointwise->bias = bias;
    set_tail(layer, tail);
    layer->reads_input |= tensor_is_trainable(scale);
    layer->trainable = tensor_is_trainable(scale) || tensor_is_trainable(bias);
    layer->foldable = true;
    return layer;
}

Layer *normalize_layer(Layer *input, const char *name, Constants mean, Constants std, Tail tail) {
    PointwiseLayer *pointwise = (PointwiseLayer *)pointwise_layer(input, name, NULL, NULL, tail);
    pointwise->mean = mean;
    pointwise->std = std;
    pointwise->layer.foldable = false; /* an epilogue subtracts no mean */
    return &pointwise->layer;
}

Layer *bias_layer(Layer *conv, Initializer initial, Tail tail) {
    assert(as_conv(conv));
    Tensor *bias = ((ConvLayer *)conv)->bias = registry_declare(
        conv->net->registry, conv->name,
        (Tensor){"bias", .rank = 1, .shape = {conv->shape.channels}, .initial = initial});
    return pointwise_layer(conv, conv->name, NULL, bias, tail);
}
