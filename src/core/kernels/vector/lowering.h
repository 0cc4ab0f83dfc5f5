/* Every convolution is lowered to products M = V·U, one for each of a few planes:
 *
 *               a row is    planes   V holds                 U holds
 *   direct      a pixel     1        its window              the filters
 *   Winograd    a 4×4 tile  36       its transformed patch   the transformed filters
 *   on pairs    a 2×2 tile  16       the same                the same
 *
 * This file has what the methods share; conv.h drives them. */
#pragma once

#include "core/kernels/vector/activations.h"
#include "core/kernels/vector/multiply.h"
#ifdef AMX
#include "core/kernels/vector/amx.h"
#endif

/* Along one axis, position i reads the pixels i·stride + first_input + t·dilation, weighs them by
 * the filter's taps first_tap + t·tap_step, and gives output pixel i·output_step + first_output. */
typedef struct {
    int positions, taps;
    int stride, first_input, dilation;
    int first_tap, tap_step;
    int first_output, output_step;
} Axis;

/* A convolution, or one part of a transposed one. */
typedef struct {
    int examples;
    Shape in, out;
    int ins, outs; /* the channels of those that it reads and writes: all, unless it has groups */
    Axis down, across;
    int kernel_width;
    bool transposed;       /* the filters are [taps][outs][ins] */
    bool for_weights;      /* it is the weights' gradient that is wanted */
    bool rounds_as_before; /* see ConvShape */
    /* If not 0, a block has this many rows and all panels, as a ConvPass needs. */
    int streamed_rows;
} Problem;

typedef struct Method Method;

/* How a problem is cut into blocks that stay in cache, and where a block lies in scratch:
 *   V [planes][block_rows][depth]   M [planes][block_rows][block_panels × panel_width]
 *   U [block_panels][planes][depth][panel_width]
 * Pairs halve the summed axis: the depth going forward, and the rows for the weights. */
typedef struct {
    Problem problem;
    const Method *method;
    int rows_down, rows_across, rows;
    int planes, depth;
    int packing; /* 2 where operands come in pairs, which halves the summed axis; or 1 */
    int panel_width, panels;    /* output channels come in panels */
    int row_parts, panel_parts; /* the threads form a grid */
    int block_rows, block_panels;
    bool keeps_filters; /* a block has all of a thread's panels; or else all of its rows */
    ptrdiff_t v_row, v_plane, m_row, m_plane, u_plane, u_panel; /* strides */
    ptrdiff_t v_transposed_row; /* AMX needs the weights' V as [depth][block_rows] */
} Plan;

/* A thread has spare memory for a panel of filters and this many rows of V. */
enum { SPARE_ROWS = ON_AMX ? 2 * LANES : 8 };

/* Each move between a tensor and a matrix; the last two are the adjoints of the two before. */
struct Method {
    void (*read_input)(real *v, const stored *x, const Plan *plan, Range rows, real *spare);
    void (*read_filters)(real *u, const real *w, const Plan *plan, int panel, real *spare);
    void (*write_output)(stored *y, const real *m, const Epilogue *epilogue, const Plan *plan,
                         Range rows, Range channels);
    void (*add_to_filters)(real *dw, const real *u, const Plan *plan, int panel, Range depth);
    void (*read_output)(real *m, const stored *dy, const Plan *plan, Range rows, Range channels);
};

INLINE bool is_identity(Axis axis, int size) {
    return axis.taps == 1 && axis.stride == 1 && axis.first_input == 0 && axis.output_step == 1 &&
           axis.positions == size;
}

/* A plain 1×1 convolution's x has the rows of its V. */
INLINE bool windows_are_pixels(const Problem *p) {
    return is_identity(p->down, p->in.height) && is_identity(p->across, p->in.width);
}

static Range panel_channels(const Plan *plan, Range panels) {
    int first = panels.first * plan->panel_width;
    return (Range){first, min_int(panels.count * plan->panel_width, plan->problem.outs - first)};
}

/* Where a row lies: stepping through them spares a division for each. */
typedef struct {
    int example, down, across;
} Cursor;

INLINE Cursor cursor_at(const Plan *plan, int row) {
    int line = row / plan->rows_across;
    return (Cursor){line / plan->rows_down, line % plan->rows_down, row % plan->rows_across};
}

INLINE void cursor_advance(Cursor *at, const Plan *plan) {
    if (++at->across < plan->rows_across)
        return;
    at->across = 0;
    if (++at->down < plan->rows_down)
        return;
    at->down = 0;
    at->example++;
}

INLINE ptrdiff_t pixel_offset(Shape shape, int example, int i, int j) {
    return (((ptrdiff_t)example * shape.height + i) * shape.width + j) * shape.channels;
}

INLINE bool within(int index, int size) {
    return (unsigned)index < (unsigned)size;
}

/* Stores output channels from `channel` on, for the pixel that starts at y[pixel]. */
INLINE void finish(stored *y, Vector value, const Epilogue *epilogue, ptrdiff_t pixel, int channel,
                   int lanes) {
    if (epilogue->scale)
        value = value * load_lanes(epilogue->scale + channel, lanes) +
                load_lanes(epilogue->shift + channel, lanes);
    if (epilogue->skip)
        value += read_lanes((const stored *)epilogue->skip + pixel + channel, lanes);
    if (epilogue->activation == ACTIVATION_RELU)
        value = rectify(value);
    else if (__builtin_constant_p(epilogue->activation))
        value = activate(value, epilogue->activation, epilogue->negative_slope);
    else if (__builtin_expect(epilogue->activation, ACTIVATION_NONE))
        value = activate_apart(value, epilogue->activation, epilogue->negative_slope);
    write_lanes(y + pixel + channel, value, lanes);
}
