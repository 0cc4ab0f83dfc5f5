/* Builds an ONNX graph node by node, and writes it. This is all that knows protobuf.
 * A value in the graph is known by its name, and the graph and its names are in the arena. */
#pragma once

#include "core/net.h"
#include "onnx.pb-c.h"

#include <jansson.h>

typedef struct {
    Onnx__Graph proto;
    const Arrays *weights;
    const char **outputs;    /* each layer's, by name */
    const char *scope;       /* begins the names of new nodes, for people who view them */
    const char *too_large;   /* a weight that float32 cannot hold, or NULL */
    const Layer *fixes_size; /* one whose nodes are right only at the net's own size, or NULL */
} Graph;

/* A few whole numbers, such as INTS(1, 1). */
typedef struct {
    int count;
    const int64_t *values;
} Ints;

#define INTS(...) ((Ints){COUNT_OF(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__}})

/* Each of these adds a constant, and returns its name. A weight keeps its own name, and its shape
 * if `shape` is empty; it is NULL if the array is. */
const char *onnx_weight(Graph *graph, const Array *array, Ints shape);
const char *onnx_numbers(Graph *graph, const double *values, Ints shape);
const char *onnx_integers(Graph *graph, Ints values);

Onnx__Attribute *int_attribute(char *name, int64_t value);
Onnx__Attribute *ints_attribute(char *name, Ints values);
Onnx__Attribute *text_attribute(char *name, char *text);
Onnx__Attribute *float_attribute(char *name, double value);

/* Each list ends at its first NULL. */
typedef struct {
    char *operation;
    const char *inputs[6];
    Onnx__Attribute *attributes[7];
    const char *const *many_inputs; /* in place of `inputs` */
} OnnxNode;

/* Adds a node, and returns its output: NODE(graph, "Concat", {x, y}, {int_attribute("axis", 1)}) */
const char *onnx_node(Graph *graph, OnnxNode node);
#define NODE(graph, ...) onnx_node(graph, (OnnxNode){.operation = __VA_ARGS__})

/* The graph reads "input", whose height and width are free if they are 0. Its latest node gives
 * "logits", of rank 2 or 4. Fails if a weight is beyond float32, or the file beyond 2 GB. */
Status onnx_write(Graph *graph, Shape input, int classes, int rank, json_t *metadata,
                  const char *path, Error *error);
