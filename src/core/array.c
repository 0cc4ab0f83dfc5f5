#include "core/array.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t array_size(const Array *array) {
    size_t size = 1;
    for (int axis = 0; axis < array->rank; axis++)
        size *= array->shape[axis];
    return size;
}

size_t array_bytes(const Array *array) {
    return array_size(array) * (array->type == ELEMENT_F32 ? 4 : 8);
}

double array_get(const Array *array, size_t index) {
    if (array->type == ELEMENT_F32)
        return ((const float *)array->data)[index];
    if (array->type == ELEMENT_F64)
        return ((const double *)array->data)[index];
    return (double)((const int64_t *)array->data)[index];
}

void array_set(Array *array, size_t index, double value) {
    if (array->type == ELEMENT_F32)
        ((float *)array->data)[index] = (float)value;
    else if (array->type == ELEMENT_F64)
        ((double *)array->data)[index] = value;
    else
        ((int64_t *)array->data)[index] = (int64_t)value;
}

char *array_shape_text(int rank, const int *shape) {
    char text[16 * MAX_RANK] = "";
    for (int axis = 0, length = 0; axis < rank; axis++)
        length += sprintf(text + length, axis ? ", %d" : "%d", shape[axis]);
    return format_text("[%s]", text);
}

Array array_create(const char *name, ElementType type, int rank, const int *shape) {
    Array array = {.name = format_text("%s", name), .type = type, .rank = rank};
    for (int axis = 0; axis < rank; axis++)
        array.shape[axis] = shape[axis];
    array.data = allocate(array_bytes(&array), 1);
    return array;
}

void array_free(Array *array) {
    free(array->name);
    free(array->data);
}

void arrays_append(Arrays *arrays, Array array) {
    arrays->items = reallocate(arrays->items, arrays->count + 1, sizeof array);
    arrays->items[arrays->count++] = array;
}

Array *arrays_find(const Arrays *arrays, const char *name) {
    for (int i = 0; i < arrays->count; i++)
        if (strcmp(arrays->items[i].name, name) == 0)
            return &arrays->items[i];
    return NULL;
}

void arrays_free(Arrays *arrays) {
    for (int i = 0; i < arrays->count; i++)
        array_free(&arrays->items[i]);
    free(arrays->items);
    *arrays = (Arrays){0};
}
