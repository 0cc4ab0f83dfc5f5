/* A U-Net's weights are a classifier's under `encoder.`, and a decoder's. They are kept apart while
 * the encoder is recognised, so that either kind of file can start either kind of model. */
#pragma once

#include "config/config.h"

#define UNET_LANDMARK "decoder.blocks.0.conv1.0.weight"

/* If the tensors are a U-Net's, moves those of its decoder and head to `decoder`, and gives the
 * others a classifier's names. */
void unet_split(Arrays *tensors, Arrays *decoder);
/* The reverse, which drops any classifier. */
void unet_join(Arrays *tensors, Arrays *decoder, const ModelConfig *config);

/* The prefixes in model.reset as a classifier would name them, in the arena. */
Strings unet_encoder_prefixes(const ModelConfig *config);

/* What norm.decoder=auto comes to with these tensors. `stored` is their config, or NULL. */
NormType unet_recognise_norm(const Config *config, const Config *stored, const Arrays *encoder,
                             const Arrays *decoder);
