/* What runs on OpenBLAS. */
#pragma once

#include "core/kernels/kernels.h"

typedef enum { AS_IS, TRANSPOSED } Orientation;

/* c (+)= a·b for dense row-major matrices: c is m × n, and k is summed over. */
void matrix_multiply(real *c, bool add, const real *a, Orientation a_is, const real *b,
                     Orientation b_is, int m, int n, int k);

/* The textbook convolution, on one thread: the baseline that the vector kernels are held to. */
extern const ConvKernels im2col_kernels;
