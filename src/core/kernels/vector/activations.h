/* The activations and their derivatives, with PyTorch's choices at the kinks. A NaN stays one. */
#pragma once

#include "core/kernels/vector/vector.h"

#include <math.h>

INLINE Vector splat(real value) {
    return value - (Vector){0};
}

INLINE Vector clamp(Vector x, real low, real high) {
#if VECTOR_BYTES == 64 && defined(__AVX512F__) && !defined(COHORT_F64)
    return _mm512_min_ps(splat(high), _mm512_max_ps(splat(low), x));
#elif VECTOR_BYTES == 32 && defined(__AVX2__) && !defined(COHORT_F64)
    return _mm256_min_ps(splat(high), _mm256_max_ps(splat(low), x));
#else
    return choose(x < low, splat(low), choose(x > high, splat(high), x));
#endif
}

#ifdef COHORT_F64
static Vector each_lane(double (*function)(double), Vector x) {
    for (int i = 0; i < LANES; i++)
        x[i] = function(x[i]);
    return x;
}

INLINE Vector exponential(Vector x) {
    return each_lane(exp, x);
}

INLINE Vector hyperbolic_tangent(Vector x) {
    return each_lane(tanh, x);
}

INLINE Vector normal_cdf(Vector x) {
    return each_lane(erfc, x * -0.70710678118654752440) / 2;
}
#else
/* eˣ = power·(1 + rest), where the power is of 2. The minimax polynomial is good to 1e-7. */
INLINE Vector split_exponential(Vector x, Vector *rest) {
    x = clamp(x * 1.44269504f, -126, 126);
    /* A float of this size has no fraction, so its last bits are x, rounded, plus 127. */
    const real rounder = 0x1.8p23f + 127;
    Vector biased = x + rounder, f = x - (biased - rounder);
    *rest = ((((0.00132647273f * f + 0.00967151305f) * f + 0.0555073375f) * f + 0.240222421f) * f +
             0.693146978f) *
            f;
    typedef uint32_t Bits __attribute__((vector_size(VECTOR_BYTES)));
    return (Vector)((Bits)biased << 23);
}

INLINE Vector exponential(Vector x) {
    Vector rest, power = split_exponential(x, &rest);
    return power * rest + power;
}

/* From e²ˣ − 1, which keeps its digits near 0. */
INLINE Vector hyperbolic_tangent(Vector x) {
    Vector rest, power = split_exponential(x + x, &rest), less_one = power * rest + (power - 1);
    return less_one / (less_one + 2);
}

/* Abramowitz and Stegun's formula 26.2.17, good to 1e-7. */
INLINE Vector normal_cdf(Vector x) {
    Vector t = 1 / (1 + 0.2316419f * (Vector)((Mask)x & INT32_MAX));
    Vector sum = ((t * 1.330274429f - 1.821255978f) * t + 1.781477937f) * t - 0.356563782f;
    Vector tail = (sum * t + 0.319381530f) * t * 0.39894228f * exponential(x * x * -0.5f);
    return choose(x < 0, tail, 1 - tail);
}
#endif

INLINE Vector sigmoid(Vector x) {
    return 1 / (1 + exponential(-x));
}

INLINE Vector hard_sigmoid(Vector x) {
    return clamp(x + 3, 0, 6) * (real)(1 / 6.0);
}

/* GELU's approximation is x·sigmoid(x·(GELU_LINEAR + GELU_CUBIC·x²)). */
#define GELU_LINEAR ((real)1.59576912160573071176)
#define GELU_CUBIC ((real)(1.59576912160573071176 * 0.044715))

INLINE Vector activate(Vector x, Activation kind, real negative_slope) {
    switch (kind) {
    case ACTIVATION_RELU:
        return rectify(x);
    case ACTIVATION_RELU6:
        return clamp(x, 0, 6);
    case ACTIVATION_LEAKY_RELU:
        return choose(x > 0, x, x * negative_slope);
    case ACTIVATION_SILU:
        return x / (1 + exponential(-x));
    case ACTIVATION_GELU:
        return x * normal_cdf(x);
    case ACTIVATION_GELU_TANH:
        return x * sigmoid(x * (GELU_LINEAR + GELU_CUBIC * x * x));
    case ACTIVATION_HARDSWISH:
        return x * hard_sigmoid(x);
    case ACTIVATION_SIGMOID:
        return sigmoid(x);
    case ACTIVATION_HARDSIGMOID:
        return hard_sigmoid(x);
    case ACTIVATION_TANH:
        return hyperbolic_tangent(x);
    default:
        return x;
    }
}

/* For loops that seldom need one, and should not grow by all of them. */
APART Vector activate_apart(Vector x, Activation kind, real slope) {
    return activate(x, kind, slope);
}

/* Calls loop(activation, …) with a constant, if it is one that nets spend their time in. */
#define WITH_ACTIVATION(loop, kind, ...)             \
    do {                                             \
        if ((kind) == ACTIVATION_NONE)               \
            loop(ACTIVATION_NONE, __VA_ARGS__);      \
        else if ((kind) == ACTIVATION_RELU)          \
            loop(ACTIVATION_RELU, __VA_ARGS__);      \
        else if ((kind) == ACTIVATION_SILU)          \
            loop(ACTIVATION_SILU, __VA_ARGS__);      \
        else if ((kind) == ACTIVATION_HARDSWISH)     \
            loop(ACTIVATION_HARDSWISH, __VA_ARGS__); \
        else                                         \
            loop(kind, __VA_ARGS__);                 \
    } while (0)

INLINE Vector derivative(Vector x, Activation kind, real negative_slope) {
    Vector s;
    switch (kind) {
    case ACTIVATION_RELU:
        return keep_where(~(x <= 0), splat(1));
    case ACTIVATION_RELU6:
        return keep_where((x > 0) & (x < 6), splat(1));
    case ACTIVATION_LEAKY_RELU:
        return choose(x > 0, splat(1), splat(negative_slope));
    case ACTIVATION_SILU:
        s = sigmoid(x);
        return s * (1 + x * (1 - s));
    case ACTIVATION_GELU:
        return normal_cdf(x) + x * (real)0.39894228040143267794 * exponential(x * x * (real)-0.5);
    case ACTIVATION_GELU_TANH:
        s = sigmoid(x * (GELU_LINEAR + GELU_CUBIC * x * x));
        return s * (1 + x * (1 - s) * (GELU_LINEAR + 3 * GELU_CUBIC * x * x));
    case ACTIVATION_HARDSWISH:
        return choose(x < 3, keep_where(x > -3, x * (real)(1 / 3.0) + (real)0.5), splat(1));
    case ACTIVATION_SIGMOID:
        s = sigmoid(x);
        return s * (1 - s);
    case ACTIVATION_HARDSIGMOID: /* PyTorch's sixth is a float, even in float64 */
        return keep_where((x > -3) & (x < 3), splat((float)(1 / 6.0)));
    case ACTIVATION_TANH:
        s = hyperbolic_tangent(x);
        return 1 - s * s;
    default:
        return splat(1);
    }
}
