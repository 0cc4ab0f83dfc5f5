/* From the names under which other code saved a network to those of the built-in architectures,
 * which are torchvision's for ResNets and timm's for the mobile nets.
 *
 * A U-Net's weights are a classifier's under `encoder.`, and a decoder's. They are kept apart while
 * the encoder is recognised, so that either kind of file can start either kind of model. */
#pragma once

#include "config/config.h"

#define FIRST_DECODER_UNIT "decoder.blocks.0.conv1."
#define UNET_LANDMARK FIRST_DECODER_UNIT "0.weight"

/* Finds the network among a file's tensors, under any prefix, and renames its tensors. Those of a
 * U-Net's decoder and head move to `decoder`. A lone linear layer beside the network becomes the
 * classifier. Other tensors are removed, and their names appended to `left_out`. A file in which no
 * network is found stays as it is. */
Status names_translate(Arrays *tensors, Arrays *decoder, Strings *left_out, const char *path,
                       Error *error);
/* Makes them a U-Net's again, without any classifier. */
void names_join_unet(Arrays *tensors, Arrays *decoder, const ModelConfig *config);
/* The prefixes in model.reset as a classifier would name them, in the arena. */
Strings names_of_encoder(const Strings *prefixes);

/* What the architecture of these translated tensors calls its last layer. */
const char *names_head(const Arrays *tensors);
/* Whether a tensor of that architecture belongs to the part that a U-Net's encoder lacks. */
bool name_is_of_classifier(const char *name, const Arrays *tensors);

/* "a, b, c and 12 more", in the arena. */
const char *names_summary(const Strings *names);
