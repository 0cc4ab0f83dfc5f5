#include "core/kernels/blas.h"

#include "base/openblas.h"

#include <cblas.h>
#include <string.h>

extern const Kernels portable_kernels;

#ifdef COHORT_F64
#define gemm cblas_dgemm
#else
#define gemm cblas_sgemm
#endif

/* matrix_multiply on some columns of wider matrices. `strides` are those of the rows of c, a and b.
 */
static void multiply_columns(real *c, bool add, const real *a, Orientation a_is, const real *b,
                             Orientation b_is, int m, int n, int k, const int strides[3]) {
    openblas_require_buffer();
    gemm(CblasRowMajor, a_is == AS_IS ? CblasNoTrans : CblasTrans,
         b_is == AS_IS ? CblasNoTrans : CblasTrans, m, n, k, 1, a, strides[1], b, strides[2], add,
         c, strides[0]);
}

void matrix_multiply(real *c, bool add, const real *a, Orientation a_is, const real *b,
                     Orientation b_is, int m, int n, int k) {
    multiply_columns(c, add, a, a_is, b, b_is, m, n, k,
                     (int[]){n, a_is == AS_IS ? k : m, b_is == AS_IS ? n : k});
}

static int pixel_count(const ConvShape *shape) {
    return shape->out.height * shape->out.width;
}

static int window_size(const ConvShape *shape) {
    return conv_taps(shape) * (shape->in.channels / shape->groups);
}

static size_t scratch_size(const ConvShape *shape, const Workspace *workspace) {
    (void)workspace;
    return (size_t)pixel_count(shape) * window_size(shape);
}

/* Copies every window of one group of image x to a row of `windows`; or, given dx, adds the rows
 * back to it. x or dx points at the group's first channel. */
static void move_windows(real *windows, const real *x, real *dx, const ConvShape *shape) {
    Shape in = shape->in;
    WindowAxis down = shape->window.down, across = shape->window.across;
    int channels = in.channels / shape->groups;
    for (int pixel = 0; pixel < pixel_count(shape); pixel++) {
        int top = pixel / shape->out.width * down.stride - down.before;
        int left = pixel % shape->out.width * across.stride - across.before;
        for (int i = top; i < top + window_span(down); i += down.dilation)
            for (int j = left; j < left + window_span(across);
                 j += across.dilation, windows += channels) {
                bool inside = i >= 0 && i < in.height && j >= 0 && j < in.width;
                ptrdiff_t at = ((ptrdiff_t)i * in.width + j) * in.channels;
                if (dx && inside)
                    for (int c = 0; c < channels; c++)
                        dx[at + c] += windows[c];
                else if (x && inside)
                    memcpy(windows, x + at, channels * sizeof(real));
                else
                    memset(windows, 0, channels * sizeof(real));
            }
    }
}

/* Where one group of one example begins in x, in y and in w. */
typedef struct {
    size_t x, y, w;
} Offsets;

/* `part` counts the groups of all examples. */
static Offsets offsets_of(const ConvShape *shape, size_t part) {
    size_t n = part / shape->groups, group = part % shape->groups;
    size_t in = group * (shape->in.channels / shape->groups);
    size_t out = group * (shape->out.channels / shape->groups);
    return (Offsets){n * shape_size(shape->in) + in, n * shape_size(shape->out) + out, out};
}

static void forward(void *output, const void *input, const real *w, const Epilogue *epilogue,
                    const ConvShape *shape, const Workspace *workspace) {
    real *y = output;
    bool adds = epilogue->skip == y; /* the product would overwrite that skip */
    const real *x = input, *skip = adds ? NULL : epilogue->skip;
    assert(!adds || !epilogue->scale);
    assert_conv_shape(shape);
    assert_workspace(workspace, scratch_size(shape, workspace));
    int channels = shape->out.channels, window = window_size(shape);
    for (size_t part = 0; part < (size_t)shape->examples * shape->groups; part++) {
        Offsets at = offsets_of(shape, part);
        move_windows(workspace->scratch, x + at.x, NULL, shape);
        multiply_columns(y + at.y, adds, workspace->scratch, AS_IS, w + at.w, AS_IS,
                         pixel_count(shape), channels / shape->groups, window,
                         (int[]){channels, window, channels});
    }
    size_t size = shape->examples * shape_size(shape->out);
    for (size_t i = 0; (epilogue->scale || skip) && i < size; i++) {
        if (epilogue->scale)
            y[i] = y[i] * epilogue->scale[i % channels] + epilogue->shift[i % channels];
        if (skip)
            y[i] += skip[i];
    }
    if (epilogue->activation)
        portable_kernels.activate(y, size, epilogue->activation, epilogue->negative_slope);
}

static void backward_data(void *dx, bool add, const void *dy, const real *w, const ConvShape *shape,
                          const Workspace *workspace) {
    assert_conv_shape(shape);
    assert_workspace(workspace, scratch_size(shape, workspace));
    if (!add)
        memset(dx, 0, shape->examples * shape_size(shape->in) * sizeof(real));
    int channels = shape->out.channels, window = window_size(shape);
    for (size_t part = 0; part < (size_t)shape->examples * shape->groups; part++) {
        Offsets at = offsets_of(shape, part);
        multiply_columns(workspace->scratch, false, (const real *)dy + at.y, AS_IS, w + at.w,
                         TRANSPOSED, pixel_count(shape), window, channels / shape->groups,
                         (int[]){window, channels, channels});
        move_windows(workspace->scratch, NULL, (real *)dx + at.x, shape);
    }
}

static void backward_weights(real *dw, const void *x, const void *dy, const ConvShape *shape,
                             const Workspace *workspace) {
    assert_conv_shape(shape);
    assert_workspace(workspace, scratch_size(shape, workspace));
    int channels = shape->out.channels, window = window_size(shape);
    for (size_t part = 0; part < (size_t)shape->examples * shape->groups; part++) {
        Offsets at = offsets_of(shape, part);
        move_windows(workspace->scratch, (const real *)x + at.x, NULL, shape);
        multiply_columns(dw + at.w, true, workspace->scratch, TRANSPOSED, (const real *)dy + at.y,
                         AS_IS, window, channels / shape->groups, pixel_count(shape),
                         (int[]){channels, window, channels});
    }
}

const ConvKernels im2col_kernels = {scratch_size, forward, backward_data,
                                    .backward_weights = backward_weights};
