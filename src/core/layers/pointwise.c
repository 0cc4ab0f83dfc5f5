/* y = activation(x·scale + bias + skip), on the norms' kernels. The scale is one number, and the
 * bias one number or one for each channel. */
#include "core/layers/pieces.h"

static void plan(Layer *layer) {
    size_t channels = layer->shape.channels, pieces = count_pieces(layer, layer->net->capacity);
    layer->state_size = 3 * channels * sizeof(real);
    net_reserve_scratch(layer->net, 2 * channels * pieces * (sizeof(double) / sizeof(real)));
}

static Affine affine_of(const Layer *layer) {
    real *zeros = layer->state, *scale = zeros + layer->shape.channels;
    return (Affine){zeros, scale, scale + layer->shape.channels};
}

static real value_for_channel(const Layer *layer, const Tensor *tensor, int c, real if_absent) {
    return tensor ? parameter_of(layer, tensor)[c % tensor->size] : if_absent;
}

static void forward(Layer *layer, const Chunk *chunk) {
    const PointwiseLayer *pointwise = (PointwiseLayer *)layer;
    Affine affine = affine_of(layer);
    for (int c = 0; c < layer->shape.channels; c++) {
        affine.mean[c] = 0;
        affine.scale[c] = value_for_channel(layer, pointwise->scale, c, 1);
        affine.shift[c] = value_for_channel(layer, pointwise->bias, c, 0);
    }
    if (input_of(layer)->folded) {
        const void *skip = skip_of(layer) ? skip_of(layer)->output : NULL;
        conv_run(
            input_of(layer), chunk, layer->output,
            &(Epilogue){affine.scale, affine.shift, skip, layer->activation == ACTIVATION_RELU});
        return;
    }
#pragma omp parallel for
    for (int i = 0; i < count_pieces(layer, chunk->examples); i++) {
        Piece piece = piece_of(layer, i);
        kernels_of(layer)->apply(output_at(layer, piece), output_at(input_of(layer), piece), affine,
                                 output_at(skip_of(layer), piece), relu_at(layer, piece),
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
    real *zeros = affine_of(layer).mean;
#pragma omp parallel for
    for (int i = 0; i < pieces; i++) {
        Piece piece = piece_of(layer, i);
        void *dy = gradient_at(layer, piece);
        Relu relu = relu_at(layer, piece);
        kernels->sum_gradients((Sums){dy_sums + i * channels, dy_x_sums + i * channels}, dy, relu,
                               saved_input_at(layer, piece), zeros, piece.shape);
        if (input_of(layer)->gradient)
            kernels->apply_gradient(
                gradient_at(input_of(layer), piece), layer->inputs[0].adds_gradient, dy, relu,
                affine_of(layer).scale, dy, (Affine){zeros, zeros, zeros}, piece.shape);
    }
    add_to_gradient(layer, pointwise->bias, dy_sums, cells);
    add_to_gradient(layer, pointwise->scale, dy_x_sums, cells);
}

static Layer *add_layer(Layer *input, const char *name, Tensor *scale, Tensor *bias, Tail tail) {
    static const LayerType TYPE = {LAYER_POINTWISE,   plan,        forward,
                                   backward,          PHASE_NORMS, .in_place = true,
                                   .takes_skip = true};
    PointwiseLayer *pointwise = net_add(input, &TYPE, sizeof *pointwise, name, input->shape);
    Layer *layer = &pointwise->layer;
    pointwise->scale = scale;
    pointwise->bias = bias;
    layer->activation = tail.activation;
    layer_add_input(layer, tail.skip);
    layer->reads_input = tensor_is_trainable(scale);
    layer->trainable = layer->reads_input || tensor_is_trainable(bias);
    layer->foldable = true;
    return layer;
}

static Tensor *declare_scalar(Net *net, const char *layer, const char *name, double initial) {
    Tensor scalar = {(char *)name, .rank = 1, .shape = {1}, .initial.constant = initial,
                     .slow = true};
    return name ? registry_declare(net->registry, layer, scalar) : NULL;
}

Layer *pointwise_layer(Layer *input, const char *name, const char *scale, const char *bias,
                       Tail tail) {
    Tensor *scale_tensor = declare_scalar(input->net, name, scale, 1);
    return add_layer(input, name, scale_tensor, declare_scalar(input->net, name, bias, 0), tail);
}

Layer *bias_layer(Layer *conv, Tail tail) {
    assert(as_conv(conv));
    Tensor *bias = ((ConvLayer *)conv)->bias =
        registry_declare(conv->net->registry, conv->name,
                         (Tensor){"bias", .rank = 1, .shape = {conv->shape.channels}});
    return add_layer(conv, conv->name, NULL, bias, tail);
}
