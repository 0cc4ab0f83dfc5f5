/* The layers. Each function appends one to its input's net and returns it. A layer that makes no
 * sense sets the net's status, so that a builder checks once, at the end. */
#pragma once

#include "core/net.h"

/* Without bias, padded by kernel / 2, and initialised as He et al. times `gain`. */
Layer *conv_layer(Layer *input, const char *name, int channels, int kernel, int stride,
                  double gain);
/* Runs a folded convolution on behalf of the layer after it. */
void conv_run(Layer *conv, const Chunk *chunk, real *y, const Epilogue *epilogue);

/* On the flattened input, with a bias, and initialised as PyTorch does times `gain`. */
Layer *linear_layer(Layer *input, const char *name, int features, double gain);

/* What follows a norm, or a pointwise layer, in the same pass over memory. */
typedef struct {
    Layer *skip; /* is added, or NULL */
    bool relu;   /* comes last */
} Tail;

/* `config` must outlive the net. */
Layer *norm_layer(Layer *input, const char *name, const NormConfig *config, double initial_gamma,
                  Tail tail);

/* x·scale + bias with Fixup's two scalars, then the tail. A scalar whose name is NULL is left out,
 * so this is also the plain ReLU and the plain residual addition. */
Layer *pointwise_layer(Layer *input, const char *name, const char *scale, const char *bias,
                       Tail tail);

/* 3×3 with stride 2. */
Layer *max_pool_layer(Layer *input);
Layer *average_pool_layer(Layer *input);
/* He's parameter-free shortcut: every stride-th pixel, between equal runs of zero channels. */
Layer *shortcut_layer(Layer *input, int channels, int stride);
/* Returns its input where it would do nothing. */
Layer *dropout_layer(Layer *input, double rate);

/* Example n of an array of such shapes, or NULL of NULL. */
static inline real *example_of(real *examples, Shape shape, int n) {
    return examples ? examples + n * shape_size(shape) : NULL;
}

/* Example n of what a layer's tail adds, or NULL. */
static inline const real *skip_of(const Layer *layer, int n) {
    return layer->skip ? example_of(layer->skip->output, layer->shape, n) : NULL;
}
