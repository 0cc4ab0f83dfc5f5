/* Chooses a convolution's method and block sizes, from its shape and the number of threads. */
#pragma once

#include "core/kernels/vector/direct.h"
#include "core/kernels/vector/winograd.h"
#ifdef PAIRS
#include "core/kernels/vector/paired.h"
#include "core/kernels/vector/winograd_paired.h"
#endif

enum {
    BLOCK_SIZE = (128 << 10) / sizeof(real), /* a fraction of any L2 cache */
    CACHED_SIZE = 2 * BLOCK_SIZE,            /* stays there beside a block */
    HUGE_PANEL = 32 * BLOCK_SIZE,            /* overflows any L2 cache */
    ROW_UNIT = ON_AMX ? 32 : 24,             /* whole tiles of the product */
    MOST_BLOCK_ROWS = 240 / ROW_UNIT * ROW_UNIT,
    LEAST_SMALL_CHANNELS = 32, /* with fewer, F(2×2)'s transforms cost more than its pairs gain */
    MOVE_COST = 2 * LANES,     /* multiply-adds that take as long as moving one value */
    LEAST_COLUMNS = 32,        /* in a block, so that it reads whole cache lines of the filters */
};

/* How many consecutive channels of x and of y a convolution covers. */
typedef struct {
    int in, out;
} Channels;

static Axis forward_axis(WindowAxis window, int positions) {
    return (Axis){.positions = positions,
                  .taps = window.kernel,
                  .stride = window.stride,
                  .first_input = -window.before,
                  .dilation = window.dilation,
                  .tap_step = 1,
                  .output_step = 1};
}

static Problem forward_problem(const ConvShape *shape, Channels channels) {
    return (Problem){shape->examples,
                     shape->in,
                     shape->out,
                     channels.in,
                     channels.out,
                     forward_axis(shape->window.down, shape->out.height),
                     forward_axis(shape->window.across, shape->out.width),
                     shape->window.across.kernel,
                     .rounds_as_before = shape->rounds_as_before};
}

static Problem weights_problem(const ConvShape *shape, Channels channels) {
    Problem problem = forward_problem(shape, channels);
    problem.for_weights = true;
    return problem;
}

/* The input pixels `phase` mod stride meet only some of the taps, evenly spaced and in reverse. */
static Axis backward_axis(WindowAxis window, int size, int phase) {
    Axis axis = {.positions = divide_up(size - phase, window.stride),
                 .stride = 1,
                 .dilation = 1,
                 .first_output = phase,
                 .output_step = window.stride};
    for (int tap = window.kernel - 1; tap >= 0; tap--) {
        int start = phase + window.before - tap * window.dilation; /* of the window, padded */
        if (start % window.stride)
            continue;
        if (axis.taps == 0) {
            axis.first_tap = tap;
            axis.first_input = start / window.stride;
        } else if (axis.taps == 1) {
            axis.tap_step = tap - axis.first_tap;
            axis.dilation = start / window.stride - axis.first_input;
        }
        axis.taps++;
    }
    return axis;
}

static int count_phases(const ConvShape *shape) {
    return shape->window.down.stride * shape->window.across.stride;
}

/* The input's gradient is a convolution of dy for each phase of the input's pixels. */
static Problem backward_problem(const ConvShape *shape, Channels channels, int phase) {
    return (Problem){
        shape->examples,
        shape->out,
        shape->in,
        channels.out,
        channels.in,
        backward_axis(shape->window.down, shape->in.height, phase / shape->window.across.stride),
        backward_axis(shape->window.across, shape->in.width, phase % shape->window.across.stride),
        shape->window.across.kernel,
        .transposed = true,
        .rounds_as_before = shape->rounds_as_before};
}

static bool is_plain_3_taps(Axis axis) {
    return axis.taps == TAPS && axis.stride == 1 && axis.dilation == 1 && axis.output_step == 1;
}

/* The transforms cost as much for a few channels as for a whole vector of them. */
static bool fills_vectors(int channels) {
    return channels % LANES == 0 || channels > 8;
}

/* The widest tile, unless that would leave the last panel with vectors to spare. */
static int panel_width(int channels) {
    int vectors = divide_up(channels, LANES);
    return LANES * (vectors % TILE_VECTORS == 0 ? TILE_VECTORS : min_int(vectors, 2));
}

/* The fewest panels, as equal as they can be. */
static int even_panel_width(int channels) {
    int vectors = divide_up(channels, LANES);
    return LANES * divide_up(vectors, divide_up(vectors, TILE_VECTORS));
}

static int64_t count_squares(const Problem *p, int side) {
    return (int64_t)p->examples * divide_up(p->out.height, side) * divide_up(p->out.width, side);
}

/* The side of the tiles that Winograd's method should take, or 1 for the direct way. */
static int choose_tile(const Problem *p) {
    if (p->streamed_rows || !is_plain_3_taps(p->down) || !is_plain_3_taps(p->across) ||
        !fills_vectors(p->ins) || !fills_vectors(p->outs))
        return 1;
    /* In multiply-adds for each pair of channels. Transforms add about a quarter to a tile's 36 or
     * 16. A filter's transform is worth about 120, or more if its panel is far too large for the
     * cache. The large tile's products stay in float, so they do not gain from pairs. */
    int filter = (int64_t)PATCH * PATCH * p->ins * panel_width(p->outs) > HUGE_PANEL ? 360 : 120;
    int64_t direct = 9 * count_squares(p, 1), small = 20 * count_squares(p, SMALL_TILE) + 120;
    int64_t large = PAIR_SPEEDUP * (45 * count_squares(p, TILE) + filter);
    bool takes_small = PACKING > 1 && !ON_AMX && !p->rounds_as_before && p->ins % LANES == 0 &&
                       p->outs % LANES == 0 && min_int(p->ins, p->outs) >= LEAST_SMALL_CHANNELS;
    if (takes_small && small < direct && small < large)
        return SMALL_TILE;
    return large < direct ? TILE : 1;
}

static const Method *method_for(int tile) {
#ifdef PAIRS
    if (tile == SMALL_TILE)
        return &SMALL_WINOGRAD;
#endif
    return tile == TILE ? &WINOGRAD : &DIRECT;
}

/* An odd number of cache lines: rows or planes this far apart spread over all the cache's sets. */
static ptrdiff_t odd_lines(ptrdiff_t size) {
    return ((size + CACHE_LINE - 1) / CACHE_LINE | 1) * CACHE_LINE;
}

static ptrdiff_t row_stride(int size) {
    return size <= 4 * CACHE_LINE ? round_up(size, LANES) : odd_lines(size);
}

/* The length of a row of V, in `real`s: half the depth if that comes in pairs. */
static int packed_depth(const Plan *plan) {
    return plan->problem.for_weights ? plan->depth : divide_up(plan->depth, plan->packing);
}

/* The blocks of a thread that has up to so many rows and panels. */
static void choose_blocks(Plan *plan, int rows, int panels) {
    int columns = panels * plan->panel_width;
    int64_t panel_size = (int64_t)plan->planes * packed_depth(plan) * plan->panel_width;
    bool is_partial = plan->problem.for_weights && plan->row_parts > 1; /* U is added up later */
    if (plan->problem.streamed_rows) {
        plan->block_rows = plan->problem.streamed_rows;
        plan->block_panels = panels;
    } else if (rows < columns && !is_partial) {
        /* V is smaller than U: keep all of V, and make U a few panels at a time. */
        plan->block_rows = rows;
        plan->block_panels =
            max_int(divide_up(LEAST_COLUMNS, plan->panel_width), BLOCK_SIZE / (panel_size + 1));
    } else {
        /* Keep all of U. If it is too large for the cache, more rows share each trip to it. */
        int fitting = BLOCK_SIZE * plan->packing / (plan->planes * (plan->depth + columns));
        int least =
            panel_size * panels <= CACHED_SIZE ? ROW_UNIT : max_int(2 * ROW_UNIT, columns / 2);
        plan->block_rows = min_int(max_int(least, fitting) / ROW_UNIT * ROW_UNIT, MOST_BLOCK_ROWS);
        plan->block_panels = panels;
    }
    plan->block_rows = min_int(plan->block_rows, rows);
    plan->block_panels = min_int(plan->block_panels, panels);
    plan->keeps_filters = plan->block_panels == panels;
}

/* A thread's time for each unit of depth, in multiply-adds. It fills its rows of V and its columns
 * of U. The weights' gradient moves U once more if there are several to add up. */
static int64_t share_cost(const Plan *plan, int row_parts, int panel_parts) {
    int64_t rows = divide_up(plan->rows, row_parts);
    int64_t columns = (int64_t)divide_up(plan->panels, panel_parts) * plan->panel_width;
    int trips = plan->problem.for_weights && row_parts > 1 ? 2 : 1;
    return rows * columns + MOVE_COST * (rows + trips * columns);
}

static void share_out(Plan *plan, int threads) {
    int best = 1;
    if (plan->problem.streamed_rows || plan->problem.rounds_as_before) { /* by rows or by panels */
        choose_blocks(plan, plan->rows, plan->panels);
        plan->row_parts = plan->keeps_filters ? threads : 1;
        plan->panel_parts = threads / plan->row_parts;
        return;
    }
    bool has_plenty = plan->rows / threads >= PLENTY_OF_ROWS * plan->panels * plan->panel_width;
    for (int parts = 2; !has_plenty && parts <= min_int(threads, plan->panels); parts++)
        if (share_cost(plan, threads / parts, parts) < share_cost(plan, threads / best, best))
            best = parts;
    plan->row_parts = threads / best;
    plan->panel_parts = best;
    choose_blocks(plan, divide_up(plan->rows, plan->row_parts), divide_up(plan->panels, best));
}

static Plan plan_problem(Problem p, int threads) {
    int tile = choose_tile(&p);
    Plan plan = {.problem = p,
                 .method = method_for(tile),
                 .rows_down = divide_up(p.down.positions, tile),
                 .rows_across = divide_up(p.across.positions, tile),
                 .planes = tile > 1 ? (tile + 2) * (tile + 2) : 1,
                 .depth = p.ins * (tile > 1 ? 1 : p.down.taps * p.across.taps),
                 .packing = tile == TILE ? 1 : PACKING,
                 .panel_width = p.streamed_rows ? even_panel_width(p.outs) : panel_width(p.outs)};
    plan.rows = p.examples * plan.rows_down * plan.rows_across;
    plan.panels = divide_up(p.outs, plan.panel_width);
    share_out(&plan, threads);
    /* A product runs past its last row: in V and M going forward, in U for the weights. */
    ptrdiff_t rows = plan.block_rows + SHORT_TILE_ROWS,
              depth = packed_depth(&plan) + SHORT_TILE_ROWS;
    plan.v_row = row_stride(packed_depth(&plan));
    plan.v_plane = odd_lines(rows * plan.v_row);
    if (ON_AMX && p.for_weights) {
        plan.v_transposed_row = odd_lines(divide_up(plan.block_rows, 2));
        plan.v_plane = round_up((int)depth, LANES) * plan.v_transposed_row;
    }
    plan.m_row = row_stride(plan.block_panels * plan.panel_width);
    plan.m_plane = odd_lines(rows * plan.m_row);
    plan.u_plane = odd_lines(depth * plan.panel_width);
    plan.u_panel = plan.planes * plan.u_plane;
    return plan;
}
