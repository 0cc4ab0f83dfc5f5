#include "kernel_check.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)(start), (void)(bytes))
#endif

enum { GUARD = 64, MAX_BLOCKS = 128, RANDOM_SHAPES = 60 };
static const real SENTINEL = 12288; /* bf16 holds it exactly */

/* Hands out seeded arrays, and keeps the worst error. */
typedef struct {
    uint64_t seed;
    Precision precision;
    void *blocks[MAX_BLOCKS];
    int block_count;
    char name[128]; /* of the present case */
    double worst;
} Check;

static int draw(Check *check, int limit) {
    check->seed = check->seed * 6364136223846793005u + 1442695040888963407u;
    return (int)((check->seed >> 33) % limit);
}

static void *take(Check *check, size_t bytes) {
    void *block = aligned_alloc(64, (bytes / 64 + 1) * 64);
    return check->blocks[check->block_count++] = memset(block, 0, bytes);
}

static void release(Check *check) {
    while (check->block_count)
        free(check->blocks[--check->block_count]);
}

/* Values in ±1, between bands of `guard`: NaN shows a read past the ends, SENTINEL a write. */
static real *guarded(Check *check, size_t size, real guard) {
    real *values = take(check, (GUARD + size + GUARD) * sizeof(real));
    for (size_t i = 0; i < GUARD + size + GUARD; i++)
        values[i] = i < GUARD || i >= GUARD + size ? guard : draw(check, 2000001) / 1e6 - 1;
    return values + GUARD;
}

static real *poisoned(real *values, size_t size) {
    for (size_t i = 0; i < size; i++)
        values[i] = NAN;
    return values;
}

/* Its size depends on the set. It draws nothing, so that all sets meet the same cases. */
static real *scratch(Check *check, size_t size) {
    uint64_t seed = check->seed;
    real *values = poisoned(guarded(check, size, SENTINEL), size);
    check->seed = seed;
    return values;
}

/* An activation as the kernels take it. For bf16 that is a copy, guards and all, and `values` lose
 * the digits that the copy cannot hold. */
static void *as_stored(Check *check, real *values, size_t size) {
    if (check->precision == PRECISION_FULL || !values)
        return values;
    uint16_t *halves = take(check, (GUARD + size + GUARD) * sizeof *halves);
    for (size_t i = 0; i < GUARD + size + GUARD; i++) {
        uint32_t bits;
        memcpy(&bits, values - GUARD + i, sizeof bits);
        halves[i] = bits >> 16;
        bits &= 0xffff0000;
        memcpy(values - GUARD + i, &bits, sizeof bits);
    }
    return halves + GUARD;
}

/* Brings back what a kernel wrote there. */
static real *read_back(const Check *check, real *values, const void *stored, size_t size) {
    for (size_t i = 0; check->precision == PRECISION_BF16 && i < GUARD + size + GUARD; i++) {
        uint32_t bits = (uint32_t)((const uint16_t *)stored - GUARD)[i] << 16;
        memcpy(values - GUARD + i, &bits, sizeof bits);
    }
    return values;
}

static void record(Check *check, const char *what, double error) {
    if (!(error <= kernel_tolerance(check->precision)))
        printf("%s: %s is off by %g\n", check->name, what, error);
    check->worst = isnan(error) ? INFINITY : fmax(check->worst, error);
}

static void check_guards(Check *check, const char *what, const real *values, size_t size) {
    for (int i = 0; i < GUARD; i++)
        if (values[-1 - i] != SENTINEL || values[size + i] != SENTINEL) {
            record(check, what, INFINITY);
            return;
        }
}

static void compare(Check *check, const char *what, const real *actual, const double *expected,
                    size_t size) {
    double error = 0, total = 1e-300;
    for (size_t i = 0; i < size; i++) {
        error += (actual[i] - expected[i]) * (actual[i] - expected[i]);
        total += expected[i] * expected[i];
    }
    record(check, what, sqrt(error / total));
    check_guards(check, what, actual, size);
}

/* An array for a kernel to overwrite or, with `add`, to add to; `sum` is what it should become. */
static real *target(Check *check, double *sum, const double *result, size_t size, bool add) {
    real *values = guarded(check, size, SENTINEL);
    for (size_t i = 0; i < size; i++)
        sum[i] = result[i] + (add ? values[i] : 0);
    return add ? values : poisoned(values, size);
}

typedef struct {
    ConvShape shape;
    size_t x_size, y_size, w_size;
    real *x, *w, *dy;
    const void *stored_x, *stored_dy;
    double *y, *dx, *dw;
} Convolution;

static void add_tap(const Convolution *c, size_t in_pixel, size_t out_pixel, size_t tap) {
    size_t ins = c->shape.in.channels, outs = c->shape.out.channels;
    size_t group_ins = ins / c->shape.groups, group_outs = outs / c->shape.groups;
    for (size_t i = 0; i < ins; i++)
        for (size_t o = i / group_ins * group_outs, end = o + group_outs; o < end; o++) {
            size_t x = in_pixel * ins + i, y = out_pixel * outs + o;
            size_t w = (tap * group_ins + i % group_ins) * outs + o;
            c->y[y] += (double)c->x[x] * c->w[w];
            c->dx[x] += (double)c->dy[y] * c->w[w];
            c->dw[w] += (double)c->dy[y] * c->x[x];
        }
}

static Convolution convolve_plainly(Check *check, ConvShape s) {
    Convolution c = {s, s.examples * shape_size(s.in), s.examples * shape_size(s.out),
                     .w_size = (size_t)conv_taps(&s) * s.in.channels * s.out.channels / s.groups};
    c.x = guarded(check, c.x_size, NAN), c.dx = take(check, c.x_size * sizeof(double));
    c.w = guarded(check, c.w_size, NAN), c.dw = take(check, c.w_size * sizeof(double));
    c.dy = guarded(check, c.y_size, NAN), c.y = take(check, c.y_size * sizeof(double));
    c.stored_x = as_stored(check, c.x, c.x_size), c.stored_dy = as_stored(check, c.dy, c.y_size);
    /* A handful of results may all cancel, which would magnify the filters' rounding to bf16. */
    if (c.x_size < 8 || c.y_size < 8)
        as_stored(check, c.w, c.w_size);
    /* The NaN does not show a read past the end whose values go unused, but the sanitizer does. */
    size_t bytes = precision_bytes(check->precision);
    ASAN_POISON_MEMORY_REGION((const char *)c.stored_x + c.x_size * bytes, GUARD * bytes);
    ASAN_POISON_MEMORY_REGION((const char *)c.stored_dy + c.y_size * bytes, GUARD * bytes);
    WindowAxis down = s.window.down, across = s.window.across;
    for (int pixel = 0; pixel < s.examples * s.out.height * s.out.width; pixel++)
        for (int tap = 0; tap < conv_taps(&s); tap++) {
            int n = pixel / s.out.width / s.out.height;
            int i = pixel / s.out.width % s.out.height * down.stride - down.before +
                    tap / across.kernel * down.dilation;
            int j = pixel % s.out.width * across.stride - across.before +
                    tap % across.kernel * across.dilation;
            if (i >= 0 && i < s.in.height && j >= 0 && j < s.in.width)
                add_tap(&c, (n * s.in.height + i) * s.in.width + j, pixel, tap);
        }
    return c;
}

static const real SLOPE = 0.125;

static double activated(double x, Activation kind) {
    double hard = fmin(fmax(x + 3, 0), 6) / 6,
           inner = 0.79788456080286535588 * (x + 0.044715 * x * x * x);
    const double values[] = {
        [ACTIVATION_NONE] = x,
        [ACTIVATION_RELU] = fmax(x, 0),
        [ACTIVATION_RELU6] = fmin(fmax(x, 0), 6),
        [ACTIVATION_LEAKY_RELU] = x > 0 ? x : SLOPE * x,
        [ACTIVATION_SILU] = x / (1 + exp(-x)),
        [ACTIVATION_GELU] = x * (1 + erf(x / sqrt(2))) / 2,
        [ACTIVATION_GELU_TANH] = x * (1 + tanh(inner)) / 2,
        [ACTIVATION_HARDSWISH] = x * hard,
        [ACTIVATION_SIGMOID] = 1 / (1 + exp(-x)),
        [ACTIVATION_HARDSIGMOID] = hard,
        [ACTIVATION_TANH] = tanh(x),
    };
    return values[kind];
}

/* As PyTorch has them, at the kinks too. */
static double slope_at(double x, Activation kind) {
    double s = 1 / (1 + exp(-x)), root = 0.79788456080286535588,
           t = tanh(root * (x + 0.044715 * x * x * x));
    const double values[] = {
        [ACTIVATION_NONE] = 1,
        [ACTIVATION_RELU] = x > 0,
        [ACTIVATION_RELU6] = x > 0 && x<6, [ACTIVATION_LEAKY_RELU] = x> 0 ? 1 : SLOPE,
        [ACTIVATION_SILU] = s + x * s * (1 - s),
        [ACTIVATION_GELU] = (1 + erf(x / sqrt(2)) + x * root * exp(-x * x / 2)) / 2,
        [ACTIVATION_GELU_TANH] = (1 + t + x * (1 - t * t) * root * (1 + 3 * 0.044715 * x * x)) / 2,
        [ACTIVATION_HARDSWISH] = x <= -3 ? 0
                                 : x < 3 ? x / 3 + 0.5
                                         : 1,
        [ACTIVATION_SIGMOID] = s * (1 - s),
        [ACTIVATION_HARDSIGMOID] = fabs(x) < 3 ? 0.1666666716337204 : 0,
        [ACTIVATION_TANH] = 1 - tanh(x) * tanh(x),
    };
    return values[kind];
}

/* The ReLU half of the time, and else any other but the TLU. */
static Activation draw_activation(Check *check) {
    return draw(check, 2) ? ACTIVATION_RELU
                          : ACTIVATION_RELU6 + draw(check, ACTIVATION_TANH - ACTIVATION_TLU);
}

/* Each bit of `form` turns on one part of the epilogue; the lowest also makes dx a sum. */
static void check_passes(Check *check, const ConvKernels *kernels, const Convolution *c,
                         int threads, int form) {
    Workspace workspace = {.threads = threads};
    size_t size = (kernels->scratch_size(&c->shape, &workspace) + 15) / 16 * 16,
           all = threads * size;
    size_t channels = c->shape.out.channels;
    workspace.scratch = scratch(check, all);
    workspace.size = size;
    double *sum = take(check, (c->x_size + c->y_size + c->w_size) * sizeof(double));
    real *skip = form & 1 ? guarded(check, c->y_size, NAN) : NULL;
    Epilogue epilogue = {.skip = as_stored(check, skip, c->y_size),
                         .activation = form & 2 ? draw_activation(check) : ACTIVATION_NONE,
                         .negative_slope = SLOPE};
    if (form & 4) {
        epilogue.scale = guarded(check, channels, NAN);
        epilogue.shift = guarded(check, channels, NAN);
    }
    real *y = target(check, sum, c->y, c->y_size, false);
    for (size_t i = 0; i < c->y_size; i++) {
        if (epilogue.scale)
            sum[i] = sum[i] * epilogue.scale[i % channels] + epilogue.shift[i % channels];
        sum[i] = activated(sum[i] + (skip ? skip[i] : 0), epilogue.activation);
    }
    void *written = as_stored(check, y, c->y_size);
    if (skip && kernels->pack && threads != 3) { /* in place, as in inference */
        memcpy(written, epilogue.skip, c->y_size * precision_bytes(check->precision));
        epilogue.skip = written;
    }
    size_t packed =
        kernels->pack && threads % 2 == 0 ? kernels->pack(NULL, NULL, &c->shape, &workspace) : 0;
    if (packed) {
        workspace.packed_filters = scratch(check, packed);
        kernels->pack(workspace.packed_filters, c->w, &c->shape, &workspace);
        check_guards(check, "the packed filters", workspace.packed_filters, packed);
    }
    kernels->forward(written, c->stored_x, c->w, &epilogue, &c->shape, &workspace);
    compare(check, "y", read_back(check, y, written, c->y_size), sum, c->y_size);

    workspace.packed_filters = NULL;
    real *dx = target(check, sum, c->dx, c->x_size, form & 1);
    poisoned(workspace.scratch, all);
    written = as_stored(check, dx, c->x_size);
    kernels->backward_data(written, form & 1, c->stored_dy, c->w, &c->shape, &workspace);
    compare(check, "dx", read_back(check, dx, written, c->x_size), sum, c->x_size);

    real *dw = target(check, sum, c->dw, c->w_size, true);
    poisoned(workspace.scratch, all);
    kernels->backward_weights(dw, c->stored_x, c->stored_dy, &c->shape, &workspace);
    compare(check, "dw", dw, sum, c->w_size);
    check_guards(check, "the scratch", workspace.scratch, all);
}

/* A tensor that a hook copies pieces of: from `values` to the buffer, or else to `copy`. */
typedef struct {
    const char *values;
    char *copy;
    size_t bytes;
} Copier;

static void copy_piece(const void *context, void *buffer, Piece piece) {
    const Copier *c = context;
    size_t at = piece.offset * c->bytes;
    memcpy(c->copy ? c->copy + at : buffer, c->values + at, shape_size(piece.shape) * c->bytes);
}

/* The results are those that `written` saw. The two lowest bits of `form` make dx a sum, and the
 * sources computed. */
static void check_streamed(Check *check, const ConvKernels *kernels, const Convolution *c,
                           int threads, int form) {
    size_t size = (kernels->pass_scratch_size(&c->shape) + 15) / 16 * 16, all = threads * size;
    size_t bytes = precision_bytes(check->precision);
    Workspace workspace = {threads, scratch(check, all), .size = size};
    double *sum = take(check, (c->x_size + c->y_size + c->w_size) * sizeof(double));
    bool is_stem = !conv_is_depthwise(&c->shape) && !conv_is_pixelwise(&c->shape);
    Copier x = {c->stored_x, NULL, bytes}, dy = {c->stored_dy, NULL, bytes};
    for (int backward = 0; backward < 2; backward++) {
        size_t count = backward ? c->x_size : c->y_size;
        bool adds = backward && form & 1;
        real *result = target(check, sum, backward ? c->dx : c->y, count, adds);
        real *seen = guarded(check, count, SENTINEL);
        void *stored = as_stored(check, result, count);
        Copier written = {stored, as_stored(check, seen, count), bytes};
        ConvPass pass = {.x = {x.values, NULL, {form & 2 && !is_stem ? copy_piece : NULL, &x}},
                         .w = c->w,
                         .result = backward && is_stem ? NULL : stored,
                         .epilogue.skip = adds ? stored : NULL,
                         .written = {copy_piece, &written}};
        if (backward) {
            pass.dy = (Feed){dy.values, NULL, {form & 2 ? copy_piece : NULL, &dy}};
            pass.dw = target(check, sum + count, c->dw, c->w_size, true);
        }
        poisoned(workspace.scratch, all);
        kernels->pass(&pass, &c->shape, &workspace);
        check_guards(check, "a streamed result", read_back(check, result, stored, count), count);
        if (pass.result)
            compare(check, "a streamed result", read_back(check, seen, written.copy, count), sum,
                    count);
        if (pass.dw)
            compare(check, "a streamed dw", pass.dw, sum + count, c->w_size);
    }
    check_guards(check, "the scratch", workspace.scratch, all);
}

typedef struct {
    int examples, height, width, in, out, kernel, stride;
} Sizes;

static const Sizes CONVOLUTIONS[] = {
    {1, 1, 1, 1, 1, 3, 1},      {2, 1, 1, 65, 3, 3, 2},   {2, 7, 5, 3, 65, 3, 1},
    {1, 100, 100, 1, 3, 3, 1},  {2, 7, 5, 65, 1, 3, 2},   {2, 15, 14, 3, 16, 7, 2},
    {3, 7, 8, 16, 32, 1, 2},    {2, 8, 8, 16, 32, 3, 2},  {1, 1, 9, 16, 16, 3, 1},
    {3, 7, 7, 16, 32, 3, 1},    /* Winograd, with ragged tiles */
    {2, 28, 28, 16, 16, 3, 1},  /* Winograd, in many blocks of rows */
    {2, 4, 4, 272, 16, 3, 1},   /* Winograd, deeper than one product */
    {2, 8, 8, 64, 80, 3, 1},    /* Winograd, with few rows: blocks of panels */
    {3, 17, 17, 48, 48, 3, 1},  /* Winograd, with filters too large for the cache */
    {1, 3, 3, 130, 70, 3, 1},   /* direct, with few rows */
    {1, 20, 20, 230, 31, 3, 2}, /* direct, with filters too large for the cache */
    {1, 17, 16, 3, 290, 1, 1},  /* more rows in a block than one product sums over */
    {3, 17, 17, 64, 64, 3, 1},  /* Winograd, in the widest tiles */
    {2, 13, 18, 16, 11, 3, 1},  /* Winograd, with channels that end inside a vector */
    {2, 9, 10, 19, 41, 3, 1},   /* the same on both sides, in several panels */
    {1, 7, 5, 61, 125, 3, 2},   /* direct, in the widest tiles, with ragged rows and channels */
    {2, 12, 13, 24, 64, 1, 1},  /* whole blocks of rows, multiplied where they lie */
    {4, 12, 12, 32, 16, 1, 1},  /* and on any number of threads */
    {2, 2, 2, 64, 64, 3, 1},    {5, 6, 6, 96, 128, 1, 1}, {3, 14, 14, 40, 112, 1, 1},
    {2, 19, 17, 72, 24, 1, 1}, /* a last panel that is narrower */
    {3, 7, 9, 32, 48, 3, 1},   /* F(2×2) on pairs, with ragged tiles */
    {1, 13, 13, 32, 32, 3, 1}, /* and an odd number of them */
    {2, 5, 5, 70, 48, 1, 1},   /* whole registers of AMX, with rows and depth to spare */
    {2, 48, 48, 32, 32, 1, 2}, /* too large for the cache, and some phases of dx have no taps */
};

static const struct {
    Sizes sizes;
    int groups;
} GROUPED[] = {
    {{2, 9, 7, 64, 64, 3, 1}, 16},  /* Winograd, with several groups in a bundle */
    {{2, 8, 8, 64, 64, 3, 1}, 2},   /* and with one */
    {{1, 22, 21, 32, 32, 3, 1}, 4}, /* and in several blocks of rows */
    {{2, 7, 8, 48, 48, 3, 2}, 6},   /* direct */
    {{1, 5, 4, 32, 32, 3, 1}, 32},  /* depthwise */
    {{2, 15, 14, 24, 24, 3, 2}, 24}, {{2, 9, 16, 19, 19, 5, 1}, 19},
    {{3, 14, 29, 40, 40, 5, 2}, 40}, {{2, 8, 15, 17, 17, 7, 1}, 17},
    {{2, 9, 9, 3, 3, 7, 2}, 3},      {{1, 6, 6, 4, 4, 13, 1}, 4},
    {{2, 5, 6, 21, 35, 3, 1}, 7}, /* channels that fill no vector, and one bundle */
    {{2, 6, 5, 40, 24, 3, 2}, 8},    {{3, 3, 3, 38, 34, 1, 1}, 2},
    {{1, 1, 1, 96, 96, 3, 2}, 32},
};

static Sizes random_sizes(Check *check) {
    int whole = draw(check, 2) ? 16 : 1, most = whole > 1 ? 2 : 40; /* whole vectors, or any */
    int drawn[] = {3, 12, 12, most, most, 6, 3};
    for (int i = 0; i < COUNT_OF(drawn); i++)
        drawn[i] = 1 + draw(check, drawn[i]);
    static const int KERNELS[] = {1, 3, 3, 3, 3, 7};
    return (Sizes){drawn[0],         drawn[1],         drawn[2],
                   drawn[3] * whole, drawn[4] * whole, KERNELS[drawn[5] - 1],
                   1 + drawn[6] / 3};
}

static ConvShape shape_of(int examples, Shape in, int channels, Window window, int groups) {
    Shape out = {window_positions(window.down, in.height),
                 window_positions(window.across, in.width), channels};
    return (ConvShape){examples, in, out, window, groups, false};
}

static ConvShape square_shape(Sizes s, int groups) {
    WindowAxis axis = {s.kernel, s.stride, 1, s.kernel / 2, s.kernel / 2};
    return shape_of(s.examples, (Shape){s.height, s.width, s.in}, s.out, (Window){axis, axis},
                    groups);
}

/* A transposed convolution's output_padding can make `after` negative. */
static WindowAxis random_axis(Check *check, bool three_taps) {
    WindowAxis axis = {3, 1, 1, draw(check, 5), 0};
    axis.after = draw(check, 7) - 2;
    if (!three_taps) {
        axis.kernel = 1 + draw(check, 5);
        axis.stride = 1 + draw(check, 4);
        axis.dilation = draw(check, 2) ? 1 : 2 + draw(check, 3);
    }
    return axis;
}

/* Dense, grouped and depthwise in turn. Every fourth has a window that Winograd's method takes. */
static ConvShape random_shape(Check *check, int index) {
    Sizes s = random_sizes(check);
    Window window = {.down = random_axis(check, index % 4 == 0)};
    window.across = random_axis(check, index % 4 == 0);
    int groups = index % 3 == 0 ? 1 : index % 3 == 1 ? 2 + draw(check, 3) : s.in;
    Shape in = {s.height + 3, s.width + 3, divide_up(s.in, groups) * groups};
    return shape_of(s.examples, in,
                    index % 3 == 2 ? groups * (1 + (index % 5 == 0))
                                   : divide_up(s.out, groups) * groups,
                    window, groups);
}

static void check_convolution(Check *check, const ConvKernels *kernels, ConvShape s, int form,
                              double max_multiply_adds) {
    double work = (double)shape_size(s.out) * s.examples * s.in.channels * conv_taps(&s) / s.groups;
    if (work == 0 || work > max_multiply_adds)
        return;
    Convolution c = convolve_plainly(check, s);
    for (int round = 1; round <= 4; round++) {
        int threads = round < 4 ? round : 4 + form % 6; /* enough to split rows and panels */
        snprintf(check->name, sizeof check->name,
                 "case %d, %d×%d×%d×%d to %d×%d×%d by %d×%d in %d groups on %d threads", form,
                 s.examples, s.in.height, s.in.width, s.in.channels, s.out.height, s.out.width,
                 s.out.channels, s.window.down.kernel, s.window.across.kernel, s.groups, threads);
        c.shape.rounds_as_before = threads == 3 && form % 2 == 0;
        check_passes(check, kernels, &c, threads, (form + 3 * threads) % 8);
        c.shape.rounds_as_before = false;
        if (kernels->pass && (conv_is_depthwise(&s) || conv_is_pixelwise(&s) ||
                              (s.groups == 1 && s.in.channels < 8)))
            check_streamed(check, kernels, &c, threads, form + threads);
    }
    /* The planner relies on this. */
    Workspace team = {.threads = 1 + form % 8};
    c.shape.examples = (int)scratch_settles(&s, team.threads);
    size_t settled = kernels->scratch_size(&c.shape, &team);
    c.shape.examples *= 3;
    record(check, "the scratch size", kernels->scratch_size(&c.shape, &team) != settled);
    release(check);
}

double check_convolutions(const ConvKernels *kernels, Precision precision,
                          double max_multiply_adds) {
    Check check = {.seed = 1, precision};
    for (int i = 0; i < COUNT_OF(CONVOLUTIONS) + RANDOM_SHAPES; i++) {
        Sizes sizes = i < COUNT_OF(CONVOLUTIONS) ? CONVOLUTIONS[i] : random_sizes(&check);
        check_convolution(&check, kernels, square_shape(sizes, 1), i, max_multiply_adds);
    }
    for (int i = 0; i < COUNT_OF(GROUPED); i++)
        check_convolution(&check, kernels, square_shape(GROUPED[i].sizes, GROUPED[i].groups), i,
                          max_multiply_adds);
    for (int i = 0; i < 3 * RANDOM_SHAPES; i++)
        check_convolution(&check, kernels, random_shape(&check, i), i, max_multiply_adds);
    return check.worst;
}

static const Shape EXAMPLES[] = {{1, 1, 1},      {1, 1, 3},  {1, 1, 65},    {7, 5, 1},
                                 {7, 5, 3},      {7, 5, 65}, {100, 100, 1}, {100, 100, 3},
                                 {100, 100, 65}, {8, 8, 16}, {2, 9, 64},    {6, 1, 128}};

static void name_shape(Check *check, Shape shape) {
    snprintf(check->name, sizeof check->name, "%d×%d×%d", shape.height, shape.width,
             shape.channels);
}

/* A sum may cancel, so its error counts against the root of the number of its terms. Sums are never
 * taken in bf16, so they must meet the bound for full precision. */
static void compare_sums(Check *check, const char *what, const double *actual,
                         const double *expected, int count, Shape shape) {
    double strictness = kernel_tolerance(check->precision) / kernel_tolerance(PRECISION_FULL);
    for (int i = 0; i < count; i++)
        record(check, what,
               strictness * fabs(actual[i] - expected[i]) /
                   (fabs(expected[i]) + sqrt(shape.height * shape.width)));
}

static void check_norm_loops(Check *check, const Kernels *kernels, Shape shape, bool with_tail,
                             bool with_tau) {
    size_t size = shape_size(shape), channels = shape.channels;
    real *x = guarded(check, size, NAN), *skip = with_tail ? guarded(check, size, NAN) : NULL;
    real *gain = guarded(check, channels, NAN), *dy = guarded(check, size, SENTINEL);
    Affine affine = {.mean = guarded(check, channels, NAN)};
    affine.scale = guarded(check, channels, NAN), affine.shift = guarded(check, channels, NAN);
    double *y = take(check, 3 * size * sizeof(double)), *masked = y + size, *dx = masked + size;
    double *values = take(check, 6 * channels * sizeof(double));
    double *gradients = values + 2 * channels, *sums = gradients + 2 * channels;
    double *tau_sums = take(check, 2 * channels * sizeof(double));
    Activator relu = {with_tau    ? ACTIVATION_TLU
                      : with_tail ? ACTIVATION_RELU
                                  : ACTIVATION_NONE,
                      0,
                      with_tau ? guarded(check, channels, NAN) : NULL,
                      (MaskWord *)guarded(check, mask_words(shape), SENTINEL),
                      tau_sums + channels,
                      .clears_dy = with_tau};
    real *actual_y = poisoned(guarded(check, size, SENTINEL), size);
    void *stored_x = as_stored(check, x, size), *stored_y = as_stored(check, actual_y, size);
    void *stored_dy = as_stored(check, dy, size);
    kernels->apply(stored_y, stored_x, affine, as_stored(check, skip, size), relu, shape);
    check_guards(check, "the mask", (real *)relu.mask, mask_words(shape));
    for (size_t i = 0, c = 0; i < size; c = ++i % channels) {
        double centred = (double)x[i] - affine.mean[c];
        double scaled = centred * affine.scale[c] + affine.shift[c],
               tau = with_tau ? relu.tau[c] : 0;
        y[i] = with_tail ? fmax(scaled + skip[i], tau) : scaled;
        masked[i] = with_tail && y[i] == tau ? 0 : dy[i];
        dx[i] = gain[c] * masked[i] + scaled;
        tau_sums[c] += dy[i] - masked[i];
        values[c] += x[i], values[channels + c] += (double)x[i] * x[i];
        gradients[c] += masked[i], gradients[channels + c] += masked[i] * centred;
    }
    compare(check, "y", read_back(check, actual_y, stored_y, size), y, size);
    kernels->sum_values((Sums){sums, sums + channels, false}, stored_x, shape);
    compare_sums(check, "a sum of values", sums, values, 2 * shape.channels, shape);
    kernels->sum_gradients((Sums){sums, sums + channels, false}, stored_dy, relu, stored_x, affine,
                           shape);
    compare_sums(check, "a sum of gradients", sums, gradients, 2 * shape.channels, shape);
    if (with_tau) {
        compare(check, "dy", read_back(check, dy, stored_dy, size), masked, size);
        compare_sums(check, "a sum for τ", relu.tau_sums, tau_sums, shape.channels, shape);
    }
    real *actual_dx = with_tail ? target(check, dx, dx, size, true) : dy;
    void *stored_dx = with_tail ? as_stored(check, actual_dx, size) : stored_dy;
    kernels->apply_gradient(stored_dx, with_tail, stored_dy, relu, gain, stored_x, affine, shape);
    compare(check, "dx", read_back(check, actual_dx, stored_dx, size), dx, size);
}

/* x lies on a grid that has all the kinks, out to where an exponential overflows. */
static void check_activation(Check *check, const Kernels *kernels, Activation kind, real step) {
    enum { CHANNELS = 19, PIXELS = 11, SIZE = CHANNELS * PIXELS };
    Shape shape = {1, PIXELS, CHANNELS};
    snprintf(check->name, sizeof check->name, "activation %d in steps of %g", kind, step);
    real *x = guarded(check, SIZE, NAN), *dy = guarded(check, SIZE, SENTINEL),
         *y = guarded(check, SIZE, SENTINEL);
    real mean[CHANNELS], scale[CHANNELS], shift[CHANNELS];
    for (int c = 0; c < CHANNELS; c++)
        mean[c] = 1, scale[c] = step, shift[c] = step;
    for (int i = 0, value = -SIZE / 2; i < SIZE; i++)
        x[i] = value++;
    void *stored_x = as_stored(check, x, SIZE), *stored_y = as_stored(check, y, SIZE),
         *stored_dy = as_stored(check, dy, SIZE);
    double expected[SIZE], gradient[SIZE], sums[2 * CHANNELS] = {0}, actual[2 * CHANNELS];
    for (int i = 0; i < SIZE; i++) {
        expected[i] = activated(x[i] * step, kind);
        gradient[i] = dy[i] * slope_at(x[i] * step, kind);
        sums[i % CHANNELS] += gradient[i];
    }
    Affine affine = {mean, scale, shift};
    Activator activator = {kind, .negative_slope = SLOPE};
    kernels->apply(stored_y, stored_x, affine, NULL, activator, shape);
    compare(check, "y", read_back(check, y, stored_y, SIZE), expected, SIZE);
    kernels->sum_gradients((Sums){actual, actual + CHANNELS, false}, stored_dy, activator, stored_x,
                           affine, shape);
    compare(check, "dy", read_back(check, dy, stored_dy, SIZE), gradient, SIZE);
    compare_sums(check, "a sum of gradients", actual, sums, CHANNELS, shape);
    release(check);
}

double check_norm_kernels(const Kernels *kernels, Precision precision) {
    Check check = {.seed = 2, precision};
    for (int i = 0; i < 3 * COUNT_OF(EXAMPLES); i++) {
        name_shape(&check, EXAMPLES[i / 3]);
        check_norm_loops(&check, kernels, EXAMPLES[i / 3], i % 3 > 0, i % 3 == 2);
        release(&check);
    }
    for (Activation kind = ACTIVATION_RELU6; kind <= ACTIVATION_TANH; kind++) {
        check_activation(&check, kernels, kind, 0x1p-20);
        check_activation(&check, kernels, kind, 0.125);
        check_activation(&check, kernels, kind, 1);
    }
    return check.worst;
}

static size_t first_maximum(const real *x, Shape in, int row, int column, int channel) {
    ptrdiff_t best = -1;
    for (int i = 2 * row - 1; i <= 2 * row + 1; i++)
        for (int j = 2 * column - 1; j <= 2 * column + 1; j++) {
            int at = (i * in.width + j) * in.channels + channel;
            if (i >= 0 && i < in.height && j >= 0 && j < in.width && (best < 0 || x[at] > x[best]))
                best = at;
        }
    return best;
}

double check_max_pooling(const Kernels *kernels, Precision precision) {
    Check check = {.seed = 3, precision};
    for (int e = 0; e < COUNT_OF(EXAMPLES); e++) {
        Shape in = EXAMPLES[e], out = {(in.height + 1) / 2, (in.width + 1) / 2, in.channels};
        size_t x_size = shape_size(in), y_size = shape_size(out);
        name_shape(&check, in);
        real *x = guarded(&check, x_size, NAN), *dy = guarded(&check, y_size, NAN);
        for (size_t i = 0; i < x_size; i++)
            x[i] = draw(&check, 8) - 6; /* many ties, and windows below the padding's zero */
        void *stored_x = as_stored(&check, x, x_size), *stored_dy = as_stored(&check, dy, y_size);
        double *y = take(&check, (y_size + x_size) * sizeof(double)), *dx = y + y_size;
        for (int i = 0; i < (int)y_size; i++) {
            int pixel = i / in.channels;
            size_t at = first_maximum(x, in, pixel / out.width, pixel % out.width, i % in.channels);
            y[i] = x[at];
            dx[at] += dy[i];
        }
        real *actual_y = target(&check, y, y, y_size, false);
        real *actual_dx = target(&check, dx, dx, x_size, true);
        void *stored_y = as_stored(&check, actual_y, y_size);
        void *stored_dx = as_stored(&check, actual_dx, x_size);
        void *choices = take(&check, y_size * precision_bytes(precision));
        for (int row = 0; row < out.height; row++)
            kernels->max_pool(stored_y, choices, stored_x, in, out, row);
        for (int row = 0; row < in.height; row++)
            kernels->max_pool_backward(stored_dx, true, stored_dy, choices, in, out, row);
        compare(&check, "y", read_back(&check, actual_y, stored_y, y_size), y, y_size);
        compare(&check, "dx", read_back(&check, actual_dx, stored_dx, x_size), dx, x_size);
        release(&check);
    }
    return check.worst;
}
