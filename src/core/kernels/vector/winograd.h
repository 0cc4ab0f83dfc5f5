/* Winograd's F(4×4, 3×3), for stride-1 3×3 convolutions:
 *
 *   Y = Aᵀ[(Bᵀ·X·B) ∘ (G·W·Gᵀ)]A         36 products a tile where the direct way has 144
 *   dW = Gᵀ[Σ_tiles (Bᵀ·X·B) ∘ (A·dY·Aᵀ)]G
 *
 * It interpolates at 0, ±√2, ±1/√2 and ∞, which halves the rounding error of the usual points. */
#pragma once

#include "core/kernels/vector/filters.h"

enum { TILE = 4, PATCH = 6, TAPS = 3 };

#define ROOT_2 ((real)1.41421356237309504880)
#define HALF ((real)0.5)
/* The products of the differences between ±√2, or ±1/√2, and the other points, inverted. */
#define OUTER_WEIGHT ((real)(1 / 6.0))
#define INNER_WEIGHT ((real)(-1 / 1.5))

/* Each transform along one axis: `to` has a stride, so that two of them make up a square's. */

INLINE void times_bt(Vector *to, ptrdiff_t stride, const Vector x[PATCH]) {
    Vector outer_even = x[4] - HALF * x[2], outer_odd = x[3] - HALF * x[1];
    Vector inner_even = x[4] - x[2] - x[2], inner_odd = x[3] - x[1] - x[1];
    to[0] = x[0] + inner_even - HALF * x[2];
    to[1 * stride] = outer_even + ROOT_2 * outer_odd;
    to[2 * stride] = outer_even - ROOT_2 * outer_odd;
    to[3 * stride] = inner_even + ROOT_2 / 2 * inner_odd;
    to[4 * stride] = inner_even - ROOT_2 / 2 * inner_odd;
    to[5 * stride] = x[5] - (outer_odd + outer_odd) - HALF * x[3];
}

INLINE void times_g(Vector *to, ptrdiff_t stride, const Vector w[TAPS]) {
    Vector outer_even = OUTER_WEIGHT * (w[0] + w[2] + w[2]);
    Vector inner_even = INNER_WEIGHT * (w[0] + HALF * w[2]);
    to[0] = w[0];
    to[1 * stride] = outer_even + OUTER_WEIGHT * ROOT_2 * w[1];
    to[2 * stride] = outer_even - OUTER_WEIGHT * ROOT_2 * w[1];
    to[3 * stride] = inner_even + INNER_WEIGHT * ROOT_2 / 2 * w[1];
    to[4 * stride] = inner_even - INNER_WEIGHT * ROOT_2 / 2 * w[1];
    to[5 * stride] = w[2];
}

INLINE void times_gt(Vector *to, ptrdiff_t stride, const Vector u[PATCH]) {
    Vector outer = OUTER_WEIGHT * (u[1] + u[2]), inner = INNER_WEIGHT * (u[3] + u[4]);
    to[0] = u[0] + outer + inner;
    to[1 * stride] =
        OUTER_WEIGHT * ROOT_2 * (u[1] - u[2]) + INNER_WEIGHT * ROOT_2 / 2 * (u[3] - u[4]);
    to[2 * stride] = u[5] + outer + outer + HALF * inner;
}

INLINE void times_at(Vector *to, ptrdiff_t stride, const Vector m[PATCH]) {
    Vector outer_even = m[1] + m[2], outer_odd = m[1] - m[2];
    Vector inner_even = m[3] + m[4], inner_odd = m[3] - m[4];
    to[0] = m[0] + outer_even + inner_even;
    to[1 * stride] = ROOT_2 * outer_odd + ROOT_2 / 2 * inner_odd;
    to[2 * stride] = outer_even + outer_even + HALF * inner_even;
    to[3 * stride] = m[5] + 2 * ROOT_2 * outer_odd + ROOT_2 / 4 * inner_odd;
}

INLINE void times_a(Vector *to, ptrdiff_t stride, const Vector y[TILE]) {
    Vector outer_even = y[0] + y[2] + y[2], outer_odd = y[1] + y[3] + y[3];
    Vector inner_even = y[0] + HALF * y[2], inner_odd = y[1] + HALF * y[3];
    to[0] = y[0];
    to[1 * stride] = outer_even + ROOT_2 * outer_odd;
    to[2 * stride] = outer_even - ROOT_2 * outer_odd;
    to[3 * stride] = inner_even + ROOT_2 / 2 * inner_odd;
    to[4 * stride] = inner_even - ROOT_2 / 2 * inner_odd;
    to[5 * stride] = y[3];
}

typedef void Transform(Vector *to, ptrdiff_t stride, const Vector *from);

/* A square of vectors in memory. Those outside `lines` and `columns` read as zero. */
typedef struct {
    bool is_image;                  /* of `stored` values, not of `real`s */
    ptrdiff_t corner, line, column; /* an offset and two strides */
    Range lines, columns;
    int lanes; /* of an image's vectors; the rest read as zero */
} Square;

INLINE bool in_range(int index, Range range) {
    return within(index - range.first, range.count);
}

INLINE Square whole_square(int side, ptrdiff_t stride) {
    return (Square){false, 0, side * stride, stride, {0, side}, {0, side}, LANES};
}

INLINE Square image_square(Shape shape, int example, int top, int left) {
    return (Square){true,
                    pixel_offset(shape, example, top, left),
                    (ptrdiff_t)shape.width * shape.channels,
                    shape.channels,
                    {-top, shape.height},
                    {-left, shape.width},
                    LANES};
}

INLINE Vector read_square(const void *from, Square square, ptrdiff_t at) {
    return square.is_image ? read_lanes((const stored *)from + at, square.lanes)
                           : load((const real *)from + at);
}

/* Transforms each line of a square, and leaves the result transposed for the second axis. */
INLINE void transform_lines(Vector half[PATCH][PATCH], Transform *transform, const void *from,
                            Square square, int side) {
    ptrdiff_t at = square.corner;
    ROLLED
    for (int i = 0; i < side; i++, at += square.line) {
        Vector line[PATCH] = {0};
        if (in_range(i, square.lines)) {
            UNROLLED
            for (int j = 0; j < side; j++)
                if (in_range(j, square.columns))
                    line[j] = read_square(from, square, at + j * square.column);
        }
        transform(&half[0][i], PATCH, line);
    }
}

/* Transforms a square along both axes, into the 36 planes. */
INLINE void transform_square(real *to, ptrdiff_t plane, Transform *transform, const void *from,
                             Square square, int side) {
    Vector half[PATCH][PATCH];
    transform_lines(half, transform, from, square, side);
    ROLLED
    for (int j = 0; j < PATCH; j++, to += plane)
        transform((Vector *)to, PATCH * plane / LANES, half[j]);
}

/* The same for a square of `channels` channels, of which the last may not fill a vector. */
INLINE void transform_image(real *to, ptrdiff_t plane, Transform *transform, const stored *from,
                            Square square, int side, int channels) {
    int c = 0;
    for (; c + LANES <= channels; c += LANES)
        transform_square(to + c, plane, transform, from + c, square, side);
    square.lanes = channels - c;
    if (square.lanes)
        transform_square(to + c, plane, transform, from + c, square, side);
}

static void winograd_read_input(real *v, const stored *x, const Plan *plan, Range rows,
                                real *spare) {
    (void)spare;
    Shape in = plan->problem.in;
    Cursor at = cursor_at(plan, rows.first);
    for (int row = 0; row < rows.count; row++, v += plan->v_row, cursor_advance(&at, plan)) {
        Square patch = image_square(in, at.example, at.down * TILE + plan->problem.down.first_input,
                                    at.across * TILE + plan->problem.across.first_input);
        transform_image(v, plan->v_plane, times_bt, x, patch, PATCH, plan->problem.ins);
    }
}

static void winograd_read_output(real *m, const stored *dy, const Plan *plan, Range rows,
                                 Range channels) {
    Cursor at = cursor_at(plan, rows.first);
    for (int row = 0; row < rows.count; row++, m += plan->m_row, cursor_advance(&at, plan)) {
        Square tile = image_square(plan->problem.out, at.example, at.down * TILE, at.across * TILE);
        transform_image(m, plan->m_plane, times_a, dy + channels.first, tile, TILE, channels.count);
    }
}

static void winograd_read_filters(real *u, const real *w, const Plan *plan, int panel,
                                  real *spare) {
    pack_filters(spare, w, plan, panel, 1);
    int tap_size = plan->depth * plan->panel_width;
    for (int i = 0; i < tap_size; i += LANES)
        transform_square(u + i, plan->u_plane, times_g, spare + i, whole_square(TAPS, tap_size),
                         TAPS);
}

/* One vector of a tile's channels, from its 36 planes. */
INLINE void write_tile(stored *y, const real *m, const Epilogue *epilogue, Square planes,
                       Square tile, int channel, int lanes) {
    int columns = min_int(TILE, tile.columns.first + tile.columns.count);
    Vector half[PATCH][PATCH], column[TILE];
    transform_lines(half, times_at, m, planes, PATCH);
    ROLLED
    for (int j = 0; j < columns; j++) {
        times_at(column, 1, half[j]);
        UNROLLED
        for (int i = 0; i < TILE; i++)
            if (in_range(i, tile.lines))
                finish(y, column[i], epilogue, tile.corner + i * tile.line + j * tile.column,
                       channel, lanes);
    }
}

static void winograd_write_output(stored *y, const real *m, const Epilogue *epilogue,
                                  const Plan *plan, Range rows, Range channels) {
    Epilogue last = *epilogue;
    Square planes = whole_square(PATCH, plan->m_plane);
    Cursor at = cursor_at(plan, rows.first);
    for (int row = 0; row < rows.count; row++, m += plan->m_row, cursor_advance(&at, plan)) {
        Square tile = image_square(plan->problem.out, at.example, at.down * TILE, at.across * TILE);
        int c = 0;
        for (; c + LANES <= channels.count; c += LANES)
            write_tile(y, m + c, &last, planes, tile, channels.first + c, LANES);
        if (c < channels.count)
            write_tile(y, m + c, &last, planes, tile, channels.first + c, channels.count - c);
    }
}

static void winograd_add_to_filters(real *dw, const real *u, const Plan *plan, int panel,
                                    Range depth) {
    Range channels = panel_channels(plan, (Range){panel, 1});
    Square planes = whole_square(PATCH, plan->u_plane);
    ptrdiff_t out = plan->problem.outs, tap_size = plan->depth * out;
    dw += depth.first * out + channels.first;
    u += (ptrdiff_t)depth.first * plan->panel_width;
    for (int k = 0; k < depth.count; k++, u += plan->panel_width, dw += out)
        for (int c = 0; c < channels.count; c += LANES) {
            Vector half[PATCH][PATCH], taps[TAPS * TAPS];
            transform_lines(half, times_gt, u + c, planes, PATCH);
            for (int j = 0; j < TAPS; j++)
                times_gt(taps + j, TAPS, half[j]);
            int lanes = min_int(LANES, channels.count - c);
            for (int tap = 0; tap < TAPS * TAPS; tap++) {
                real *sum = dw + tap * tap_size + c;
                __builtin_prefetch(sum + 2 * out, 0, 2);
                store_lanes(sum, load_lanes(sum, lanes) + taps[tap], lanes);
            }
        }
}

static const Method WINOGRAD = {winograd_read_input, winograd_read_filters, winograd_write_output,
                                winograd_add_to_filters, winograd_read_output};
