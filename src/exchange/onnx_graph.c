#include "exchange/onnx_graph.h"

#include "base/arena.h"
#include "io/files.h"
#include "onnx.pb-c.h"

#include <limits.h>
#include <math.h>
#include <string.h>

/* Opset 17 came with IR version 8, in ONNX 1.12. */
enum { IR_VERSION = 8, OPSET = 17 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "raw_data is little-endian");

struct OnnxGraph {
    Onnx__Graph proto;
    const char *scope;
    const char *too_large; /* a weight that float32 cannot hold, or NULL */
};

/* Appends to one of protobuf-c's repeated fields. */
#define APPEND(items, count, item) ((items) = grown(items, count), (items)[(count)++] = (item))

static void *copy_of(const void *bytes, size_t size) {
    return memcpy(arena_allocate(size, 1), bytes, size);
}

/* The room doubles whenever the count reaches a power of two. */
static void *grown(void *items, size_t count) {
    if (count & (count - 1))
        return items;
    void *larger = arena_allocate(count ? 2 * count : 1, sizeof(void *));
    return count ? memcpy(larger, items, count * sizeof(void *)) : larger;
}

static void *new_message(const ProtobufCMessageDescriptor *descriptor) {
    void *message = arena_allocate(1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

OnnxGraph *onnx_create(void) {
    OnnxGraph *graph = arena_allocate(1, sizeof *graph);
    onnx__graph__init(&graph->proto);
    graph->proto.name = "cohort";
    graph->scope = "";
    return graph;
}

void onnx_set_scope(OnnxGraph *graph, const char *scope) {
    graph->scope = arena_text("%s", scope);
}

/* "layer1.0.bn1/Relu_7" */
static char *unique_name(OnnxGraph *graph, const char *what) {
    size_t number = graph->proto.n_node + graph->proto.n_initializer;
    return arena_text("%s/%s_%zu", graph->scope, what, number);
}

/* Returns the new constant's values, as zeros. */
static void *add_constant(OnnxGraph *graph, char *name, Onnx__DataType type, Ints shape) {
    Onnx__Tensor *tensor = new_message(&onnx__tensor__descriptor);
    size_t bytes = type == ONNX__DATA_TYPE__FLOAT ? sizeof(float) : sizeof(int64_t);
    for (int axis = 0; axis < shape.count; axis++)
        bytes *= shape.values[axis];
    tensor->name = name;
    tensor->data_type = type;
    tensor->n_dims = shape.count;
    tensor->dims = shape.count ? copy_of(shape.values, shape.count * sizeof(int64_t)) : NULL;
    tensor->raw_data = (ProtobufCBinaryData){bytes, arena_allocate(bytes, 1)};
    APPEND(graph->proto.initializer, graph->proto.n_initializer, tensor);
    return tensor->raw_data.data;
}

const char *onnx_weight(OnnxGraph *graph, const Array *array, Ints shape) {
    int64_t own_shape[MAX_RANK] = {0};
    for (int axis = 0; axis < array->rank; axis++)
        own_shape[axis] = array->shape[axis];
    bool is_taken = strcmp(array->name, "input") == 0 || strcmp(array->name, "logits") == 0;
    char *name = is_taken ? unique_name(graph, "Constant") : arena_text("%s", array->name);
    float *values = add_constant(graph, name, ONNX__DATA_TYPE__FLOAT,
                                 shape.count ? shape : (Ints){array->rank, own_shape});
    for (size_t i = 0, size = array_size(array); i < size; i++) {
        values[i] = (float)array_get(array, i);
        if (!isfinite(values[i]))
            graph->too_large = name;
    }
    return name;
}

const char *onnx_numbers(OnnxGraph *graph, const double *values, Ints shape) {
    char *name = unique_name(graph, "Constant");
    float *stored = add_constant(graph, name, ONNX__DATA_TYPE__FLOAT, shape);
    size_t bytes = graph->proto.initializer[graph->proto.n_initializer - 1]->raw_data.len;
    for (size_t i = 0; i < bytes / sizeof *stored; i++)
        stored[i] = (float)values[i];
    return name;
}

const char *onnx_filled(OnnxGraph *graph, int count, double value) {
    double *values = arena_allocate(count, sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = value;
    return onnx_numbers(graph, values, INTS(count));
}

const char *onnx_integers(OnnxGraph *graph, Ints values) {
    char *name = unique_name(graph, "Constant");
    memcpy(add_constant(graph, name, ONNX__DATA_TYPE__INT64, INTS(values.count)), values.values,
           values.count * sizeof(int64_t));
    return name;
}

const char *onnx_node(OnnxGraph *graph, const char *operation, const char *const *inputs) {
    Onnx__Node *node = new_message(&onnx__node__descriptor);
    node->name = unique_name(graph, operation);
    node->op_type = arena_text("%s", operation);
    for (; *inputs; inputs++)
        APPEND(node->input, node->n_input, arena_text("%s", *inputs));
    node->n_output = 1;
    node->output = copy_of(&node->name, sizeof node->name);
    APPEND(graph->proto.node, graph->proto.n_node, node);
    return node->name;
}

static Onnx__Node *latest_node(const OnnxGraph *graph) {
    return graph->proto.node[graph->proto.n_node - 1];
}

static Onnx__Attribute *add_attribute(OnnxGraph *graph, const char *name,
                                      Onnx__Attribute__Type type) {
    Onnx__Attribute *attribute = new_message(&onnx__attribute__descriptor);
    attribute->name = arena_text("%s", name);
    attribute->type = type;
    Onnx__Node *node = latest_node(graph);
    APPEND(node->attribute, node->n_attribute, attribute);
    return attribute;
}

void onnx_set_int(OnnxGraph *graph, const char *name, int64_t value) {
    Onnx__Attribute *attribute = add_attribute(graph, name, ONNX__ATTRIBUTE__TYPE__INT);
    attribute->has_i = true;
    attribute->i = value;
}

void onnx_set_ints(OnnxGraph *graph, const char *name, Ints values) {
    Onnx__Attribute *attribute = add_attribute(graph, name, ONNX__ATTRIBUTE__TYPE__INTS);
    attribute->n_ints = values.count;
    attribute->ints = copy_of(values.values, values.count * sizeof(int64_t));
}

void onnx_set_text(OnnxGraph *graph, const char *name, const char *text) {
    add_attribute(graph, name, ONNX__ATTRIBUTE__TYPE__STRING)->s = arena_text("%s", text);
}

void onnx_set_float(OnnxGraph *graph, const char *name, double value) {
    Onnx__Attribute *attribute = add_attribute(graph, name, ONNX__ATTRIBUTE__TYPE__FLOAT);
    attribute->has_f = true;
    attribute->f = (float)value;
}

static Onnx__ValueInfo *value_info(const char *name, int rank, const OnnxDimension *dimensions) {
    Onnx__Shape *shape = new_message(&onnx__shape__descriptor);
    shape->n_dim = rank;
    shape->dim = arena_allocate(rank, sizeof(void *));
    for (int axis = 0; axis < rank; axis++) {
        Onnx__Dimension *dimension = shape->dim[axis] = new_message(&onnx__dimension__descriptor);
        dimension->dim_param =
            dimensions[axis].name ? arena_text("%s", dimensions[axis].name) : NULL;
        dimension->has_dim_value = !dimensions[axis].name;
        dimension->dim_value = dimensions[axis].size;
    }
    Onnx__ValueInfo *info = new_message(&onnx__value_info__descriptor);
    info->name = arena_text("%s", name);
    info->type = new_message(&onnx__type__descriptor);
    info->type->tensor_type = new_message(&onnx__tensor_type__descriptor);
    info->type->tensor_type->elem_type = ONNX__DATA_TYPE__FLOAT;
    info->type->tensor_type->shape = shape;
    return info;
}

void onnx_set_input(OnnxGraph *graph, const char *name, int rank, const OnnxDimension *shape) {
    APPEND(graph->proto.input, graph->proto.n_input, value_info(name, rank, shape));
}

void onnx_set_output(OnnxGraph *graph, const char *name, int rank, const OnnxDimension *shape) {
    APPEND(graph->proto.output, graph->proto.n_output, value_info(name, rank, shape));
    latest_node(graph)->output[0] = arena_text("%s", name);
}

static void add_metadata(Onnx__Model *model, json_t *metadata) {
    model->metadata_props = arena_allocate(json_object_size(metadata), sizeof(void *));
    const char *key;
    json_t *value;
    json_object_foreach (metadata, key, value) {
        Onnx__Property *property = new_message(&onnx__property__descriptor);
        property->key = arena_text("%s", key);
        property->value = arena_text("%s", json_string_value(value));
        model->metadata_props[model->n_metadata_props++] = property;
    }
}

Status onnx_write(OnnxGraph *graph, json_t *metadata, const char *path, Error *error) {
    if (graph->too_large)
        return BAD_INPUT(error, "%s: %s has values too large for float32; export to .safetensors",
                         path, graph->too_large);
    Onnx__OperatorSet opset = ONNX__OPERATOR_SET__INIT;
    opset.domain = "";
    opset.version = OPSET;
    Onnx__Model model = ONNX__MODEL__INIT;
    model.ir_version = IR_VERSION;
    model.producer_name = "cohort";
    model.graph = &graph->proto;
    model.n_opset_import = 1;
    model.opset_import = (Onnx__OperatorSet *[]){&opset};
    add_metadata(&model, metadata);
    size_t size = onnx__model__get_packed_size(&model);
    if (size > INT_MAX)
        return BAD_INPUT(
            error,
            "%s would have %.1f GB, but an ONNX file holds at most 2.1; export to .safetensors",
            path, size / 1e9);
    uint8_t *bytes = arena_allocate(size, 1);
    return file_write(path, bytes, onnx__model__pack(&model, bytes), error);
}
