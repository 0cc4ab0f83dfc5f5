/* A report's tables are JSON arrays of objects with the same keys. A value that does not exist is
 * null. A row may also carry lists and objects, which are no columns. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <math.h>

static inline bool is_column(const json_t *value) {
    return !json_is_array(value) && !json_is_object(value);
}

/* Lists of the rows that have the same value in `column`, in order, keyed by that value as JSON. */
json_t *split_by(const json_t *rows, const char *column);
size_t count_values(const json_t *rows, const char *column);

Status report_write_csv(json_t *table, const char *path, Error *error);

/* The mean and the sample standard deviation of the numbers added. It starts zeroed. */
typedef struct {
    double count, mean, squares;
} Spread;

void spread_add(Spread *spread, double value); /* it ignores NaN */
static inline double spread_std(Spread spread) {
    return spread.count > 1 ? sqrt(spread.squares / (spread.count - 1)) : NAN;
}

/* What `object` has under `key`: NULL or NaN if that is no text, or no number. */
const char *text_at(const json_t *object, const char *key);
double number_at(const json_t *object, const char *key);
/* The same for the column FIELD_SUFFIX, such as top1_mean. NaN is stored as null. */
double column_at(const json_t *row, const char *field, const char *suffix);
void column_set(json_t *row, const char *field, const char *suffix, double value);

bool has_text(const json_t *object, const char *key, const char *text);
bool list_has(const json_t *list, const json_t *value);
