/* The matrix product on Intel's AMX. Each of its 8 registers holds 16 rows of 16 `real`s, and one
 * instruction adds the product of two that hold pairs to a third:
 *
 *          b: 6  7
 *   a: 4   c: 0  1
 *      5      2  3
 *
 * This is assembly, because GCC 12 drops the stores that its intrinsics should read. */
#pragma once

#include "core/kernels/vector/multiply.h"

enum { SIDE = 16 };

/* NOLINTBEGIN(bugprone-macro-parentheses): assembly takes only a bare string */
#define MOVE_TILE(text, place, row) \
    __asm__ volatile(text ::"r"(place), "r"((row) * sizeof(real)) : "memory")
/* NOLINTEND(bugprone-macro-parentheses) */
#define LOAD_TILE(n, from, row) MOVE_TILE("tileloadd (%0,%1,1), %%tmm" #n, from, row)
#define STORE_TILE(n, to, row) MOVE_TILE("tilestored %%tmm" #n ", (%0,%1,1)", to, row)
#define ADD_PRODUCT(c, a, b) __asm__ volatile("tdpbf16ps %%tmm" #b ", %%tmm" #a ", %%tmm" #c ::)
#define BEGIN_TILE(n, from)                           \
    do {                                              \
        if (p->add)                                   \
            LOAD_TILE(n, from, p->c_row);             \
        else                                          \
            __asm__ volatile("tilezero %%tmm" #n ::); \
    } while (0)

/* One register of c, or two down, two across, or both. */
INLINE void multiply_registers(const Product *p, int row, int column, bool tall, bool wide) {
    real *c = p->c + row * p->c_row + column, *lower = c + SIDE * p->c_row;
    const real *a = p->a + row * p->a_row, *b = p->b + column;
    BEGIN_TILE(0, c);
    if (wide)
        BEGIN_TILE(1, c + SIDE);
    if (tall)
        BEGIN_TILE(2, lower);
    if (tall && wide)
        BEGIN_TILE(3, lower + SIDE);
    for (int k = 0; k < p->depth; k += SIDE, a += SIDE, b += SIDE * p->b_row) {
        LOAD_TILE(4, a, p->a_row);
        LOAD_TILE(6, b, p->b_row);
        ADD_PRODUCT(0, 4, 6);
        if (wide) {
            LOAD_TILE(7, b + SIDE, p->b_row);
            ADD_PRODUCT(1, 4, 7);
        }
        if (tall) {
            LOAD_TILE(5, a + SIDE * p->a_row, p->a_row);
            ADD_PRODUCT(2, 5, 6);
        }
        if (tall && wide)
            ADD_PRODUCT(3, 5, 7);
    }
    STORE_TILE(0, c, p->c_row);
    if (wide)
        STORE_TILE(1, c + SIDE, p->c_row);
    if (tall)
        STORE_TILE(2, lower, p->c_row);
    if (tall && wide)
        STORE_TILE(3, lower + SIDE, p->c_row);
}

/* The rows and the depth are multiples of SIDE. A thread has to configure the registers for itself,
 * and releases them so that a switch between threads need not save their 8 kB. */
APART void multiply_on_amx(const Product *p, int width) {
    static const struct {
        uint8_t palette, reserved[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } SHAPES = {.palette = 1,
                .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
                .rows = {SIDE, SIDE, SIDE, SIDE, SIDE, SIDE, SIDE, SIDE}};
    __asm__ volatile("ldtilecfg (%0)" ::"r"(&SHAPES) : "memory");
    for (int row = 0; row < p->rows; row += 2 * SIDE) {
        for (int i = 0; i < LOOKAHEADS * (2 * SIDE / tile_rows(width / LANES)); i++)
            look_ahead(&p->ahead[i % LOOKAHEADS]);
        for (int column = 0; column < width; column += 2 * SIDE)
            multiply_registers(p, row, column, row + SIDE < p->rows, column + SIDE < width);
    }
    __asm__ volatile("tilerelease");
}

/* Vectors take what fills no register: the last of the depth, and the last rows. */
APART void multiply(Product product, int panel_width) {
    assert(product.paired && product.a_column == 1);
    Product whole = product, deeper = product, below = product;
    whole.depth -= product.depth % SIDE;
    whole.rows = whole.depth ? product.rows - product.rows % SIDE : 0;
    if (whole.rows)
        multiply_on_amx(&whole, panel_width);
    deeper.a += whole.depth;
    deeper.b += whole.depth * product.b_row;
    deeper.depth -= whole.depth;
    deeper.rows = deeper.depth ? whole.rows : 0;
    deeper.add = true;
    below.a += whole.rows * product.a_row;
    below.c += whole.rows * product.c_row;
    below.rows -= whole.rows;
    ROLLED
    for (int i = 0; i < 2; i++)
        multiply_panel(i ? below : deeper, panel_width, true);
}
