/* Arithmetic on raw arrays, behind one table for each instruction set.
 * Activations are [examples][height][width][channels], and filters are
 * [kernel][kernel][in / groups][out]. */
#pragma once

#include "core/error.h"
#include "core/types.h"

#include <assert.h>
#include <limits.h>

typedef struct {
    int examples;
    Shape in, out;
    int kernel, stride, pad, groups;
} ConvShape;

/* What every convolution kernel assumes. */
static inline void assert_conv_shape(const ConvShape *shape) {
    assert(shape->examples > 0 && shape->stride > 0 && shape_size(shape->in) > 0);
    assert(shape->kernel == 2 * shape->pad + 1 && shape->groups > 0);
    assert(shape->in.channels % shape->groups == 0 && shape->out.channels % shape->groups == 0);
    assert(shape->out.height == divide_up(shape->in.height, shape->stride));
    assert(shape->out.width == divide_up(shape->in.width, shape->stride));
    assert((double)shape->examples * shape->in.height * shape->in.width <= INT_MAX);
}

/* Work that is fused into a convolution, on its result v: y = relu(v·scale + shift + skip). */
typedef struct {
    const real *scale, *shift; /* [channels], or both NULL */
    const real *skip;          /* shaped as y, or NULL */
    bool relu;
} Epilogue;

typedef struct {
    int threads;
    real *scratch; /* [threads][size] */
    size_t size;
} Workspace;

/* Sums over the pixels of one example, each [channels]. */
typedef struct {
    double *first, *second;
} Sums;

/* The activation max(v, τ). It is the ReLU, unless FRN gives each channel its own τ. */
typedef struct {
    bool on;
    const real *tau;  /* [channels], or NULL for 0 */
    double *tau_sums; /* [channels], for backward with a τ: gets Σdy over where y = τ */
} Relu;

/* y = (x − mean)·scale + shift, each [channels]. Subtracting the mean first keeps the digits of an
 * x whose mean is far larger than its standard deviation. */
typedef struct {
    real *mean, *scale, *shift;
} Affine;

/* A convolution's scratch size is the same for any number of examples beyond this plus its input
 * and output channels. */
enum { SCRATCH_SETTLES = 256 };

/* The same thread count gives the same bits. No output may overlap an input. */
typedef struct {
    /* Reals for each thread, enough for any of the three functions below. */
    size_t (*scratch_size)(const ConvShape *shape);
    void (*forward)(real *y, const real *x, const real *w, const Epilogue *epilogue,
                    const ConvShape *shape, const Workspace *workspace);
    void (*backward_data)(real *dx, bool add, const real *dy, const real *w, const ConvShape *shape,
                          const Workspace *workspace);
    /* Adds to dw. */
    void (*backward_weights)(real *dw, const real *x, const real *dy, const ConvShape *shape,
                             const Workspace *workspace);
} ConvKernels;

typedef enum { ISA_AUTO, ISA_AVX512, ISA_AVX2, ISA_PORTABLE, ISA_IM2COL } Isa;
ChoiceNames kernel_set_names;

/* All but the convolutions work on one example. */
typedef struct {
    Isa isa;
    ConvKernels conv;

    /* Σx and Σx² */
    void (*sum_values)(Sums sums, const real *x, Shape shape);
    /* y = relu(affine(x) + skip); skip may be NULL */
    void (*apply)(real *y, const real *x, Affine affine, const real *skip, Relu relu, Shape shape);
    /* Σdy and Σdy·(x − mean). With a ReLU, whose output is y, it first clears dy where y = τ. */
    void (*sum_gradients)(Sums sums, real *dy, Relu relu, const real *y, const real *x,
                          const real *mean, Shape shape);
    /* dx (+)= gain·dy + affine(x); dx may be dy */
    void (*apply_gradient)(real *dx, bool add, const real *dy, const real *gain, const real *x,
                           Affine affine, Shape shape);

    /* 3×3 windows, stride 2, padding 1. Backward adds a window's gradient to dx at its first
     * maximum. */
    void (*max_pool)(real *y, const real *x, Shape in, Shape out);
    void (*max_pool_backward)(real *dx, const real *dy, const real *x, const real *y, Shape in,
                              Shape out);
} Kernels;

/* What each of the three functions of ConvKernels assumes of its workspace. */
static inline void assert_workspace(const Workspace *workspace, size_t needed) {
    assert(workspace->threads > 0 && workspace->scratch && workspace->size >= needed);
}

/* Fails if this CPU cannot run the set. */
Status kernels_select(Kernels *kernels, Isa isa, Error *error);
