/* F.interpolate(mode="bilinear"): each output pixel blends the four input pixels around it. */
#include "core/layers/layers.h"

#include <math.h>

typedef struct {
    int index[2];
    real weight[2];
} Neighbours;

/* PyTorch's rule. `scale` is its scale_factor, or 0. */
static Neighbours neighbours_of(int index, int in, int out, double scale, bool align_corners) {
    real ratio =
        !align_corners ? resize_ratio(in, out, scale) : (real)(in - 1) / max_int(out - 1, 1);
    real source = align_corners ? ratio * index : ratio * (index + (real)0.5) - (real)0.5;
    source = source > 0 ? source : 0;
    int low = min_int((int)source, in - 1);
    real share = fmin(source - low, 1);
    return (Neighbours){{low, min_int(low + 1, in - 1)}, {1 - share, share}};
}

/* For one row of an example's output: y += blend of x, or with `to_x` the transpose of that. */
static void blend_row(const Layer *layer, real *x, real *y, int row, bool to_x) {
    const ResizeSpec *spec = &((const ResizeLayer *)layer)->spec;
    Shape in = input_of(layer)->shape, out = layer->shape;
    Neighbours down =
        neighbours_of(row, in.height, out.height, spec->scale[0], spec->align_corners);
    y += (size_t)row * out.width * in.channels;
    for (int j = 0; j < out.width; j++, y += in.channels) {
        Neighbours across =
            neighbours_of(j, in.width, out.width, spec->scale[1], spec->align_corners);
        for (int corner = 0; corner < 4; corner++) {
            size_t pixel = (size_t)down.index[corner / 2] * in.width + across.index[corner % 2];
            real weight = down.weight[corner / 2] * across.weight[corner % 2];
            real *near = x + pixel * in.channels, *to = to_x ? near : y, *from = to_x ? y : near;
            for (int c = 0; c < in.channels; c++)
                to[c] += weight * from[c];
        }
    }
}

static void forward(Layer *layer, const Chunk *chunk) {
    memset(layer->output, 0, chunk->examples * shape_size(layer->shape) * sizeof(real));
#pragma omp parallel for collapse(2)
    for (int n = 0; n < chunk->examples; n++)
        for (int row = 0; row < layer->shape.height; row++)
            blend_row(layer, output_of(input_of(layer), n), output_of(layer, n), row, false);
}

static void backward(Layer *layer, const Chunk *chunk) {
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++) {
        real *dx = input_gradient_to_add_to(layer, n);
        for (int row = 0; row < layer->shape.height; row++)
            blend_row(layer, dx, output_gradient_of(layer, n), row, true);
    }
}

Layer *bilinear_layer(Layer *input, const char *name, ResizeSpec spec) {
    static const LayerType TYPE = {LAYER_BILINEAR, NULL,        forward,
                                   backward,       PHASE_OTHER, .recompute = forward};
    ResizeLayer *resize = net_add(cast_layer(input, PRECISION_FULL), &TYPE, sizeof *resize, name,
                                  (Shape){spec.height, spec.width, input->shape.channels});
    resize->spec = spec;
    return &resize->layer;
}
