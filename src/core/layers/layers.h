/* The layers. Each NAME_layer function appends one to its input's net and returns it. A layer that
 * makes no sense sets the net's status, so that a model's builder checks once, at the end.
 *
 * The structs are public, so that any tool can walk a net and read what each layer is:
 *
 *     const NormLayer *norm = as_norm(net->layers[i]);
 *     if (norm && norm->running_var) …
 */
#pragma once

#include "core/net.h"

#include <string.h>

static inline Window square_window(int kernel, int stride, int padding) {
    WindowAxis axis = {kernel, stride, 1, padding, padding};
    return (Window){axis, axis};
}

/* nn.Conv2d, or nn.ConvTranspose2d, whose output_padding is taken off the window's `after`. */
typedef struct {
    int channels, groups;
    Window window;
    bool pads_same; /* the padding follows the input's size, as in TensorFlow */
    bool transposed;
    bool standardized; /* it uses each filter as (W − mean) / sqrt(var + STANDARDIZE_EPS) */
    bool is_linear;    /* it is nn.Linear on each pixel, so its weight is [out][in] */
} ConvSpec;

static const double STANDARDIZE_EPS = 1e-6;

typedef struct {
    Layer layer;
    ConvSpec spec;
    Tensor *weight;
    Tensor *bias; /* or NULL; the layer from bias_layer adds it */
} ConvLayer;

Layer *conv_layer(Layer *input, const char *name, ConvSpec spec, Initializer initial);
/* Runs a folded convolution for the layer after it, whose own work is the epilogue. */
void conv_run(Layer *layer, const Chunk *chunk, void *y, const Epilogue *epilogue);

ConvShape conv_shape(const ConvLayer *conv, int examples);
/* For any layer that runs on the convolution kernels: its part of `plan`, and its forward pass. */
void conv_reserve(Layer *layer, ConvShape shape, bool can_pack);
void conv_apply(Layer *layer, void *y, const real *w, const Epilogue *epilogue, ConvShape shape);

/* nn.Flatten, then nn.Linear. */
typedef struct {
    Layer layer;
    Tensor *weight, *bias; /* stored as [inputs][outputs] and [outputs]; the bias may be NULL */
    int inputs, outputs;
} LinearLayer;

/* The weights start as PyTorch's, times `gain`. */
Layer *linear_layer(Layer *input, const char *name, int features, bool has_bias, double gain);

/* The residual addition and the activation that a norm or a pointwise layer does in its loop. */
typedef struct {
    Layer *skip;           /* is added, or NULL */
    Activation activation; /* comes last; with a skip, only ReLU is allowed */
    double negative_slope; /* of a leaky ReLU */
} Tail;

/* Any norm, then its tail. */
typedef struct {
    Layer layer;
    NormSettings settings;
    const NormKind *kind;
    /* Each is NULL where the kind has none. */
    Tensor *gamma, *beta, *tau, *running_mean, *running_var, *counter;
    bool uses_stored; /* it normalises with the running statistics, not with its input's */
    int set_channels; /* consecutive channels that share statistics */
    int batch_size;   /* of the present chunk, the examples that share statistics */
} NormLayer;

/* FRN turns a ReLU into a TLU. */
Layer *norm_layer(Layer *input, const char *name, NormSettings settings, double initial_gamma,
                  Tail tail);

enum { MAX_CONSTANTS = 16 };

typedef struct {
    double values[MAX_CONSTANTS];
    int count;
} Constants;

/* x·scale + bias, then its tail. Each of the two has one value, or one for each channel. */
typedef struct {
    Layer layer;
    Tensor *scale, *bias; /* or NULL */
    Constants mean, std;  /* if it has these instead, it computes (x − mean) / std */
} PointwiseLayer;

/* With neither tensor, this is the plain activation and the plain residual addition. */
Layer *pointwise_layer(Layer *input, const char *name, Tensor *scale, Tensor *bias, Tail tail);
Layer *normalize_layer(Layer *input, const char *name, Constants mean, Constants std, Tail tail);
/* Gives a convolution a bias. No other layer may read `conv`. */
Layer *bias_layer(Layer *conv, Initializer initial, Tail tail);

/* x·factor. The factor has x's shape, or is 1×1 as in squeeze-and-excitation, or has one channel.
 */
Layer *multiply_layer(Layer *input, const char *name, Layer *factor);

/* x.to(precision). Convolutions cast their input to the net's precision, and layers that sum many
 * values cast theirs to full precision, as under torch.autocast. If the input has that precision
 * already, this adds no layer and returns it. */
Layer *cast_layer(Layer *input, Precision precision);

/* nn.LayerNorm over the channels of each pixel. */
typedef struct {
    Layer layer;
    Tensor *gamma, *beta; /* β may be NULL */
    double eps;
} LayerNormLayer;

Layer *layer_norm_layer(Layer *input, const char *name, double eps, bool has_bias);

/* F.interpolate. `like` and `scale` say how the size came about, for nets of any input size. */
typedef struct {
    int height, width;
    const Layer *like; /* whose height and width those are, or NULL */
    double scale[2];   /* the scale_factor down and across, or 0 */
    bool align_corners;
} ResizeSpec;

typedef struct {
    Layer layer;
    ResizeSpec spec;
} ResizeLayer;

/* The distance in the input between two output pixels. */
static inline real resize_ratio(int in, int out, double scale) {
    return scale ? (real)(1 / scale) : (real)in / out;
}

Layer *bilinear_layer(Layer *input, const char *name, ResizeSpec spec);
/* mode="nearest", then torch.cat with the channels of any appended inputs, which have the new
 * height and width. With its input's own size, this is plain concatenation. */
Layer *upsample_layer(Layer *input, const char *name, ResizeSpec spec);
void upsample_append(Layer *upsample, Layer *appended);

/* nn.MaxPool2d, nn.AvgPool2d, and their adaptive forms. */
typedef struct {
    bool is_max, is_adaptive;
    int height, width; /* of an adaptive pool's output */
    Window window;     /* of any other; the padding is less than the kernel */
    bool ceil_mode, count_include_pad, pads_same;
} PoolSpec;

typedef struct {
    Layer layer;
    PoolSpec spec;
} PoolLayer;

Shape pooled_shape(Shape in, PoolSpec spec);
Layer *pool_layer(Layer *input, const char *name, PoolSpec spec);

/* nn.AdaptiveAvgPool2d(1), which pool_layer hands on to. */
Layer *global_pool_layer(Layer *input);

/* F.pad(x[:, :, ::stride, ::stride]) with zeros. Negative padding crops. */
typedef struct {
    int stride;
    Shape before, after;
    const Layer *like; /* if not NULL, the padding centres x in this layer's height and width */
} PadSpec;

typedef struct {
    Layer layer;
    PadSpec spec;
} PadLayer;

Shape padded_shape(Shape in, PadSpec spec);
Layer *pad_layer(Layer *input, const char *name, PadSpec spec);

/* nn.Flatten. If the input is 1×1, this adds no layer and returns it. */
Layer *flatten_layer(Layer *input, const char *name);

/* nn.Dropout, nn.Dropout2d and timm's DropPath. */
typedef enum { DROP_VALUES, DROP_CHANNELS, DROP_EXAMPLES } DropUnit;

typedef struct {
    Layer layer;
    double rate;
    DropUnit unit;
} DropoutLayer;

/* The name selects the random stream, so each needs its own. Where dropout would do nothing, this
 * adds no layer and returns its input. */
Layer *dropout_layer(Layer *input, const char *name, double rate, DropUnit unit);

/* Each of these gives the layer as its own struct, or NULL if it is of another kind. */
static inline const ConvLayer *as_conv(const Layer *layer) {
    return layer->type->kind == LAYER_CONV ? (const ConvLayer *)layer : NULL;
}

static inline const LinearLayer *as_linear(const Layer *layer) {
    return layer->type->kind == LAYER_LINEAR ? (const LinearLayer *)layer : NULL;
}

static inline const NormLayer *as_norm(const Layer *layer) {
    return layer->type->kind == LAYER_NORM ? (const NormLayer *)layer : NULL;
}

/* The value at `offset` in an array of the layer's precision. */
static inline void *value_at(const Layer *layer, void *values, size_t offset) {
    return (char *)values + offset * precision_bytes(layer->precision);
}

/* Example n of the layer's output, and of its gradient. */
static inline void *output_of(const Layer *layer, int n) {
    return value_at(layer, layer->output, n * shape_size(layer->shape));
}

static inline void *output_gradient_of(const Layer *layer, int n) {
    return value_at(layer, layer->gradient, n * shape_size(layer->shape));
}

/* Example n of the input's gradient, for backward to add to. It is cleared first, unless a later
 * layer has written to it. */
static inline void *input_gradient_to_add_to(const Layer *layer, int n) {
    void *dx = output_gradient_of(input_of(layer), n);
    size_t bytes = shape_size(input_of(layer)->shape) * precision_bytes(input_of(layer)->precision);
    return layer->inputs[0].adds_gradient ? dx : memset(dx, 0, bytes);
}
