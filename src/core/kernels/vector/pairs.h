/* AVX512-BF16 multiplies bf16 values two at a time, on AMD at twice the rate of floats:
 *
 *   sum += a[k]·b[k] + a[k + 1]·b[k + 1]
 *
 * The two neighbours along the summed axis share the 32 bits of one `real`, with the first in the
 * low half. So a product of pairs is a product of half the depth. PAIRS turns this on. */
#pragma once

#include "core/kernels/vector/storage.h"

#ifdef PAIRS
enum { PACKING = 2 };
typedef stored operand; /* what a direct convolution multiplies */

/* Both must have been rounded. */
INLINE Vector pair_up(Vector first, Vector second) {
    return (Vector)((Words)first >> 16 | (Words)second);
}

INLINE Vector add_pair_products(Vector sums, const real *a, Vector b) {
    uint32_t bits;
    memcpy(&bits, a, sizeof bits);
    Words pair = (Words){0} + bits;
#ifdef __AVX512BF16__
    return _mm512_dpbf16_ps(sums, (__m512bh)pair, (__m512bh)b);
#else /* for tests on other CPUs */
    return sums + (Vector)(pair << 16) * (Vector)((Words)b << 16) +
           (Vector)(pair & 0xffff0000) * (Vector)((Words)b & 0xffff0000);
#endif
}

INLINE void read_operands(operand *to, const stored *from, int count) {
    memcpy(to, from, count * sizeof(operand));
}
#else
enum { PACKING = 1 };
typedef real operand;

INLINE void read_operands(operand *to, const stored *from, int count) {
    read_values(to, from, count);
}
#endif

enum { OPERAND_LANES = PACKING * LANES };
