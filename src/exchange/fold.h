/* Folding: merging a BatchNorm into the weights of the layer before it, for inference. */
#pragma once

#include "core/net.h"

/* Whether it adds the bias of the convolution before it. */
bool layer_is_conv_bias(const Layer *layer);
/* Whether this is a norm with running statistics that alone reads a convolution or a linear layer.
 */
bool layer_can_fold(const Layer *layer);

/* `arrays` holds the tensors of a NET_INFER net. This replaces the raw weights of the convolutions
 * that standardise them by the standardised ones. */
void fold_standardization(Arrays *arrays, const Net *net);
/* After that, for each norm that can fold: rescales the weight before it, gives that layer a tensor
 * NAME.bias, and removes the norm's own tensors. */
void fold_norms(Arrays *arrays, const Net *net);

/* The bias of a convolution or a linear layer, or NULL if it has none. */
Array *folded_bias(const Arrays *arrays, const Layer *layer);
