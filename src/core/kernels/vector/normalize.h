/* The four loops over memory that all norms share. */
#pragma once

#include "core/kernels/vector/activations.h"
#include "core/kernels/vector/storage.h"

/* One vector of channels in a few consecutive pixels. Its coefficients and sums stay in
 * registers, and it is short enough for float sums to keep their digits. */
typedef struct {
    ptrdiff_t begin, end; /* offsets of values, which advance by a pixel's channels */
    ptrdiff_t ahead;      /* how far on to prefetch: past the strips beside this one */
    int pixel, channel, lanes;
} Strip;

/* The strips across a few kilobytes of pixels still look like one stream to the prefetcher. Each
 * length divides MASK_PIXELS. */
INLINE int strip_length(Shape shape) {
    return shape.channels <= 64 ? 32 : shape.channels <= 128 ? 16 : 8;
}

INLINE Strip strip_at(Shape shape, int pixel, int channel) {
    ptrdiff_t end = min_int(pixel + strip_length(shape), shape.height * shape.width);
    return (Strip){.begin = (ptrdiff_t)pixel * shape.channels + channel,
                   .end = end * shape.channels,
                   .ahead = max_int(2048 / sizeof(stored), strip_length(shape) * shape.channels),
                   .pixel = pixel,
                   .channel = channel,
                   .lanes = min_int(LANES, shape.channels - channel)};
}

INLINE Strip next_strip(Shape shape, Strip strip) {
    if (strip.channel + LANES < shape.channels)
        return strip_at(shape, strip.pixel, strip.channel + LANES);
    return strip_at(shape, strip.pixel + strip_length(shape), 0);
}

/* These loops wait on memory, and the CPU's own prefetcher stops at each page's end. */
INLINE void fetch_ahead(const void *values, ptrdiff_t at, Strip s) {
    __builtin_prefetch((const stored *)values + at + s.ahead);
}

INLINE Vector stream(const void *from, ptrdiff_t at, Strip s) {
    fetch_ahead(from, at, s);
    return read_lanes((const stored *)from + at, s.lanes);
}

INLINE Vector of_channels(const real *values, Strip s) {
    return load_lanes(values + s.channel, s.lanes);
}

/* A strip's part of the ReLU's mask, and the bit of the present pixel. */
typedef struct {
    Mask passed, bit;
} Bits;

INLINE real *mask_place(Activator activator, Shape shape, Strip s) {
    return (real *)(activator.mask + (ptrdiff_t)(s.pixel / MASK_PIXELS) * shape.channels +
                    s.channel);
}

INLINE Bits bits_of(Activator activator, Shape shape, Strip s, bool are_stored) {
    Bits bits = {.bit = (Mask){0} + (MaskLane)((uint32_t)1 << s.pixel % MASK_PIXELS)};
    if (are_stored)
        bits.passed = (Mask)load_lanes(mask_place(activator, shape, s), s.lanes);
    return bits;
}

/* Whether the present pixel passed. It moves on to the next. */
INLINE Mask next_passed(Bits *bits) {
    Mask passed = (bits->passed & bits->bit) != 0;
    bits->bit <<= 1;
    return passed;
}

INLINE void clear_sums(Sums sums, int channels) {
    if (sums.add)
        return;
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

static void sum_values(Sums sums, const void *values, Shape shape) {
    assert(shape_size(shape) > 0);
    const stored *x = values;
    /* Summing distances from the first pixel keeps the digits of a small variance beside a large
     * mean. */
    clear_sums(sums, shape.channels);
    for (int c = 0; sums.add && c < shape.channels; c++) { /* the end adds this again */
        real origin;
        read_values(&origin, x + c, 1);
        sums.second[c] -= origin * 2 * sums.first[c];
    }
    for (Strip s = strip_at(shape, 0, 0); s.begin < s.end; s = next_strip(shape, s)) {
        Vector origin = read_lanes(x + s.channel, s.lanes), first = {0}, second = {0};
        for (ptrdiff_t at = s.begin; at < s.end; at += shape.channels) {
            Vector distance = stream(x, at, s) - origin;
            first += distance;
            second += distance * distance;
        }
        add_lanes(sums.first + s.channel, first, s.lanes);
        add_lanes(sums.second + s.channel, second, s.lanes);
    }
    double pixels = (double)shape.height * shape.width;
    for (int c = 0; c < shape.channels; c++) {
        real origin;
        read_values(&origin, x + c, 1);
        sums.second[c] += origin * (2 * sums.first[c] + pixels * origin);
        sums.first[c] += pixels * origin;
    }
}

static void activate_values(void *x, size_t count, Activation kind, real negative_slope) {
    for (size_t i = 0; i < count; i += LANES) {
        int lanes = count - i < LANES ? (int)(count - i) : LANES;
        stored *at = (stored *)x + i;
        write_lanes(at, activate_apart(read_lanes(at, lanes), kind, negative_slope), lanes);
    }
}

/* Calls a loop with a constant activation, if it is one that mobile nets spend their time in. */
#define WITH_CONSTANT(loop, activator, ...)                                \
    do {                                                                   \
        if ((activator).kind == ACTIVATION_SILU)                           \
            loop((Activator){.kind = ACTIVATION_SILU}, __VA_ARGS__);       \
        else if ((activator).kind == ACTIVATION_HARDSWISH)                 \
            loop((Activator){.kind = ACTIVATION_HARDSWISH}, __VA_ARGS__);  \
        else if ((activator).kind == ACTIVATION_RELU && !(activator).mask) \
            loop((Activator){.kind = ACTIVATION_RELU}, __VA_ARGS__);       \
        else                                                               \
            loop(activator, __VA_ARGS__);                                  \
    } while (0)

INLINE void apply_as(Activator activator, void *y, const void *x, Affine affine, const void *skip,
                     Shape shape) {
    bool masks = activation_has_mask(activator.kind);
    for (Strip s = strip_at(shape, 0, 0); s.begin < s.end; s = next_strip(shape, s)) {
        Vector mean = of_channels(affine.mean, s), scale = of_channels(affine.scale, s);
        Vector shift = of_channels(affine.shift, s);
        Vector tau = activator.tau ? of_channels(activator.tau, s) : (Vector){0};
        Bits bits = bits_of(activator, shape, s, activator.mask && s.pixel % MASK_PIXELS);
        for (ptrdiff_t at = s.begin; at < s.end; at += shape.channels, bits.bit <<= 1) {
            Vector value = (stream(x, at, s) - mean) * scale + shift;
            if (skip)
                value += stream(skip, at, s);
            if (masks) {
                Mask stopped = value <= tau; /* a NaN passes, so that divergence shows */
                bits.passed |= ~stopped & bits.bit;
                value = choose(stopped, tau, value);
            } else if (activator.kind) {
                value = activate(value, activator.kind, activator.negative_slope);
            }
            fetch_ahead(y, at, s);
            write_lanes((stored *)y + at, value, s.lanes);
        }
        if (activator.mask)
            store_lanes(mask_place(activator, shape, s), (Vector)bits.passed, s.lanes);
    }
}

static void apply(void *y, const void *x, Affine affine, const void *skip, Activator activator,
                  Shape shape) {
    assert(y != skip);
    WITH_CONSTANT(apply_as, activator, y, x, affine, skip, shape);
}

INLINE void sum_gradients_as(Activator activator, Sums sums, void *dy, const void *x, Affine affine,
                             Shape shape) {
    bool masks = activation_has_mask(activator.kind) && activator.mask;
    clear_sums(sums, shape.channels);
    if (activator.tau)
        memset(activator.tau_sums, 0, shape.channels * sizeof(double));
    for (Strip s = strip_at(shape, 0, 0); s.begin < s.end; s = next_strip(shape, s)) {
        Vector centre = of_channels(affine.mean, s), first = {0}, second = {0}, stopped = {0};
        Vector scale = of_channels(affine.scale, s), shift = of_channels(affine.shift, s);
        Bits bits = bits_of(activator, shape, s, masks);
        for (ptrdiff_t at = s.begin; at < s.end; at += shape.channels) {
            Vector gradient = stream(dy, at, s), centred = stream(x, at, s) - centre;
            if (masks) {
                Mask passed = next_passed(&bits);
                stopped += keep_where(~passed, gradient);
                gradient = keep_where(passed, gradient);
                if (activator.clears_dy)
                    write_lanes((stored *)dy + at, gradient, s.lanes);
            } else if (activator.kind) {
                gradient *=
                    derivative(centred * scale + shift, activator.kind, activator.negative_slope);
                write_lanes((stored *)dy + at, gradient, s.lanes);
            }
            first += gradient;
            second += gradient * centred;
        }
        add_lanes(sums.first + s.channel, first, s.lanes);
        add_lanes(sums.second + s.channel, second, s.lanes);
        if (activator.tau)
            add_lanes(activator.tau_sums + s.channel, stopped, s.lanes);
    }
}

static void sum_gradients(Sums sums, void *dy, Activator activator, const void *x, Affine affine,
                          Shape shape) {
    WITH_CONSTANT(sum_gradients_as, activator, sums, dy, x, affine, shape);
}

static void apply_gradient(void *dx, bool add, const void *dy, Activator activator,
                           const real *gain, const void *x, Affine affine, Shape shape) {
    assert(!(add && dx == dy));
    bool masks = activation_has_mask(activator.kind) && activator.mask;
    for (Strip s = strip_at(shape, 0, 0); s.begin < s.end; s = next_strip(shape, s)) {
        Vector factor = of_channels(gain, s), mean = of_channels(affine.mean, s);
        Vector scale = of_channels(affine.scale, s), shift = of_channels(affine.shift, s);
        Bits bits = bits_of(activator, shape, s, masks);
        for (ptrdiff_t at = s.begin; at < s.end; at += shape.channels) {
            Vector gradient = stream(dy, at, s);
            if (masks)
                gradient = keep_where(next_passed(&bits), gradient);
            Vector value = (stream(x, at, s) - mean) * scale + shift + factor * gradient;
            fetch_ahead(dx, at, s);
            if (add)
                value += read_lanes((stored *)dx + at, s.lanes);
            write_lanes((stored *)dx + at, value, s.lanes);
        }
    }
}
