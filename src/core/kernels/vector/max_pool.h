/* Max pooling over 3×3 windows, with stride 2 and padding 1. The window of output pixel (r, c) is
 * centred on input pixel (2r, 2c), and its places are numbered 0 to 8 in reading order. */
#pragma once

#include "core/kernels/vector/storage.h"

/* A pixel of another tensor, and the place in the window that links the two. */
typedef struct {
    ptrdiff_t offset;
    real place;
} Link;

INLINE real window_place(int i, int j, int row, int column) {
    return (i - 2 * row + 1) * 3 + (j - 2 * column + 1);
}

INLINE void assert_halved(Shape in, Shape out) {
    assert(
        shapes_equal(out, (Shape){divide_up(in.height, 2), divide_up(in.width, 2), in.channels}));
}

INLINE void pool_row(void *y, void *choices, const void *x, Shape in, Shape out, int row) {
    for (int column = 0; column < out.width; column++) {
        Link window[9] = {0};
        int count = 0;
        for (int i = max_int(0, 2 * row - 1); i < min_int(in.height, 2 * row + 2); i++)
            for (int j = max_int(0, 2 * column - 1); j < min_int(in.width, 2 * column + 2); j++)
                window[count++] = (Link){((ptrdiff_t)i * in.width + j) * in.channels,
                                         window_place(i, j, row, column)};
        ptrdiff_t pixel = ((ptrdiff_t)row * out.width + column) * out.channels;
        for (int c = 0; c < in.channels; c += LANES) {
            int lanes = min_int(LANES, in.channels - c);
            Vector best = read_lanes((const stored *)x + window[0].offset + c, lanes);
            Vector choice = (Vector){0} + window[0].place;
            for (int k = 1; k < count; k++) {
                Vector value = read_lanes((const stored *)x + window[k].offset + c, lanes);
                Mask larger = value > best;
                best = choose(larger, value, best);
                choice = choose(larger, (Vector){0} + window[k].place, choice);
            }
            write_lanes((stored *)y + pixel + c, best, lanes);
            if (choices)
                write_lanes((stored *)choices + pixel + c, choice, lanes);
        }
    }
}

static void max_pool(void *y, void *choices, const void *x, Shape in, Shape out, int row) {
    assert_halved(in, out);
    if (choices)
        pool_row(y, choices, x, in, out, row);
    else /* a loop of its own, which does not track them */
        pool_row(y, NULL, x, in, out, row);
}

static void max_pool_backward(void *dx, bool add, const void *dy, const void *choices, Shape in,
                              Shape out, int i) {
    assert_halved(in, out);
    for (int j = 0; j < in.width; j++) {
        Link windows[4]; /* that hold this pixel */
        int count = 0;
        for (int row = i / 2; row <= min_int((i + 1) / 2, out.height - 1); row++)
            for (int column = j / 2; column <= min_int((j + 1) / 2, out.width - 1); column++)
                windows[count++] = (Link){((ptrdiff_t)row * out.width + column) * out.channels,
                                          window_place(i, j, row, column)};
        stored *pixel = (stored *)dx + ((ptrdiff_t)i * in.width + j) * in.channels;
        for (int c = 0; c < in.channels; c += LANES) {
            int lanes = min_int(LANES, in.channels - c);
            Vector sum = add ? read_lanes(pixel + c, lanes) : (Vector){0};
            for (int k = 0; k < count; k++) {
                ptrdiff_t at = windows[k].offset + c;
                Mask chosen = read_lanes((const stored *)choices + at, lanes) == windows[k].place;
                sum += keep_where(chosen, read_lanes((const stored *)dy + at, lanes));
            }
            write_lanes(pixel + c, sum, lanes);
        }
    }
}
