/* Max pooling over 3×3 windows, with stride 2 and padding 1. */
#pragma once

#include "core/kernels/vector/vector.h"

/* The offsets of the pixels in an output pixel's window, in reading order. Returns how many. */
INLINE int pool_window(ptrdiff_t offsets[9], int pixel, Shape in, Shape out) {
    int row = pixel / out.width * 2, column = pixel % out.width * 2, count = 0;
    for (int i = max_int(0, row - 1); i < min_int(in.height, row + 2); i++)
        for (int j = max_int(0, column - 1); j < min_int(in.width, column + 2); j++)
            offsets[count++] = ((ptrdiff_t)i * in.width + j) * in.channels;
    return count;
}

INLINE void assert_halved(Shape in, Shape out) {
    assert(
        shapes_equal(out, (Shape){divide_up(in.height, 2), divide_up(in.width, 2), in.channels}));
}

static void max_pool(real *y, const real *x, Shape in, Shape out) {
    assert_halved(in, out);
    for (int pixel = 0; pixel < out.height * out.width; pixel++, y += out.channels) {
        ptrdiff_t window[9] = {0};
        int count = pool_window(window, pixel, in, out);
        for (int c = 0; c < in.channels; c += LANES) {
            int lanes = min_int(LANES, in.channels - c);
            Vector best = load_lanes(x + window[0] + c, lanes);
            for (int k = 1; k < count; k++) {
                Vector value = load_lanes(x + window[k] + c, lanes);
                Mask larger = value > best;
                best = (Vector)((larger & (Mask)value) | (~larger & (Mask)best));
            }
            store_lanes(y + c, best, lanes);
        }
    }
}

static void max_pool_backward(real *dx, const real *dy, const real *x, const real *y, Shape in,
                              Shape out) {
    assert_halved(in, out);
    for (int pixel = 0; pixel < out.height * out.width; pixel++) {
        ptrdiff_t window[9], output = (ptrdiff_t)pixel * out.channels;
        int count = pool_window(window, pixel, in, out);
        for (int c = 0; c < in.channels; c += LANES) {
            int lanes = min_int(LANES, in.channels - c);
            Vector best = load_lanes(y + output + c, lanes);
            Vector unclaimed = load_lanes(dy + output + c, lanes);
            for (int k = 0; k < count; k++) {
                Mask hit = load_lanes(x + window[k] + c, lanes) == best;
                real *to = dx + window[k] + c;
                store_lanes(to, load_lanes(to, lanes) + keep_where(hit, unclaimed), lanes);
                unclaimed = keep_where(~hit, unclaimed);
            }
        }
    }
}
