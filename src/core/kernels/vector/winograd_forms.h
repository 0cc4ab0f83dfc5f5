/* The matrices of Winograd's method, each along one axis. `to` has a stride, so that two calls
 * transform a square. */
#pragma once

#include "core/kernels/vector/vector.h"

enum { TILE = 4, PATCH = 6, SMALL_TILE = 2, SMALL_PATCH = 4, TAPS = 3 };

#define ROOT_2 ((real)1.41421356237309504880)
#define HALF ((real)0.5)
/* The products of the differences between ±√2, or ±1/√2, and the other points, inverted. */
#define OUTER_WEIGHT ((real)(1 / 6.0))
#define INNER_WEIGHT ((real)(-1 / 1.5))

/* F(4, 3) interpolates at 0, ±√2, ±1/√2 and ∞, which halves the rounding error of the usual points.
 */

INLINE void times_bt(Vector *to, ptrdiff_t stride, const Vector x[PATCH]) {
    Vector outer_even = x[4] - HALF * x[2], outer_odd = x[3] - HALF * x[1];
    Vector inner_even = x[4] - x[2] - x[2], inner_odd = x[3] - x[1] - x[1];
    to[0] = x[0] + inner_even - HALF * x[2];
    to[1 * stride] = outer_even + ROOT_2 * outer_odd;
    to[2 * stride] = outer_even - ROOT_2 * outer_odd;
    to[3 * stride] = inner_even + ROOT_2 / 2 * inner_odd;
    to[4 * stride] = inner_even - ROOT_2 / 2 * inner_odd;
    to[5 * stride] = x[5] - (outer_odd + outer_odd) - HALF * x[3];
}

INLINE void times_g(Vector *to, ptrdiff_t stride, const Vector w[TAPS]) {
    Vector outer_even = OUTER_WEIGHT * (w[0] + w[2] + w[2]);
    Vector inner_even = INNER_WEIGHT * (w[0] + HALF * w[2]);
    to[0] = w[0];
    to[1 * stride] = outer_even + OUTER_WEIGHT * ROOT_2 * w[1];
    to[2 * stride] = outer_even - OUTER_WEIGHT * ROOT_2 * w[1];
    to[3 * stride] = inner_even + INNER_WEIGHT * ROOT_2 / 2 * w[1];
    to[4 * stride] = inner_even - INNER_WEIGHT * ROOT_2 / 2 * w[1];
    to[5 * stride] = w[2];
}

INLINE void times_gt(Vector *to, ptrdiff_t stride, const Vector u[PATCH]) {
    Vector outer = OUTER_WEIGHT * (u[1] + u[2]), inner = INNER_WEIGHT * (u[3] + u[4]);
    to[0] = u[0] + outer + inner;
    to[1 * stride] =
        OUTER_WEIGHT * ROOT_2 * (u[1] - u[2]) + INNER_WEIGHT * ROOT_2 / 2 * (u[3] - u[4]);
    to[2 * stride] = u[5] + outer + outer + HALF * inner;
}

INLINE void times_at(Vector *to, ptrdiff_t stride, const Vector m[PATCH]) {
    Vector outer_even = m[1] + m[2], outer_odd = m[1] - m[2];
    Vector inner_even = m[3] + m[4], inner_odd = m[3] - m[4];
    to[0] = m[0] + outer_even + inner_even;
    to[1 * stride] = ROOT_2 * outer_odd + ROOT_2 / 2 * inner_odd;
    to[2 * stride] = outer_even + outer_even + HALF * inner_even;
    to[3 * stride] = m[5] + 2 * ROOT_2 * outer_odd + ROOT_2 / 4 * inner_odd;
}

INLINE void times_a(Vector *to, ptrdiff_t stride, const Vector y[TILE]) {
    Vector outer_even = y[0] + y[2] + y[2], outer_odd = y[1] + y[3] + y[3];
    Vector inner_even = y[0] + HALF * y[2], inner_odd = y[1] + HALF * y[3];
    to[0] = y[0];
    to[1 * stride] = outer_even + ROOT_2 * outer_odd;
    to[2 * stride] = outer_even - ROOT_2 * outer_odd;
    to[3 * stride] = inner_even + ROOT_2 / 2 * inner_odd;
    to[4 * stride] = inner_even - ROOT_2 / 2 * inner_odd;
    to[5 * stride] = y[3];
}

/* F(2, 3) interpolates at 0, ±1 and ∞. */

INLINE void small_bt(Vector *to, ptrdiff_t stride, const Vector x[SMALL_PATCH]) {
    to[0] = x[0] - x[2];
    to[1 * stride] = x[1] + x[2];
    to[2 * stride] = x[2] - x[1];
    to[3 * stride] = x[3] - x[1];
}

INLINE void small_g(Vector *to, ptrdiff_t stride, const Vector w[TAPS]) {
    to[0] = w[0];
    to[1 * stride] = HALF * (w[0] + w[2] + w[1]);
    to[2 * stride] = HALF * (w[0] + w[2] - w[1]);
    to[3 * stride] = w[2];
}

INLINE void small_gt(Vector *to, ptrdiff_t stride, const Vector u[SMALL_PATCH]) {
    to[0] = u[0] + HALF * (u[1] + u[2]);
    to[1 * stride] = HALF * (u[1] - u[2]);
    to[2 * stride] = u[3] + HALF * (u[1] + u[2]);
}

INLINE void small_at(Vector *to, ptrdiff_t stride, const Vector m[SMALL_PATCH]) {
    to[0] = m[0] + m[1] + m[2];
    to[1 * stride] = m[3] + m[1] - m[2];
}

INLINE void small_a(Vector *to, ptrdiff_t stride, const Vector y[SMALL_TILE]) {
    to[0] = y[0];
    to[1 * stride] = y[0] + y[1];
    to[2 * stride] = y[0] - y[1];
    to[3 * stride] = y[1];
}

typedef void Transform(Vector *to, ptrdiff_t stride, const Vector *from);
