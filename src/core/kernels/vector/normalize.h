/* The four loops over memory that all norms share. */
#pragma once

#include "core/kernels/vector/vector.h"

/* One vector of channels in a few consecutive pixels. Its coefficients and sums stay in
 * registers, and it is short enough for float sums to keep their digits. */
typedef struct {
    ptrdiff_t begin, end; /* offsets in the example, which advance by a pixel's channels */
    int channel, lanes;
} Strip;

INLINE Strip strip_at(Shape shape, ptrdiff_t pixel, int channel) {
    /* The strips across a few kilobytes of pixels still look like one stream to the prefetcher. */
    ptrdiff_t length = max_int(4, min_int(32, 2048 / shape.channels));
    ptrdiff_t end = pixel + length * shape.channels, size = shape_size(shape);
    return (Strip){pixel + channel, end < size ? end : size, channel,
                   min_int(LANES, shape.channels - channel)};
}

INLINE Strip next_strip(Shape shape, Strip strip) {
    if (strip.channel + LANES < shape.channels)
        return strip_at(shape, strip.begin - strip.channel, strip.channel + LANES);
    return strip_at(shape, strip.end, 0);
}

/* These loops wait on memory, and the CPU's own prefetcher stops at each page's end. */
INLINE void fetch_ahead(const real *place) {
    __builtin_prefetch((const char *)place + 2048);
}

INLINE Vector stream(const real *from, int lanes) {
    fetch_ahead(from);
    return load_lanes(from, lanes);
}

INLINE void clear_sums(Sums sums, int channels) {
    memset(sums.first, 0, channels * sizeof(double));
    memset(sums.second, 0, channels * sizeof(double));
}

INLINE void add_lanes(double *totals, Vector sums, int lanes) {
    if (lanes == LANES) /* a constant count, for the compiler to vectorise */
        for (int i = 0; i < LANES; i++)
            totals[i] += sums[i];
    else
        for (int i = 0; i < lanes; i++)
            totals[i] += sums[i];
}

static void sum_values(Sums sums, const real *x, Shape shape) {
    assert(shape_size(shape) > 0);
    /* Summing distances from the first pixel keeps the digits of a small variance beside a large
     * mean. */
    clear_sums(sums, shape.channels);
    for (Strip s = strip_at(shape, 0, 0); s.begin < s.end; s = next_strip(shape, s)) {
        Vector origin = load_lanes(x + s.channel, s.lanes), first = {0}, second = {0};
        for (ptrdiff_t at = s.begin; at < s.end; at += shape.channels) {
            Vector distance = stream(x + at, s.lanes) - origin;
            first += distance;
            second += distance * distance;
        }
        add_lanes(sums.first + s.channel, first, s.lanes);
        add_lanes(sums.second + s.channel, second, s.lanes);
    }
    double pixels = (double)shape.height * shape.width;
    for (int c = 0; c < shape.channels; c++) {
        sums.second[c] += x[c] * (2 * sums.first[c] + pixels * x[c]);
        sums.first[c] += pixels * x[c];
    }
}

INLINE Vector tau_of(Relu relu, Strip s) {
    return relu.tau ? load_lanes(relu.tau + s.channel, s.lanes) : (Vector){0};
}

static void apply(real *y, const real *x, Affine affine, const real *skip, Relu relu, Shape shape) {
    assert(y != x && y != skip); /* backward needs x */
    for (Strip s = strip_at(shape, 0, 0); s.begin < s.end; s = next_strip(shape, s)) {
        Vector mean = load_lanes(affine.mean + s.channel, s.lanes);
        Vector scale = load_lanes(affine.scale + s.channel, s.lanes);
        Vector shift = load_lanes(affine.shift + s.channel, s.lanes), tau = tau_of(relu, s);
        for (ptrdiff_t at = s.begin; at < s.end; at += shape.channels) {
            Vector value = (stream(x + at, s.lanes) - mean) * scale + shift;
            if (skip)
                value += stream(skip + at, s.lanes);
            fetch_ahead(y + at);
            store_lanes(y + at, relu.on ? at_least(value, tau) : value, s.lanes);
        }
    }
}

static void sum_gradients(Sums sums, real *dy, Relu relu, const real *y, const real *x,
                          const real *mean, Shape shape) {
    clear_sums(sums, shape.channels);
    if (relu.tau)
        memset(relu.tau_sums, 0, shape.channels * sizeof(double));
    for (Strip s = strip_at(shape, 0, 0); s.begin < s.end; s = next_strip(shape, s)) {
        Vector centre = load_lanes(mean + s.channel, s.lanes), tau = tau_of(relu, s);
        Vector first = {0}, second = {0}, stopped = {0};
        for (ptrdiff_t at = s.begin; at < s.end; at += shape.channels) {
            Vector gradient = stream(dy + at, s.lanes);
            if (relu.on) {
                Mask passes = stream(y + at, s.lanes) > tau;
                stopped += keep_where(~passes, gradient);
                gradient = keep_where(passes, gradient);
                store_lanes(dy + at, gradient, s.lanes);
            }
            first += gradient;
            second += gradient * (stream(x + at, s.lanes) - centre);
        }
        add_lanes(sums.first + s.channel, first, s.lanes);
        add_lanes(sums.second + s.channel, second, s.lanes);
        if (relu.tau)
            add_lanes(relu.tau_sums + s.channel, stopped, s.lanes);
    }
}

static void apply_gradient(real *dx, bool add, const real *dy, const real *gain, const real *x,
                           Affine affine, Shape shape) {
    assert(!(add && dx == dy));
    for (Strip s = strip_at(shape, 0, 0); s.begin < s.end; s = next_strip(shape, s)) {
        Vector factor = load_lanes(gain + s.channel, s.lanes);
        Vector mean = load_lanes(affine.mean + s.channel, s.lanes);
        Vector scale = load_lanes(affine.scale + s.channel, s.lanes);
        Vector shift = load_lanes(affine.shift + s.channel, s.lanes);
        for (ptrdiff_t at = s.begin; at < s.end; at += shape.channels) {
            Vector value = (stream(x + at, s.lanes) - mean) * scale + shift +
                           factor * stream(dy + at, s.lanes);
            fetch_ahead(dx + at);
            if (add)
                value += load_lanes(dx + at, s.lanes);
            store_lanes(dx + at, value, s.lanes);
        }
    }
}
