/* Arithmetic on raw arrays, behind one table for each instruction set.
 * Activations are [examples][height][width][channels], and filters are
 * [kernel height][kernel width][in / groups][out].
 *
 * Activations and their gradients are `void *`: they hold `real`s, or bf16 values in the tables for
 * mixed precision. Sums are always in `real`. */
#pragma once

#include "base/error.h"
#include "base/types.h"

#include <assert.h>
#include <limits.h>

/* How a convolution or a pooling moves along one axis. */
typedef struct {
    int kernel, stride, dilation;
    int before, after; /* padding */
} WindowAxis;

typedef struct {
    WindowAxis down, across;
} Window;

/* The input pixels from a window's first tap to its last. */
static inline int window_span(WindowAxis axis) {
    return axis.dilation * (axis.kernel - 1) + 1;
}

/* How many windows fit along `size` pixels: 0 if none does. */
static inline int window_positions(WindowAxis axis, int size) {
    int room = size + axis.before + axis.after - window_span(axis);
    return room < 0 ? 0 : room / axis.stride + 1;
}

/* The size of a transposed convolution's output. */
static inline int window_reach(WindowAxis axis, int positions) {
    return (positions - 1) * axis.stride + window_span(axis) - axis.before - axis.after;
}

typedef enum {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_TLU, /* max(·, τ), with a learned τ for each channel */
    ACTIVATION_RELU6,
    ACTIVATION_LEAKY_RELU,
    ACTIVATION_SILU,
    ACTIVATION_GELU,
    ACTIVATION_GELU_TANH,
    ACTIVATION_HARDSWISH,
    ACTIVATION_SIGMOID,
    ACTIVATION_HARDSIGMOID,
    ACTIVATION_TANH,
} Activation;

/* Backward needs one bit of each output of these two. For the others it needs their input. */
static inline bool activation_has_mask(Activation kind) {
    return kind == ACTIVATION_RELU || kind == ACTIVATION_TLU;
}

static inline bool activation_reads_input(Activation kind) {
    return kind != ACTIVATION_NONE && !activation_has_mask(kind);
}

typedef struct {
    int examples;
    Shape in, out;
    Window window;
    int groups;
    /* For a stored run: only the methods that releases before 0.3 had, which gives their bits. */
    bool rounds_as_before;
} ConvShape;

static inline int conv_taps(const ConvShape *shape) {
    return shape->window.down.kernel * shape->window.across.kernel;
}

/* Each output pixel depends on the same input pixel alone. */
static inline bool conv_is_pixelwise(const ConvShape *shape) {
    WindowAxis down = shape->window.down, across = shape->window.across;
    return conv_taps(shape) * shape->groups * down.stride * across.stride == 1 && !down.before &&
           !down.after && !across.before && !across.after;
}

enum { MOST_DEPTHWISE_TAPS = 128 }; /* larger filters run as any groups do */

static inline bool conv_is_depthwise(const ConvShape *shape) {
    return !shape->rounds_as_before && shape->groups > 1 && shape->in.channels == shape->groups &&
           shape->out.channels == shape->groups && conv_taps(shape) <= MOST_DEPTHWISE_TAPS;
}

/* What every convolution kernel assumes. */
static inline void assert_conv_shape(const ConvShape *shape) {
    assert(shape->examples > 0 && shape->groups > 0 && shape_size(shape->in) > 0);
    assert(shape->in.channels % shape->groups == 0 && shape->out.channels % shape->groups == 0);
    assert(shape->out.height == window_positions(shape->window.down, shape->in.height));
    assert(shape->out.width == window_positions(shape->window.across, shape->in.width));
    assert((double)shape->examples * shape->in.height * shape->in.width <= INT_MAX);
}

/* Work that is fused into a convolution, on its result v: y = activation(v·scale + shift + skip).
 */
typedef struct {
    const real *scale, *shift; /* [channels], or both NULL */
    const void *skip; /* shaped as y, or NULL. It may be y, but not with im2col and a scale */
    Activation activation;
    real negative_slope;
} Epilogue;

typedef struct {
    int threads;
    real *scratch; /* [threads][size] */
    size_t size;
    real *packed_filters; /* from ConvKernels.pack, for `forward` to use in place of w; or NULL */
} Workspace;

/* Sums over pixels, each [channels]. */
typedef struct {
    double *first, *second;
    bool add; /* to what they hold */
} Sums;

/* One bit for each value says whether it passed the ReLU, so that backward does not need the
 * output. A word has one channel's bits for 32 pixels, and is as wide as a `real`. */
typedef struct {
    _Alignas(real) char bits[sizeof(real)];
} MaskWord;

enum { MASK_PIXELS = 32 };

static inline size_t mask_words(Shape shape) {
    return (size_t)divide_up(shape.height * shape.width, MASK_PIXELS) * shape.channels;
}

/* An activation, with what its two passes need. The ReLU is max(v, τ) with τ = 0. */
typedef struct {
    Activation kind;
    real negative_slope;
    const real *tau;  /* [channels], or NULL for 0 */
    MaskWord *mask;   /* [mask_words]; without one, backward treats the ReLU as any other */
    double *tau_sums; /* [channels], for backward with a τ: gets Σdy over where y = τ */
    bool clears_dy;   /* backward stores a mask's zeros in dy, for a skip that shares it */
} Activator;

/* y = (x − mean)·scale + shift, each [channels]. Subtracting the mean first keeps the digits of an
 * x whose mean is far larger than its standard deviation. */
typedef struct {
    real *mean, *scale, *shift;
} Affine;

typedef struct {
    int first, count;
} Range;

/* One of so many nearly equal parts of 0 to `total`. */
static inline Range share_range(int total, int part, int parts) {
    int first = share_start(total, part, parts);
    return (Range){first, share_start(total, part + 1, parts) - first};
}

/* Some consecutive pixels of one example. */
typedef struct {
    int example;
    Shape shape;   /* 1 × its pixels × channels */
    size_t offset; /* of its first value, in the chunk's activations */
    size_t mask_offset;
    int thread;
} Piece;

typedef struct {
    void (*call)(const void *context, void *buffer, Piece piece); /* or NULL */
    const void *context;
} Hook;

/* Calls the hook on each example's part of the pixels. The buffer moves on by `pixel_bytes`. */
static inline void call_on_pixels(Hook hook, void *buffer, size_t pixel_bytes, Shape shape,
                                  Range pixels, int thread) {
    int size = shape.height * shape.width, end = pixels.first + pixels.count;
    for (int at = pixels.first, count; hook.call && at < end; at += count) {
        count = min_int(end - at, size - at % size);
        hook.call(hook.context, (char *)buffer + (at - pixels.first) * pixel_bytes,
                  (Piece){at / size,
                          {1, count, shape.channels},
                          (size_t)at * shape.channels,
                          .thread = thread});
    }
}

/* An activation that is stored in `values`, or that a hook computes from those and `more`. */
typedef struct {
    const void *values, *more;
    Hook compute;
} Feed;

/* A convolution's forward pass or, given dy, both of its gradients, in one trip through memory. It
 * must be depthwise or pixelwise, or else have no groups, a stored x and no dx. */
typedef struct {
    Feed x, dy;
    const real *w;
    void *result;      /* y, or dx, or NULL for no dx */
    real *dw;          /* is added to, or NULL */
    Epilogue epilogue; /* unless it is depthwise, only a skip that is the result itself */
    Hook written;      /* is called once on each piece of the result, with a buffer of dx's size */
} ConvPass;

enum { PLENTY_OF_ROWS = 4 }; /* for each column: a thread with as many need not share columns */

/* A convolution's scratch size is the same for any number of examples beyond this. */
static inline int64_t scratch_settles(const ConvShape *shape, int threads) {
    return (int64_t)PLENTY_OF_ROWS * threads * (64 + shape->in.channels + shape->out.channels);
}

/* The same thread count gives the same bits. No output may overlap an input. */
typedef struct {
    /* Reals for each of the workspace's threads, enough for any of the three functions below. */
    size_t (*scratch_size)(const ConvShape *shape, const Workspace *workspace);
    void (*forward)(void *y, const void *x, const real *w, const Epilogue *epilogue,
                    const ConvShape *shape, const Workspace *workspace);
    void (*backward_data)(void *dx, bool add, const void *dy, const real *w, const ConvShape *shape,
                          const Workspace *workspace);
    /* Adds to dw. */
    void (*backward_weights)(real *dw, const void *x, const void *dy, const ConvShape *shape,
                             const Workspace *workspace);
    /* The rest may be NULL. */
    size_t (*pass_scratch_size)(const ConvShape *shape);
    void (*pass)(const ConvPass *pass, const ConvShape *shape, const Workspace *workspace);
    /* Lays w out as `forward` would for this very shape, unless `to` is NULL. Returns the size,
     * which is 0 if `forward` has no use for that. */
    size_t (*pack)(real *to, const real *w, const ConvShape *shape, const Workspace *workspace);
} ConvKernels;

typedef enum { ISA_AUTO, ISA_AMX, ISA_AVX512, ISA_AVX2, ISA_NEON, ISA_PORTABLE, ISA_IM2COL } Isa;
ChoiceNames kernel_set_names;

/* How activations are stored. PRECISION_FULL is `real`. */
typedef enum { PRECISION_FULL, PRECISION_BF16 } Precision;
ChoiceNames precision_names;

static inline size_t precision_bytes(Precision precision) {
    return precision == PRECISION_BF16 ? sizeof(uint16_t) : sizeof(real);
}

/* All but the convolutions work on the pixels of one example, or on some of them. */
typedef struct Kernels {
    Isa isa;
    const struct Kernels *bf16; /* the same for bf16 activations, or NULL if there are none */
    bool multiplies_bf16;       /* with the CPU's own instructions, and not by widening */
    ConvKernels conv;

    /* In place. */
    void (*activate)(void *x, size_t count, Activation kind, real negative_slope);
    /* Σx and Σx² */
    void (*sum_values)(Sums sums, const void *x, Shape shape);
    /* y = activation(affine(x) + skip); skip may be NULL */
    void (*apply)(void *y, const void *x, Affine affine, const void *skip, Activator activator,
                  Shape shape);
    /* Σdy and Σdy·(x − mean). Here and in the next, dy counts as 0 where a mask stopped it. Any
     * other activation's derivative at affine(x) is multiplied into dy here, and stored. */
    void (*sum_gradients)(Sums sums, void *dy, Activator activator, const void *x, Affine affine,
                          Shape shape);
    /* dx (+)= gain·dy + affine(x); dx may be dy */
    void (*apply_gradient)(void *dx, bool add, const void *dy, Activator activator,
                           const real *gain, const void *x, Affine affine, Shape shape);

    /* One row of y, from 3×3 windows with stride 2 and padding 1. `choices`, if not NULL, is shaped
     * as y and gets the place of each window's first maximum. */
    void (*max_pool)(void *y, void *choices, const void *x, Shape in, Shape out, int row);
    /* One row of dx (+)= the gradients of the windows that chose its pixels. */
    void (*max_pool_backward)(void *dx, bool add, const void *dy, const void *choices, Shape in,
                              Shape out, int row);

    /* to (+)= from, between activations and `real`s. */
    void (*to_reals)(real *to, bool add, const void *from, size_t count);
    void (*from_reals)(void *to, bool add, const real *from, size_t count);
} Kernels;

/* What each of the three functions of ConvKernels assumes of its workspace. */
static inline void assert_workspace(const Workspace *workspace, size_t needed) {
    assert(workspace->threads > 0 && workspace->scratch && workspace->size >= needed);
}

/* What run.isa=auto means. AMX serves only bf16, and releases before 0.3 had no AMX or NEON set. */
Isa kernels_best(Precision precision, bool rounds_as_before);
/* Fails if this CPU cannot run the set. If its AMX cannot be used, this says so and takes AVX-512.
 */
Status kernels_select(Kernels *kernels, Isa isa, Error *error);
