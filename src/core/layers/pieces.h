/* How threads share a layer that works on each pixel by itself. They take whole examples if there
 * are plenty. Otherwise each example is cut into runs of pixels, so that one or two large images
 * still keep all threads busy. */
#pragma once

#include "core/layers/layers.h"

static inline int pieces_per_example(const Layer *layer) {
    int threads = layer->net->settings.threads, examples = layer->net->capacity, parts = 1;
    while (examples < 4 * threads && parts < threads && examples * parts % threads)
        parts++;
    return min_int(parts, divide_up(layer->shape.height * layer->shape.width, MASK_PIXELS));
}

static inline int count_pieces(const Layer *layer, int examples) {
    return examples * pieces_per_example(layer);
}

/* Pieces begin at whole words of the ReLU's mask. */
static inline Piece piece_of(const Layer *layer, int index) {
    Shape shape = layer->shape;
    int parts = pieces_per_example(layer), n = index / parts, part = index % parts;
    int pixels = shape.height * shape.width, words = divide_up(pixels, MASK_PIXELS);
    int word = share_start(words, part, parts), first = word * MASK_PIXELS;
    int end = min_int(pixels, share_start(words, part + 1, parts) * MASK_PIXELS);
    return (Piece){n,
                   {1, end - first, shape.channels},
                   n * shape_size(shape) + (size_t)first * shape.channels,
                   n * mask_words(shape) + (size_t)word * shape.channels,
                   0};
}

/* The piece's part of a layer's output, or NULL if the layer is NULL. */
static inline void *output_at(const Layer *layer, Piece piece) {
    return layer ? value_at(layer, layer->output, piece.offset) : NULL;
}

static inline void *gradient_at(const Layer *layer, Piece piece) {
    return value_at(layer, layer->gradient, piece.offset);
}

/* The x for the kernels' backward pass. A layer that did not keep it gives them dy in its place,
 * and uses nothing that depends on it. */
static inline const void *saved_input_at(const Layer *layer, Piece piece) {
    return layer->reads_input ? output_at(input_of(layer), piece) : gradient_at(layer, piece);
}

/* The ReLU's backward pass zeroes dy where the ReLU stopped. The kernels do that as they read dy,
 * and store the zeros only for a skip, whose gradient comes from that buffer. */
static inline Activator activator_at(const Layer *layer, Piece piece) {
    return (Activator){.kind = layer->activation,
                       .negative_slope = layer->negative_slope,
                       .mask = layer->mask ? layer->mask + piece.mask_offset : NULL,
                       .clears_dy = layer->activation && skip_of(layer)};
}

/* Runs the convolution before this layer, with this layer's work as its epilogue. */
static inline void run_folded(const Layer *layer, const Chunk *chunk, const real *scale,
                              const real *shift) {
    const void *skip = skip_of(layer) ? skip_of(layer)->output : NULL;
    conv_run(input_of(layer), chunk, layer->output,
             &(Epilogue){scale, shift, skip, layer->activation, layer->negative_slope});
}

static inline void set_tail(Layer *layer, Tail tail) {
    assert(!tail.skip || !activation_reads_input(tail.activation));
    layer->activation = tail.activation;
    layer->negative_slope = tail.negative_slope;
    layer->reads_input = activation_reads_input(tail.activation);
    layer_add_input(layer, tail.skip);
}

/* The whole output, by the type's `compute`. */
static inline void compute_output(Layer *layer, const Chunk *chunk) {
    if (layer->unstored)
        return;
#pragma omp parallel for
    for (int i = 0; i < count_pieces(layer, chunk->examples); i++) {
        Piece piece = piece_of(layer, i);
        layer->type->compute(layer, output_at(layer, piece), piece);
    }
}
