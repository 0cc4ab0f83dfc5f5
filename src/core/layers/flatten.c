/* nn.Flatten. Activations are stored pixel by pixel, and PyTorch flattens channel by channel. */
#include "core/layers/layers.h"

/* to[columns][rows] += from[rows][columns] */
static void add_transposed(real *to, const real *from, size_t rows, size_t columns) {
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++)
            to[j * rows + i] += from[i * columns + j];
}

static void forward(Layer *layer, const Chunk *chunk) {
    Shape in = input_of(layer)->shape;
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        add_transposed(memset(output_of(layer, n), 0, shape_size(in) * sizeof(real)),
                       output_of(input_of(layer), n), (size_t)in.height * in.width, in.channels);
}

static void backward(Layer *layer, const Chunk *chunk) {
    Shape in = input_of(layer)->shape;
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        add_transposed(input_gradient_to_add_to(layer, n), output_gradient_of(layer, n),
                       in.channels, (size_t)in.height * in.width);
}

Layer *flatten_layer(Layer *input, const char *name) {
    static const LayerType TYPE = {LAYER_FLATTEN, NULL, forward, backward, .phase = PHASE_OTHER};
    if (input->shape.height * input->shape.width == 1)
        return input;
    return net_add(cast_layer(input, PRECISION_FULL), &TYPE, sizeof(Layer), name,
                   (Shape){1, 1, (int)shape_size(input->shape)});
}
