/* What holds for a tensor in a file of any format. */
#pragma once

#include "base/error.h"
#include "core/array.h"

const char *element_name(ElementType type); /* as NumPy has it: "float32" */

struct json_t *array_shape_json(const Array *array);

bool array_is_finite(const Array *array);
/* Refuses one that is not, as `name` in the file `path`. */
Status array_check_finite(const Array *array, const char *name, const char *path, Error *error);

/* Gives every name that starts with `prefix` the `replacement` in its place. */
void arrays_replace_prefix(Arrays *arrays, const char *prefix, const char *replacement);
