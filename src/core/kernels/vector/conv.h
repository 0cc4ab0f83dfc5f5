/* A convolution without groups, block by block: M = V·U forward, and dU = Vᵀ·dM for the weights.
 * The input's gradient is the forward pass on flipped, transposed filters. */
#pragma once

#include "core/kernels/vector/conv_plan.h"

enum { DEPTH_BLOCK = 256 }; /* a panel of this depth stays in or near the L1 cache */

/* A thread's part of a problem: some rows of some panels. */
typedef struct {
    Range rows, panels;
    real *v, *m, *u, *spare;
    const real *next_u; /* what the next block begins with, if packed filters come from memory */
    Lookahead ahead[LOOKAHEADS];
    bool trickles; /* see Product */
} Share;

static size_t plan_scratch_size(Plan plan) {
    /* The last of the spare rows may be written past its end, into one more. */
    ptrdiff_t spare = plan.packing * plan.u_panel + (SPARE_ROWS + 1) * plan.v_row;
    return plan.planes * (plan.v_plane + plan.m_plane) + plan.block_panels * plan.u_panel + spare;
}

static size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

static size_t dense_scratch_size(const ConvShape *shape, Channels channels, int threads) {
    size_t size =
        larger(plan_scratch_size(plan_problem(forward_problem(shape, channels), threads)),
               plan_scratch_size(plan_problem(weights_problem(shape, channels), threads)));
    for (int phase = 0; phase < count_phases(shape); phase++)
        size = larger(size, plan_scratch_size(
                                plan_problem(backward_problem(shape, channels, phase), threads)));
    return size;
}

static Share share_of(const Plan *plan, const Workspace *workspace, int thread) {
    Share share = {.rows = share_range(plan->rows, thread / plan->panel_parts, plan->row_parts),
                   .panels =
                       share_range(plan->panels, thread % plan->panel_parts, plan->panel_parts)};
    share.v = workspace->scratch + thread * workspace->size;
    share.m = share.v + plan->planes * plan->v_plane;
    share.u = share.m + plan->planes * plan->m_plane;
    share.spare = share.u + plan->block_panels * plan->u_panel;
    return share;
}

/* The block of up to `size` that follows `block` in `whole`; it is empty at the end. */
static Range next_block(Range whole, Range block, int size) {
    int first = block.first + block.count;
    return (Range){first, min_int(size, whole.first + whole.count - first)};
}

static Range first_block(Range whole, int size) {
    return (Range){whole.first, min_int(size, whole.count)};
}

/* The part of a tensor that the block after `rows` will touch, to be prefetched. Rows run through a
 * tensor in order, give or take a line of them. A small tensor is in the cache already, and a
 * bundle of groups uses too little of each pixel. */
static Lookahead lookahead(const stored *tensor, Shape shape, const Plan *plan, Range rows,
                           int tiles) {
    ptrdiff_t size = plan->problem.examples * shape_size(shape);
    if (!tensor || size <= CACHED_SIZE || plan->problem.ins < plan->problem.in.channels)
        return (Lookahead){0};
    int first = rows.first + rows.count + (plan->problem.down.taps > 1 ? plan->rows_across : 0);
    double row_size = (double)size / plan->rows;
    ptrdiff_t begin = (ptrdiff_t)(row_size * first);
    ptrdiff_t end = (ptrdiff_t)(row_size * min_int(plan->rows, first + rows.count));
    return (Lookahead){tensor, begin, end, (end - begin) / max_int(1, tiles) + 1};
}

/* Spreads the prefetching for the next block over the tiles of a product of this height and depth.
 */
static void plan_prefetch(Share *share, const stored *x, const stored *y, const stored *skip,
                          const Plan *plan, Range rows, int height, int depth) {
    int tiles = plan->planes * plan->block_panels * divide_up(depth, plan->packing * DEPTH_BLOCK) *
                (height / tile_rows(plan->panel_width / LANES));
    if (!next_block(share->rows, rows, 1).count) /* the next rows are another thread's */
        x = y = skip = NULL;
    if (plan->panel_parts > 1) /* and so is most of each pixel */
        y = skip = NULL;
    share->ahead[share->next_u ? AHEAD_LAST : AHEAD_FIRST] =
        lookahead(x, plan->problem.in, plan, rows, tiles);
    share->ahead[AHEAD_OUTPUT] = lookahead(y, plan->problem.out, plan, rows, tiles);
    share->ahead[AHEAD_SKIP] =
        lookahead(skip == y ? NULL : skip, plan->problem.out, plan, rows, tiles);
    bool reads_memory = plan->planes == 1 &&
                        (share->ahead[AHEAD_FIRST].tensor || share->ahead[AHEAD_OUTPUT].tensor);
    share->trickles = share->next_u || (TILE_VECTORS > 2 && reads_memory);
}

/* Where a block's product finds V and leaves M: in the scratch memory, or in the tensors. */
typedef struct {
    const real *v;
    real *m;
    ptrdiff_t v_row, m_row;
    bool add;
} Operands;

/* The last panel may need fewer vectors than the others. */
static int used_width(const Plan *plan, int panel) {
    return round_up(panel_channels(plan, (Range){panel, 1}).count, LANES);
}

/* The part of U that multiply_forward takes after this one. */
static Lookahead next_filters(const Plan *plan, const Share *share, Range panels, int plane, int k,
                              int panel, int rows) {
    ptrdiff_t width = plan->panel_width, depth = packed_depth(plan);
    if (++panel == panels.count) {
        panel = 0;
        k = k + DEPTH_BLOCK < depth ? k + DEPTH_BLOCK : 0;
        plane += k == 0;
    }
    const real *b = plane == plan->planes
                        ? share->next_u
                        : share->u + panel * plan->u_panel + plane * plan->u_plane + k * width;
    ptrdiff_t size = min_int(DEPTH_BLOCK, depth - k) * width * sizeof(real) / sizeof(stored);
    return (Lookahead){(const stored *)b, 0, size,
                       size / max_int(1, rows / tile_rows(width / LANES)) + 1};
}

APART void multiply_forward(const Plan *plan, Share *share, Operands in, int rows, Range panels) {
    ptrdiff_t width = plan->panel_width;
    int depth = packed_depth(plan);
    for (int plane = 0; plane < plan->planes; plane++)
        for (int k = 0; k == 0 || k < depth; k += DEPTH_BLOCK) /* no taps give zeros */
            for (int panel = 0; panel < panels.count; panel++) {
                if (share->next_u)
                    share->ahead[AHEAD_FIRST] =
                        next_filters(plan, share, panels, plane, k, panel, rows);
                multiply((Product){.c = in.m + plane * plan->m_plane + panel * width,
                                   .a = in.v + plane * plan->v_plane + k,
                                   .b = share->u + panel * plan->u_panel + plane * plan->u_plane +
                                        k * width,
                                   .c_row = in.m_row,
                                   .a_row = in.v_row,
                                   .a_column = 1,
                                   .b_row = width,
                                   .rows = rows,
                                   .depth = min_int(DEPTH_BLOCK, depth - k),
                                   .add = in.add || k > 0,
                                   .paired = plan->packing > 1,
                                   .ahead = share->ahead,
                                   .trickles = plan->problem.streamed_rows || share->trickles},
                         used_width(plan, panels.first + panel));
            }
}

APART void multiply_for_weights(const Plan *plan, Share *share, Operands in, int rows,
                                Range panels) {
    ptrdiff_t width = plan->panel_width;
    ptrdiff_t a_row = ON_AMX ? plan->v_transposed_row : 1, a_column = ON_AMX ? 1 : in.v_row;
    int depth = divide_up(rows, plan->packing);
    for (int plane = 0; plane < plan->planes; plane++)
        for (int k = 0; k < depth; k += DEPTH_BLOCK)
            for (int panel = 0; panel < panels.count; panel++)
                multiply((Product){.c = share->u + panel * plan->u_panel + plane * plan->u_plane,
                                   .a = in.v + plane * plan->v_plane + k * a_column,
                                   .b = in.m + plane * plan->m_plane + k * in.m_row + panel * width,
                                   .c_row = width,
                                   .a_row = a_row,
                                   .a_column = a_column,
                                   .b_row = in.m_row,
                                   .rows = plan->depth,
                                   .depth = min_int(DEPTH_BLOCK, depth - k),
                                   .add = in.add || k > 0,
                                   .paired = plan->packing > 1,
                                   .ahead = share->ahead,
                                   .trickles = plan->problem.streamed_rows},
                         used_width(plan, panels.first + panel));
}

/* A plain 1×1 convolution's x is its V already, and a direct convolution's y has the rows of its M.
 * Where that holds, and the values have the product's type, it works on them and saves the copies.
 * It needs whole tiles, as it would otherwise run past the block's end. */
static Operands choose_operands(stored *y, const stored *x, const Epilogue *epilogue,
                                const Plan *plan, const Share *share, Range rows) {
    const Problem *p = &plan->problem;
    Operands operands = {share->v, share->m, plan->v_row, plan->m_row, false};
    if (plan->method != &DIRECT || !plan->keeps_filters || rows.count % ROW_UNIT ||
        p->down.output_step * p->across.output_step > 1)
        return operands;
    if (sizeof(stored) == sizeof(operand) && windows_are_pixels(p) && p->ins % PACKING == 0) {
        operands.v_row = p->in.channels / PACKING;
        operands.v = (const real *)x + rows.first * operands.v_row;
    }
    bool only_adds =
        !epilogue->scale && !epilogue->activation && (!epilogue->skip || epilogue->skip == y);
    if (sizeof(stored) == sizeof(real) && only_adds && p->outs % LANES == 0) {
        operands.m_row = p->out.channels;
        operands.m =
            (real *)y + rows.first * operands.m_row + panel_channels(plan, share->panels).first;
        operands.add = epilogue->skip == y;
    }
    return operands;
}

static void convolve_block(stored *y, const stored *x, const Epilogue *epilogue, const Plan *plan,
                           Share *share, Range rows, Range panels) {
    Operands operands = choose_operands(y, x, epilogue, plan, share, rows);
    /* Later panels find V as it is. */
    if (operands.v == share->v && panels.first == share->panels.first)
        plan->method->read_input(share->v, x, plan, rows, share->spare);
    multiply_forward(plan, share, operands, rows.count, panels);
    if (operands.m == share->m)
        plan->method->write_output(y, share->m, epilogue, plan, rows, panel_channels(plan, panels));
}

static void convolve_share(stored *y, const stored *x, const real *w, const Epilogue *epilogue,
                           const Plan *plan, Share share, real *packed) {
    for (Range panels = first_block(share.panels, plan->block_panels); panels.count;
         panels = next_block(share.panels, panels, plan->block_panels)) {
        for (int i = 0; !packed && i < panels.count; i++)
            plan->method->read_filters(share.u + i * plan->u_panel, w, plan, panels.first + i,
                                       share.spare);
        if (packed)
            share.u = packed + panels.first * plan->u_panel;
        /* Packed filters come from memory: the next panels, or these again if they overflow L2. */
        if (packed && next_block(share.panels, panels, 1).count)
            share.next_u = share.u + panels.count * plan->u_panel;
        else if (packed && panels.count * plan->u_panel > CACHED_SIZE)
            share.next_u = share.u;
        for (Range rows = first_block(share.rows, plan->block_rows); rows.count;
             rows = next_block(share.rows, rows, plan->block_rows)) {
            plan_prefetch(&share, x, y, epilogue->skip, plan, rows, rows.count, plan->depth);
            convolve_block(y, x, epilogue, plan, &share, rows, panels);
        }
    }
}

static void convolve(stored *y, const stored *x, const real *w, const Epilogue *epilogue,
                     Problem problem, const Workspace *workspace) {
    Plan plan = plan_problem(problem, workspace->threads);
    assert_workspace(workspace, plan_scratch_size(plan));
    assert(y != x && !epilogue->scale == !epilogue->shift);
#pragma omp parallel for if (workspace->threads > 1)
    for (int thread = 0; thread < plan.row_parts * plan.panel_parts; thread++)
        convolve_share(y, x, w, epilogue, &plan, share_of(&plan, workspace, thread),
                       workspace->packed_filters);
}

static size_t dense_pack(real *to, const real *w, Problem problem, const Workspace *workspace) {
    Plan plan = plan_problem(problem, workspace->threads);
#pragma omp parallel for if (to && workspace->threads > 1)
    for (int thread = 0; thread < workspace->threads; thread++)
        for (int panel = thread; to && panel < plan.panels; panel += workspace->threads)
            plan.method->read_filters(to + panel * plan.u_panel, w, &plan, panel,
                                      share_of(&plan, workspace, thread).spare);
    return plan.panels * plan.u_panel;
}

static void dense_backward_data(stored *dx, bool add, const stored *dy, const real *w,
                                const ConvShape *shape, Channels channels,
                                const Workspace *workspace) {
    for (int phase = 0; phase < count_phases(shape); phase++) {
        Problem problem = backward_problem(shape, channels, phase);
        if (!add || problem.down.taps * problem.across.taps > 0)
            convolve(dx, dy, w, &(Epilogue){.skip = add ? dx : NULL}, problem, workspace);
    }
}

/* One thread's part of dw. If it has all the rows, that is added to dw here. Otherwise several
 * have sums for the same filters, so it stays in U for the caller to add up. */
static void sum_weights_share(real *dw, const stored *x, const stored *dy, const Plan *plan,
                              Share share) {
    const Method *method = plan->method;
    for (Range panels = first_block(share.panels, plan->block_panels); panels.count;
         panels = next_block(share.panels, panels, plan->block_panels)) {
        for (Range rows = first_block(share.rows, plan->block_rows); rows.count;
             rows = next_block(share.rows, rows, plan->block_rows)) {
            if (panels.first == share.panels.first)
                method->read_input(share.v, x, plan, rows, share.spare);
            method->read_output(share.m, dy, plan, rows, panel_channels(plan, panels));
            plan_prefetch(&share, x, dy, NULL, plan, rows, plan->depth, rows.count);
            Operands in = {share.v, share.m, plan->v_row, plan->m_row,
                           rows.first > share.rows.first};
            multiply_for_weights(plan, &share, in, rows.count, panels);
        }
        for (int i = 0; i < panels.count && plan->row_parts == 1; i++)
            method->add_to_filters(dw, share.u + i * plan->u_panel, plan, panels.first + i,
                                   (Range){0, plan->depth});
    }
}

/* Each thread adds up some of the depth of every share, in a fixed order. */
static void add_shares(real *dw, const Plan *plan, const Workspace *workspace) {
#pragma omp parallel for if (workspace->threads > 1)
    for (int thread = 0; thread < workspace->threads; thread++)
        for (int owner = 0; owner < plan->row_parts * plan->panel_parts; owner++) {
            Share share = share_of(plan, workspace, owner);
            for (int i = 0; share.rows.count && i < share.panels.count; i++)
                plan->method->add_to_filters(dw, share.u + i * plan->u_panel, plan,
                                             share.panels.first + i,
                                             share_range(plan->depth, thread, workspace->threads));
        }
}

static void dense_backward_weights(real *dw, const stored *x, const stored *dy, Problem problem,
                                   const Workspace *workspace) {
    Plan plan = plan_problem(problem, workspace->threads);
    assert_workspace(workspace, plan_scratch_size(plan));
#pragma omp parallel for if (workspace->threads > 1)
    for (int thread = 0; thread < plan.row_parts * plan.panel_parts; thread++)
        sum_weights_share(dw, x, dy, &plan, share_of(&plan, workspace, thread));
    if (plan.row_parts > 1)
        add_shares(dw, &plan, workspace);
}
