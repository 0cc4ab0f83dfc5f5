/* Direct convolution, for any shape: a row of V is one pixel's window. */
#pragma once

#include "core/kernels/vector/filters.h"

/* In pieces of a constant size, of which the last may overlap the one before. */
INLINE void copy_pieces(operand *to, const stored *from, int count, int piece) {
    for (int i = 0; i < count - piece; i += piece)
        read_operands(to + i, from + i, piece);
    read_operands(to + count - piece, from + count - piece, piece);
}

/* A stem's runs of 3 or 9 values are too short to pay for a call. */
INLINE void copy(operand *to, const stored *from, int count) {
    if (count >= OPERAND_LANES)
        copy_pieces(to, from, count, OPERAND_LANES);
    else if (count >= LANES)
        copy_pieces(to, from, count, LANES);
    else if (count >= 4)
        copy_pieces(to, from, count, 4);
    else
        copy_pieces(to, from, count, 1);
}

/* How many taps come before the pixel that lies `distance` after the first. */
INLINE int taps_before(Axis axis, int distance) {
    distance = max_int(0, distance);
    return min_int(axis.taps, axis.dilation == 1 ? distance : divide_up(distance, axis.dilation));
}

/* One row of V. Taps outside the image are zeros. */
INLINE void read_window(operand *to, const stored *x, const Plan *plan, Cursor at) {
    const Problem *p = &plan->problem;
    int channels = p->ins, run = p->across.taps * channels; /* one line of a window */
    ptrdiff_t pixel_size = p->in.channels, line = p->in.width * pixel_size * p->down.dilation;
    ptrdiff_t step = pixel_size * p->across.dilation;
    int top = at.down * p->down.stride + p->down.first_input;
    int left = at.across * p->across.stride + p->across.first_input;
    /* The taps inside the image: lines first to last, columns begin to end. */
    int first = taps_before(p->down, -top), last = taps_before(p->down, p->in.height - top);
    int begin = taps_before(p->across, -left), end = taps_before(p->across, p->in.width - left);
    if (last - first < p->down.taps || end - begin < p->across.taps)
        for (int i = 0; i < plan->depth; i += OPERAND_LANES)
            memset(to + i, 0, VECTOR_BYTES);
    const stored *from = x + pixel_offset(p->in, at.example, top + first * p->down.dilation,
                                          left + begin * p->across.dilation);
    to += first * run + begin * channels;
    for (int i = first; i < last && begin < end; i++, to += run, from += line)
        if (channels == step) /* the line is contiguous in x */
            copy(to, from, (end - begin) * channels);
        else
            for (ptrdiff_t j = 0; j < end - begin; j++)
                copy(to + j * channels, from + j * step, channels);
}

/* How many windows from `at` on, in its line, can be copied in whole vectors with no test. They lie
 * inside the image. A line's last vector may run on into later lines, but not past the example. */
INLINE int plain_windows(const Plan *plan, Cursor at) {
    const Problem *p = &plan->problem;
    int top = at.down * p->down.stride + p->down.first_input;
    int left = at.across * p->across.stride + p->across.first_input;
    if (p->ins < p->in.channels || p->down.dilation * p->across.dilation > 1 || top < 0 ||
        top + p->down.taps > p->in.height || left < 0)
        return 0;
    if (p->streamed_rows && windows_are_pixels(p) && p->ins % OPERAND_LANES)
        return 0; /* x is one block, which may end anywhere */
    int below = (p->in.height - top - p->down.taps) * p->in.width; /* in pixels, as is the reach */
    int reach = divide_up(round_up(p->across.taps * p->ins, OPERAND_LANES), p->ins);
    reach = max_int(p->across.taps, reach - below);
    if (left + reach > p->in.width)
        return 0;
    return min_int((p->in.width - reach - left) / p->across.stride + 1,
                   plan->rows_across - at.across);
}

/* What a line's last vector writes too much is overwritten by the next line or row, or is unused.
 */
INLINE void read_plain_windows(operand *v, const stored *x, const Plan *plan, Cursor at,
                               int count) {
    const Problem *p = &plan->problem;
    ptrdiff_t channels = p->ins, run = p->across.taps * channels, line = p->in.width * channels;
    ptrdiff_t step = p->across.stride * channels, v_row = PACKING * plan->v_row,
              lines = p->down.taps;
    x += pixel_offset(p->in, at.example, at.down * p->down.stride + p->down.first_input,
                      at.across * p->across.stride + p->across.first_input);
    for (int window = 0; window < count; window++, v += v_row, x += step)
        for (ptrdiff_t i = 0; i < lines; i++)
            for (ptrdiff_t j = 0; j < run; j += OPERAND_LANES)
                read_operands(v + i * run + j, x + i * line + j, OPERAND_LANES);
}

static void direct_read_input(real *v, const stored *x, const Plan *plan, Range rows, real *spare) {
    (void)spare;
    Cursor at = cursor_at(plan, rows.first);
    for (int row = 0; row < rows.count; row++, cursor_advance(&at, plan)) {
        int plain = min_int(plain_windows(plan, at), rows.count - row);
        if (!plain) {
            read_window((operand *)(v + row * plan->v_row), x, plan, at);
            continue;
        }
        read_plain_windows((operand *)(v + row * plan->v_row), x, plan, at, plain);
        row += plain - 1;
        at.across += plain - 1;
    }
    for (int row = 0; plan->depth % PACKING && row < rows.count; row++) /* half a pair is left */
        memset((operand *)(v + row * plan->v_row) + plan->depth, 0, sizeof(operand));
}

static void direct_read_filters(real *u, const real *w, const Plan *plan, int panel, real *spare) {
    (void)spare;
    pack_filters(u, w, plan, panel, PACKING);
}

INLINE ptrdiff_t output_pixel(const Problem *p, Cursor at) {
    return pixel_offset(p->out, at.example, at.down * p->down.output_step + p->down.first_output,
                        at.across * p->across.output_step + p->across.first_output);
}

INLINE void write_rows(Activation kind, stored *y, const real *m, Epilogue last, const Plan *plan,
                       Range rows, Range channels) {
    last.activation = kind;
    Cursor at = cursor_at(plan, rows.first);
    for (int row = 0; row < rows.count; row++, m += plan->m_row, cursor_advance(&at, plan)) {
        ptrdiff_t pixel = output_pixel(&plan->problem, at);
        int c = 0;
        for (; c + LANES <= channels.count; c += LANES)
            finish(y, load(m + c), &last, pixel, channels.first + c, LANES);
        if (c < channels.count)
            finish(y, load(m + c), &last, pixel, channels.first + c, channels.count - c);
    }
}

static void direct_write_output(stored *y, const real *m, const Epilogue *epilogue,
                                const Plan *plan, Range rows, Range channels) {
    WITH_ACTIVATION(write_rows, epilogue->activation, y, m, *epilogue, plan, rows, channels);
}

static void direct_add_to_filters(real *dw, const real *u, const Plan *plan, int panel,
                                  Range depth) {
    Range channels = panel_channels(plan, (Range){panel, 1});
    dw += (ptrdiff_t)depth.first * plan->problem.outs + channels.first;
    u += (ptrdiff_t)depth.first * plan->panel_width;
    for (int k = 0; k < depth.count; k++, u += plan->panel_width, dw += plan->problem.outs)
        for (int c = 0; c < channels.count; c += LANES) {
            int lanes = min_int(LANES, channels.count - c);
            __builtin_prefetch(dw + c + (ptrdiff_t)ROWS_AHEAD * plan->problem.outs, 0, 2);
            store_lanes(dw + c, load_lanes(dw + c, lanes) + load(u + c), lanes);
        }
}

#ifndef PAIRS /* with pairs, paired.h completes the method */
static void direct_read_output(real *m, const stored *dy, const Plan *plan, Range rows,
                               Range channels) {
    ptrdiff_t pixel_size = plan->problem.out.channels;
    for (int row = 0; row < rows.count; row++)
        copy(m + row * plan->m_row, dy + (rows.first + row) * pixel_size + channels.first,
             channels.count);
}

static const Method DIRECT = {direct_read_input, direct_read_filters, direct_write_output,
                              direct_add_to_filters, direct_read_output};
#endif
