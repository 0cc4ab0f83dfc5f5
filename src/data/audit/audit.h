/* Looks for mistakes in the data that would otherwise go through training without a word. */
#pragma once

#include "data/formats/source.h"

/* Runs after the scan, once the mean and std are known. It communicates nothing: all peers hold the
 * same facts, and so reach the same verdict. */
Status audit_data(const Data *data, const DataRequest *request, Error *error);
