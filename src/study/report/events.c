#include "study/report/events.h"

#include "base/memory.h"
#include "io/metrics.h"
#include "io/run_state.h"

#include <string.h>

enum { MAX_CURVES = 128, MAX_KINDS = 8 }; /* far more than a run writes */
enum { SMOOTH_POINTS = 40 };

const Curve *events_curve(const Events *events, const char *stats, const char *field) {
    for (int i = 0; i < events->count; i++)
        if (!strcmp(events->curves[i].field, field) && !strcmp(events->curves[i].stats, stats))
            return &events->curves[i];
    return NULL;
}

static const char *stats_of(const json_t *evaluation) {
    const char *stats = text_at(evaluation, "stats");
    return stats ? stats : "running";
}

const char *events_first_stats(const Events *events) {
    return stats_of(json_array_get(events->latest, 0));
}

static void average_pairs(Numbers *numbers) {
    numbers->count /= 2;
    for (size_t i = 0; i < (size_t)numbers->count; i++)
        numbers->values[i] = numbers->values[2 * i] / 2 + numbers->values[2 * i + 1] / 2;
}

static void average_into_last(Numbers *numbers, double value, long count) {
    double *mean = &numbers->values[numbers->count - 1];
    *mean += value / count - *mean / count;
}

static void extend(Curve *curve, double epoch, double value) {
    if (curve->filled < curve->span) {
        average_into_last(&curve->epochs, epoch, ++curve->filled);
        average_into_last(&curve->values, value, curve->filled);
        return;
    }
    if (curve->epochs.count == MAX_CURVE_POINTS) {
        average_pairs(&curve->epochs);
        average_pairs(&curve->values);
        curve->span *= 2;
    }
    numbers_append(&curve->epochs, epoch);
    numbers_append(&curve->values, value);
    curve->filled = 1;
}

static void add_value(Events *events, const char *stats, const char *field, double epoch,
                      double value) {
    const Curve *known = events_curve(events, stats, field);
    int index = known ? (int)(known - events->curves) : events->count;
    if (index == MAX_CURVES)
        return;
    if (!known) {
        events->curves = list_with_room(events->curves, events->count++, sizeof(Curve));
        events->curves[index] =
            (Curve){arena_text("%s", stats), arena_text("%s", field), .span = 1, .filled = 1};
    }
    extend(&events->curves[index], epoch, value);
}

static void replace(json_t **kept, json_t *event) {
    json_decref(*kept);
    *kept = json_incref(event);
}

static void rename_curves(Events *events, const char *old_stats, const char *stats) {
    for (Curve *curve = events->curves; curve < events->curves + events->count; curve++)
        if (strcmp(curve->stats, old_stats) == 0 && !events_curve(events, stats, curve->field))
            curve->stats = arena_text("%s", stats);
}

static void note_evaluation(Events *events, json_t *event) {
    const ScoreColumn *by = events->best_by;
    if (number_at(event, "step") != number_at(json_array_get(events->latest, 0), "step")) {
        if (events->has_auto_stats && events->count)
            rename_curves(events, events_first_stats(events), stats_of(event));
        json_array_clear(events->latest);
        double score = number_at(event, by->field), best = number_at(events->best, by->field);
        if (!isnan(score) && (isnan(best) || (by->lower_is_better ? score < best : score > best)))
            replace(&events->best, event);
    }
    if (json_array_size(events->latest) < MAX_KINDS)
        json_array_append(events->latest, event);
}

static void add_event(void *context, json_t *event, long end) {
    (void)end;
    Events *events = context;
    bool is_evaluation = same_text(text_at(event, "event"), "eval");
    double epoch = number_at(event, "epoch");
    replace(&events->last, event);
    if (is_evaluation)
        note_evaluation(events, event);
    if (isnan(epoch) || !(is_evaluation || same_text(text_at(event, "event"), "step")))
        return;
    const char *field;
    json_t *value;
    json_object_foreach (event, field, value) {
        if (json_is_number(value) && strcmp(field, "step") != 0 && strcmp(field, "epoch") != 0)
            add_value(events, is_evaluation ? stats_of(event) : "", field, epoch,
                      json_number_value(value));
    }
}

/* The scores of a few steps are too noisy for one line to be told from another. */
static void smooth(Curve *curve) {
    int count = curve->epochs.count, shares = min_int(count, SMOOTH_POINTS);
    Numbers epochs = {0}, values = {0};
    for (int share = 0; share < shares; share++) {
        double lines = 0, epoch = 0, value = 0;
        for (int i = share_start(count, share, shares); i < share_start(count, share + 1, shares);
             i++) {
            double own = (double)(i == count - 1 ? curve->filled : curve->span);
            lines += own;
            epoch += own * curve->epochs.values[i];
            value += own * curve->values.values[i];
        }
        numbers_append(&epochs, epoch / lines);
        numbers_append(&values, value / lines);
    }
    numbers_free(&curve->epochs);
    numbers_free(&curve->values);
    curve->epochs = epochs;
    curve->values = values;
}

Status events_read(Events *events, const char *dir, const ScoreColumn *best_by, bool has_auto_stats,
                   Error *error) {
    *events =
        (Events){.latest = json_array(), .best_by = best_by, .has_auto_stats = has_auto_stats};
    Status status =
        metrics_visit(arena_keep(run_file_path(dir, FILE_METRICS)), add_event, events, error);
    for (int i = 0; i < events->count; i++) {
        Curve *curve = &events->curves[i];
        if (!*curve->stats && strcmp(curve->field, "lr") != 0)
            smooth(curve);
        arena_keep(curve->epochs.values);
        arena_keep(curve->values.values);
    }
    arena_keep_json(events->last);
    arena_keep_json(events->latest);
    arena_keep_json(events->best);
    return status;
}
