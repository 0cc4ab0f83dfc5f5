/* The matrix product under every convolution: a tile of the result stays in registers, while
 * vectors of b are loaded and elements of a are broadcast. */
#pragma once

#include "core/kernels/vector/pairs.h"

/* At least 8 accumulators hide the FMA's latency. 16 registers hold 6 rows × 2 vectors, and 32 hold
 * 6 × 4, which needs the fewest loads for its arithmetic. A narrower tile has more rows. */
#if VECTOR_BYTES == 64 || defined(NEON)
enum { TILE_VECTORS = 4 };
#else
enum { TILE_VECTORS = 2 };
#endif
enum { MOST_TILE_ROWS = 8, SHORT_TILE_ROWS = 4 };

INLINE int tile_rows(int vectors) {
    return vectors == TILE_VECTORS ? 6 : MOST_TILE_ROWS;
}

/* A product keeps the arithmetic busy and leaves the memory idle, so each of its tiles asks for a
 * portion of the tensors that the next block will read and write. */
typedef struct {
    const stored *tensor;
    ptrdiff_t next, end, portion;
} Lookahead;

/* A product can trickle the first two. Where packed filters take the first, x takes the last. */
enum { AHEAD_FIRST, AHEAD_OUTPUT, AHEAD_SKIP, AHEAD_LAST, LOOKAHEADS, TRICKLES = 2 };

INLINE void look_ahead(Lookahead *ahead) {
    ptrdiff_t next = ahead->next, end = next + ahead->portion;
    for (end = end < ahead->end ? end : ahead->end; next < end; next += 64 / sizeof(stored))
        __builtin_prefetch(ahead->tensor + next, 0, 2);
    ahead->next = next;
}

/* A burst of prefetches stalls a short tile. This spreads as many as it can over the tile's steps.
 */
typedef struct {
    const char *next;
    ptrdiff_t step; /* bytes */
} Trickle;

INLINE Trickle trickle_of(Lookahead *ahead, int depth) {
    if (!depth || ahead->next >= ahead->end)
        return (Trickle){(const char *)ahead, 0};
    int step = min_int(64, (int)(ahead->portion * sizeof(stored)) / depth + 1);
    Trickle trickle = {(const char *)(ahead->tensor + ahead->next), step};
    Lookahead rest = *ahead;
    rest.next += step * depth / (int)sizeof(stored);
    rest.portion -= rest.next - ahead->next;
    look_ahead(&rest);
    ahead->next = rest.next;
    return trickle;
}

/* c (+)= a·b, where b and c are a panel: as wide as a tile. Up to SHORT_TILE_ROWS − 1 rows
 * past the end of a are read, and as many of c written. */
typedef struct {
    real *c;
    const real *a, *b;
    ptrdiff_t c_row, a_row, a_column, b_row; /* strides */
    int rows, depth;
    bool add, paired; /* the depth counts pairs, if a and b hold them */
    Lookahead *ahead; /* [LOOKAHEADS] */
    bool trickles;    /* it asks for the first two a line at a time, as a thin product must */
} Product;

INLINE Vector add_products(Vector sums, const real *a, Vector b, bool paired) {
#ifdef PAIRS
    if (paired)
        return add_pair_products(sums, a, b);
#endif
    (void)paired;
#if defined(NEON) && !defined(COHORT_F64) /* GCC would broadcast some, in a vector unit */
    __asm__("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(sums) : "w"(b), "w"(*a));
    return sums;
#else
    return sums + *a * b;
#endif
}

INLINE void multiply_tile(const Product *p, int first_row, int rows, int vectors, bool trickles) {
    Trickle ahead[TRICKLES];
    for (int i = 0; trickles && i < TRICKLES; i++)
        ahead[i] = trickle_of(&p->ahead[i], p->depth);
    const real *a = p->a + first_row * p->a_row, *b = p->b;
    real *c = p->c + first_row * p->c_row;
    Vector sums[MOST_TILE_ROWS][TILE_VECTORS];
    UNROLLED
    for (ptrdiff_t i = 0; i < rows; i++) {
        UNROLLED
        for (ptrdiff_t j = 0; j < vectors; j++)
            sums[i][j] = p->add ? load(c + i * p->c_row + j * LANES) : (Vector){0};
    }
#pragma GCC unroll 2
    for (int k = 0; k < p->depth; k++, a += p->a_column, b += p->b_row) {
        for (int i = 0; trickles && i < TRICKLES; ahead[i].next += ahead[i].step, i++)
            __builtin_prefetch(ahead[i].next, 0, 2);
        UNROLLED
        for (ptrdiff_t i = 0; i < rows; i++) {
            UNROLLED
            for (ptrdiff_t j = 0; j < vectors; j++)
                sums[i][j] =
                    add_products(sums[i][j], a + i * p->a_row, load(b + j * LANES), p->paired);
        }
    }
    UNROLLED
    for (ptrdiff_t i = 0; i < rows; i++) {
        UNROLLED
        for (ptrdiff_t j = 0; j < vectors; j++)
            store(c + i * p->c_row + j * LANES, sums[i][j]);
    }
}

INLINE void multiply_tiles(const Product *p, int vectors) {
    int row = 0, height = tile_rows(vectors);
    /* Two short tiles beat a full one and a nearly empty one. */
    for (int left = p->rows; left > SHORT_TILE_ROWS; left -= height, row += height) {
        if (left > height && left <= 2 * SHORT_TILE_ROWS)
            break;
        for (int i = p->trickles ? TRICKLES : 0; i < LOOKAHEADS; i++)
            look_ahead(&p->ahead[i]);
        if (p->trickles)
            multiply_tile(p, row, height, vectors, true);
        else
            multiply_tile(p, row, height, vectors, false);
    }
    for (; row < p->rows; row += SHORT_TILE_ROWS)
        multiply_tile(p, row, SHORT_TILE_ROWS, vectors, false);
}

INLINE void multiply_panel(Product product, int panel_width, bool paired) {
    product.paired = paired;
    if (panel_width == LANES)
        multiply_tiles(&product, 1);
    else if (TILE_VECTORS > 2 && panel_width == 2 * LANES)
        multiply_tiles(&product, 2);
    else if (TILE_VECTORS > 3 && panel_width == 3 * LANES)
        multiply_tiles(&product, 3);
    else
        multiply_tiles(&product, TILE_VECTORS);
}

#ifndef AMX /* amx.h defines it for that set */
/* Each call site fixes one of a's strides at 1, which frees registers. */
INLINE void multiply(Product product, int panel_width) {
    if (PACKING > 1 && product.paired)
        multiply_panel(product, panel_width, true);
    else
        multiply_panel(product, panel_width, false);
}
#endif
