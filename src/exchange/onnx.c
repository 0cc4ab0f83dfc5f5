/* Turns each layer into a few ONNX nodes, in PyTorch's layout: N×C×H×W, or N×C after a linear
 * layer. To support a new kind of layer, add a case to add_layer. */
#include "exchange/onnx.h"

#include "base/arena.h"
#include "core/layers/layers.h"
#include "exchange/fold.h"
#include "exchange/onnx_graph.h"

typedef struct {
    OnnxGraph *graph;
    const Arrays *arrays;
    const char **outputs; /* each layer's, by name */
} Writer;

static const char *weight(const Writer *writer, const Tensor *tensor) {
    return onnx_weight(writer->graph, arrays_find(writer->arrays, tensor->name), (Ints){0});
}

/* NULL for a convolution that has none, and that no norm was folded into. */
static const char *bias_of(const Writer *writer, const Layer *layer) {
    const Array *bias = folded_bias(writer->arrays, layer);
    return bias ? onnx_weight(writer->graph, bias, (Ints){0}) : NULL;
}

/* Whether the layer's output is N×C: a linear layer has flattened it. */
static bool is_flat(const Layer *layer) {
    while (layer->input_count && !as_linear(layer))
        layer = input_of(layer);
    return as_linear(layer) != NULL;
}

/* A tensor [C], shaped so that it broadcasts over the layer's output. */
static const char *per_channel(const Writer *writer, const Layer *layer, const Tensor *tensor) {
    return onnx_weight(writer->graph, arrays_find(writer->arrays, tensor->name),
                       is_flat(layer) ? (Ints){0} : INTS(layer->shape.channels, 1, 1));
}

static void set_window(OnnxGraph *graph, int side, int stride, int pad) {
    onnx_set_ints(graph, "kernel_shape", INTS(side, side));
    onnx_set_ints(graph, "strides", INTS(stride, stride));
    onnx_set_ints(graph, "pads", INTS(pad, pad, pad, pad));
}

static const char *add_conv(const Writer *writer, const ConvLayer *conv, const char *x) {
    const char *filters = weight(writer, conv->weight);
    x = ONNX_NODE(writer->graph, "Conv", x, filters, bias_of(writer, &conv->layer));
    set_window(writer->graph, conv->spec.window.down.kernel, conv->spec.window.down.stride,
               conv->spec.window.down.before);
    onnx_set_int(writer->graph, "group", conv->spec.groups);
    return x;
}

static const char *add_linear(const Writer *writer, const LinearLayer *linear, const char *x) {
    if (!is_flat(input_of(&linear->layer)))
        x = ONNX_NODE(writer->graph, "Flatten", x);
    const char *matrix = weight(writer, linear->weight);
    x = ONNX_NODE(writer->graph, "Gemm", x, matrix, bias_of(writer, &linear->layer));
    onnx_set_int(writer->graph, "transB", 1);
    return x;
}

static const char *add_batch_norm(const Writer *writer, const NormLayer *norm, const char *x) {
    const char *inputs[6] = {x};
    const Tensor *tensors[] = {norm->gamma, norm->beta, norm->running_mean, norm->running_var};
    for (int i = 0; i < COUNT_OF(tensors); i++)
        inputs[1 + i] = weight(writer, tensors[i]);
    x = onnx_node(writer->graph, "BatchNormalization", inputs);
    onnx_set_float(writer->graph, "epsilon", norm->settings.eps);
    return x;
}

/* Normalises each set of x: [N][sets][values], with no γ or β. */
static const char *normalize_sets(OnnxGraph *graph, const NormLayer *norm, int sets,
                                  const char *x) {
    if (norm->kind->centres) {
        const char *ones = onnx_filled(graph, sets, 1), *zeros = onnx_filled(graph, sets, 0);
        x = ONNX_NODE(graph, "InstanceNormalization", x, ones, zeros);
        onnx_set_float(graph, "epsilon", norm->settings.eps);
        return x;
    }
    const char *mean_square = ONNX_NODE(graph, "ReduceMean", ONNX_NODE(graph, "Mul", x, x));
    onnx_set_ints(graph, "axes", INTS(2));
    mean_square = ONNX_NODE(graph, "Add", mean_square, onnx_filled(graph, 1, norm->settings.eps));
    return ONNX_NODE(graph, "Div", x, ONNX_NODE(graph, "Sqrt", mean_square));
}

/* ONNX's own GroupNormalization changed its meaning between opsets, so this reshapes instead. */
static const char *add_example_norm(const Writer *writer, const NormLayer *norm, const char *x) {
    OnnxGraph *graph = writer->graph;
    const Layer *layer = &norm->layer;
    int sets = layer->shape.channels / norm->set_channels;
    const char *shape = ONNX_NODE(graph, "Shape", x);
    x = ONNX_NODE(graph, "Reshape", x, onnx_integers(graph, INTS(0, sets, -1)));
    x = ONNX_NODE(graph, "Reshape", normalize_sets(graph, norm, sets, x), shape);
    x = ONNX_NODE(graph, "Mul", x, per_channel(writer, layer, norm->gamma));
    return norm->beta ? ONNX_NODE(graph, "Add", x, per_channel(writer, layer, norm->beta)) : x;
}

static const char *add_norm(const Writer *writer, const NormLayer *norm, const char *x) {
    if (layer_can_fold(&norm->layer))
        return x;
    return norm->uses_stored ? add_batch_norm(writer, norm, x) : add_example_norm(writer, norm, x);
}

static const char *add_pointwise(const Writer *writer, const PointwiseLayer *pointwise,
                                 const char *x) {
    const Layer *layer = &pointwise->layer;
    if (pointwise->bias && as_conv(input_of(layer)) &&
        as_conv(input_of(layer))->bias == pointwise->bias)
        return x; /* it is the convolution's own bias, which its node has added */
    if (pointwise->scale)
        x = ONNX_NODE(writer->graph, "Mul", x, weight(writer, pointwise->scale));
    if (pointwise->bias)
        x = ONNX_NODE(writer->graph, "Add", x, weight(writer, pointwise->bias));
    return x;
}

static const char *add_shortcut(OnnxGraph *graph, const PadLayer *shortcut, const char *x) {
    const char *starts = onnx_integers(graph, INTS(0, 0));
    const char *ends = onnx_integers(graph, INTS(INT64_MAX, INT64_MAX));
    const char *axes = onnx_integers(graph, INTS(2, 3));
    const char *steps = onnx_integers(graph, INTS(shortcut->spec.stride, shortcut->spec.stride));
    x = ONNX_NODE(graph, "Slice", x, starts, ends, axes, steps);
    int added = shortcut->layer.shape.channels - input_of(&shortcut->layer)->shape.channels;
    return ONNX_NODE(graph, "Pad", x,
                     onnx_integers(graph, INTS(0, added / 2, 0, 0, 0, added - added / 2, 0, 0)));
}

/* The new height and width are read off another value, so that the input may have any size. */
static const char *add_upsample(const Writer *writer, const Layer *layer, const char *x) {
    OnnxGraph *graph = writer->graph;
    const char *model = writer->outputs[layer->input_count > 1 ? layer->inputs[1].layer->index : 0];
    const char *kept = ONNX_NODE(graph, "Shape", x);
    onnx_set_int(graph, "end", 2);
    const char *size = ONNX_NODE(graph, "Shape", model);
    onnx_set_int(graph, "start", 2);
    const char *shape = ONNX_NODE(graph, "Concat", kept, size);
    onnx_set_int(graph, "axis", 0);
    x = ONNX_NODE(graph, "Resize", x, "", "", shape);
    onnx_set_text(graph, "mode", "nearest");
    onnx_set_text(graph, "coordinate_transformation_mode", "asymmetric");
    onnx_set_text(graph, "nearest_mode", "floor");
    for (int n = 1; n < layer->input_count; n++) {
        x = ONNX_NODE(graph, "Concat", x, writer->outputs[layer->inputs[n].layer->index]);
        onnx_set_int(graph, "axis", 1);
    }
    return x;
}

/* The layer's own work on x, without its skip and its activation. */
static const char *add_layer(const Writer *writer, const Layer *layer, const char *x) {
    OnnxGraph *graph = writer->graph;
    switch (layer->type->kind) {
    case LAYER_CONV:
        return add_conv(writer, as_conv(layer), x);
    case LAYER_LINEAR:
        return add_linear(writer, as_linear(layer), x);
    case LAYER_NORM:
        return add_norm(writer, as_norm(layer), x);
    case LAYER_POINTWISE:
        return add_pointwise(writer, (const PointwiseLayer *)layer, x);
    case LAYER_PAD:
        return add_shortcut(graph, (const PadLayer *)layer, x);
    case LAYER_UPSAMPLE:
        return add_upsample(writer, layer, x);
    case LAYER_GLOBAL_POOL:
        return ONNX_NODE(graph, "GlobalAveragePool", x);
    case LAYER_POOL:
        if (((const PoolLayer *)layer)->spec.is_max) {
            x = ONNX_NODE(graph, "MaxPool", x);
            set_window(graph, 3, 2, 1);
            return x;
        }
        x = ONNX_NODE(graph, "AveragePool", x);
        set_window(graph, 2, 2, 0);
        onnx_set_int(graph, "ceil_mode", 1);
        return x;
    default:
        break;
    }
    return x;
}

static const char *add_activation(const Writer *writer, const Layer *layer, const char *x) {
    switch (layer->activation) {
    case ACTIVATION_RELU:
        return ONNX_NODE(writer->graph, "Relu", x);
    case ACTIVATION_TLU:
        return ONNX_NODE(writer->graph, "Max", x, per_channel(writer, layer, as_norm(layer)->tau));
    default:
        break;
    }
    return x;
}

Status onnx_export(const Net *net, const Arrays *arrays, bool any_size, json_t *metadata,
                   const char *path, Error *error) {
    const char **outputs = arena_allocate(net->count, sizeof *outputs);
    Writer writer = {onnx_create(), arrays, outputs};
    outputs[0] = "input";
    for (int i = 1; i < net->count; i++) {
        const Layer *layer = net->layers[i];
        onnx_set_scope(writer.graph, layer->name);
        const char *x = add_layer(&writer, layer, outputs[input_of(layer)->index]);
        if (skip_of(layer))
            x = ONNX_NODE(writer.graph, "Add", x, outputs[skip_of(layer)->index]);
        outputs[i] = add_activation(&writer, layer, x);
    }
    Shape in = net_images(net)->shape;
    OnnxDimension input[] = {{.name = "N"},
                             {.size = in.channels},
                             {in.height, any_size ? "H" : NULL},
                             {in.width, any_size ? "W" : NULL}};
    OnnxDimension logits[] = {
        {.name = "N"}, {.size = net_logits(net)->shape.channels}, input[2], input[3]};
    onnx_set_input(writer.graph, outputs[0], COUNT_OF(input), input);
    onnx_set_output(writer.graph, "logits", is_flat(net_logits(net)) ? 2 : 4, logits);
    return onnx_write(writer.graph, metadata, path, error);
}
