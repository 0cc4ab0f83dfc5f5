#include "core/kernels/blas.h"

#include "core/openblas.h"

#include <cblas.h>
#include <string.h>

#ifdef COHORT_F64
#define gemm cblas_dgemm
#else
#define gemm cblas_sgemm
#endif

void matrix_multiply(real *c, bool add, const real *a, Orientation a_is, const real *b,
                     Orientation b_is, int m, int n, int k) {
    openblas_require_buffer();
    gemm(CblasRowMajor, a_is == AS_IS ? CblasNoTrans : CblasTrans,
         b_is == AS_IS ? CblasNoTrans : CblasTrans, m, n, k, 1, a, a_is == AS_IS ? k : m, b,
         b_is == AS_IS ? n : k, add, c, n);
}

static int pixel_count(const ConvShape *shape) {
    return shape->out.height * shape->out.width;
}

static int window_size(const ConvShape *shape) {
    return shape->kernel * shape->kernel * shape->in.channels;
}

static size_t scratch_size(const ConvShape *shape) {
    return (size_t)pixel_count(shape) * window_size(shape);
}

/* Copies every window of image x to a row of `windows`; or, given dx, adds the rows back to it. */
static void move_windows(real *windows, const real *x, real *dx, const ConvShape *shape) {
    Shape in = shape->in;
    for (int pixel = 0; pixel < pixel_count(shape); pixel++) {
        int top = pixel / shape->out.width * shape->stride - shape->pad;
        int left = pixel % shape->out.width * shape->stride - shape->pad;
        for (int i = top; i < top + shape->kernel; i++)
            for (int j = left; j < left + shape->kernel; j++, windows += in.channels) {
                bool inside = i >= 0 && i < in.height && j >= 0 && j < in.width;
                ptrdiff_t at = ((ptrdiff_t)i * in.width + j) * in.channels;
                if (dx && inside)
                    for (int c = 0; c < in.channels; c++)
                        dx[at + c] += windows[c];
                else if (x && inside)
                    memcpy(windows, x + at, in.channels * sizeof(real));
                else
                    memset(windows, 0, in.channels * sizeof(real));
            }
    }
}

static void forward(real *y, const real *x, const real *w, const Epilogue *epilogue,
                    const ConvShape *shape, const Workspace *workspace) {
    assert_conv_shape(shape);
    assert_workspace(workspace, scratch_size(shape));
    int channels = shape->out.channels;
    for (int n = 0; n < shape->examples; n++) {
        move_windows(workspace->scratch, x + n * shape_size(shape->in), NULL, shape);
        matrix_multiply(y + n * shape_size(shape->out), false, workspace->scratch, AS_IS, w, AS_IS,
                        pixel_count(shape), channels, window_size(shape));
    }
    if (!epilogue->scale && !epilogue->skip && !epilogue->relu)
        return;
    for (size_t i = 0; i < shape->examples * shape_size(shape->out); i++) {
        if (epilogue->scale)
            y[i] = y[i] * epilogue->scale[i % channels] + epilogue->shift[i % channels];
        if (epilogue->skip)
            y[i] += epilogue->skip[i];
        if (epilogue->relu && y[i] < 0)
            y[i] = 0;
    }
}

static void backward_data(real *dx, bool add, const real *dy, const real *w, const ConvShape *shape,
                          const Workspace *workspace) {
    assert_conv_shape(shape);
    assert_workspace(workspace, scratch_size(shape));
    if (!add)
        memset(dx, 0, shape->examples * shape_size(shape->in) * sizeof(real));
    for (int n = 0; n < shape->examples; n++) {
        matrix_multiply(workspace->scratch, false, dy + n * shape_size(shape->out), AS_IS, w,
                        TRANSPOSED, pixel_count(shape), window_size(shape), shape->out.channels);
        move_windows(workspace->scratch, NULL, dx + n * shape_size(shape->in), shape);
    }
}

static void backward_weights(real *dw, const real *x, const real *dy, const ConvShape *shape,
                             const Workspace *workspace) {
    assert_conv_shape(shape);
    assert_workspace(workspace, scratch_size(shape));
    for (int n = 0; n < shape->examples; n++) {
        move_windows(workspace->scratch, x + n * shape_size(shape->in), NULL, shape);
        matrix_multiply(dw, true, workspace->scratch, TRANSPOSED, dy + n * shape_size(shape->out),
                        AS_IS, window_size(shape), shape->out.channels, pixel_count(shape));
    }
}

const ConvKernels im2col_kernels = {scratch_size, forward, backward_data, backward_weights};
