/* Whether an image's values are on the scale that a model was trained on. */
#pragma once

#include "data/image.h"

/* Of a set that has been scanned. */
ValueRange value_range_of(const Dataset *set);

/* Fails if the model that this config belongs to cannot have seen such values. Where the training
 * range is unknown, it goes by data.mean and data.std. The caller names the file. */
Status value_range_check(const Image *image, const DataConfig *config, Error *error);
