/* data.val_fraction: which training examples are held out. */
#pragma once

#include "data/formats/format.h"

/* Both move a part of data->train into data->val. */

/* Whole units, after the scan. None holds an image that the model has trained on. */
Status hold_out_units(Data *data, const DataRequest *request, Error *error);
/* Single examples, before the scan, for a run that began before 0.3. */
Status hold_out_by_position(Data *data, Error *error);
