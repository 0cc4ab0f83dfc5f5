/* What holds for a tensor in a file of any format. */
#include "base/memory.h"
#include "io/weights/checkpoint.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *element_name(ElementType type) {
    return type == ELEMENT_I64 ? "int64" : type == ELEMENT_F32 ? "float32" : "float64";
}

json_t *array_shape_json(const Array *array) {
    json_t *shape = json_array();
    for (int axis = 0; axis < array->rank; axis++)
        json_array_append_new(shape, json_integer(array->shape[axis]));
    return shape;
}

bool array_is_finite(const Array *array) {
    const float *floats = array->data;
    size_t size = array_size(array), float_count = array->type == ELEMENT_F32 ? size : 0;
    int others = 0;
#pragma omp simd reduction(| : others)
    for (size_t i = 0; i < float_count; i++)
        others |= !isfinite(floats[i]);
    for (size_t i = float_count; i < size; i++)
        others |= !isfinite(array_get(array, i));
    return !others;
}

Status array_check_finite(const Array *array, const char *name, const char *path, Error *error) {
    if (array_is_finite(array))
        return STATUS_OK;
    return BAD_INPUT(error,
                     "%s: %s has values that are not finite; use an earlier or undamaged copy",
                     path, name);
}

void arrays_replace_prefix(Arrays *arrays, const char *prefix, const char *replacement) {
    size_t length = strlen(prefix);
    for (int i = 0; i < arrays->count; i++) {
        Array *array = &arrays->items[i];
        if (strncmp(array->name, prefix, length) == 0) {
            char *name = format_text("%s%s", replacement, array->name + length);
            free(array->name);
            array->name = name;
        }
    }
}
