/* The index that a run keeps of its examples. docs/checkpoints.md describes the file. */
#pragma once

#include "data/data.h"

/* Writes the identities of all examples that the scan has read. Synthetic data has no index. */
Status index_write(const Data *data, const char *path, Error *error);
