#include "core/layers/pieces.h"

/* to (+)= from, where one of the two holds bf16 values and the other `real`s. */
static void convert(void *to, bool to_bf16, bool add, const void *from, const Layer *layer,
                    Piece piece) {
    const Kernels *kernels = layer->net->settings.kernels.bf16;
    if (to_bf16)
        kernels->from_reals(to, add, from, shape_size(piece.shape));
    else
        kernels->to_reals(to, add, from, shape_size(piece.shape));
}

static void forward(Layer *layer, const Chunk *chunk) {
#pragma omp parallel for
    for (int i = 0; i < count_pieces(layer, chunk->examples); i++) {
        Piece piece = piece_of(layer, i);
        convert(output_at(layer, piece), layer->precision == PRECISION_BF16, false,
                output_at(input_of(layer), piece), layer, piece);
    }
}

static void backward(Layer *layer, const Chunk *chunk) {
#pragma omp parallel for
    for (int i = 0; i < count_pieces(layer, chunk->examples); i++) {
        Piece piece = piece_of(layer, i);
        convert(gradient_at(input_of(layer), piece), input_of(layer)->precision == PRECISION_BF16,
                layer->inputs[0].adds_gradient, gradient_at(layer, piece), layer, piece);
    }
}

Layer *cast_layer(Layer *input, Precision precision) {
    static const LayerType TYPE = {LAYER_CAST, NULL, forward, backward, .phase = PHASE_OTHER};
    if (input->precision == precision)
        return input;
    Layer *layer = net_add(input, &TYPE, sizeof *layer, "cast", input->shape);
    layer->precision = precision;
    return layer;
}
