/* Turns each layer into a few ONNX nodes. Every value is N×C×H×W, and a vector is N×C×1×1. Sizes
 * are read off other values, and are not stored, so that the input may have any size. */
#include "exchange/onnx.h"

#include "base/arena.h"
#include "base/log.h"
#include "core/layers/layers.h"
#include "exchange/fold.h"
#include "exchange/onnx_graph.h"

#include <math.h>

typedef struct {
    OnnxGraph *graph;
    const Arrays *arrays;
    const char **outputs;    /* each layer's, by name */
    const Layer *fixes_size; /* one whose nodes are right only at the net's own size, or NULL */
} Writer;

static const char *output_name(const Writer *writer, const Layer *layer) {
    return writer->outputs[layer->index];
}

static const char *shaped_weight(const Writer *writer, const Tensor *tensor, Ints shape) {
    return onnx_weight(writer->graph, arrays_find(writer->arrays, tensor->name), shape);
}

static const char *weight(const Writer *writer, const Tensor *tensor) {
    return tensor ? shaped_weight(writer, tensor, (Ints){0}) : NULL;
}

/* NULL for a layer that has none, and that no norm was folded into. */
static const char *bias_of(const Writer *writer, const Layer *layer) {
    const Array *bias = folded_bias(writer->arrays, layer);
    return bias ? onnx_weight(writer->graph, bias, (Ints){0}) : NULL;
}

/* The operation on x and a tensor of one value, or one for each channel. x if there is no tensor.
 */
static const char *per_channel(const Writer *writer, const char *operation, const char *x,
                               const Tensor *tensor) {
    return tensor ? ONNX_NODE(writer->graph, operation, x,
                              shaped_weight(writer, tensor, INTS((int64_t)tensor->size, 1, 1)))
                  : x;
}

static const char *with_number(OnnxGraph *graph, const char *operation, const char *x, double y) {
    return ONNX_NODE(graph, operation, x, onnx_numbers(graph, &y, (Ints){0}));
}

static const char *with_integer(OnnxGraph *graph, const char *operation, const char *x, int y) {
    return ONNX_NODE(graph, operation, x, onnx_integers(graph, INTS(y)));
}

/* x.shape[start:end] */
static const char *shape_of(OnnxGraph *graph, const char *x, int start, int end) {
    x = ONNX_NODE(graph, "Shape", x);
    onnx_set_int(graph, "start", start);
    onnx_set_int(graph, "end", end);
    return x;
}

static const char *concat(OnnxGraph *graph, int axis, const char *const *inputs) {
    const char *x = onnx_node(graph, "Concat", inputs);
    onnx_set_int(graph, "axis", axis);
    return x;
}

static const char *as_vector(OnnxGraph *graph, const char *x) {
    return ONNX_NODE(graph, "Reshape", x, onnx_integers(graph, INTS(0, -1, 1, 1)));
}

static void set_window(Writer *writer, const Layer *layer, Window window, bool pads_same) {
    WindowAxis down = window.down, across = window.across;
    onnx_set_ints(writer->graph, "kernel_shape", INTS(down.kernel, across.kernel));
    onnx_set_ints(writer->graph, "strides", INTS(down.stride, across.stride));
    bool follows_size =
        pads_same && down.stride * across.stride > 1 && down.kernel * across.kernel > 1;
    /* ONNX Runtime pads so by itself, but not with dilation, nor with gaps between the windows. */
    if (follows_size && down.dilation * across.dilation == 1 && down.kernel >= down.stride &&
        across.kernel >= across.stride) {
        onnx_set_text(writer->graph, "auto_pad", "SAME_UPPER");
        return;
    }
    writer->fixes_size = follows_size ? layer : writer->fixes_size;
    onnx_set_ints(
        writer->graph, "pads",
        INTS(down.before, across.before, max_int(down.after, 0), max_int(across.after, 0)));
}

static const char *add_conv(Writer *writer, const ConvLayer *conv, const char *x) {
    const ConvSpec *spec = &conv->spec;
    WindowAxis down = spec->window.down, across = spec->window.across;
    const int *shape = conv->weight->shape;
    const char *filters =
        shaped_weight(writer, conv->weight, INTS(shape[0], shape[1], down.kernel, across.kernel));
    x = ONNX_NODE(writer->graph, spec->transposed ? "ConvTranspose" : "Conv", x, filters,
                  bias_of(writer, &conv->layer));
    set_window(writer, &conv->layer, spec->window, spec->pads_same);
    onnx_set_ints(writer->graph, "dilations", INTS(down.dilation, across.dilation));
    onnx_set_int(writer->graph, "group", spec->groups);
    if (spec->transposed)
        onnx_set_ints(writer->graph, "output_padding",
                      INTS(max_int(-down.after, 0), max_int(-across.after, 0)));
    return x;
}

static const char *add_linear(const Writer *writer, const LinearLayer *linear, const char *x) {
    x = ONNX_NODE(writer->graph, "Flatten", x);
    const char *matrix = weight(writer, linear->weight);
    x = ONNX_NODE(writer->graph, "Gemm", x, matrix, bias_of(writer, &linear->layer));
    onnx_set_int(writer->graph, "transB", 1);
    return as_vector(writer->graph, x);
}

static const char *add_batch_norm(const Writer *writer, const NormLayer *norm, const char *x) {
    const char *inputs[6] = {x};
    const Tensor *tensors[] = {norm->gamma, norm->beta, norm->running_mean, norm->running_var};
    for (int i = 0; i < COUNT_OF(tensors); i++)
        inputs[1 + i] = tensors[i] ? weight(writer, tensors[i])
                                   : onnx_filled(writer->graph, norm->layer.shape.channels, i == 0);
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
    mean_square = with_number(graph, "Add", mean_square, norm->settings.eps);
    return ONNX_NODE(graph, "Div", x, ONNX_NODE(graph, "Sqrt", mean_square));
}

/* ONNX's own GroupNormalization changed its meaning between opsets, so this reshapes instead. */
static const char *add_example_norm(const Writer *writer, const NormLayer *norm, const char *x) {
    OnnxGraph *graph = writer->graph;
    int sets = norm->layer.shape.channels / norm->set_channels;
    const char *shape = ONNX_NODE(graph, "Shape", x);
    x = ONNX_NODE(graph, "Reshape", x, onnx_integers(graph, INTS(0, sets, -1)));
    x = ONNX_NODE(graph, "Reshape", normalize_sets(graph, norm, sets, x), shape);
    return per_channel(writer, "Add", per_channel(writer, "Mul", x, norm->gamma), norm->beta);
}

static const char *add_norm(const Writer *writer, const NormLayer *norm, const char *x) {
    if (layer_can_fold(&norm->layer))
        return x;
    return norm->uses_stored ? add_batch_norm(writer, norm, x) : add_example_norm(writer, norm, x);
}

static const char *add_layer_norm(const Writer *writer, const LayerNormLayer *norm, const char *x) {
    OnnxGraph *graph = writer->graph;
    x = ONNX_NODE(graph, "Transpose", x);
    onnx_set_ints(graph, "perm", INTS(0, 2, 3, 1));
    const char *gamma = weight(writer, norm->gamma);
    x = ONNX_NODE(graph, "LayerNormalization", x, gamma, weight(writer, norm->beta));
    onnx_set_float(graph, "epsilon", norm->eps);
    x = ONNX_NODE(graph, "Transpose", x);
    onnx_set_ints(graph, "perm", INTS(0, 3, 1, 2));
    return x;
}

static const char *add_pointwise(const Writer *writer, const PointwiseLayer *pointwise,
                                 const char *x) {
    OnnxGraph *graph = writer->graph;
    if (layer_is_conv_bias(&pointwise->layer)) /* which the convolution's node has added */
        return x;
    if (!pointwise->mean.count)
        return per_channel(writer, "Add", per_channel(writer, "Mul", x, pointwise->scale),
                           pointwise->bias);
    Ints shape = INTS(pointwise->mean.count, 1, 1);
    x = ONNX_NODE(graph, "Sub", x, onnx_numbers(graph, pointwise->mean.values, shape));
    return ONNX_NODE(graph, "Div", x, onnx_numbers(graph, pointwise->std.values, shape));
}

static const char *padded(OnnxGraph *graph, const char *x, Shape before, Shape after) {
    return ONNX_NODE(graph, "Pad", x,
                     onnx_integers(graph, INTS(0, before.channels, before.height, before.width, 0,
                                               after.channels, after.height, after.width)));
}

static const char *add_pad(const Writer *writer, const PadSpec *spec, const char *x) {
    OnnxGraph *graph = writer->graph;
    if (spec->stride > 1) {
        const char *starts = onnx_integers(graph, INTS(0, 0));
        const char *ends = onnx_integers(graph, INTS(INT64_MAX, INT64_MAX));
        const char *axes = onnx_integers(graph, INTS(2, 3));
        x = ONNX_NODE(graph, "Slice", x, starts, ends, axes,
                      onnx_integers(graph, INTS(spec->stride, spec->stride)));
    }
    if (!spec->like)
        return padded(graph, x, spec->before, spec->after);
    const char *size = shape_of(graph, output_name(writer, spec->like), 2, 4);
    const char *total = ONNX_NODE(graph, "Sub", size, shape_of(graph, x, 2, 4));
    const char *before = with_integer(graph, "Div", total, 2);
    const char *after = ONNX_NODE(graph, "Sub", total, before);
    const char *none = onnx_integers(graph, INTS(0, 0));
    return ONNX_NODE(graph, "Pad", x,
                     concat(graph, 0, (const char *[]){none, before, none, after, NULL}));
}

static const char *resized(const Writer *writer, const ResizeLayer *resize, const char *x) {
    OnnxGraph *graph = writer->graph;
    const ResizeSpec *spec = &resize->spec;
    if (spec->scale[0]) {
        const double scales[] = {1, 1, spec->scale[0], spec->scale[1]};
        x = ONNX_NODE(graph, "Resize", x, "", onnx_numbers(graph, scales, INTS(4)));
    } else {
        const char *kept = shape_of(graph, x, 0, 2);
        const char *size = spec->like ? shape_of(graph, output_name(writer, spec->like), 2, 4)
                                      : onnx_integers(graph, INTS(spec->height, spec->width));
        x = ONNX_NODE(graph, "Resize", x, "", "",
                      concat(graph, 0, (const char *[]){kept, size, NULL}));
    }
    bool is_nearest = resize->layer.type->kind == LAYER_UPSAMPLE;
    onnx_set_text(graph, "mode", is_nearest ? "nearest" : "linear");
    onnx_set_text(graph, "nearest_mode", "floor");
    onnx_set_text(graph, "coordinate_transformation_mode",
                  is_nearest            ? "asymmetric"
                  : spec->align_corners ? "align_corners"
                                        : "half_pixel");
    return x;
}

static const char *add_resize(const Writer *writer, const ResizeLayer *resize, const char *x) {
    const Layer *layer = &resize->layer;
    const char **parts = arena_allocate(layer->input_count + 1, sizeof *parts);
    parts[0] = resize->spec.like == input_of(layer) ? x : resized(writer, resize, x);
    for (int n = 1; n < layer->input_count; n++)
        parts[n] = output_name(writer, layer->inputs[n].layer);
    return layer->input_count > 1 ? concat(writer->graph, 1, parts) : parts[0];
}

/* ONNX has no adaptive pooling. Of n pixels, bin i holds ⌊n·i / bins⌋ up to ⌈n·(i + 1) / bins⌉. */
static const char *pool_axis(OnnxGraph *graph, const char *x, int axis, int bins, bool is_max) {
    const char *n = shape_of(graph, x, axis, axis + 1), *axes = onnx_integers(graph, INTS(axis));
    const char **parts = arena_allocate(bins + 1, sizeof *parts);
    for (int i = 0; i < bins; i++) {
        const char *start = with_integer(graph, "Div", with_integer(graph, "Mul", n, i), bins);
        const char *end =
            with_integer(graph, "Add", with_integer(graph, "Mul", n, i + 1), bins - 1);
        const char *bin =
            ONNX_NODE(graph, "Slice", x, start, with_integer(graph, "Div", end, bins), axes);
        parts[i] = ONNX_NODE(graph, is_max ? "ReduceMax" : "ReduceMean", bin);
        onnx_set_ints(graph, "axes", INTS(axis));
    }
    return concat(graph, axis, parts);
}

static const char *add_pool(Writer *writer, const PoolLayer *pool, const char *x) {
    OnnxGraph *graph = writer->graph;
    PoolSpec spec = pool->spec;
    if (spec.is_adaptive && spec.is_max && spec.height == 1 && spec.width == 1)
        return ONNX_NODE(graph, "GlobalMaxPool", x);
    if (spec.is_adaptive)
        return pool_axis(graph, pool_axis(graph, x, 2, spec.height, spec.is_max), 3, spec.width,
                         spec.is_max);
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
        writer->fixes_size = &pool->layer;
    x = ONNX_NODE(graph, spec.is_max ? "MaxPool" : "AveragePool", x);
    set_window(writer, &pool->layer, spec.window, spec.pads_same && !spec.ceil_mode);
    if (!spec.is_max)
        onnx_set_int(graph, "count_include_pad", spec.count_include_pad && !pads_first);
    return x;
}

/* The layer's own work on x, without its skip and its activation. */
static const char *add_layer(Writer *writer, const Layer *layer, const char *x) {
    switch (layer->type->kind) {
    case LAYER_CONV:
        return add_conv(writer, as_conv(layer), x);
    case LAYER_LINEAR:
        return add_linear(writer, as_linear(layer), x);
    case LAYER_NORM:
        return add_norm(writer, as_norm(layer), x);
    case LAYER_LAYER_NORM:
        return add_layer_norm(writer, (const LayerNormLayer *)layer, x);
    case LAYER_POINTWISE:
        return add_pointwise(writer, (const PointwiseLayer *)layer, x);
    case LAYER_MULTIPLY:
        return ONNX_NODE(writer->graph, "Mul", x, output_name(writer, layer->inputs[1].layer));
    case LAYER_PAD:
        return add_pad(writer, &((const PadLayer *)layer)->spec, x);
    case LAYER_UPSAMPLE:
    case LAYER_BILINEAR:
        return add_resize(writer, (const ResizeLayer *)layer, x);
    case LAYER_GLOBAL_POOL:
        return ONNX_NODE(writer->graph, "GlobalAveragePool", x);
    case LAYER_POOL:
        return add_pool(writer, (const PoolLayer *)layer, x);
    case LAYER_FLATTEN:
        return as_vector(writer->graph, x);
    case LAYER_IMAGES:
    case LAYER_DROPOUT:
    case LAYER_CAST:
        break;
    }
    return x;
}

/* x·(1 + erf(x / √2)) / 2, or with tanh(√(2/π)·(x + 0.044715·x³)) for the erf. */
static const char *add_gelu(OnnxGraph *graph, const char *x, bool approximates) {
    const char *y;
    if (approximates) {
        y = with_number(graph, "Mul", with_number(graph, "Pow", x, 3), 0.044715);
        y = with_number(graph, "Mul", ONNX_NODE(graph, "Add", x, y), sqrt(2 / M_PI));
    } else {
        y = with_number(graph, "Div", x, M_SQRT2);
    }
    y = with_number(graph, "Add", ONNX_NODE(graph, approximates ? "Tanh" : "Erf", y), 1);
    return with_number(graph, "Mul", ONNX_NODE(graph, "Mul", x, y), 0.5);
}

static const char *add_activation(const Writer *writer, const Layer *layer, const char *x) {
    OnnxGraph *graph = writer->graph;
    switch (layer->activation) {
    case ACTIVATION_NONE:
        break;
    case ACTIVATION_RELU:
        return ONNX_NODE(graph, "Relu", x);
    case ACTIVATION_TLU:
        return per_channel(writer, "Max", x, as_norm(layer)->tau);
    case ACTIVATION_RELU6:
        return with_number(graph, "Min", ONNX_NODE(graph, "Relu", x), 6);
    case ACTIVATION_LEAKY_RELU:
        x = ONNX_NODE(graph, "LeakyRelu", x);
        onnx_set_float(graph, "alpha", layer->negative_slope);
        break;
    case ACTIVATION_SILU:
        return ONNX_NODE(graph, "Mul", x, ONNX_NODE(graph, "Sigmoid", x));
    case ACTIVATION_GELU:
    case ACTIVATION_GELU_TANH:
        return add_gelu(graph, x, layer->activation == ACTIVATION_GELU_TANH);
    case ACTIVATION_HARDSWISH:
        return ONNX_NODE(graph, "HardSwish", x);
    case ACTIVATION_SIGMOID:
        return ONNX_NODE(graph, "Sigmoid", x);
    case ACTIVATION_HARDSIGMOID:
        x = ONNX_NODE(graph, "HardSigmoid", x);
        onnx_set_float(graph, "alpha", 1.0 / 6);
        break;
    case ACTIVATION_TANH:
        return ONNX_NODE(graph, "Tanh", x);
    }
    return x;
}

Status onnx_export(const Model *model, const Net *net, const Arrays *arrays, json_t *metadata,
                   const char *path, Error *error) {
    const char **outputs = arena_allocate(net->count, sizeof *outputs);
    Writer writer = {onnx_create(), arrays, .outputs = outputs};
    outputs[0] = "input";
    for (int i = 1; i < net->count; i++) {
        const Layer *layer = net->layers[i];
        onnx_set_scope(writer.graph, layer->name);
        const char *x = add_layer(&writer, layer, output_name(&writer, input_of(layer)));
        if (skip_of(layer))
            x = ONNX_NODE(writer.graph, "Add", x, output_name(&writer, skip_of(layer)));
        outputs[i] = add_activation(&writer, layer, x);
    }
    bool segments = model_segments(model->config), any_size = model_takes_any_size(model);
    ONNX_NODE(writer.graph, segments ? "Identity" : "Flatten", outputs[net->count - 1]);
    Shape in = net_images(net)->shape;
    if (any_size && writer.fixes_size)
        notice("%s takes only images of %d×%d, as ONNX has no `same` padding for the layer %s",
               path, in.height, in.width, writer.fixes_size->name);
    any_size &= !writer.fixes_size;
    OnnxDimension input[] = {{.name = "N"},
                             {.size = in.channels},
                             {in.height, any_size ? "H" : NULL},
                             {in.width, any_size ? "W" : NULL}};
    OnnxDimension logits[] = {
        {.name = "N"}, {.size = net_logits(net)->shape.channels}, input[2], input[3]};
    onnx_set_input(writer.graph, outputs[0], COUNT_OF(input), input);
    onnx_set_output(writer.graph, "logits", segments ? 4 : 2, logits);
    return onnx_write(writer.graph, metadata, path, error);
}
