/* A ConvPass goes through the pixels once, a few at a time. Here is the one for convolutions
 * without groups, on the blocks of conv.h, and what it shares with depthwise.h. */
#pragma once

#include "core/kernels/vector/conv.h"

/* Some pixels of a source: where they lie, or else computed into the buffer. */
static const stored *fetch(const Feed *source, stored *buffer, Shape shape, Range pixels,
                           int thread) {
    if (!source->compute.call)
        return (const stored *)source->values + (ptrdiff_t)pixels.first * shape.channels;
    call_on_pixels(source->compute, buffer, sizeof(stored) * shape.channels, shape, pixels, thread);
    return buffer;
}

/* Prefetches these pixels of a tensor, if there is one, in so many steps. */
static Lookahead pixels_ahead(const void *tensor, Shape shape, Range pixels, int steps) {
    ptrdiff_t begin = (ptrdiff_t)pixels.first * shape.channels;
    ptrdiff_t size = tensor ? (ptrdiff_t)pixels.count * shape.channels : 0;
    return (Lookahead){tensor, begin, begin + size, size / max_int(1, steps) + 1};
}

/* A dense convolution: the plans of its products, and where their scratch memory lies. */
typedef struct {
    Plan result, weights;
    size_t weights_at, x_at, dy_at, size;
} DensePlan;

static Plan plan_streamed(Problem problem, int block_rows, int threads) {
    problem.streamed_rows = block_rows;
    return plan_problem(problem, threads);
}

static DensePlan plan_dense(const ConvShape *shape, bool backward, int threads) {
    Channels channels = {shape->in.channels, shape->out.channels};
    int fitting = BLOCK_SIZE / 2 / (channels.in * conv_taps(shape) + channels.out);
    int rows = min_int(max_int(2, fitting / ROW_UNIT) * ROW_UNIT, MOST_BLOCK_ROWS);
    DensePlan plan = {plan_streamed(backward ? backward_problem(shape, channels, 0)
                                             : forward_problem(shape, channels),
                                    rows, threads),
                      .weights = plan_streamed(weights_problem(shape, channels), rows, threads)};
    plan.weights_at = odd_lines(plan_scratch_size(plan.result));
    plan.x_at = plan.weights_at + odd_lines(plan_scratch_size(plan.weights));
    plan.dy_at = plan.x_at + odd_lines((ptrdiff_t)rows * channels.in + OPERAND_LANES);
    plan.size = plan.dy_at + odd_lines((ptrdiff_t)rows * channels.out + OPERAND_LANES);
    return plan;
}

static Workspace weights_part(const DensePlan *plan, const Workspace *workspace) {
    return (Workspace){workspace->threads, workspace->scratch + plan->weights_at,
                       .size = workspace->size};
}

/* One block's dU += xᵀ·dy. Floats are multiplied where they lie, if they fill whole tiles. */
static void sum_block(const stored *x, Range x_rows, const stored *dy, const Plan *plan,
                      Share *share, bool add) {
    const Problem *p = &plan->problem;
    Operands in = {share->v, share->m, plan->v_row, plan->m_row, add};
    if (sizeof(stored) == sizeof(real) && windows_are_pixels(p) && p->ins % SHORT_TILE_ROWS == 0) {
        in.v = (const real *)x;
        in.v_row = p->ins;
    } else {
        DIRECT.read_input(share->v, x, plan, x_rows, share->spare);
    }
    if (sizeof(stored) == sizeof(real) && p->outs % LANES == 0) {
        in.m = (real *)dy;
        in.m_row = p->outs;
    } else {
        DIRECT.read_output(share->m, dy, plan, (Range){0, x_rows.count}, (Range){0, p->outs});
    }
    multiply_for_weights(plan, share, in, x_rows.count, (Range){0, plan->panels});
}

static int count_tiles(const Plan *plan, int height, int depth) {
    return plan->panels * divide_up(depth, plan->packing * DEPTH_BLOCK) *
           max_int(1, height / tile_rows(plan->panel_width / LANES));
}

static void dense_pass_share(const ConvPass *pass, const ConvShape *shape, const DensePlan *dense,
                             const Workspace *workspace, int thread) {
    const Plan *plan = &dense->result;
    Workspace part = weights_part(dense, workspace);
    Share share = share_of(plan, workspace, thread),
          sums = share_of(&dense->weights, &part, thread);
    Range all = sums.rows, panels = {0, plan->panels};
    Shape out = plan->problem.out;
    bool backward = pass->dy.values, is_plain = conv_is_pixelwise(shape);
    for (int i = 0; pass->result && all.count && i < plan->panels; i++)
        DIRECT.read_filters(share.u + i * plan->u_panel, pass->w, plan, i, share.spare);
    for (Range rows = first_block(all, dense->weights.block_rows), next; rows.count; rows = next) {
        next = next_block(all, rows, dense->weights.block_rows);
        /* A 1×1 convolution takes each block for a tensor of its own. */
        Range own = {is_plain ? 0 : rows.first, rows.count};
        const stored *x = pass->x.values, *dy = NULL;
        if (is_plain && (!backward || pass->dw))
            x = fetch(&pass->x, (stored *)(share.v + dense->x_at), shape->in, rows, thread);
        if (backward)
            dy = fetch(&pass->dy, (stored *)(share.v + dense->dy_at), shape->out, rows, thread);
        if (pass->dw) {
            int tiles = count_tiles(&dense->weights, dense->weights.depth, rows.count);
            sums.ahead[0] = pixels_ahead(pass->dy.values, shape->out, next, tiles);
            sums.ahead[1] = pixels_ahead(pass->dy.more, shape->out, next, tiles);
            sum_block(x, own, dy, &dense->weights, &sums, rows.first > all.first);
        }
        if (!pass->result)
            continue;
        stored *y = (stored *)pass->result + (ptrdiff_t)(rows.first - own.first) * out.channels;
        const stored *in = backward ? dy : x;
        Epilogue epilogue = {.skip = pass->epilogue.skip ? y : NULL};
        int tiles = count_tiles(plan, rows.count, plan->depth);
        share.ahead[0] = pixels_ahead(is_plain ? pass->x.values : NULL, shape->in, next, tiles);
        share.ahead[1] = pixels_ahead(pass->result, out, next, tiles);
        convolve_block(y, in, &epilogue, plan, &share, own, panels);
        call_on_pixels(pass->written, share.v + dense->x_at, 0, out, rows, thread);
    }
}

static void dense_pass(const ConvPass *pass, const ConvShape *shape, const Workspace *workspace) {
    assert(conv_is_pixelwise(shape) ||
           !(pass->x.compute.call || (pass->dy.values && pass->result)));
    DensePlan plan = plan_dense(shape, pass->dy.values && pass->result, workspace->threads);
    assert_workspace(workspace, plan.size);
#pragma omp parallel for if (workspace->threads > 1)
    for (int thread = 0; thread < workspace->threads; thread++)
        dense_pass_share(pass, shape, &plan, workspace, thread);
    Workspace part = weights_part(&plan, workspace);
    if (pass->dw)
        add_shares(pass->dw, &plan.weights, &part);
}
