/* A named tensor as files hold it: in PyTorch's shape and order, whatever the kernels prefer. */
#pragma once

#include "base/types.h"

enum { MAX_RANK = 4, MAX_TENSOR_SIZE = 1 << 29 /* values */ };

typedef enum { ELEMENT_F32, ELEMENT_F64, ELEMENT_I64 } ElementType;
#define ELEMENT_REAL (sizeof(real) == sizeof(float) ? ELEMENT_F32 : ELEMENT_F64)

typedef struct {
    char *name;
    ElementType type;
    int rank, shape[MAX_RANK];
    void *data;
} Array;

/* Owns its arrays, with their names and data. */
typedef struct {
    Array *items;
    int count;
} Arrays;

size_t array_size(const Array *array);
size_t array_bytes(const Array *array);
double array_get(const Array *array, size_t index);
void array_set(Array *array, size_t index, double value);
/* "[16, 3, 3, 3]", for the caller to free. */
char *array_shape_text(int rank, const int *shape);

/* A new array of zeros. */
Array array_create(const char *name, ElementType type, int rank, const int *shape);
void array_free(Array *array);

void arrays_append(Arrays *arrays, Array array); /* takes it over */
Array *arrays_find(const Arrays *arrays, const char *name);
void arrays_free(Arrays *arrays);
