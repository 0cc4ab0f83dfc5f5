/* The convolutions that read the image, and their weights for another number of channels. */
#pragma once

#include "models/models.h"

/* The weight of the first of them among the tensors, or NULL. */
const Array *stem_find(const Blueprint *blueprint, const Arrays *tensors);
/* Fits each to the model's input, as timm's adapt_input_conv does, unless model.reset names it. */
void stem_adapt(Arrays *tensors, const Model *model, const char *path);
