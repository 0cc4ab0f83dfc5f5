/* The scale of a set's values: the mean and std that normalise each channel, and the range that a
 * model was trained on. */
#pragma once

#include "data/image.h"

/* Checks the values that the config gives against the number of channels. */
Status mean_std_check(const DataConfig *config, int channels, Error *error);
/* Measures what the config leaves open on the training set, resized and cropped as in evaluation.
 * Every peer calls it. */
Status mean_std_measure(const Data *data, DataConfig *config, const DataRequest *request,
                        Error *error);

/* Of a set that has been scanned. */
ValueRange value_range_of(const Dataset *set);

/* Fails if the model that this config belongs to cannot have seen such values. Where the training
 * range is unknown, it goes by data.mean and data.std. The caller names the file. */
Status value_range_check(const Image *image, const DataConfig *config, Error *error);
