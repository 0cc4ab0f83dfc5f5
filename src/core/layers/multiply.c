/* y = x·factor, so dx = dy·factor, and the factor's gradient is the sum of dy·x over the values
 * that share it. A 1×1 factor is a gate: a scale for each channel, which the norms' kernels apply.
 */
#include "core/layers/streams.h"

static Layer *factor_of(const Layer *layer) {
    return layer->inputs[1].layer;
}

/* The state has a row of zeros, then each example's gate as `real`s. */
static void gate_plan(Layer *layer) {
    layer->state_size = ((size_t)layer->net->capacity + 1) * layer->shape.channels * sizeof(real);
    stream_plan(layer);
}

static Affine gate_of(const Layer *layer, size_t example) {
    real *zeros = layer->state;
    return (Affine){zeros, zeros + (example + 1) * layer->shape.channels, zeros};
}

static void gate_compute(const void *layer, void *y, Piece piece) {
    kernels_of(layer)->apply(y, stream_output(input_of(layer), y, piece),
                             gate_of(layer, piece.example), NULL, (Activator){0}, piece.shape);
}

static void gate_forward(Layer *layer, const Chunk *chunk) {
    size_t channels = layer->shape.channels;
    memset(layer->state, 0, channels * sizeof(real));
    kernels_of(layer)->to_reals(gate_of(layer, 0).scale, false, factor_of(layer)->output,
                                chunk->examples * channels);
    compute_output(layer, chunk);
}

static void gate_take_gradient(const void *context, void *buffer, Piece piece) {
    const Layer *layer = context, *input = input_of(layer);
    Affine gate = gate_of(layer, piece.example);
    void *dy = gradient_at(layer, piece);
    kernels_of(layer)->sum_gradients(stream_sums(layer, piece), dy, (Activator){0},
                                     stream_output(input, buffer, piece), gate, piece.shape);
    if (input->gradient)
        kernels_of(layer)->apply_gradient(gradient_at(input, piece), layer->inputs[0].adds_gradient,
                                          dy, (Activator){0}, gate.scale, dy,
                                          (Affine){gate.mean, gate.mean, gate.mean}, piece.shape);
}

static void gate_backward(Layer *layer, const Chunk *chunk) {
    if (!gradient_is_taken(layer)) {
        stream_clear_sums(layer->net);
        stream_pieces((Hook){gate_take_gradient, layer}, layer, chunk);
    }
    real *total = layer->net->workspace.scratch;
    for (int n = 0; factor_of(layer)->gradient && n < chunk->examples; n++) {
        const double *sums = stream_total(layer, n).second;
        for (int c = 0; c < layer->shape.channels; c++)
            total[c] = sums[c];
        kernels_of(layer)->from_reals(output_gradient_of(factor_of(layer), n),
                                      layer->inputs[1].adds_gradient, total, layer->shape.channels);
    }
}

/* to (+)= a·b for one example. Either `to` has the factor's shape, or else b has. */
static void multiply(real *to, bool add, bool narrow_to, const real *a, const real *b,
                     const Layer *layer) {
    size_t size = shape_size(factor_of(layer)->shape), sharing = shape_size(layer->shape) / size;
    if (sharing == 1)
        for (size_t i = 0; i < size; i++)
            to[i] = (add ? to[i] : 0) + a[i] * b[i];
    else if (narrow_to)
        for (size_t i = 0; i < size; i++) {
            double sum = add ? to[i] : 0;
            for (size_t j = i * sharing; j < (i + 1) * sharing; j++)
                sum += a[j] * b[j];
            to[i] = sum;
        }
    else
        for (size_t i = 0; i < size; i++)
            for (size_t j = i * sharing; j < (i + 1) * sharing; j++)
                to[j] = (add ? to[j] : 0) + a[j] * b[i];
}

static void forward(Layer *layer, const Chunk *chunk) {
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        multiply(output_of(layer, n), false, false, output_of(input_of(layer), n),
                 output_of(factor_of(layer), n), layer);
}

static void backward(Layer *layer, const Chunk *chunk) {
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        for (int i = 1; i >= 0; i--)
            if (layer->inputs[i].layer->gradient)
                multiply(output_gradient_of(layer->inputs[i].layer, n),
                         layer->inputs[i].adds_gradient, i == 1, output_gradient_of(layer, n),
                         output_of(layer->inputs[1 - i].layer, n), layer);
}

Layer *multiply_layer(Layer *input, const char *name, Layer *factor) {
    static const LayerType TYPE = {LAYER_MULTIPLY, NULL,        forward,
                                   backward,       PHASE_OTHER, .in_place = true};
    static const LayerType GATE = {LAYER_MULTIPLY,
                                   gate_plan,
                                   gate_forward,
                                   gate_backward,
                                   PHASE_OTHER,
                                   .in_place = true,
                                   .recompute = compute_output,
                                   .compute = gate_compute,
                                   .take_gradient = gate_take_gradient};
    bool is_gate = shapes_equal(factor->shape, (Shape){1, 1, input->shape.channels}) &&
                   !shapes_equal(factor->shape, input->shape);
    if (!is_gate)
        input = cast_layer(input, PRECISION_FULL);
    factor = cast_layer(factor, input->precision);
    Layer *layer = net_add(input, is_gate ? &GATE : &TYPE, sizeof *layer, name, input->shape);
    layer_add_input(layer, factor);
    layer->reads_input = true;
    return layer;
}
