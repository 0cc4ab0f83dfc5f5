/* Packs the filters into panels, rounded to the precision of the activations. */
#pragma once

#include "core/kernels/vector/lowering.h"

enum { ROWS_AHEAD = 16 }; /* a panel's rows lie too far apart in w for the CPU's own prefetcher */

/* One vector of row k. Put a pair's first row first, as that clears the second's half. */
INLINE void put_in_row(real *panel, ptrdiff_t width, ptrdiff_t k, Vector value, int packing) {
#ifdef PAIRS
    if (packing > 1) {
        real *place = panel + (k >> 1) * width;
        store(place, k & 1 ? pair_up((Vector)((Words)load(place) << 16), value)
                           : pair_up(value, (Vector){0}));
        return;
    }
#endif
    (void)packing;
    store(panel + k * width, rounded(value));
}

/* One tap's matrix [in][out], into the panel's rows from `first` on. */
INLINE void pack_matrix(real *to, ptrdiff_t first, const real *matrix, const Plan *plan,
                        Range channels, int packing) {
    ptrdiff_t in = plan->problem.ins, out = plan->problem.outs, width = plan->panel_width;
    matrix += channels.first;
    for (int k = 0; k < in; k++, matrix += out)
        for (int j = 0; j < width; j += LANES) {
            int lanes = max_int(0, min_int(LANES, channels.count - j));
            __builtin_prefetch(matrix + j + ROWS_AHEAD * out, 0, 2);
            put_in_row(to + j, width, first + k, load_lanes(matrix + j, lanes), packing);
        }
}

/* The same from a matrix [out][in], a square at a time. */
INLINE void pack_transposed(real *to, ptrdiff_t first, const real *matrix, const Plan *plan,
                            Range channels, int packing) {
    ptrdiff_t in = plan->problem.ins, width = plan->panel_width;
    matrix += channels.first * in;
    for (int j = 0; j < width; j += LANES, matrix += LANES * in)
        for (int k = 0; k < in; k += LANES) {
            int lanes = min_int(LANES, (int)in - k);
            Vector square[LANES];
            UNROLLED
            for (ptrdiff_t i = 0; i < LANES; i++) {
                __builtin_prefetch(matrix + LANES * (in + k + i), 0, 2); /* the next LANES rows */
                square[i] =
                    j + i < channels.count ? load_lanes(matrix + i * in + k, lanes) : (Vector){0};
            }
            transpose(square);
            UNROLLED
            for (int i = 0; i < LANES; i++)
                if (i < lanes)
                    put_in_row(to + j, width, first + k + i, square[i], packing);
        }
}

/* One panel, as [taps down][taps across][in][panel_width], or with its rows in pairs. */
INLINE void pack_filters(real *to, const real *w, const Plan *plan, int panel, int packing) {
    const Problem *p = &plan->problem;
    Range channels = panel_channels(plan, (Range){panel, 1});
    ptrdiff_t first = 0, tap_size = (ptrdiff_t)p->ins * p->outs;
    for (int s = 0; s < p->down.taps; s++)
        for (int t = 0; t < p->across.taps; t++, first += p->ins) {
            int tap = (p->down.first_tap + s * p->down.tap_step) * p->kernel_width +
                      p->across.first_tap + t * p->across.tap_step;
            if (p->transposed)
                pack_transposed(to, first, w + tap * tap_size, plan, channels, packing);
            else
                pack_matrix(to, first, w + tap * tap_size, plan, channels, packing);
        }
}
