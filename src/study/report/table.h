/* A table with typed columns, which can be written as CSV or as HTML. It lives in the arena. */
#pragma once

#include "base/error.h"

#include <math.h>

/* It decides how a page shows a number. A CSV always has ten digits. */
typedef enum {
    UNIT_TEXT,
    UNIT_COUNT,
    UNIT_EPOCHS,
    UNIT_SECONDS,
    UNIT_PERCENT,
    UNIT_POINTS, /* a difference of percentages, with its sign */
    UNIT_NONE,   /* such as a loss */
} Unit;

typedef struct {
    const char *name; /* in a CSV */
    Unit unit;
    const char *title; /* on a page; if NULL, the name in words */
    bool has_spread;   /* "mean ± std" on a page, and NAME_mean and NAME_std in a CSV */
} Column;

/* An empty cell has a NULL text and a number that is not finite. */
typedef struct {
    Column column;
    const char *text;
    double number, spread;
} Cell;

typedef struct {
    Cell *cells;
    int count;
} Row;

/* Every row has the same columns, in the same order. */
typedef struct {
    Row *rows;
    int count;
} Table;

/* The mean and the sample standard deviation of the numbers added. It starts zeroed. */
typedef struct {
    double count, mean, squares;
} Spread;

void spread_add(Spread *spread, double value); /* it ignores NaN */
static inline double spread_mean(Spread spread) {
    return spread.count ? spread.mean : NAN;
}
static inline double spread_std(Spread spread) {
    return spread.count > 1 ? sqrt(spread.squares / (spread.count - 1)) : NAN;
}

/* The new row is valid until the next is added. */
Row *table_add_row(Table *table);
void row_add_text(Row *row, const char *name, const char *title, const char *text);
void row_add_number(Row *row, Column column, double number);
void row_add_spread(Row *row, Column column, Spread spread);

Status table_write_csv(Table table, const char *path, Error *error);
