#include "core/layers/layers.h"

#include <string.h>

/* For one example: adds the kept pixels of x to their channels of y, or with `to_x` the reverse. */
static void add_pixels(const Layer *layer, real *x, real *y, bool to_x) {
    Shape in = layer->input->shape, out = layer->shape;
    size_t stride = ((const ShortcutLayer *)layer)->stride;
    y += (out.channels - in.channels) / 2;
    for (int i = 0; i < out.height; i++)
        for (int j = 0; j < out.width; j++, y += out.channels) {
            real *pixel = x + (i * stride * in.width + j * stride) * in.channels;
            real *to = to_x ? pixel : y, *from = to_x ? y : pixel;
            for (int c = 0; c < in.channels; c++)
                to[c] += from[c];
        }
}

static void forward(Layer *layer, const Chunk *chunk) {
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++) {
        real *y = output_of(layer, n);
        memset(y, 0, shape_size(layer->shape) * sizeof(real));
        add_pixels(layer, output_of(layer->input, n), y, false);
    }
}

static void backward(Layer *layer, const Chunk *chunk) {
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        add_pixels(layer, input_gradient_to_add_to(layer, n), output_gradient_of(layer, n), true);
}

Layer *shortcut_layer(Layer *input, int channels, int stride) {
    static const LayerType TYPE = {LAYER_SHORTCUT, NULL,        forward,
                                   backward,       PHASE_OTHER, .can_add_gradient = true};
    Shape in = input->shape;
    ShortcutLayer *shortcut =
        net_add(cast_layer(input, PRECISION_FULL), &TYPE, sizeof *shortcut, "shortcut",
                (Shape){divide_up(in.height, stride), divide_up(in.width, stride), channels});
    shortcut->stride = stride;
    return cast_layer(&shortcut->layer, input->precision);
}
