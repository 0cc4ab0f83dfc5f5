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

void arrays_move(Arrays *from, const char *prefix, Arrays *to, const char *replacement) {
    Arrays all = *from;
    *from = (Arrays){0};
    for (int i = 0; i < all.count; i++) {
        Array array = all.items[i];
        bool moves = strncmp(array.name, prefix, strlen(prefix)) == 0;
        if (moves) {
            array.name = format_text("%s%s", replacement, array.name + strlen(prefix));
            free(all.items[i].name);
        }
        arrays_append(moves ? to : from, array);
    }
    free(all.items);
}

void arrays_remove(Arrays *arrays, Array *array) {
    array_free(array);
    memmove(array, array + 1, (arrays->items + --arrays->count - array) * sizeof *array);
}
