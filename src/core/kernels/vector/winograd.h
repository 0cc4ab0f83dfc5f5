/* Winograd's method for stride-1 3×3 convolutions, on square tiles of the output:
 *
 *   Y = Aᵀ[(Bᵀ·X·B) ∘ (G·W·Gᵀ)]A
 *   dW = Gᵀ[Σ_tiles (Bᵀ·X·B) ∘ (A·dY·Aᵀ)]G
 *
 * F(4×4, 3×3) has 36 products a tile where the direct way has 144. It is too inexact for bf16
 * operands, so pairs use F(2×2, 3×3), which has 16 in place of 36. */
#pragma once

#include "core/kernels/vector/filters.h"
#include "core/kernels/vector/winograd_forms.h"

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

INLINE void transform_line(Vector *to, Transform *transform, const void *from, Square square,
                           int side, int i, ptrdiff_t at) {
    Vector line[PATCH] = {0};
    if (in_range(i, square.lines)) {
        UNROLLED
        for (int j = 0; j < side; j++)
            if (in_range(j, square.columns))
                line[j] = read_square(from, square, at + j * square.column);
    }
    transform(to, PATCH, line);
}

/* Transforms each line of a square, and leaves the result transposed for the second axis. */
INLINE void transform_lines(Vector half[PATCH][PATCH], Transform *transform, const void *from,
                            Square square, int side) {
    ptrdiff_t at = square.corner;
    ROLLED
    for (int i = 0; i < side; i++, at += square.line)
        transform_line(&half[0][i], transform, from, square, side, i, at);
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

INLINE void add_transformed(real *dw, const real *u, const Plan *plan, int panel, Range depth,
                            Transform *gt, int patch) {
    Range channels = panel_channels(plan, (Range){panel, 1});
    Square planes = whole_square(patch, plan->u_plane);
    ptrdiff_t out = plan->problem.outs, tap_size = plan->depth * out;
    dw += depth.first * out + channels.first;
    u += (ptrdiff_t)depth.first * plan->panel_width;
    for (int k = 0; k < depth.count; k++, u += plan->panel_width, dw += out)
        for (int c = 0; c < channels.count; c += LANES) {
            Vector half[PATCH][PATCH], taps[TAPS * TAPS];
            transform_lines(half, gt, u + c, planes, patch);
            for (int j = 0; j < TAPS; j++)
                gt(taps + j, TAPS, half[j]);
            int lanes = min_int(LANES, channels.count - c);
            for (int tap = 0; tap < TAPS * TAPS; tap++) {
                real *sum = dw + tap * tap_size + c;
                __builtin_prefetch(sum + 2 * out, 0, 2);
                store_lanes(sum, load_lanes(sum, lanes) + taps[tap], lanes);
            }
        }
}

static void winograd_add_to_filters(real *dw, const real *u, const Plan *plan, int panel,
                                    Range depth) {
    add_transformed(dw, u, plan, panel, depth, times_gt, PATCH);
}

static const Method WINOGRAD = {winograd_read_input, winograd_read_filters, winograd_write_output,
                                winograd_add_to_filters, winograd_read_output};
