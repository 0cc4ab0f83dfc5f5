/* The safetensors format: the length of a JSON header, the header, then the tensors' bytes. */
#pragma once

#include "base/error.h"
#include "core/array.h"

#include <jansson.h>

/* Appends every tensor, as float32 (from 16 bits too), float64 or int64. `metadata` becomes an
 * object of strings, in the arena, or NULL. Free the arrays whatever this returns. */
Status safetensors_read(const char *path, Arrays *arrays, json_t **metadata, Error *error);

/* Replaces the file atomically. `metadata` is an object of strings. */
Status safetensors_write(const char *path, const Arrays *arrays, json_t *metadata, Error *error);
