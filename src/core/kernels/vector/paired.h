/* Direct convolution on pairs. Forward sums over a window, whose neighbours lie side by side in x
 * already. The weights' gradient sums over pixels, so it pairs each row of V and M with the next.
 */
#pragma once

#include "core/kernels/vector/direct.h"

/* to[r / 2][c] = the pair from[r][c], from[r + 1][c]. An odd last row is paired with zeros. */
INLINE void pair_rows(real *to, ptrdiff_t to_row, const stored *from, ptrdiff_t from_row, int rows,
                      int columns) {
    for (int row = 0; row < rows; row += 2, to += to_row, from += 2 * from_row)
        for (int c = 0; c < columns; c += LANES) {
            int lanes = min_int(LANES, columns - c);
            Vector second = row + 1 < rows ? read_lanes(from + from_row + c, lanes) : (Vector){0};
            store(to + c, pair_up(read_lanes(from + c, lanes), second));
        }
}

static void paired_read_input(real *v, const stored *x, const Plan *plan, Range rows, real *spare) {
    if (!plan->problem.for_weights) {
        direct_read_input(v, x, plan, rows, spare);
        return;
    }
    if (windows_are_pixels(&plan->problem)) {
        ptrdiff_t pixel_size = plan->problem.in.channels;
        pair_rows(v, plan->v_row, x + rows.first * pixel_size, pixel_size, rows.count, plan->depth);
        return;
    }
    for (int row = 0; row < rows.count; row += SPARE_ROWS) {
        Range few = {rows.first + row, min_int(SPARE_ROWS, rows.count - row)};
        direct_read_input(spare, x, plan, few, NULL);
        pair_rows(v + row / 2 * plan->v_row, plan->v_row, (const stored *)spare,
                  PACKING * plan->v_row, few.count, plan->depth);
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
