/* The compiler's vector types: all that the kernels know of the instruction set. */
#pragma once

#include "core/kernels/kernels.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define APART static __attribute__((noinline)) /* keeps the code small, and quick to compile */
#define UNROLLED _Pragma("GCC unroll 16")
/* For loops whose unrolled addresses would not fit the registers. */
#define ROLLED _Pragma("GCC unroll 1")

enum { LANES = VECTOR_BYTES / sizeof(real), CACHE_LINE = 64 / sizeof(real) };

typedef real Vector __attribute__((vector_size(VECTOR_BYTES)));
typedef real Unaligned __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));

/* What comparing two vectors gives: all of a lane's bits are set where the comparison holds. */
typedef __typeof__(_Generic((real)0, float : (int32_t)0, double : (int64_t)0)) MaskLane;
typedef MaskLane Mask __attribute__((vector_size(VECTOR_BYTES)));

INLINE Vector load(const real *from) {
    return *(const Unaligned *)from;
}

INLINE void store(real *to, Vector value) {
    *(Unaligned *)to = value;
}

/* The first `lanes` lanes only, for channel counts that do not fill the last vector, such as a
 * segmentation head's. The compiler's vector types cannot ask for x86's masked moves. */
#if VECTOR_BYTES == 64 && defined(__AVX512F__) && !defined(COHORT_F64)
#include <immintrin.h>
INLINE Vector load_part(const real *from, int lanes) {
    return _mm512_maskz_loadu_ps((1 << lanes) - 1, from);
}

INLINE void store_part(real *to, Vector value, int lanes) {
    _mm512_mask_storeu_ps(to, (1 << lanes) - 1, value);
}
#elif VECTOR_BYTES == 32 && defined(__AVX2__) && !defined(COHORT_F64)
#include <immintrin.h>
INLINE Vector load_part(const real *from, int lanes) {
    return _mm256_maskload_ps(from, (__m256i)((Mask){0, 1, 2, 3, 4, 5, 6, 7} < lanes));
}

INLINE void store_part(real *to, Vector value, int lanes) {
    _mm256_maskstore_ps(to, (__m256i)((Mask){0, 1, 2, 3, 4, 5, 6, 7} < lanes), value);
}
#else
APART Vector load_part(const real *from, int lanes) {
    real values[LANES] = {0};
    memcpy(values, from, lanes * sizeof(real));
    return load(values);
}

APART void store_part(real *to, Vector value, int lanes) {
    real values[LANES];
    store(values, value);
    memcpy(to, values, lanes * sizeof(real));
}
#endif

INLINE Vector load_lanes(const real *from, int lanes) {
    return __builtin_expect(lanes == LANES, 1) ? load(from) : load_part(from, lanes);
}

INLINE void store_lanes(real *to, Vector value, int lanes) {
    if (__builtin_expect(lanes == LANES, 1))
        store(to, value);
    else
        store_part(to, value, lanes);
}

/* GCC would rather load a value again for each product that uses it. */
INLINE Vector in_register(Vector value) {
#if defined(__AVX512F__) || (defined(__AVX2__) && VECTOR_BYTES == 32)
    __asm__("" : "+v"(value));
#endif
    return value;
}

INLINE Vector keep_where(Mask mask, Vector value) {
    return (Vector)(mask & (Mask)value);
}

INLINE Vector choose(Mask mask, Vector where_set, Vector elsewhere) {
    return (Vector)((mask & (Mask)where_set) | (~mask & (Mask)elsewhere));
}

/* The ReLU. A NaN stays one, so that divergence shows in the loss. */
INLINE Vector rectify(Vector value) {
    return keep_where(~(value < 0), value);
}

/* a[from], b[from], a[from + 1], b[from + 1], … Each compiler makes a shuffle of one form only. */
INLINE Vector zip(Vector a, Vector b, int from) {
#ifdef __clang__
    Vector zipped = {0};
    UNROLLED
    for (int i = 0; i < LANES; i++)
        zipped[i] = i % 2 ? b[from + i / 2] : a[from + i / 2];
    return zipped;
#else
    Mask order = {0};
    UNROLLED
    for (int i = 0; i < LANES; i++)
        order[i] = i % 2 * LANES + from + i / 2;
    return __builtin_shuffle(a, b, order);
#endif
}

/* Zipping the upper half of the rows with the lower, log₂ LANES times, transposes a square. */
INLINE void transpose(Vector square[LANES]) {
    UNROLLED
    for (int side = 1; side < LANES; side *= 2) {
        Vector zipped[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            zipped[i] = zip(square[i / 2], square[i / 2 + LANES / 2], i % 2 * LANES / 2);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            square[i] = zipped[i];
    }
}

INLINE int round_up(int value, int multiple) {
    return divide_up(value, multiple) * multiple;
}
