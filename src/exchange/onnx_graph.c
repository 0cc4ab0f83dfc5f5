#include "exchange/onnx_graph.h"

#include "base/arena.h"
#include "io/files.h"

#include <math.h>
#include <string.h>

/* Opset 17 came with IR version 8, in ONNX 1.12. */
enum { IR_VERSION = 8, OPSET = 17 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "raw_data is little-endian");

static void *copy_of(const void *bytes, size_t size) {
    return size ? memcpy(arena_allocate(size, 1), bytes, size) : NULL;
}

/* A message in the arena, with these fields. protobuf-c spells each type in two ways. */
#define NEW(Type, type, ...)                                                              \
    copy_of(&(Onnx__##Type){.base.descriptor = &onnx__##type##__descriptor, __VA_ARGS__}, \
            sizeof(Onnx__##Type))

/* The room in a repeated field doubles whenever its count reaches a power of two. */
static void *grown(void *items, size_t count) {
    if (count & (count - 1))
        return items;
    void *larger = arena_allocate(count ? 2 * count : 1, sizeof(void *));
    return count ? memcpy(larger, items, count * sizeof(void *)) : larger;
}

#define APPEND(to, field, item) \
    ((to)->field = grown((to)->field, (to)->n_##field), (to)->field[(to)->n_##field++] = (item))

/* "layer1.0.bn1/Relu_7" */
static char *unique_name(const Graph *graph, const char *what) {
    return arena_text("%s/%s_%zu", graph->scope, what,
                      graph->proto.n_node + graph->proto.n_initializer);
}

static const char *add_constant(Graph *graph, const char *name, Onnx__DataType type, Ints shape,
                                void *values, size_t bytes) {
    bool is_free = name && strcmp(name, "input") != 0 && strcmp(name, "logits") != 0;
    Onnx__Tensor *tensor =
        NEW(Tensor, tensor, .name = is_free ? (char *)name : unique_name(graph, "Constant"),
            .data_type = type, .raw_data = {bytes, values}, .n_dims = shape.count,
            .dims = copy_of(shape.values, shape.count * sizeof(int64_t)));
    APPEND(&graph->proto, initializer, tensor);
    return tensor->name;
}

const char *onnx_weight(Graph *graph, const Array *array, Ints shape) {
    if (!array)
        return NULL;
    size_t size = array_size(array);
    float *values = arena_allocate(size, sizeof *values);
    for (size_t i = 0; i < size; i++) {
        values[i] = (float)array_get(array, i);
        if (!isfinite(values[i]) && array->name)
            graph->too_large = array->name;
    }
    Ints own = INTS(array->shape[0], array->shape[1], array->shape[2], array->shape[3]);
    return add_constant(graph, array->name, ONNX__DATA_TYPE__FLOAT,
                        shape.count ? shape : (Ints){array->rank, own.values}, values,
                        size * sizeof *values);
}

const char *onnx_numbers(Graph *graph, const double *values, Ints shape) {
    Array array = {.type = ELEMENT_F64, .rank = shape.count, .data = (void *)values};
    for (int axis = 0; axis < shape.count; axis++)
        array.shape[axis] = (int)shape.values[axis];
    return onnx_weight(graph, &array, shape);
}

const char *onnx_integers(Graph *graph, Ints values) {
    size_t bytes = values.count * sizeof(int64_t);
    return add_constant(graph, NULL, ONNX__DATA_TYPE__INT64, INTS(values.count),
                        copy_of(values.values, bytes), bytes);
}

#define ATTRIBUTE(TYPE, ...) \
    NEW(Attribute, attribute, .name = name, .type = ONNX__ATTRIBUTE__TYPE__##TYPE, __VA_ARGS__)

Onnx__Attribute *int_attribute(char *name, int64_t value) {
    return ATTRIBUTE(INT, .has_i = true, .i = value);
}

Onnx__Attribute *ints_attribute(char *name, Ints values) {
    return ATTRIBUTE(INTS, .n_ints = values.count,
                     .ints = copy_of(values.values, values.count * sizeof(int64_t)));
}

Onnx__Attribute *text_attribute(char *name, char *text) {
    return ATTRIBUTE(STRING, .s = text);
}

Onnx__Attribute *float_attribute(char *name, double value) {
    return ATTRIBUTE(FLOAT, .has_f = true, .f = (float)value);
}

const char *onnx_node(Graph *graph, OnnxNode node) {
    Onnx__Node *added =
        NEW(Node, node, .name = unique_name(graph, node.operation), .op_type = node.operation);
    for (const char *const *in = node.many_inputs ? node.many_inputs : node.inputs; *in; in++)
        APPEND(added, input, (char *)*in);
    for (int i = 0; node.attributes[i]; i++)
        APPEND(added, attribute, node.attributes[i]);
    APPEND(added, output, added->name);
    APPEND(&graph->proto, node, added);
    return added->name;
}

/* The first `rank` of N×C×H×W. A dimension with a name may take any size. */
static Onnx__ValueInfo *value_info(char *name, int rank, int channels, Shape input) {
    int sizes[] = {0, channels, input.height, input.width};
    char *names[] = {"N", "C", "H", "W"};
    Onnx__Shape *shape = NEW(Shape, shape, .n_dim = 0);
    for (int axis = 0; axis < rank; axis++)
        APPEND(shape, dim,
               sizes[axis]
                   ? NEW(Dimension, dimension, .has_dim_value = true, .dim_value = sizes[axis])
                   : NEW(Dimension, dimension, .dim_param = names[axis]));
    Onnx__TensorType *tensor =
        NEW(TensorType, tensor_type, .elem_type = ONNX__DATA_TYPE__FLOAT, .shape = shape);
    return NEW(ValueInfo, value_info, .name = name, .type = NEW(Type, type, .tensor_type = tensor));
}

Status onnx_write(Graph *graph, Shape input, int classes, int rank, json_t *metadata,
                  const char *path, Error *error) {
    if (graph->too_large)
        return BAD_INPUT(error, "%s: %s has values too large for float32; export to .safetensors",
                         path, graph->too_large);
    Onnx__Graph *proto = &graph->proto;
    proto->name = "cohort";
    proto->node[proto->n_node - 1]->output[0] = "logits";
    APPEND(proto, input, value_info("input", 4, input.channels, input));
    APPEND(proto, output, value_info("logits", rank, classes, input));
    Onnx__Model *model =
        NEW(Model, model, .ir_version = IR_VERSION, .producer_name = "cohort", .graph = proto);
    APPEND(model, opset_import, NEW(OperatorSet, operator_set, .domain = "", .version = OPSET));
    const char *key;
    json_t *value;
    json_object_foreach (metadata, key, value)
        APPEND(
            model, metadata_props,
            NEW(Property, property, .key = (char *)key, .value = (char *)json_string_value(value)));
    size_t size = onnx__model__get_packed_size(model);
    if (size > INT_MAX)
        return BAD_INPUT(
            error,
            "%s would have %.1f GB, but an ONNX file holds at most 2.1; export to .safetensors",
            path, size / 1e9);
    uint8_t *bytes = arena_allocate(size, 1);
    return file_write(path, bytes, onnx__model__pack(model, bytes), error);
}
