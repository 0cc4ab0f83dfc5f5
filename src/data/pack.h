/* Any source, written as one HDF5 data set. */
#pragma once

#include "data/data.h"

typedef struct {
    int count, classes;
    Shape shape;
    int bits;
} Packed;

/* Writes the examples of config->train to `path`, resized and cropped as for evaluation and at the
 * source's depth. The file appears only when complete. The request gives the cache, the threads
 * and the progress. With `encodes` the files' own bytes are kept, and the request's peers share
 * the work. */
Status data_pack(const DataConfig *config, const DataRequest *request, const char *path,
                 bool encodes, Packed *packed, Error *error);
