/* A kernel set against plain loops. It needs only libc, so that it can be cross-compiled. */
#pragma once

#include "core/kernels/kernels.h"

static inline double kernel_tolerance(Precision precision) {
    return precision == PRECISION_BF16 ? 1e-2 : sizeof(real) == sizeof(float) ? 1e-5 : 1e-12;
}

/* Each returns the worst relative L2 error, which is infinite if a kernel wrote out of bounds or
 * gave a NaN, and prints the cases that are over the tolerance. Slow sets can leave out the
 * convolutions of more than `max_multiply_adds`. */
double check_convolutions(const ConvKernels *kernels, Precision precision,
                          double max_multiply_adds);
double check_norm_kernels(const Kernels *kernels, Precision precision);
double check_max_pooling(const Kernels *kernels, Precision precision);
