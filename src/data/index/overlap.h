/* Validation images that the model has trained on, or is about to. Only exact copies count. */
#pragma once

#include "data/formats/format.h"

/* The hashes of a scanned set's images. */
Hashes dataset_hashes(const Dataset *set);
int dataset_count_among(const Dataset *set, const Hashes *hashes);

/* Takes what the model has seen out of data->val, and then what is left of data->val out of
 * data->train. Where that would leave nothing to score, the scores are training scores. */
Status separate_sets(Data *data, const DataRequest *request, Error *error);
