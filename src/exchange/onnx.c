/* Turns each layer into a few ONNX nodes. Every value is N×C×H×W, and a vector is N×C×1×1. Sizes
 * are read off other values, and are not stored, so that the input may have any size. */
#include "base/arena.h"
#include "base/log.h"
#include "core/layers/layers.h"
#include "exchange/export.h"
#include "exchange/fold.h"
#include "exchange/onnx_graph.h"

#include <math.h>

static const Ints OWN_SHAPE = {0}, SCALAR = {0};

/* NULL if there is no tensor. */
static const char *weight(Graph *graph, const Tensor *tensor, Ints shape) {
    return tensor ? onnx_weight(graph, arrays_find(graph->weights, tensor->name), shape) : NULL;
}

/* NULL for a layer that has none, and that no norm was folded into. */
static const char *bias_of(Graph *graph, const Layer *layer) {
    return onnx_weight(graph, folded_bias(graph->weights, layer), OWN_SHAPE);
}

static const char *filled(Graph *graph, int count, double value) {
    double *values = arena_allocate(count, sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = value;
    return onnx_numbers(graph, values, INTS(count));
}

/* The operation on x and a tensor of one value, or one for each channel. Without a tensor, x. */
static const char *per_channel(Graph *graph, char *operation, const char *x, const Tensor *y) {
    return y ? NODE(graph, operation, {x, weight(graph, y, INTS((int64_t)y->size, 1, 1))}) : x;
}

static const char *with_number(Graph *graph, char *operation, const char *x, double y) {
    return NODE(graph, operation, {x, onnx_numbers(graph, &y, SCALAR)});
}

static const char *with_integers(Graph *graph, char *operation, const char *x, Ints y) {
    return NODE(graph, operation, {x, onnx_integers(graph, y)});
}

/* x.shape[start:end] */
static const char *shape_of(Graph *graph, const char *x, int start, int end) {
    return NODE(graph, "Shape", {x}, {int_attribute("start", start), int_attribute("end", end)});
}

static const char *concat(Graph *graph, int axis, const char *const *inputs) {
    return NODE(graph, "Concat", .many_inputs = inputs,
                .attributes = {int_attribute("axis", axis)});
}

/* Adds a convolution or a pooling, whose own attributes start at the fourth. */
static const char *add_window(Graph *graph, const Layer *layer, Window window, bool pads_same,
                              OnnxNode node) {
    WindowAxis down = window.down, across = window.across;
    bool follows_size =
        pads_same && down.stride * across.stride > 1 && down.kernel * across.kernel > 1;
    /* ONNX Runtime pads so by itself, but not with dilation, nor with gaps between the windows. */
    bool pads_itself = follows_size && down.dilation * across.dilation == 1 &&
                       down.kernel >= down.stride && across.kernel >= across.stride;
    if (follows_size && !pads_itself)
        graph->fixes_size = layer;
    Ints pads = INTS(down.before, across.before, max_int(down.after, 0), max_int(across.after, 0));
    node.attributes[0] = ints_attribute("kernel_shape", INTS(down.kernel, across.kernel));
    node.attributes[1] = ints_attribute("strides", INTS(down.stride, across.stride));
    node.attributes[2] =
        pads_itself ? text_attribute("auto_pad", "SAME_UPPER") : ints_attribute("pads", pads);
    return onnx_node(graph, node);
}

static const char *add_conv(Graph *graph, const ConvLayer *conv, const char *x) {
    const ConvSpec *spec = &conv->spec;
    WindowAxis down = spec->window.down, across = spec->window.across;
    Ints shape = INTS(conv->weight->shape[0], conv->weight->shape[1], down.kernel, across.kernel);
    OnnxNode node = {
        spec->transposed ? "ConvTranspose" : "Conv",
        .inputs = {x, weight(graph, conv->weight, shape), bias_of(graph, &conv->layer)}};
    node.attributes[3] = ints_attribute("dilations", INTS(down.dilation, across.dilation));
    node.attributes[4] = int_attribute("group", spec->groups);
    if (spec->transposed)
        node.attributes[5] = ints_attribute(
            "output_padding", INTS(max_int(-down.after, 0), max_int(-across.after, 0)));
    return add_window(graph, &conv->layer, spec->window, spec->pads_same, node);
}

static const char *add_linear(Graph *graph, const LinearLayer *linear, const char *x) {
    x = NODE(graph, "Flatten", {x});
    x = NODE(graph, "Gemm",
             {x, weight(graph, linear->weight, OWN_SHAPE), bias_of(graph, &linear->layer)},
             {int_attribute("transB", 1)});
    return with_integers(graph, "Reshape", x, INTS(0, -1, 1, 1));
}

static const char *add_batch_norm(Graph *graph, const NormLayer *norm, const char *x) {
    OnnxNode node = {
        "BatchNormalization", {x}, .attributes = {float_attribute("epsilon", norm->settings.eps)}};
    const Tensor *tensors[] = {norm->gamma, norm->beta, norm->running_mean, norm->running_var};
    for (int i = 0; i < COUNT_OF(tensors); i++)
        node.inputs[1 + i] = tensors[i] ? weight(graph, tensors[i], OWN_SHAPE)
                                        : filled(graph, norm->layer.shape.channels, i == 0);
    return onnx_node(graph, node);
}

/* ONNX's own GroupNormalization changed its meaning between opsets, so this reshapes x to
 * [N][sets][values] and normalises each set. */
static const char *add_example_norm(Graph *graph, const NormLayer *norm, const char *x) {
    int sets = norm->layer.shape.channels / norm->set_channels;
    const char *shape = NODE(graph, "Shape", {x});
    x = with_integers(graph, "Reshape", x, INTS(0, sets, -1));
    if (norm->kind->centres) {
        x = NODE(graph, "InstanceNormalization",
                 {x, filled(graph, sets, 1), filled(graph, sets, 0)},
                 {float_attribute("epsilon", norm->settings.eps)});
    } else {
        const char *square = NODE(graph, "Mul", {x, x});
        square = NODE(graph, "ReduceMean", {square}, {ints_attribute("axes", INTS(2))});
        square = with_number(graph, "Add", square, norm->settings.eps);
        x = NODE(graph, "Div", {x, NODE(graph, "Sqrt", {square})});
    }
    x = NODE(graph, "Reshape", {x, shape});
    return per_channel(graph, "Add", per_channel(graph, "Mul", x, norm->gamma), norm->beta);
}

static const char *add_layer_norm(Graph *graph, const LayerNormLayer *norm, const char *x) {
    x = NODE(graph, "Transpose", {x}, {ints_attribute("perm", INTS(0, 2, 3, 1))});
    x = NODE(graph, "LayerNormalization",
             {x, weight(graph, norm->gamma, OWN_SHAPE), weight(graph, norm->beta, OWN_SHAPE)},
             {float_attribute("epsilon", norm->eps)});
    return NODE(graph, "Transpose", {x}, {ints_attribute("perm", INTS(0, 3, 1, 2))});
}

static const char *add_pointwise(Graph *graph, const PointwiseLayer *layer, const char *x) {
    if (!layer->mean.count)
        return per_channel(graph, "Add", per_channel(graph, "Mul", x, layer->scale), layer->bias);
    Ints shape = INTS(layer->mean.count, 1, 1);
    x = NODE(graph, "Sub", {x, onnx_numbers(graph, layer->mean.values, shape)});
    return NODE(graph, "Div", {x, onnx_numbers(graph, layer->std.values, shape)});
}

static const char *padded(Graph *graph, const char *x, Shape before, Shape after) {
    return with_integers(graph, "Pad", x,
                         INTS(0, before.channels, before.height, before.width, 0, after.channels,
                              after.height, after.width));
}

static const char *add_pad(Graph *graph, const PadSpec *spec, const char *x) {
    const char *none = spec->stride > 1 || spec->like ? onnx_integers(graph, INTS(0, 0)) : NULL;
    if (spec->stride > 1) /* x[:, :, ::stride, ::stride] */
        x = NODE(graph, "Slice",
                 {x, none, onnx_integers(graph, INTS(INT64_MAX, INT64_MAX)),
                  onnx_integers(graph, INTS(2, 3)),
                  onnx_integers(graph, INTS(spec->stride, spec->stride))});
    if (!spec->like)
        return padded(graph, x, spec->before, spec->after);
    const char *size = shape_of(graph, graph->outputs[spec->like->index], 2, 4);
    const char *total = NODE(graph, "Sub", {size, shape_of(graph, x, 2, 4)});
    const char *before = with_integers(graph, "Div", total, INTS(2));
    const char *pads[] = {none, before, none, NODE(graph, "Sub", {total, before}), NULL};
    return NODE(graph, "Pad", {x, concat(graph, 0, pads)});
}

static const char *resized(Graph *graph, const ResizeSpec *spec, bool is_nearest, const char *x) {
    const char *scales = "", *sizes = NULL;
    if (spec->scale[0]) {
        scales = onnx_numbers(graph, (double[]){1, 1, spec->scale[0], spec->scale[1]}, INTS(4));
    } else {
        const char *size = spec->like ? shape_of(graph, graph->outputs[spec->like->index], 2, 4)
                                      : onnx_integers(graph, INTS(spec->height, spec->width));
        sizes = concat(graph, 0, (const char *[]){shape_of(graph, x, 0, 2), size, NULL});
    }
    char *grid = is_nearest ? "asymmetric" : spec->align_corners ? "align_corners" : "half_pixel";
    return NODE(graph, "Resize", {x, "", scales, sizes},
                {text_attribute("mode", is_nearest ? "nearest" : "linear"),
                 text_attribute("nearest_mode", "floor"),
                 text_attribute("coordinate_transformation_mode", grid)});
}

static const char *add_resize(Graph *graph, const Layer *layer, const char *x) {
    const ResizeSpec *spec = &((const ResizeLayer *)layer)->spec;
    const char **parts = arena_allocate(layer->input_count + 1, sizeof *parts);
    bool is_nearest = layer->type->kind == LAYER_UPSAMPLE;
    parts[0] = spec->like == input_of(layer) ? x : resized(graph, spec, is_nearest, x);
    for (int n = 1; n < layer->input_count; n++)
        parts[n] = graph->outputs[layer->inputs[n].layer->index];
    return layer->input_count > 1 ? concat(graph, 1, parts) : parts[0];
}

/* ONNX has no adaptive pooling. Of n pixels, bin i holds ⌊n·i / bins⌋ up to ⌈n·(i + 1) / bins⌉. */
static const char *pool_axis(Graph *graph, const char *x, int axis, int bins, char *reduction) {
    const char *n = shape_of(graph, x, axis, axis + 1), *axes = onnx_integers(graph, INTS(axis));
    const char **parts = arena_allocate(bins + 1, sizeof *parts);
    for (int i = 0; i < bins; i++) {
        const char *start = with_integers(graph, "Mul", n, INTS(i));
        const char *end = with_integers(graph, "Mul", n, INTS(i + 1));
        start = with_integers(graph, "Div", start, INTS(bins));
        end = with_integers(graph, "Div", with_integers(graph, "Add", end, INTS(bins - 1)),
                            INTS(bins));
        const char *bin = NODE(graph, "Slice", {x, start, end, axes});
        parts[i] = NODE(graph, reduction, {bin}, {ints_attribute("axes", INTS(axis))});
    }
    return concat(graph, axis, parts);
}

static const char *add_pool(Graph *graph, const PoolLayer *pool, const char *x) {
    PoolSpec spec = pool->spec;
    char *reduction = spec.is_max ? "ReduceMax" : "ReduceMean";
    if (spec.is_adaptive && spec.is_max && spec.height == 1 && spec.width == 1)
        return NODE(graph, "GlobalMaxPool", {x});
    if (spec.is_adaptive)
        return pool_axis(graph, pool_axis(graph, x, 2, spec.height, reduction), 3, spec.width,
                         reduction);
    /* Runtimes disagree on ceil_mode, so it becomes padding at the end, which no average counts. */
    WindowAxis *down = &spec.window.down, *across = &spec.window.across;
    bool pads_first = spec.ceil_mode && !spec.is_max && spec.count_include_pad;
    if (pads_first)
        x = padded(graph, x, (Shape){down->before, across->before, 0},
                   (Shape){down->after, across->after, 0});
    for (int i = 0; spec.ceil_mode && i < 2; i++) {
        WindowAxis *axis = i ? across : down;
        axis->after =
            min_int(axis->after + axis->stride, axis->kernel) - 1 - pads_first * axis->after;
        axis->before *= !pads_first;
    }
    if (spec.ceil_mode && spec.pads_same)
        graph->fixes_size = &pool->layer;
    OnnxNode node = {spec.is_max ? "MaxPool" : "AveragePool", .inputs = {x}};
    if (!spec.is_max)
        node.attributes[3] =
            int_attribute("count_include_pad", spec.count_include_pad && !pads_first);
    return add_window(graph, &pool->layer, spec.window, spec.pads_same && !spec.ceil_mode, node);
}

/* The layer's own work on x, without its skip and its activation. */
static const char *add_layer(Graph *graph, const Layer *layer, const char *x) {
    if (layer_can_fold(layer) || layer_is_conv_bias(layer)) /* the node before has done it */
        return x;
    switch (layer->type->kind) {
    case LAYER_CONV:
        return add_conv(graph, as_conv(layer), x);
    case LAYER_LINEAR:
        return add_linear(graph, as_linear(layer), x);
    case LAYER_NORM:
        return as_norm(layer)->uses_stored ? add_batch_norm(graph, as_norm(layer), x)
                                           : add_example_norm(graph, as_norm(layer), x);
    case LAYER_LAYER_NORM:
        return add_layer_norm(graph, (const LayerNormLayer *)layer, x);
    case LAYER_POINTWISE:
        return add_pointwise(graph, (const PointwiseLayer *)layer, x);
    case LAYER_MULTIPLY:
        return NODE(graph, "Mul", {x, graph->outputs[layer->inputs[1].layer->index]});
    case LAYER_PAD:
        return add_pad(graph, &((const PadLayer *)layer)->spec, x);
    case LAYER_UPSAMPLE:
    case LAYER_BILINEAR:
        return add_resize(graph, layer, x);
    case LAYER_GLOBAL_POOL:
        return NODE(graph, "GlobalAveragePool", {x});
    case LAYER_POOL:
        return add_pool(graph, (const PoolLayer *)layer, x);
    case LAYER_FLATTEN:
        return with_integers(graph, "Reshape", x, INTS(0, -1, 1, 1));
    case LAYER_IMAGES:
    case LAYER_DROPOUT:
    case LAYER_CAST:
        break;
    }
    return x;
}

/* x·(1 + erf(x / √2)) / 2, or with tanh(√(2/π)·(x + 0.044715·x³)) for the erf. */
static const char *add_gelu(Graph *graph, const char *x, bool approximates) {
    const char *y;
    if (approximates) {
        y = with_number(graph, "Mul", with_number(graph, "Pow", x, 3), 0.044715);
        y = with_number(graph, "Mul", NODE(graph, "Add", {x, y}), sqrt(2 / M_PI));
    } else {
        y = with_number(graph, "Div", x, M_SQRT2);
    }
    y = with_number(graph, "Add", NODE(graph, approximates ? "Tanh" : "Erf", {y}), 1);
    return with_number(graph, "Mul", NODE(graph, "Mul", {x, y}), 0.5);
}

static const char *add_activation(Graph *graph, const Layer *layer, const char *x) {
    switch (layer->activation) {
    case ACTIVATION_NONE:
        break;
    case ACTIVATION_RELU:
        return NODE(graph, "Relu", {x});
    case ACTIVATION_TLU:
        return per_channel(graph, "Max", x, as_norm(layer)->tau);
    case ACTIVATION_RELU6:
        return with_number(graph, "Min", NODE(graph, "Relu", {x}), 6);
    case ACTIVATION_LEAKY_RELU:
        return NODE(graph, "LeakyRelu", {x}, {float_attribute("alpha", layer->negative_slope)});
    case ACTIVATION_SILU:
        return NODE(graph, "Mul", {x, NODE(graph, "Sigmoid", {x})});
    case ACTIVATION_GELU:
    case ACTIVATION_GELU_TANH:
        return add_gelu(graph, x, layer->activation == ACTIVATION_GELU_TANH);
    case ACTIVATION_HARDSWISH:
        return NODE(graph, "HardSwish", {x});
    case ACTIVATION_SIGMOID:
        return NODE(graph, "Sigmoid", {x});
    case ACTIVATION_HARDSIGMOID:
        return NODE(graph, "HardSigmoid", {x}, {float_attribute("alpha", 1.0 / 6)});
    case ACTIVATION_TANH:
        return NODE(graph, "Tanh", {x});
    }
    return x;
}

Status onnx_export(const Model *model, const Net *net, const Arrays *arrays, json_t *metadata,
                   const char *path, Error *error) {
    const char **outputs = arena_allocate(net->count, sizeof *outputs);
    Graph graph = {ONNX__GRAPH__INIT, arrays, .outputs = outputs};
    outputs[0] = "input";
    for (int i = 1; i < net->count; i++) {
        const Layer *layer = net->layers[i];
        graph.scope = layer->name;
        const char *x = add_layer(&graph, layer, outputs[input_of(layer)->index]);
        if (skip_of(layer))
            x = NODE(&graph, "Add", {x, outputs[skip_of(layer)->index]});
        outputs[i] = add_activation(&graph, layer, x);
    }
    bool segments = model_segments(model->config);
    NODE(&graph, segments ? "Identity" : "Flatten", {outputs[net->count - 1]});
    Shape in = net_images(net)->shape;
    if (model_takes_any_size(model) && graph.fixes_size)
        notice("%s takes only images of %d×%d, as ONNX has no `same` padding for the layer %s",
               path, in.height, in.width, graph.fixes_size->name);
    else if (model_takes_any_size(model))
        in.height = in.width = 0;
    return onnx_write(&graph, in, net_logits(net)->shape.channels, segments ? 4 : 2, metadata, path,
                      error);
}
