#include "core/layers/layers.h"

#include <string.h>

typedef struct {
    Layer layer;
    int stride;
} Shortcut;

/* Adds example n's kept pixels of x to their channels of y, or the other way round. */
static void add_pixels(const Layer *layer, int n, real *x, real *y, bool to_x) {
    Shape in = layer->input->shape, out = layer->shape;
    size_t stride = ((const Shortcut *)layer)->stride;
    x = example_of(x, in, n);
    y = example_of(y, out, n) + (out.channels - in.channels) / 2;
    for (int i = 0; i < out.height; i++)
        for (int j = 0; j < out.width; j++, y += out.channels) {
            real *pixel = x + (i * stride * in.width + j * stride) * in.channels;
            real *to = to_x ? pixel : y, *from = to_x ? y : pixel;
            for (int c = 0; c < in.channels; c++)
                to[c] += from[c];
        }
}

static void clear_example(real *examples, Shape shape, int n) {
    memset(examples + n * shape_size(shape), 0, shape_size(shape) * sizeof(real));
}

static void forward(Layer *layer, const Chunk *chunk) {
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++) {
        clear_example(layer->output, layer->shape, n);
        add_pixels(layer, n, layer->input->output, layer->output, false);
    }
}

static void backward(Layer *layer, const Chunk *chunk) {
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++) {
        if (!layer->adds_gradient)
            clear_example(layer->input->gradient, layer->input->shape, n);
        add_pixels(layer, n, layer->input->gradient, layer->gradient, true);
    }
}

Layer *shortcut_layer(Layer *input, int channels, int stride) {
    static const LayerType TYPE = {NULL, forward, backward, .phase = PHASE_OTHER};
    Shape in = input->shape;
    Shortcut *shortcut =
        net_add(input, &TYPE, sizeof *shortcut, "shortcut",
                (Shape){divide_up(in.height, stride), divide_up(in.width, stride), channels});
    shortcut->stride = stride;
    return &shortcut->layer;
}
