/* F(2×2, 3×3) on pairs. The transforms are in float, and their results are rounded to bf16. A whole
 * square fits the registers, so nothing here is rolled. */
#pragma once

#include "core/kernels/vector/winograd.h"

enum { SMALL_PLANES = SMALL_PATCH * SMALL_PATCH };

/* Both axes, from a square of `side` to one of `new_side`. */
INLINE void transform_small(Vector *to, int new_side, Transform *transform, const void *from,
                            Square square, int side) {
    Vector half[PATCH][PATCH];
    UNROLLED
    for (int i = 0; i < side; i++)
        transform_line(&half[0][i], transform, from, square, side, i,
                       square.corner + i * square.line);
    UNROLLED
    for (int j = 0; j < new_side; j++)
        transform(to + j, new_side, half[j]);
}

/* Two squares that are neighbours along the summed axis, into the 16 planes. */
INLINE void transform_pair(real *to, ptrdiff_t plane, Transform *transform, const void *from,
                           Square first, Square second, int side) {
    Vector firsts[SMALL_PLANES], seconds[SMALL_PLANES];
    transform_small(firsts, SMALL_PATCH, transform, from, first, side);
    transform_small(seconds, SMALL_PATCH, transform, from, second, side);
    UNROLLED
    for (int i = 0; i < SMALL_PLANES; i++, to += plane)
        store(to, pair_up(firsts[i], seconds[i]));
}

INLINE Square small_square(const Plan *plan, Cursor at, bool of_input) {
    const Problem *p = &plan->problem;
    return image_square(of_input ? p->in : p->out, at.example,
                        at.down * SMALL_TILE + (of_input ? p->down.first_input : 0),
                        at.across * SMALL_TILE + (of_input ? p->across.first_input : 0));
}

/* The weights' gradient sums over tiles, so it pairs each with the next, and the last with zeros.
 */
INLINE void pair_tiles(real *to, const stored *from, const Plan *plan, Range rows, int channels,
                       bool of_input) {
    ptrdiff_t plane = of_input ? plan->v_plane : plan->m_plane;
    Cursor at = cursor_at(plan, rows.first);
    for (int row = 0; row < rows.count; row += 2, to += of_input ? plan->v_row : plan->m_row) {
        Square first = small_square(plan, at, of_input);
        cursor_advance(&at, plan);
        Square second = small_square(plan, at, of_input);
        cursor_advance(&at, plan);
        if (row + 1 == rows.count)
            second.lines.count = 0;
        for (int c = 0; c < channels; c += LANES)
            transform_pair(to + c, plane, of_input ? small_bt : small_a, from + c, first, second,
                           of_input ? SMALL_PATCH : SMALL_TILE);
    }
}

static void small_read_input(real *v, const stored *x, const Plan *plan, Range rows, real *spare) {
    (void)spare;
    if (plan->problem.for_weights) {
        pair_tiles(v, x, plan, rows, plan->depth, true);
        return;
    }
    ptrdiff_t plane = plan->v_plane;
    Cursor at = cursor_at(plan, rows.first);
    for (int row = 0; row < rows.count; row++, v += plan->v_row, cursor_advance(&at, plan)) {
        Square patch = small_square(plan, at, true);
        for (int c = 0, channels = plan->depth; c < channels; c += LANES) {
            Vector values[SMALL_PLANES];
            transform_small(values, SMALL_PATCH, small_bt, x + c, patch, SMALL_PATCH);
            UNROLLED
            for (int i = 0; i < SMALL_PLANES; i++)
                write_vector((stored *)(v + i * plane) + c, values[i]);
        }
    }
}

static void small_read_output(real *m, const stored *dy, const Plan *plan, Range rows,
                              Range channels) {
    pair_tiles(m, dy + channels.first, plan, rows, channels.count, false);
}

static void small_read_filters(real *u, const real *w, const Plan *plan, int panel, real *spare) {
    pack_filters(spare, w, plan, panel, 1);
    ptrdiff_t width = plan->panel_width, plane = plan->u_plane;
    Square first = whole_square(TAPS, plan->depth * width), second = first;
    second.corner = width;
    for (int k = 0; k < plan->depth; k += 2, u += width, spare += 2 * width)
        for (int j = 0; j < width; j += LANES)
            transform_pair(u + j, plane, small_g, spare + j, first, second, TAPS);
}

static void small_write_output(stored *y, const real *m, const Epilogue *epilogue, const Plan *plan,
                               Range rows, Range channels) {
    Epilogue last = *epilogue;
    Square planes = whole_square(SMALL_PATCH, plan->m_plane);
    Cursor at = cursor_at(plan, rows.first);
    for (int row = 0; row < rows.count; row++, m += plan->m_row, cursor_advance(&at, plan)) {
        Square tile = small_square(plan, at, false);
        for (int c = 0; c < channels.count; c += LANES) {
            Vector pixels[SMALL_TILE * SMALL_TILE];
            transform_small(pixels, SMALL_TILE, small_at, m + c, planes, SMALL_PATCH);
            UNROLLED
            for (int n = 0; n < COUNT_OF(pixels); n++) {
                int i = n / SMALL_TILE, j = n % SMALL_TILE;
                if (in_range(i, tile.lines) && in_range(j, tile.columns))
                    finish(y, pixels[n], &last, tile.corner + i * tile.line + j * tile.column,
                           channels.first + c, LANES);
            }
        }
    }
}

static void small_add_to_filters(real *dw, const real *u, const Plan *plan, int panel,
                                 Range depth) {
    add_transformed(dw, u, plan, panel, depth, small_gt, SMALL_PATCH);
}

static const Method SMALL_WINOGRAD = {small_read_input, small_read_filters, small_write_output,
                                      small_add_to_filters, small_read_output};
