/* y = x·factor, so dx = dy·factor, and the factor's gradient is the sum of dy·x over the values
 * that share it. A 1×1 factor is a gate: a scale for each channel, which the norms' kernels apply.
 */
#include "core/layers/pieces.h"

static Layer *factor_of(const Layer *layer) {
    return layer->inputs[1].layer;
}

/* The scratch memory has two sums for each piece, then each piece's Affine. */
static void gate_plan(Layer *layer) {
    size_t cells = (size_t)count_pieces(layer, layer->net->capacity) * layer->shape.channels;
    net_reserve_scratch(layer->net, 2 * cells * (sizeof(double) / sizeof(real) + 1));
}

static Sums sums_of(const Layer *layer, size_t piece) {
    double *first = (double *)layer->net->workspace.scratch + 2 * piece * layer->shape.channels;
    return (Sums){first, first + layer->shape.channels};
}

static Affine gate_of(const Layer *layer, int piece) {
    size_t channels = layer->shape.channels;
    real *zeros = (real *)sums_of(layer, count_pieces(layer, layer->net->capacity)).first;
    zeros = memset(zeros + 2 * channels * piece, 0, channels * sizeof(real));
    kernels_of(layer)->to_reals(zeros + channels, false,
                                output_of(factor_of(layer), piece_of(layer, piece).example),
                                channels);
    return (Affine){zeros, zeros + channels, zeros};
}

static void gate_forward(Layer *layer, const Chunk *chunk) {
#pragma omp parallel for
    for (int i = 0; i < count_pieces(layer, chunk->examples); i++) {
        Piece piece = piece_of(layer, i);
        kernels_of(layer)->apply(output_at(layer, piece), output_at(input_of(layer), piece),
                                 gate_of(layer, i), NULL, (Activator){0}, piece.shape);
    }
}

static void gate_backward(Layer *layer, const Chunk *chunk) {
    const Kernels *kernels = kernels_of(layer);
    int parts = pieces_per_example(layer), channels = layer->shape.channels;
#pragma omp parallel for
    for (int i = 0; i < chunk->examples * parts; i++) {
        Piece piece = piece_of(layer, i);
        Affine gate = gate_of(layer, i);
        void *dy = gradient_at(layer, piece);
        kernels->sum_gradients(sums_of(layer, i), dy, (Activator){0},
                               output_at(input_of(layer), piece), gate, piece.shape);
        if (input_of(layer)->gradient)
            kernels->apply_gradient(gradient_at(input_of(layer), piece),
                                    layer->inputs[0].adds_gradient, dy, (Activator){0}, gate.scale,
                                    dy, (Affine){gate.mean, gate.mean, gate.mean}, piece.shape);
    }
    for (int n = 0; factor_of(layer)->gradient && n < chunk->examples; n++) {
        real *total = gate_of(layer, 0).mean;
        for (int i = n * parts; i < (n + 1) * parts; i++)
            for (int c = 0; c < channels; c++)
                total[c] += sums_of(layer, i).second[c];
        kernels->from_reals(output_gradient_of(factor_of(layer), n), layer->inputs[1].adds_gradient,
                            total, channels);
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
                                   .recompute = gate_forward};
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
