/* A kernel set against plain loops. It needs only libc, so that it can be cross-compiled. */
#pragma once

#include "core/kernels/kernels.h"

#define KERNEL_TOLERANCE (sizeof(real) == sizeof(float) ? 1e-5 : 1e-12)

/* Each returns the worst relative L2 error, which is infinite if a kernel wrote out of bounds or
 * gave a NaN, and prints the cases that are over the tolerance. Slow sets can leave out the
 * convolutions of more than `max_multiply_adds`. */
double check_convolutions(const ConvKernels *kernels, double max_multiply_adds);
double check_norm_kernels(const Kernels *kernels);
double check_max_pooling(const Kernels *kernels);
