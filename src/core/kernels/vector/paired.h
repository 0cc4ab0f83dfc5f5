/* Direct convolution on pairs. Forward sums over a window, whose neighbours lie side by side in x
 * already. The weights' gradient sums over pixels, so it pairs each row of V and M with the next.
 */
#pragma once

#include "core/kernels/vector/direct.h"

/* The pair from[r][c], from[r + 1][c]. Rows past the last are zeros. */
INLINE Vector read_pair(const stored *from, ptrdiff_t from_row, int row, int rows, int lanes) {
    from += row * from_row;
    return pair_up(row < rows ? read_lanes(from, lanes) : (Vector){0},
                   row + 1 < rows ? read_lanes(from + from_row, lanes) : (Vector){0});
}

/* Into to[r / 2][c]. */
INLINE void pair_rows(real *to, ptrdiff_t to_row, const stored *from, ptrdiff_t from_row, int rows,
                      int columns) {
    for (int row = 0; row < rows; row += 2, to += to_row)
        for (int c = 0; c < columns; c += LANES)
            store(to + c, read_pair(from + c, from_row, row, rows, min_int(LANES, columns - c)));
}

/* Up to 2·LANES rows, into to[c][r / 2]. */
INLINE void pair_transposed(real *to, ptrdiff_t to_row, const stored *from, ptrdiff_t from_row,
                            int rows, int columns) {
    for (int c = 0; c < columns; c += LANES) {
        Vector square[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            square[i] = read_pair(from + c, from_row, 2 * i, rows, min_int(LANES, columns - c));
        transpose(square);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            store(to + (c + i) * to_row, square[i]);
    }
}

static void paired_read_input(real *v, const stored *x, const Plan *plan, Range rows, real *spare) {
    if (!plan->problem.for_weights) {
        direct_read_input(v, x, plan, rows, spare);
        return;
    }
    bool in_place = windows_are_pixels(&plan->problem);
    ptrdiff_t from_row = in_place ? plan->problem.in.channels : PACKING * plan->v_row;
    for (int row = 0; row < rows.count; row += SPARE_ROWS) {
        Range few = {rows.first + row, min_int(SPARE_ROWS, rows.count - row)};
        const stored *from = in_place ? x + few.first * from_row : (const stored *)spare;
        if (!in_place)
            direct_read_input(spare, x, plan, few, NULL);
        if (ON_AMX)
            pair_transposed(v + row / 2, plan->v_transposed_row, from, from_row, few.count,
                            plan->depth);
        else
            pair_rows(v + row / 2 * plan->v_row, plan->v_row, from, from_row, few.count,
                      plan->depth);
    }
}

static void paired_read_output(real *m, const stored *dy, const Plan *plan, Range rows,
                               Range channels) {
    ptrdiff_t pixel_size = plan->problem.out.channels;
    pair_rows(m, plan->m_row, dy + rows.first * pixel_size + channels.first, pixel_size, rows.count,
              channels.count);
}

static const Method DIRECT = {paired_read_input, direct_read_filters, direct_write_output,
                              direct_add_to_filters, paired_read_output};
