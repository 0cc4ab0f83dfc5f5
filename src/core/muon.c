#include "core/muon.h"

#include "base/temporary.h"
#include "core/layers/layers.h"

#include <math.h>
#include <string.h>

enum { STEPS = 5 };
static const double A = 3.4445, B = -4.775, C = 2.0315, EPS = 1e-7; /* PyTorch's defaults */

/* With x of `rows` × n: result = x·y for y of n × n, or without a y, result += xᵀ·x. Both are
 * passes of a 1×1 convolution. */
static void multiply(real *result, const real *x, const real *y, int rows, int n,
                     const ConvKernels *kernels) {
    ConvShape shape = {rows, {1, 1, n}, {1, 1, n}, square_window(1, 1, 0), .groups = 1};
    Workspace workspace = {.threads = 1};
    workspace.size = kernels->scratch_size(&shape, &workspace);
    TEMPORARY real *scratch = allocate_reals(workspace.size);
    workspace.scratch = scratch;
    if (y)
        kernels->forward(result, x, y, &(Epilogue){0}, &shape, &workspace);
    else
        kernels->backward_weights(result, x, x, &shape, &workspace);
}

/* X starts as the matrix over its norm, with its shorter side across. Each step is
 *     G = XᵀX,  P = A·I + B·G + C·G²,  X = X·P
 * The next G is then P·G·P, so the steps need only square matrices, and X is multiplied once, by
 * the product of the five P. For a 3×3 convolution that is a third of the arithmetic. */
void orthogonalize(real *matrix, int rows, int columns, const ConvKernels *kernels) {
    int n = min_int(rows, columns), length = max_int(rows, columns);
    size_t size = (size_t)length * n, square = (size_t)n * n;
    size_t down = rows < columns ? 1 : n, across = rows < columns ? length : 1;
    TEMPORARY real *x = allocate_reals(2 * size + 4 * square);
    real *y = x + size, *g = y + size, *p = g + square, *product = p + square;
    real *spare = product + square;
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (size_t i = 0; i < size; i++)
        squares += (double)matrix[i] * matrix[i];
    real scale = 1 / fmax(sqrt(squares), EPS);
    for (int i = 0; i < length; i++)
        for (int j = 0; j < n; j++)
            x[(size_t)i * n + j] = scale * matrix[i * down + j * across];
    multiply(g, x, NULL, length, n, kernels);
    for (int step = 0; step < STEPS; step++) {
        multiply(p, g, g, n, n, kernels);
        for (size_t i = 0; i < square; i++)
            p[i] = (real)B * g[i] + (real)C * p[i];
        for (size_t i = 0; i < square; i += n + 1)
            p[i] += A;
        if (step)
            multiply(spare, product, p, n, n, kernels);
        memcpy(product, step ? spare : p, square * sizeof(real));
        if (step + 1 < STEPS) {
            multiply(spare, p, g, n, n, kernels);
            multiply(g, spare, p, n, n, kernels);
        }
    }
    multiply(y, x, product, length, n, kernels);
    for (int i = 0; i < length; i++)
        for (int j = 0; j < n; j++)
            matrix[i * down + j * across] = y[(size_t)i * n + j];
}
