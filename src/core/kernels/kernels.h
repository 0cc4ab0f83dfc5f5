/* Arithmetic on raw arrays, behind one table for each instruction set.
 * Activations are [examples][height][width][channels], filters [kernel][kernel][in][out]. */
#pragma once

#include "core/error.h"
#include "core/types.h"

typedef struct {
    int examples;
    Shape in, out;
    int kernel, stride, pad;
} ConvShape;

/* What becomes of a convolution's result v: y = relu(v·scale + shift + skip). */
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

/* The line (x − mean)·scale + shift, each [channels]. Centring first keeps the digits of an x
 * whose mean is far larger than its spread. */
typedef struct {
    real *mean, *scale, *shift;
} Affine;

/* The same workspace size and thread count give the same bits. */
typedef struct {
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
    void (*apply)(real *y, const real *x, Affine affine, const real *skip, bool relu, Shape shape);
    /* Σdy and Σdy·(x − mean). Given a ReLU's output y, first clears dy where y is 0. */
    void (*sum_gradients)(Sums sums, real *dy, const real *y, const real *x, const real *mean,
                          Shape shape);
    /* dx (+)= gain·dy + affine(x); dx may be dy */
    void (*apply_gradient)(real *dx, bool add, const real *dy, const real *gain, const real *x,
                           Affine affine, Shape shape);

    /* 3×3 windows, stride 2, padding 1. A window's gradient goes to its first maximum. */
    void (*max_pool)(real *y, const real *x, Shape in, Shape out);
    void (*max_pool_backward)(real *dx, const real *dy, const real *x, const real *y, Shape in,
                              Shape out);
} Kernels;

/* Fails if this CPU cannot run the set. */
Status kernels_select(Kernels *kernels, Isa isa, Error *error);
