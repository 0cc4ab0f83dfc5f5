/* Depthwise convolution, with a channel in each lane. It keeps the last few lines of its input in a
 * ring, with zeros between them as the padding. Backward keeps dy there, and one line of x meets
 * the same taps of it as that line of dx does, so it finds both gradients in one visit. */
#pragma once

#include "core/kernels/vector/streams.h"

enum {
    RUN = 7,            /* pixels in registers: it divides the widths that 224 gives */
    WIDEST = 7,         /* of the filters whose taps share their loads */
    LEAST_WRITTEN = 24, /* pixels that make a hook's call worth its overhead */
};

/* Where a tap finds its first pixel, and its place among the filters. It may stand for a line of
 * neighbouring taps, which then share their loads. */
typedef struct {
    const stored *from;
    ptrdiff_t filter;
} Tap;

typedef struct {
    Shape in, out;                                /* of what the ring holds, and of the result */
    int lines, gap;                               /* in the ring, and the pixels between them */
    int padded;                                   /* channels, in whole vectors */
    size_t sums_at, held_at, x_at, ring_at, size; /* in the scratch memory, after the filters */
} RingPlan;

static Axis depthwise_axis(WindowAxis window, int size, int phase, bool backward) {
    return backward ? backward_axis(window, size, phase) : forward_axis(window, size);
}

static RingPlan plan_ring(const ConvShape *shape, bool backward) {
    WindowAxis down = shape->window.down, across = shape->window.across;
    RingPlan plan = {backward ? shape->out : shape->in, backward ? shape->in : shape->out,
                     .padded = round_up(shape->in.channels, LANES)};
    plan.lines = min_int(plan.in.height, divide_up(window_span(down), backward ? down.stride : 1));
    for (int phase = 0; phase < (backward ? across.stride : 1); phase++) {
        Axis a = depthwise_axis(across, plan.out.width, phase, backward);
        int last =
            (round_up(a.positions, RUN) - 1) * a.stride + a.first_input + (a.taps - 1) * a.dilation;
        plan.gap = max_int(plan.gap, max_int(-a.first_input, last + 1 - plan.in.width));
    }
    ptrdiff_t channels = plan.in.channels, pitch = plan.in.width + plan.gap;
    plan.sums_at = odd_lines((ptrdiff_t)conv_taps(shape) * plan.padded);
    plan.held_at = 2 * plan.sums_at;
    plan.x_at = plan.held_at + odd_lines(plan.lines);
    plan.ring_at = plan.x_at + odd_lines(shape->in.width * channels);
    plan.size = plan.ring_at + odd_lines((plan.lines * pitch + plan.gap) * channels + LANES);
    return plan;
}

/* One line of the result, or one phase of it. */
typedef struct {
    Tap taps[MOST_DEPTHWISE_TAPS];
    int tap_count, positions, channels;
    int width, stride; /* neighbours in a Tap, and the pixels between two windows */
    ptrdiff_t first, in_step, out_step, filter_step; /* in values */
    const real *filters;
    Lookahead ahead[4];
} Line;

INLINE void convolve_run(Vector sums[RUN], const Line *line, ptrdiff_t at, int c, int width,
                         int stride) {
    for (const Tap *tap = line->taps; tap < line->taps + line->tap_count; tap++) {
        Vector weights[WIDEST];
        UNROLLED
        for (int t = 0; t < width; t++)
            weights[t] = load(line->filters + tap->filter + t * line->filter_step + c);
        const stored *from = tap->from + at;
#pragma GCC unroll 32
        for (int i = 0; i < (RUN - 1) * stride + width; i++, from += line->in_step) {
            Vector value = in_register(read_vector(from));
            UNROLLED
            for (int t = 0; t < width; t++)
                if (i >= t && (i - t) % stride == 0 && (i - t) / stride < RUN)
                    sums[(i - t) / stride] += weights[t] * value;
        }
    }
}

INLINE void correlate_run(real *dw, const Vector x[RUN], const Line *line, ptrdiff_t at,
                          int width) {
    for (const Tap *tap = line->taps; tap < line->taps + line->tap_count; tap++) {
        Vector sums[WIDEST];
        UNROLLED
        for (int t = 0; t < width; t++)
            sums[t] = load(dw + tap->filter + t * line->filter_step);
        const stored *from = tap->from + at;
        UNROLLED
        for (int i = 0; i < RUN - 1 + width; i++, from += line->in_step) {
            Vector value = in_register(read_vector(from));
            UNROLLED
            for (int t = 0; t < width; t++)
                if (within(i - t, RUN))
                    sums[t] += x[i - t] * value;
        }
        UNROLLED
        for (int t = 0; t < width; t++)
            store(dw + tap->filter + t * line->filter_step, sums[t]);
    }
}

/* The windows that the switches below have a loop for. */
static bool shares_loads(Axis across) {
    return across.dilation == 1 &&
           (across.taps == 3 || across.taps == 5 || across.taps == WIDEST) &&
           across.stride <= (across.taps == WIDEST ? 1 : 2);
}

INLINE void finish_run(Activation kind, stored *y, const Vector *sums, int count, Epilogue last,
                       ptrdiff_t at, ptrdiff_t step, int c, int lanes) {
    last.activation = kind;
    ROLLED
    for (int j = 0; j < count; j++)
        finish(y, sums[j], &last, at + j * step, c, lanes);
}

INLINE void write_run(const ConvPass *pass, const Line *line, int position, int c, int lanes) {
    Vector sums[RUN] = {0}, spilled[RUN];
    ptrdiff_t at = position * line->in_step * line->stride + c, step = line->out_step;
    switch (line->width * line->stride) {
    case 3:
        convolve_run(sums, line, at, c, 3, 1);
        break;
    case 5:
        convolve_run(sums, line, at, c, 5, 1);
        break;
    case 3 * 2:
        convolve_run(sums, line, at, c, 3, 2);
        break;
    case 5 * 2:
        convolve_run(sums, line, at, c, 5, 2);
        break;
    case WIDEST:
        convolve_run(sums, line, at, c, WIDEST, 1);
        break;
    default:
        convolve_run(sums, line, at, c, 1, 1);
    }
    const Epilogue *epilogue = &pass->epilogue;
    int count = min_int(RUN, line->positions - position);
    bool plain = count == RUN && !epilogue->scale && !epilogue->skip && !epilogue->activation;
    at = line->first + position * step;
    UNROLLED
    for (int j = 0; j < RUN; j++)
        if (plain)
            write_lanes((stored *)pass->result + at + j * step + c, sums[j], lanes);
        else
            spilled[j] = sums[j];
    if (!plain)
        WITH_ACTIVATION(finish_run, epilogue->activation, pass->result, spilled, count, *epilogue,
                        at, step, c, lanes);
}

INLINE void sum_run(real *dw, const stored *x, const Line *line, int position, int c, int lanes) {
    Vector run[RUN];
    UNROLLED
    for (int j = 0; j < RUN; j++)
        run[j] = position + j < line->positions
                     ? read_lanes(x + (position + j) * line->out_step + c, lanes)
                     : (Vector){0};
    ptrdiff_t at = position * line->in_step + c;
    switch (line->width) {
    case 3:
        correlate_run(dw + c, run, line, at, 3);
        break;
    case 5:
        correlate_run(dw + c, run, line, at, 5);
        break;
    case WIDEST:
        correlate_run(dw + c, run, line, at, WIDEST);
        break;
    default:
        correlate_run(dw + c, run, line, at, 1);
        break;
    }
}

APART void run_line(const ConvPass *pass, real *dw, const stored *x, Line *line) {
    for (int position = 0; position < line->positions; position += RUN)
        for (int c = 0; c < line->channels; c += LANES) {
            int lanes = min_int(LANES, line->channels - c);
            for (int i = 0; i < COUNT_OF(line->ahead); i++)
                look_ahead(&line->ahead[i]);
            if (pass->result)
                write_run(pass, line, position, c, lanes);
            if (x)
                sum_run(dw, x, line, position, c, lanes);
        }
}

/* Line `index` of all the examples' lines, which the ring fetches unless it holds it. */
static const stored *ring_line(const Feed *source, const RingPlan *plan, real *scratch, int index,
                               int thread) {
    int slot = index % plan->lines, width = plan->in.width,
        *held = (int *)(scratch + plan->held_at);
    stored *line = (stored *)(scratch + plan->ring_at) +
                   ((ptrdiff_t)slot * (width + plan->gap) + plan->gap) * plan->in.channels;
    if (held[slot] != index + 1) {
        const stored *values = fetch(source, line, plan->in, (Range){index * width, width}, thread);
        if (values != line)
            memcpy(line, values, sizeof(stored) * width * plan->in.channels);
        held[slot] = index + 1;
    }
    return line;
}

static void depthwise_share(const ConvPass *pass, const ConvShape *shape, const RingPlan *plan,
                            const Workspace *workspace, int thread) {
    bool backward = pass->dy.values;
    const Feed *source = backward ? &pass->dy : &pass->x;
    Window window = shape->window;
    Shape in = plan->in, out = plan->out;
    real *scratch =
        memset(workspace->scratch + thread * workspace->size, 0, plan->size * sizeof(real));
    for (ptrdiff_t tap = 0; pass->result && tap < conv_taps(shape); tap++)
        for (int c = 0; c < in.channels; c += LANES)
            store(scratch + tap * plan->padded + c,
                  rounded(load_lanes(pass->w + tap * in.channels + c,
                                     min_int(LANES, in.channels - c))));
    int begin = share_start(shape->examples * out.height, thread, workspace->threads);
    int last = share_start(shape->examples * out.height, thread + 1, workspace->threads) - 1;
    Range unreported = {begin * out.width, 0};
    Line line = {.channels = in.channels, .filters = scratch};
    int phases = backward ? window.across.stride : 1, stride = backward ? window.down.stride : 1;
    int steps = divide_up(out.width, RUN) * (plan->padded / LANES);
    for (int index = begin; index <= last; index++) {
        int i = index % out.height, top = index / out.height * in.height;
        Range pixels = {index * out.width, out.width};
        Axis down = depthwise_axis(window.down, out.height, i % stride, backward);
        int first = i / stride * down.stride + down.first_input;
        int end = taps_before(down, in.height - first);
        const stored *x =
            pass->dw ? fetch(&pass->x, (stored *)(scratch + plan->x_at), out, pixels, thread)
                     : NULL;
        int below = min_int(in.height, first + (down.taps - 1) * down.dilation + 1);
        Range next_in = {(top + below) * in.width, down.stride * in.width};
        Range next_out = {pixels.first + out.width, out.width};
        line.ahead[0] = pixels_ahead(source->values, in, next_in, steps);
        line.ahead[1] = pixels_ahead(source->more, in, next_in, steps);
        line.ahead[2] = pixels_ahead(pass->result, out, next_out, steps);
        line.ahead[3] = pixels_ahead(x ? pass->x.values : NULL, out, next_out, steps);
        for (int phase = 0; phase < min_int(phases, out.width); phase++) {
            Axis across = depthwise_axis(window.across, out.width, phase, backward);
            line.tap_count = 0;
            line.width = shares_loads(across) ? across.taps : 1;
            line.stride = line.width > 1 ? across.stride : 1;
            for (int s = taps_before(down, -first); s < end; s++) {
                const stored *from =
                    ring_line(source, plan, scratch, top + first + s * down.dilation, thread);
                ptrdiff_t filter =
                    (down.first_tap + s * down.tap_step) * window.across.kernel + across.first_tap;
                for (ptrdiff_t t = 0; t < across.taps; t += line.width)
                    line.taps[line.tap_count++] =
                        (Tap){from + (across.first_input + t * across.dilation) * in.channels,
                              (filter + t * across.tap_step) * plan->padded};
            }
            line.positions = across.positions;
            line.first = (ptrdiff_t)(pixels.first + phase) * in.channels;
            line.in_step = (ptrdiff_t)(across.stride / line.stride) * in.channels;
            line.filter_step = (ptrdiff_t)across.tap_step * plan->padded;
            line.out_step = (ptrdiff_t)across.output_step * in.channels;
            run_line(pass, scratch + plan->sums_at, x ? x + (ptrdiff_t)phase * in.channels : NULL,
                     &line);
        }
        unreported.count += out.width;
        if (unreported.count >= LEAST_WRITTEN || index == last) {
            call_on_pixels(pass->written, NULL, 0, out, unreported, thread);
            unreported = (Range){next_out.first, 0};
        }
    }
}

static void depthwise_pass(const ConvPass *pass, const ConvShape *shape,
                           const Workspace *workspace) {
    RingPlan plan = plan_ring(shape, pass->dy.values);
    assert_workspace(workspace, plan.size);
#pragma omp parallel for if (workspace->threads > 1)
    for (int thread = 0; thread < workspace->threads; thread++)
        depthwise_share(pass, shape, &plan, workspace, thread);
    for (int thread = 0; pass->dw && thread < workspace->threads; thread++) {
        const real *sums = workspace->scratch + thread * workspace->size + plan.sums_at;
        for (ptrdiff_t tap = 0; tap < conv_taps(shape); tap++)
            for (int c = 0; c < plan.in.channels; c++)
                pass->dw[tap * plan.in.channels + c] += sums[tap * plan.padded + c];
    }
}

static size_t pass_scratch_size(const ConvShape *shape) {
    if (conv_is_depthwise(shape))
        return larger(plan_ring(shape, false).size, plan_ring(shape, true).size);
    return larger(plan_dense(shape, false, 1).size, plan_dense(shape, true, 1).size);
}

static void run_pass(const ConvPass *pass, const ConvShape *shape, const Workspace *workspace) {
    assert_conv_shape(shape);
    (conv_is_depthwise(shape) ? depthwise_pass : dense_pass)(pass, shape, workspace);
}
