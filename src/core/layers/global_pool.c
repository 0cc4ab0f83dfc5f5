/* nn.AdaptiveAvgPool2d(1). Its output has full precision, whatever its input has. */
#include "core/layers/streams.h"

static void plan(Layer *layer) {
    layer->state_size = layer->net->capacity * shape_size(layer->shape) * sizeof(real);
    if (layer->streams)
        stream_plan(input_of(layer));
}

static int count_pixels(const Layer *layer) {
    return input_of(layer)->shape.height * input_of(layer)->shape.width;
}

/* The state has room for one pixel of each example. */
static real *pixel_of(const Layer *layer, int example) {
    return (real *)layer->state + example * shape_size(layer->shape);
}

static void sum_piece(const void *input, void *buffer, Piece piece) {
    kernels_of(input)->sum_values(stream_sums(input, piece), stream_output(input, buffer, piece),
                                  piece.shape);
}

static void forward(Layer *layer, const Chunk *chunk) {
    const Layer *input = input_of(layer);
    size_t channels = layer->shape.channels, pixels = count_pixels(layer);
    if (layer->streams) {
        stream_clear_sums(layer->net);
        stream_pieces((Hook){sum_piece, input}, input, chunk);
    }
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++) {
        real *y = output_of(layer, n), *pixel = pixel_of(layer, n), share = (real)1 / pixels;
        const double *sums = layer->streams ? stream_total(input, n).first : NULL;
        for (size_t c = 0; c < channels; c++)
            y[c] = sums ? sums[c] / pixels : 0;
        for (size_t i = 0; !sums && i < pixels; i++) {
            kernels_of(input)->to_reals(
                pixel, false, value_at(input, output_of(input, n), i * channels), channels);
            for (size_t c = 0; c < channels; c++)
                y[c] += share * pixel[c];
        }
    }
}

static void spread(const void *context, void *buffer, Piece piece) {
    const Layer *layer = context, *input = input_of(layer);
    size_t channels = piece.shape.channels;
    for (size_t at = 0; at < shape_size(piece.shape); at += channels)
        kernels_of(input)->from_reals(value_at(input, input->gradient, piece.offset + at),
                                      layer->inputs[0].adds_gradient,
                                      pixel_of(layer, piece.example), channels);
    Hook hook = gradient_hook(layer);
    if (hook.call)
        hook.call(hook.context, buffer, piece);
}

static void backward(Layer *layer, const Chunk *chunk) {
    real *shares = pixel_of(layer, 0), share = (real)1 / count_pixels(layer);
    for (size_t i = 0; i < chunk->examples * shape_size(layer->shape); i++)
        shares[i] = share * ((const real *)layer->gradient)[i];
    if (layer->streams)
        stream_clear_sums(layer->net);
    stream_pieces((Hook){spread, layer}, input_of(layer), chunk);
}

Layer *global_pool_layer(Layer *input) {
    static const LayerType TYPE = {LAYER_GLOBAL_POOL, plan, forward, backward,
                                   .phase = PHASE_OTHER};
    Layer *layer =
        net_add(input, &TYPE, sizeof(Layer), "avgpool", (Shape){1, 1, input->shape.channels});
    layer->precision = PRECISION_FULL;
    return layer;
}
