/* The files beside the weights in a model's folder from the Hugging Face hub. */
#pragma once

#include "data/data.h"
#include "io/checkpoint.h"

/* How the model's own library brings an image to the input's size. Zero where it does not say. */
typedef struct {
    Size resize, size;
    Interpolation interpolation;
    CropRounding crop_rounding;
} HubSizes;

/* Reads timm's or Transformers' form, and gives `info` the class names, mean and std. It refuses a
 * variant that has the tensors of a ResNet but computes something else with them. A folder without
 * config.json tells nothing, and is no error. */
Status hub_read(const char *folder, CheckpointInfo *info, HubSizes *sizes, Error *error);
