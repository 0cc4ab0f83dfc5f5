/* With s = 1 / sqrt(var + eps) for each filter, and g the gradient of Ŵ:
 *
 *   Ŵ = s·(W − mean)        dW = s·(g − mean(g) − Ŵ·mean(g·Ŵ))
 */
#include "core/layers/standardize.h"

#include <math.h>

/* What follows Ŵ in the layer's state, each [filters]. */
typedef struct {
    Sums sums;
    Affine affine;
    real *s;
} Statistics;

/* Ŵ's share of the state, rounded up so that doubles may follow. */
static size_t filter_bytes(const ConvLayer *conv) {
    return (conv->weight->size + 1) / 2 * 2 * sizeof(real);
}

size_t standardize_state_size(const ConvLayer *conv) {
    return filter_bytes(conv) + conv->weight->shape[0] * (2 * sizeof(double) + 4 * sizeof(real));
}

real *standardized_filters(const ConvLayer *conv) {
    return conv->layer.state;
}

static Statistics statistics_of(const ConvLayer *conv) {
    size_t filters = conv->weight->shape[0];
    double *sums = (double *)((char *)conv->layer.state + filter_bytes(conv));
    real *mean = (real *)(sums + 2 * filters);
    return (Statistics){{sums, sums + filters, false},
                        {mean, mean + filters, mean + 2 * filters},
                        mean + 3 * filters};
}

/* The weight is stored with the filters as its last axis, as an image has its channels. */
static Shape image_shape(const ConvLayer *conv) {
    return (Shape){1, (int)(conv->weight->size / conv->weight->shape[0]), conv->weight->shape[0]};
}

const real *standardize_forward(const ConvLayer *conv) {
    const Kernels *kernels = &conv->layer.net->settings.kernels;
    const real *w = parameter_of(&conv->layer, conv->weight);
    Statistics of = statistics_of(conv);
    Shape shape = image_shape(conv);
    kernels->sum_values(of.sums, w, shape);
    for (int c = 0; c < shape.channels; c++) {
        Moments moments =
            moments_of(of.sums.first[c] / shape.width, of.sums.second[c] / shape.width);
        of.affine.mean[c] = moments.mean;
        of.affine.scale[c] = of.s[c] = 1 / sqrt(moments.variance + STANDARDIZE_EPS);
        of.affine.shift[c] = 0;
    }
    kernels->apply(standardized_filters(conv), w, of.affine, NULL, (Activator){0}, shape);
    return standardized_filters(conv);
}

void standardize_backward(const ConvLayer *conv) {
    const Kernels *kernels = &conv->layer.net->settings.kernels;
    const real *w = parameter_of(&conv->layer, conv->weight);
    real *g = standardized_filters(conv);
    Statistics of = statistics_of(conv);
    Shape shape = image_shape(conv);
    kernels->sum_gradients(of.sums, g, (Activator){0}, w, of.affine, shape);
    for (int c = 0; c < shape.channels; c++) {
        double s = of.s[c];
        of.affine.scale[c] = -s * s * s * of.sums.second[c] / shape.width;
        of.affine.shift[c] = -s * of.sums.first[c] / shape.width;
    }
    kernels->apply_gradient(gradient_of(&conv->layer, conv->weight), true, g, (Activator){0}, of.s,
                            w, of.affine, shape);
}
