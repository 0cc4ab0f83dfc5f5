/* The mean and standard deviation that normalise each channel. */
#pragma once

#include "data/data.h"

/* Checks the values that the config gives against the number of channels. */
Status mean_std_check(const DataConfig *config, int channels, Error *error);
/* Measures what the config leaves open on the training set, resized and cropped as in evaluation.
 * Every peer calls it. */
Status mean_std_measure(const Data *data, DataConfig *config, const DataRequest *request,
                        Error *error);
