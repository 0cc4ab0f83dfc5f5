/* The heart of torch.optim.Muon: an update whose singular values are all about 1. */
#pragma once

#include "core/kernels/kernels.h"

/* Five Newton-Schulz steps on a row-major matrix, in place and on one thread. */
void orthogonalize(real *matrix, int rows, int columns, const ConvKernels *kernels);
