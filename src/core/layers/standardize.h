/* Weight standardisation (Qiao et al. 2019), for conv.c. It is InstanceNorm without γ and β, on an
 * "image" whose channels are the filters and whose pixels are one filter's weights. */
#pragma once

#include "core/layers/layers.h"

/* Reserves scratch memory, and returns the bytes of state that the convolution needs for it. */
size_t standardize_plan(const ConvLayer *conv);
/* Where the standardised filters Ŵ lie in that state. */
real *standardized_filters(const ConvLayer *conv);
/* Computes Ŵ from the weight W, and returns it. */
const real *standardize_forward(const ConvLayer *conv);
/* Once Ŵ is needed no more, its gradient takes its place. Returns that place, zeroed. */
real *standardize_begin_gradient(const ConvLayer *conv);
/* Adds to W's gradient, from Ŵ's. */
void standardize_backward(const ConvLayer *conv);
