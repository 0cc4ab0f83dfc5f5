/* AVX512-BF16, AMX and Arm's BFDOT multiply bf16 values two at a time:
 *
 *   sum += a[k]·b[k] + a[k + 1]·b[k + 1]
 *
 * The two neighbours along the summed axis share the 32 bits of one `real`, with the first in the
 * low half. So a product of pairs is a product of half the depth. PAIRS turns this on. */
#pragma once

#include "core/kernels/vector/storage.h"

#ifdef AMX
enum { ON_AMX = 1 };
#else
enum { ON_AMX = 0 };
#endif

#ifdef PAIRS
enum { PACKING = 2, PAIR_SPEEDUP = ON_AMX ? 16 : 2 }; /* of its arithmetic, over that of floats */
typedef stored operand;                               /* what a direct convolution multiplies */

/* Rounds both. */
INLINE Vector pair_up(Vector first, Vector second) {
#ifdef __AVX512BF16__
    Words order =
        (Words){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} * 0x10001 + 0x100000;
    return (Vector)_mm512_permutexvar_epi16((__m512i)order,
                                            (__m512i)_mm512_cvtne2ps_pbh(second, first));
#else
    return (Vector)((Words)rounded(first) >> 16 | (Words)rounded(second));
#endif
}

INLINE Vector add_pair_products(Vector sums, const real *a, Vector b) {
#ifdef __ARM_FEATURE_BF16_VECTOR_ARITHMETIC
    real pair; /* with the intrinsic, GCC 12 spends a vector instruction on each broadcast */
    memcpy(&pair, a, sizeof pair);
    __asm__("bfdot %0.4s, %1.8h, %2.2h[0]" : "+w"(sums) : "w"(b), "w"(pair));
    return sums;
#else
    uint32_t bits;
    memcpy(&bits, a, sizeof bits);
    Words pair = (Words){0} + bits;
#ifdef __AVX512BF16__
    return _mm512_dpbf16_ps(sums, (__m512bh)pair, (__m512bh)b);
#else /* for tests on other CPUs */
    return sums + (Vector)(pair << 16) * (Vector)((Words)b << 16) +
           (Vector)(pair & 0xffff0000) * (Vector)((Words)b & 0xffff0000);
#endif
#endif
}

INLINE void read_operands(operand *to, const stored *from, int count) {
    memcpy(to, from, count * sizeof(operand));
}
#else
enum { PACKING = 1, PAIR_SPEEDUP = 1 };
typedef real operand;

INLINE void read_operands(operand *to, const stored *from, int count) {
    read_values(to, from, count);
}
#endif

enum { OPERAND_LANES = PACKING * LANES };
