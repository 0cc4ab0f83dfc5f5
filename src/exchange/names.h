/* From the names under which other code saved a network to those of the built-in architectures,
 * which are torchvision's for ResNets and timm's for the mobile nets. */
#pragma once

#include "base/error.h"
#include "core/array.h"

/* Finds the network among a file's tensors, under any prefix, and renames its tensors. A lone
 * linear layer beside it becomes the classifier. Tensors outside the network are removed, and
 * their names appended to `left_out`. A file in which no network is found stays as it is. */
Status names_translate(Arrays *tensors, Strings *left_out, const char *path, Error *error);

/* The prefixes under which a tensor of this name stands, in the arena. */
Strings names_find_prefixes(const Arrays *tensors, const char *landmark);

/* What the architecture of these translated tensors calls its last layer. */
const char *names_head(const Arrays *tensors);
/* Whether a tensor of that architecture belongs to the part that a U-Net's encoder lacks. */
bool name_is_of_classifier(const char *name, const Arrays *tensors);

/* "a, b, c and 12 more", in the arena. */
const char *names_summary(const Strings *names);
