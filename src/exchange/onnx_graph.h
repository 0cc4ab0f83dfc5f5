/* Builds an ONNX graph node by node, and writes it. This is all that knows protobuf.
 * A value in the graph is known by its name, and the graph and its names are in the arena. */
#pragma once

#include "base/error.h"
#include "core/array.h"

#include <jansson.h>

typedef struct OnnxGraph OnnxGraph;

/* A few whole numbers, such as INTS(1, 1). */
typedef struct {
    int count;
    const int64_t *values;
} Ints;

#define INTS(...) ((Ints){COUNT_OF(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__}})

OnnxGraph *onnx_create(void);

/* The nodes and constants that follow get names that begin with this, for people who view them. */
void onnx_set_scope(OnnxGraph *graph, const char *scope);

/* Each of these adds a constant, and returns its name. The first keeps the array's name, stores
 * float32, and unless `shape` is empty reshapes the values to it. */
const char *onnx_weight(OnnxGraph *graph, const Array *array, Ints shape);
const char *onnx_numbers(OnnxGraph *graph, const double *values, Ints shape);
const char *onnx_filled(OnnxGraph *graph, int count, double value);
const char *onnx_integers(OnnxGraph *graph, Ints values);

/* Adds a node, and returns the name of its output. `inputs` ends at the first NULL. */
const char *onnx_node(OnnxGraph *graph, const char *operation, const char *const *inputs);
#define ONNX_NODE(graph, operation, ...) \
    onnx_node(graph, operation, (const char *[]){__VA_ARGS__, NULL})

/* Each of these gives the latest node an attribute. */
void onnx_set_int(OnnxGraph *graph, const char *name, int64_t value);
void onnx_set_ints(OnnxGraph *graph, const char *name, Ints values);
void onnx_set_text(OnnxGraph *graph, const char *name, const char *text);
void onnx_set_float(OnnxGraph *graph, const char *name, double value);

/* Each dimension is a number, or else has a name and may take any size. */
typedef struct {
    int size;
    const char *name;
} OnnxDimension;

/* The graph's one input, and its one output: that of the latest node, which is renamed. */
void onnx_set_input(OnnxGraph *graph, const char *name, int rank, const OnnxDimension *shape);
void onnx_set_output(OnnxGraph *graph, const char *name, int rank, const OnnxDimension *shape);

/* `metadata` is an object of strings. Fails if a weight is beyond float32, or the file would be
 * beyond protobuf's 2 GB. */
Status onnx_write(OnnxGraph *graph, json_t *metadata, const char *path, Error *error);
