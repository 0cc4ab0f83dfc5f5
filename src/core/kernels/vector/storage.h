/* How activations lie in memory: as `real`, or with BF16 defined as the upper 16 bits of a float.
 */
#pragma once

#include "core/kernels/vector/vector.h"

#ifdef BF16
typedef uint16_t stored;
typedef uint32_t Words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t Halves __attribute__((vector_size(VECTOR_BYTES / 2), aligned(2)));

/* GCC converts a wide vector in two halves, though one instruction can do it whole. */
#ifdef __AVX512BW__
#include <immintrin.h>
#define WIDEN(halves) (Words) _mm512_cvtepu16_epi32((__m256i)(halves))
#define NARROW(words) (Halves) _mm512_cvtepi32_epi16((__m512i)(words))
#else
#define WIDEN(halves) __builtin_convertvector(halves, Words)
#define NARROW(words) __builtin_convertvector(words, Halves)
#endif

/* To the nearest bf16 value, and to the even one in a tie. */
#ifdef __ARM_FEATURE_BF16_VECTOR_ARITHMETIC
#include <arm_neon.h>
#define ROUND(value) vcvt_bf16_f32(value)
#elif defined(__AVX512BF16__)
#define ROUND(value) _mm512_cvtneps_pbh(value)
#endif

#ifdef ROUND
INLINE Halves narrowed(Vector value) {
    return (Halves)ROUND(value);
}

INLINE Vector rounded(Vector value) {
    return (Vector)(WIDEN(narrowed(value)) << 16);
}
#else
/* A NaN is not rounded, as it could carry over to zero. */
INLINE Vector rounded(Vector value) {
    Words bits = (Words)value, is_nan = (Words)((Mask)(bits & 0x7fffffff) > 0x7f800000);
    return (Vector)((bits + (~is_nan & (0x7fff + (bits >> 16 & 1)))) & 0xffff0000);
}

INLINE Halves narrowed(Vector value) {
    return NARROW((Words)rounded(value) >> 16);
}
#endif

INLINE Vector read_vector(const stored *from) {
    return (Vector)(WIDEN(*(const Halves *)from) << 16);
}

INLINE void write_vector(stored *to, Vector value) {
    *(Halves *)to = narrowed(value);
}

INLINE void read_values(real *to, const stored *from, int count) {
    if (count == LANES) {
        store(to, read_vector(from));
        return;
    }
    for (int i = 0; i < count; i++) {
        uint32_t bits = (uint32_t)from[i] << 16;
        memcpy(to + i, &bits, sizeof bits);
    }
}

#ifdef __AVX512BW__
INLINE Vector read_part(const stored *from, int lanes) {
    return (Vector)(WIDEN(_mm256_maskz_loadu_epi16((1 << lanes) - 1, from)) << 16);
}

INLINE void write_part(stored *to, Vector value, int lanes) {
    _mm256_mask_storeu_epi16(to, (1 << lanes) - 1, (__m256i)narrowed(value));
}
#else
APART Vector read_part(const stored *from, int lanes) {
    stored values[LANES] = {0};
    memcpy(values, from, lanes * sizeof(stored));
    return read_vector(values);
}

APART void write_part(stored *to, Vector value, int lanes) {
    stored values[LANES];
    write_vector(values, value);
    memcpy(to, values, lanes * sizeof(stored));
}
#endif

/* As load_lanes and store_lanes. */
INLINE Vector read_lanes(const stored *from, int lanes) {
    return __builtin_expect(lanes == LANES, 1) ? read_vector(from) : read_part(from, lanes);
}

INLINE void write_lanes(stored *to, Vector value, int lanes) {
    if (__builtin_expect(lanes == LANES, 1))
        write_vector(to, value);
    else
        write_part(to, value, lanes);
}
#else
typedef real stored;

INLINE Vector rounded(Vector value) {
    return value;
}

INLINE Vector read_vector(const stored *from) {
    return load(from);
}

INLINE void read_values(real *to, const stored *from, int count) {
    memcpy(to, from, count * sizeof(real));
}

INLINE Vector read_lanes(const stored *from, int lanes) {
    return load_lanes(from, lanes);
}

INLINE void write_lanes(stored *to, Vector value, int lanes) {
    store_lanes(to, value, lanes);
}
#endif

static void to_reals(real *to, bool add, const void *from, size_t count) {
    for (size_t i = 0; i < count; i += LANES) {
        int lanes = count - i < LANES ? (int)(count - i) : LANES;
        Vector value = read_lanes((const stored *)from + i, lanes);
        store_lanes(to + i, add ? value + load_lanes(to + i, lanes) : value, lanes);
    }
}

static void from_reals(void *to, bool add, const real *from, size_t count) {
    for (size_t i = 0; i < count; i += LANES) {
        int lanes = count - i < LANES ? (int)(count - i) : LANES;
        stored *place = (stored *)to + i;
        Vector value = load_lanes(from + i, lanes);
        write_lanes(place, add ? value + read_lanes(place, lanes) : value, lanes);
    }
}
