/* A run's metrics, in memory that does not grow with their number. */
#pragma once

#include "base/error.h"
#include "study/report/lists.h"
#include "tasks/task.h"

#include <math.h>

/* A field of a stored record, such as an event or a result: NULL or NaN if it has no such value. */
static inline const char *text_at(const json_t *record, const char *field) {
    return json_string_value(json_object_get(record, field));
}

static inline double number_at(const json_t *record, const char *field) {
    const json_t *value = json_object_get(record, field);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

enum { MAX_CURVE_POINTS = 256 };

/* One field of one kind of event, over the epochs. In a long run each point is a mean of several.
 */
typedef struct {
    const char *stats; /* of evaluations; "" for training steps */
    const char *field;
    Numbers epochs, values;
    long span, filled; /* lines in each point, and so far in the last one */
} Curve;

typedef struct {
    Curve *curves;
    int count;
    json_t *last;   /* event; or NULL */
    json_t *latest; /* an array of the last evaluation's events, one for each kind of statistics */
    json_t *best;   /* of the evaluations' first kind; the earliest of equals; or NULL */
    const ScoreColumn *best_by;
    bool has_auto_stats; /* then the evaluations are one curve, under the latest name */
} Events;

/* What it reads is in the arena. */
Status events_read(Events *events, const char *dir, const ScoreColumn *best_by, bool has_auto_stats,
                   Error *error);

/* Or NULL. */
const Curve *events_curve(const Events *events, const char *stats, const char *field);
/* The kind of statistics that is evaluated first, and so chooses best.h5. */
const char *events_first_stats(const Events *events);
