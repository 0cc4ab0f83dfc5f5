/* Folding: merging what follows a layer into its weights, for inference. */
#pragma once

#include "core/net.h"
#include "data/data.h"

/* Whether it adds the bias of the convolution before it. */
bool layer_is_conv_bias(const Layer *layer);
/* Whether it is a norm with running statistics that alone reads a convolution or a linear layer. */
bool layer_can_fold(const Layer *layer);

/* `arrays` holds the tensors of a NET_INFER net. Convolutions that standardise their weights get
 * the standardised ones. With `merges_norms`, each norm that can fold rescales the weight before
 * it, gives that layer a tensor NAME.bias, and loses its own tensors. */
void fold_net(Arrays *arrays, const Net *net, bool merges_norms);
/* The bias of a convolution or a linear layer, or NULL if it has none. */
Array *folded_bias(const Arrays *arrays, const Layer *layer);

/* Changes a regression's last layer, whose outputs were standardised as `from` says, so that they
 * are as `to` says. Only data.target_mean and data.target_std are read. */
void fold_units(Arrays *arrays, const char *head, const DataConfig *from, const DataConfig *to);
