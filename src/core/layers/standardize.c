/* With s = 1 / sqrt(var + eps) for each filter, and g the gradient of Ŵ:
 *
 *   Ŵ = s·(W − mean)        dW = s·(g − mean(g) − Ŵ·mean(g·Ŵ))
 */
#include "core/layers/standardize.h"

#include <math.h>
#include <string.h>

enum { LEAST_WEIGHTS = 8192, FILTER_BLOCK = 32 }; /* for a thread */

/* The weight is stored with the filters as its last axis, as an image has its channels. So threads
 * take pieces of it, as they do of an image. */
typedef struct {
    const Kernels *kernels;
    const Workspace *workspace;
    const real *w;
    int filters, rows, pieces;
    Affine affine; /* these follow Ŵ in the layer's state, each [filters] */
    real *s;
} Work;

size_t standardize_plan(const ConvLayer *conv) {
    size_t filters = conv->weight->shape[0];
    net_reserve_scratch(conv->layer.net, 2 * filters * (sizeof(double) / sizeof(real)));
    return (conv->weight->size + 4 * filters) * sizeof(real);
}

real *standardized_filters(const ConvLayer *conv) {
    return conv->layer.state;
}

static Work work_of(const ConvLayer *conv) {
    const Net *net = conv->layer.net;
    size_t size = conv->weight->size, filters = conv->weight->shape[0];
    int rows = (int)(size / filters), threads = min_int(rows, net->workspace.threads);
    int pieces =
        net->settings.rounds_as_before ? 1 : min_int(threads, (int)(size / LEAST_WEIGHTS) + 1);
    real *mean = standardized_filters(conv) + size;
    return (Work){&net->settings.kernels,
                  &net->workspace,
                  parameter_of(&conv->layer, conv->weight),
                  (int)filters,
                  rows,
                  pieces,
                  {mean, mean + filters, mean + 2 * filters},
                  mean + 3 * filters};
}

static Piece piece_at(const Work *work, int index) {
    Range rows = share_range(work->rows, index, work->pieces);
    return (Piece){.shape = {1, rows.count, work->filters},
                   .offset = (size_t)rows.first * work->filters};
}

static Sums sums_of(const Work *work, int piece) {
    double *first = (double *)(work->workspace->scratch + piece * work->workspace->size);
    return (Sums){first, first + work->filters, false};
}

/* Adds up the pieces' sums, and sets each filter's factors from its two totals. */
static void set_factors(const Work *work, void (*set)(const Work *, int, double, double)) {
    Sums totals = sums_of(work, 0);
#pragma omp parallel for if (work->pieces > 1)
    for (int first = 0; first < work->filters; first += FILTER_BLOCK) {
        int end = min_int(work->filters, first + FILTER_BLOCK);
        for (int i = 1; i < work->pieces; i++)
            for (int c = first; c < end; c++) {
                totals.first[c] += sums_of(work, i).first[c];
                totals.second[c] += sums_of(work, i).second[c];
            }
        for (int c = first; c < end; c++)
            set(work, c, totals.first[c], totals.second[c]);
    }
}

static void set_forward(const Work *work, int c, double sum, double squares) {
    Moments moments = moments_of(sum / work->rows, squares / work->rows);
    work->affine.mean[c] = moments.mean;
    work->affine.scale[c] = work->s[c] = 1 / sqrt(moments.variance + STANDARDIZE_EPS);
    work->affine.shift[c] = 0;
}

static void set_backward(const Work *work, int c, double g, double g_centred) {
    double s = work->s[c];
    work->affine.scale[c] = -s * s * s * g_centred / work->rows;
    work->affine.shift[c] = -s * g / work->rows;
}

const real *standardize_forward(const ConvLayer *conv) {
    Work work = work_of(conv);
#pragma omp parallel for if (work.pieces > 1)
    for (int i = 0; i < work.pieces; i++) {
        Piece piece = piece_at(&work, i);
        work.kernels->sum_values(sums_of(&work, i), work.w + piece.offset, piece.shape);
    }
    set_factors(&work, set_forward);
#pragma omp parallel for if (work.pieces > 1)
    for (int i = 0; i < work.pieces; i++) {
        Piece piece = piece_at(&work, i);
        work.kernels->apply(standardized_filters(conv) + piece.offset, work.w + piece.offset,
                            work.affine, NULL, (Activator){0}, piece.shape);
    }
    return standardized_filters(conv);
}

real *standardize_begin_gradient(const ConvLayer *conv) {
    Work work = work_of(conv);
#pragma omp parallel for if (work.pieces > 1)
    for (int i = 0; i < work.pieces; i++) {
        Piece piece = piece_at(&work, i);
        memset(standardized_filters(conv) + piece.offset, 0,
               shape_size(piece.shape) * sizeof(real));
    }
    return standardized_filters(conv);
}

void standardize_backward(const ConvLayer *conv) {
    Work work = work_of(conv);
    real *g = standardized_filters(conv), *dw = gradient_of(&conv->layer, conv->weight);
#pragma omp parallel for if (work.pieces > 1)
    for (int i = 0; i < work.pieces; i++) {
        Piece piece = piece_at(&work, i);
        work.kernels->sum_gradients(sums_of(&work, i), g + piece.offset, (Activator){0},
                                    work.w + piece.offset, work.affine, piece.shape);
    }
    set_factors(&work, set_backward);
#pragma omp parallel for if (work.pieces > 1)
    for (int i = 0; i < work.pieces; i++) {
        Piece piece = piece_at(&work, i);
        work.kernels->apply_gradient(dw + piece.offset, true, g + piece.offset, (Activator){0},
                                     work.s, work.w + piece.offset, work.affine, piece.shape);
    }
}
