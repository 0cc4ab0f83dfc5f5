#include "models/kinds.h"

#include "base/arena.h"

#include <limits.h>
#include <math.h>

/* Axis 0 goes down, and axis 1 across. */
static int along(Size size, int axis, int if_not_set) {
    return !size_is_set(size) ? if_not_set
           : size.side        ? size.side
           : axis             ? size.width
                              : size.height;
}

static double item(Numbers list, int index) {
    return list.count ? list.values[index % list.count] : 0;
}

static WindowAxis window_axis(const Spec *spec, int axis, int size, bool strides_by_kernel) {
    int kernel = along(spec->kernel_size, axis, 1);
    WindowAxis window = {kernel, along(spec->stride, axis, strides_by_kernel ? kernel : 1),
                         .dilation = along(spec->dilation, axis, 1)};
    bool has_each_side = spec->padding.count == 4; /* left, right, top, bottom */
    window.before = (int)item(spec->padding, has_each_side ? 2 - 2 * axis : axis);
    window.after = (int)item(spec->padding, has_each_side ? 3 - 2 * axis : axis);
    if (!spec->padding.count) { /* `same`: enough for ⌈size / stride⌉ positions */
        int total = max_int(window_reach(window, divide_up(size, window.stride)) - size, 0);
        window.before = total / 2;
        window.after = total - total / 2;
    }
    window.after -= (int)item(spec->output_padding, axis);
    return window;
}

static Window window_of(const Spec *spec, Shape in, bool strides_by_kernel) {
    return (Window){window_axis(spec, 0, in.height, strides_by_kernel),
                    window_axis(spec, 1, in.width, strides_by_kernel)};
}

static int outputs_of(const Builder *builder, const Spec *spec) {
    return spec->out_channels == CLASSES_OUT ? builder->model->classes : spec->out_channels;
}

/* As torch.nn.init's functions of these names. */
static Initializer initializer(const Spec *spec, int taps, int fan_in, int fan_out) {
    if (spec->init == INIT_DCT)
        return (Initializer){.dct = spec->gain};
    if (spec->init == INIT_KAIMING_NORMAL)
        return (Initializer){.normal = spec->gain * sqrt(2.0 / taps / fan_out)};
    double fan = spec->init == INIT_XAVIER_UNIFORM ? fan_in + fan_out : fan_in;
    return (Initializer){.uniform = spec->gain * sqrt((spec->init ? 6.0 : 1.0) / (taps * fan))};
}

/* Also a linear layer on a map, which is a 1×1 convolution. */
static Layer *conv(Builder *builder, const Spec *spec, Layer *x) {
    const Model *model = builder->model;
    ConvSpec conv = {outputs_of(builder, spec),
                     spec->groups,
                     window_of(spec, x->shape, false),
                     .transposed = spec->kind == KIND_CONV_TRANSPOSE,
                     .is_linear = spec->kind == KIND_LINEAR,
                     .pads_same = !spec->padding.count};
    Shape in = x->shape;
    if (in.channels % conv.groups || conv.channels % conv.groups)
        return misfit(builder, "but its %d groups must divide those channels and its own %d",
                      conv.groups, conv.channels);
    int (*size_of)(WindowAxis, int) = conv.transposed ? window_reach : window_positions;
    if (!output_fits(builder, size_of(conv.window.down, in.height),
                     size_of(conv.window.across, in.width), conv.channels))
        return NULL;
    conv.standardized = model->config->standardize_weights && spec_can_standardize(spec);
    int taps = conv.window.down.kernel * conv.window.across.kernel;
    int fan_in = (conv.transposed ? conv.channels : in.channels) / conv.groups;
    if ((double)taps * in.channels * conv.channels / conv.groups > MAX_TENSOR_SIZE && spec->line)
        return misfit(builder, "and its weight is over the limit of %d numbers; make it smaller",
                      MAX_TENSOR_SIZE);
    Initializer initial =
        initializer(spec, taps, fan_in, conv.transposed ? in.channels : conv.channels);
    x = conv_layer(x, spec->name, conv, initial);
    if (!spec->bias)
        return x;
    return bias_layer(x, spec->init ? (Initializer){0} : initial, take_tail(builder, x));
}

static Layer *linear(Builder *builder, const Spec *spec, Layer *x) {
    bool is_padded = x->shape.height * x->shape.width > 1 && spec->inputs[0]->kind != KIND_FLATTEN;
    if (!spec->inputs[0]->is_vector || is_padded)
        return conv(builder, spec, x);
    return linear_layer(x, spec->name, outputs_of(builder, spec), spec->bias, spec->gain);
}

/* A linear layer flattens by itself, at no cost. */
static Layer *flatten(Builder *builder, const Spec *spec, Layer *x) {
    if (!output_fits(builder, 1, 1, (double)shape_size(x->shape)))
        return NULL;
    return sole_reader(builder, KIND_LINEAR) ? x : flatten_layer(x, spec->name);
}

static Layer *norm(Builder *builder, const Spec *spec, Layer *x) {
    NormSettings settings = norm_settings(builder->model->norm, spec);
    if (settings.type == NORM_GROUP && spec->num_groups && settings.groups == spec->num_groups &&
        x->shape.channels % settings.groups)
        return misfit(builder, "but its num_groups, %d, must divide those channels",
                      settings.groups);
    if (!spec->affine && spec->gain != 1)
        return misfit(builder, "but with affine: false it has no weight for its gain");
    Tail tail = take_tail(builder, x);
    if (settings.type != NORM_NONE)
        return norm_layer(x, spec->name, settings, spec->gain, tail);
    Tensor bias = {"bias", .rank = 1, .shape = {x->shape.channels}};
    return pointwise_layer(
        x, spec->name, NULL,
        spec->affine ? registry_declare(x->net->registry, spec->name, bias) : NULL, tail);
}

static Layer *layer_norm(Builder *builder, const Spec *spec, Layer *x) {
    (void)builder;
    return layer_norm_layer(x, spec->name, spec->eps ? spec->eps : 1e-5, spec->bias);
}

static Layer *activation(Builder *builder, const Spec *spec, Layer *x) {
    (void)builder;
    return pointwise_layer(x, spec->name, NULL, NULL, activation_of(spec));
}

/* NULL after `misfit`. */
static Tensor *learned_tensor(const Builder *builder, const Spec *spec, const Layer *x) {
    double value = isnan(spec->value) ? spec->kind == KIND_SCALE : spec->value, size = 1;
    Tensor tensor = {(char *)spec->name, .rank = spec->shape.count, .initial.constant = value,
                     .slow = spec->slow};
    for (int axis = 0; axis < spec->shape.count; axis++) {
        int length = (int)spec->shape.values[axis];
        size *= tensor.shape[axis] = length ? length : x->shape.channels;
    }
    if (size == 1 || size == x->shape.channels)
        return registry_declare(x->net->registry, "", tensor);
    misfit(builder, "but the shape of %s holds %.0f values; give it one, or one for each channel",
           spec->name, size);
    return NULL;
}

static Layer *scale_or_shift(Builder *builder, const Spec *spec, Layer *x) {
    const Spec *shift = spec->kind == KIND_SHIFT ? spec : sole_reader(builder, KIND_SHIFT);
    Tensor *scale = spec->kind == KIND_SCALE ? learned_tensor(builder, spec, x) : NULL;
    Tensor *bias = shift ? learned_tensor(builder, builder->last = shift, x) : NULL;
    return x->net->status ? NULL
                          : pointwise_layer(x, spec->name, scale, bias, take_tail(builder, x));
}

static Layer *normalize(Builder *builder, const Spec *spec, Layer *x) {
    int count = max_int(max_int(spec->mean.count, spec->std.count), 1);
    Constants mean = {.count = count}, std = {.count = count};
    if ((count > 1 && count != x->shape.channels) || count > MAX_CONSTANTS ||
        (spec->mean.count > 1 && spec->std.count > 1 && spec->mean.count != spec->std.count))
        return misfit(builder, "so mean and std each need one value, or one for each of at most "
                               "16 channels");
    for (int c = 0; c < count; c++) {
        mean.values[c] = item(spec->mean, c);
        std.values[c] = spec->std.count ? item(spec->std, c) : 1;
        if (std.values[c] == 0)
            return misfit(builder, "and would divide it by 0; change std");
    }
    return normalize_layer(x, spec->name, mean, std, take_tail(builder, x));
}

static Layer *input_number(const Builder *builder, const Spec *spec, int n) {
    return builder->built[spec->inputs[n]->index];
}

static ResizeSpec size_like(const Layer *like) {
    return (ResizeSpec){like->shape.height, like->shape.width, .like = like};
}

/* Repeats a 1×1 input over the pixels of the other, as PyTorch broadcasts it. */
static Layer *broadcast(Layer *x, const Layer *other) {
    bool is_smaller =
        x->shape.height * x->shape.width == 1 && !shapes_equal(x->shape, other->shape);
    return is_smaller ? upsample_layer(x, "broadcast", size_like(other)) : x;
}

static Layer *add(Builder *builder, const Spec *spec, Layer *x) {
    for (int n = 1; n < spec->input_count; n++) {
        Layer *skip = broadcast(input_number(builder, spec, n), x);
        x = broadcast(x, skip);
        if (!shapes_equal(x->shape, skip->shape))
            return misfit(builder, "but it can only add equal shapes; change the layers before it");
        Tail tail = {.skip = cast_layer(skip, x->precision)};
        x = pointwise_layer(x, spec->name, NULL, NULL,
                            n + 1 < spec->input_count ? tail : take_activation(builder, tail.skip));
    }
    return x;
}

static Layer *multiply(Builder *builder, const Spec *spec, Layer *x) {
    Layer *other = input_number(builder, spec, 1);
    bool swaps = shape_size(other->shape) > shape_size(x->shape);
    Layer *map = swaps ? other : x, *factor = swaps ? x : other;
    Shape in = map->shape, by = factor->shape;
    if (!shapes_equal(by, in) && !shapes_equal(by, (Shape){1, 1, in.channels}) &&
        !shapes_equal(by, (Shape){in.height, in.width, 1}) && shape_size(by) != 1)
        return misfit(builder, "but it needs equal shapes, or one that is 1×1 or has one channel");
    return multiply_layer(map, spec->name, factor);
}

/* Nearest resizing to `size`, and then the concatenation of `concat`'s further inputs. */
static Layer *resize_and_append(Builder *builder, const Spec *concat, Layer *x, ResizeSpec size) {
    double channels = x->shape.channels;
    Layer **appended = arena_allocate(concat->input_count, sizeof(Layer *));
    for (int n = 1; n < concat->input_count; n++) {
        appended[n] = cast_layer(input_number(builder, concat, n), x->precision);
        channels += appended[n]->shape.channels;
        if (appended[n]->shape.height != size.height || appended[n]->shape.width != size.width)
            return misfit(builder, "but it can only join equal heights and widths; use another "
                                   "image size, or put a resize or pad with `like` before it");
    }
    if (!output_fits(builder, size.height, size.width, channels))
        return NULL;
    x = upsample_layer(x, builder->spec->name, size);
    for (int n = 1; n < concat->input_count; n++)
        upsample_append(x, appended[n]);
    return x;
}

static Layer *concat(Builder *builder, const Spec *spec, Layer *x) {
    return resize_and_append(builder, spec, x, size_like(x));
}

static Layer *resize(Builder *builder, const Spec *spec, Layer *x) {
    ResizeSpec size = {.scale = {item(spec->scale_factor, 0), item(spec->scale_factor, 1)}};
    size.height = along(spec->size, 0, (int)(x->shape.height * size.scale[0]));
    size.width = along(spec->size, 1, (int)(x->shape.width * size.scale[1]));
    if (spec->like)
        size = size_like(builder->built[spec->like->index]);
    size.align_corners = spec->align_corners;
    if (!output_fits(builder, size.height, size.width, x->shape.channels))
        return NULL;
    if (spec->mode)
        return bilinear_layer(x, spec->name, size);
    const Spec *next = sole_reader(builder, KIND_CONCAT);
    if (!spec->like || !next || next->input_count != 2 || next->inputs[1] != spec->like)
        return upsample_layer(x, spec->name, size);
    return resize_and_append(builder, builder->last = next, x, size);
}

static Layer *pad(Builder *builder, const Spec *spec, Layer *x) {
    int sides[6] = {0};
    for (int i = 0; i < max_int(spec->padding.count, 4); i++)
        sides[i] = spec->padding.count == 1 || i < spec->padding.count ? item(spec->padding, i) : 0;
    PadSpec pad = {along(spec->stride, 0, 1),
                   {sides[2], sides[0], sides[4]},
                   {sides[3], sides[1], sides[5]},
                   spec->like ? builder->built[spec->like->index] : NULL};
    if (pad.like) { /* an odd pixel is added, or cropped, at the end */
        int down = pad.like->shape.height - divide_up(x->shape.height, pad.stride);
        int across = pad.like->shape.width - divide_up(x->shape.width, pad.stride);
        pad.before = (Shape){down / 2, across / 2, 0};
        pad.after = (Shape){down - down / 2, across - across / 2, 0};
    }
    Shape out = padded_shape(x->shape, pad);
    return output_fits(builder, out.height, out.width, out.channels) ? pad_layer(x, spec->name, pad)
                                                                     : NULL;
}

static Layer *pool(Builder *builder, const Spec *spec, Layer *x) {
    PoolSpec pool = {spec->kind == KIND_MAX_POOL || spec->kind == KIND_ADAPTIVE_MAX_POOL,
                     !size_is_set(spec->kernel_size),
                     along(spec->output_size, 0, 1),
                     along(spec->output_size, 1, 1),
                     window_of(spec, x->shape, true),
                     spec->ceil_mode,
                     spec->count_include_pad,
                     .pads_same = !spec->padding.count};
    WindowAxis down = pool.window.down, across = pool.window.across;
    if (max_int(down.before, down.after) > down.kernel / 2 ||
        max_int(across.before, across.after) > across.kernel / 2)
        return misfit(builder, "but its padding is more than half its kernel_size; lower it");
    Shape out = pooled_shape(x->shape, pool);
    return output_fits(builder, out.height, out.width, out.channels)
               ? pool_layer(x, spec->name, pool)
               : NULL;
}

static Layer *dropout(Builder *builder, const Spec *spec, Layer *x) {
    const ModelConfig *config = builder->model->config;
    double rate = spec->p;
    if (config->net && spec->kind != KIND_DROP_PATH && !isnan(config->dropout))
        rate = config->dropout;
    if (config->net && spec->kind == KIND_DROP_PATH && !isnan(config->drop_path)) {
        int paths = blueprint_count(spec->blueprint, KIND_DROP_PATH);
        rate = config->drop_path * ++builder->dropped_paths / paths;
    }
    return dropout_layer(x, spec->name, rate, (DropUnit)(spec->kind - KIND_DROPOUT));
}

#define CONV "out_channels kernel_size stride padding dilation groups bias init gain"
#define POOL "kernel_size stride padding ceil_mode"

static const KindInfo KINDS[] = {
    [KIND_CONV] = {"conv conv2d", conv, CONV, "out_channels kernel_size", .has_tensors = true},
    [KIND_CONV_TRANSPOSE] = {"conv_transpose convtranspose2d", conv, CONV " output_padding",
                             "out_channels kernel_size", .has_tensors = true},
    [KIND_LINEAR] = {"linear", linear, "out_features bias gain", "out_features",
                     .has_tensors = true},
    [KIND_NORM] = {"norm batchnorm batchnorm1d batchnorm2d", norm,
                   "type num_groups eps momentum affine gain", .has_tensors = true},
    [KIND_LAYER_NORM] = {"layer_norm layernorm2d", layer_norm, "eps bias", .has_tensors = true},
    [KIND_RELU] = {"relu", activation, .activation = ACTIVATION_RELU},
    [KIND_RELU6] = {"relu6", activation, .activation = ACTIVATION_RELU6},
    [KIND_LEAKY_RELU] = {"leaky_relu", activation, "negative_slope",
                         .activation = ACTIVATION_LEAKY_RELU},
    [KIND_SILU] = {"silu swish", activation, .activation = ACTIVATION_SILU},
    [KIND_GELU] = {"gelu", activation, "approximate", .activation = ACTIVATION_GELU},
    [KIND_HARDSWISH] = {"hardswish", activation, .activation = ACTIVATION_HARDSWISH},
    [KIND_SIGMOID] = {"sigmoid", activation, .activation = ACTIVATION_SIGMOID},
    [KIND_HARDSIGMOID] = {"hardsigmoid", activation, .activation = ACTIVATION_HARDSIGMOID},
    [KIND_TANH] = {"tanh", activation, .activation = ACTIVATION_TANH},
    [KIND_ADD] = {"add", add, .most_inputs = INT_MAX},
    [KIND_CONCAT] = {"concat cat concatenate", concat, .most_inputs = INT_MAX},
    [KIND_MULTIPLY] = {"multiply mul", multiply, .most_inputs = 2},
    [KIND_SCALE] = {"scale", scale_or_shift, "shape value slow", .has_tensors = true},
    [KIND_SHIFT] = {"shift", scale_or_shift, "shape value slow", .has_tensors = true},
    [KIND_NORMALIZE] = {"normalize", normalize, .settings = "mean std"},
    [KIND_MAX_POOL] = {"max_pool maxpool2d", pool, POOL, .required = "kernel_size"},
    [KIND_AVG_POOL] = {"avg_pool avgpool2d", pool, POOL " count_include_pad",
                       .required = "kernel_size"},
    [KIND_ADAPTIVE_MAX_POOL] = {"adaptive_max_pool adaptivemaxpool2d", pool,
                                .settings = "output_size"},
    [KIND_ADAPTIVE_AVG_POOL] = {"adaptive_avg_pool adaptiveavgpool2d", pool,
                                .settings = "output_size"},
    [KIND_RESIZE] = {"resize upsample interpolate", resize,
                     .settings = "mode align_corners scale_factor size like"},
    [KIND_PAD] = {"pad zeropad2d", pad, .settings = "padding stride like"},
    [KIND_FLATTEN] = {"flatten", .build = flatten},
    [KIND_DROPOUT] = {"dropout", dropout, .settings = "p"},
    [KIND_DROPOUT2D] = {"dropout2d", dropout, .settings = "p"},
    [KIND_DROP_PATH] = {"drop_path stochasticdepth", dropout, "p", .required = "p"},
};

const KindInfo *kind_info(SpecKind kind) {
    return &KINDS[kind];
}

const char *kind_names(int index) {
    return index < COUNT_OF(KINDS) ? KINDS[index].names : NULL;
}

const char *kind_name(SpecKind kind) {
    return arena_text("%.*s", (int)strcspn(KINDS[kind].names, " "), KINDS[kind].names);
}
