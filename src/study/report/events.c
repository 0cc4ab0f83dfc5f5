/* A run's metrics.jsonl, as curves and as its best and latest evaluations. */
#include "io/run_state.h"
#include "study/report/data.h"

enum { MAX_CURVES = 128, MAX_KINDS = 8 }; /* far more than a run writes */
/* The scores of a few steps are too noisy for one line to be told from another. */
enum { MAX_POINTS = 256, MAX_NOISY_POINTS = 64 };

static const char *stats_of(const json_t *evaluation) {
    return text_at(evaluation, "stats") ? text_at(evaluation, "stats") : "running";
}

const char *first_stats(const ReportRun *run) {
    return stats_of(json_array_get(run->latest, 0));
}

static Curve *find_curve(const ReportRun *run, const char *stats, const char *field) {
    EACH (curve, run->curves)
        if (same_text(curve->field, field) && same_text(curve->stats, stats))
            return curve;
    return NULL;
}

Points curve_of(const ReportRun *run, const char *stats, const char *field) {
    if (run->has_auto_stats && !same_text(stats, TRAINING))
        stats = "auto";
    const Curve *curve = find_curve(run, stats ? stats : first_stats(run), field);
    return curve ? curve->points : (Points){0};
}

/* The mean of `count` points, of which `mean` is that of all but the `last`. */
static Point mean_with(Point mean, Point last, long count) {
    return (Point){mean.x + (last.x / count - mean.x / count),
                   mean.y + (last.y / count - mean.y / count), 0};
}

/* A full curve is halved, by averaging pairs of points. */
static void extend(Curve *curve, Point point) {
    Points *points = &curve->points;
    if (curve->filled < curve->span) {
        LAST(*points) = mean_with(LAST(*points), point, ++curve->filled);
        return;
    }
    bool is_noisy = same_text(curve->stats, TRAINING) && !same_text(curve->field, "lr");
    if (points->count == (is_noisy ? MAX_NOISY_POINTS : MAX_POINTS)) {
        points->count /= 2;
        for (size_t i = 0; i < (size_t)points->count; i++)
            points->items[i] = mean_with(points->items[2 * i], points->items[2 * i + 1], 2);
        curve->span *= 2;
    }
    APPEND(points, point);
    curve->filled = 1;
}

/* Returns the kind of statistics of its curves. */
static const char *note_evaluation(ReportRun *run, json_t *event) {
    const ScoreColumn *by = run->best_by;
    bool is_first = number_at(event, "step") != number_at(json_array_get(run->latest, 0), "step");
    double score = number_at(event, by->field), best = number_at(run->best, by->field);
    if (is_first)
        json_array_clear(run->latest);
    if (is_first && !isnan(score) &&
        (isnan(best) || (by->lower_is_better ? score < best : score > best))) {
        json_decref(run->best);
        run->best = json_incref(event);
    }
    if (json_array_size(run->latest) < MAX_KINDS)
        json_array_append(run->latest, event);
    return is_first && run->has_auto_stats ? "auto" : stats_of(event);
}

static void add_event(void *context, json_t *event, long end) {
    (void)end;
    ReportRun *run = context;
    run->step = number_at(event, "step");
    run->epoch = number_at(event, "epoch");
    bool is_evaluation = same_text(text_at(event, "event"), "eval");
    const char *stats = is_evaluation ? note_evaluation(run, event) : TRAINING, *field;
    if (isnan(run->epoch) || !(is_evaluation || same_text(text_at(event, "event"), "step")))
        return;
    json_t *value;
    json_object_foreach (event, field, value) {
        if (!json_is_number(value) || same_text(field, "step") || same_text(field, "epoch"))
            continue;
        if (!find_curve(run, stats, field) && run->curves.count < MAX_CURVES)
            APPEND(&run->curves, (Curve){arena_text("%s", stats), arena_text("%s", field),
                                         .span = 1, .filled = 1});
        Curve *curve = find_curve(run, stats, field);
        if (curve)
            extend(curve, (Point){run->epoch, json_number_value(value), 0});
    }
}

Status events_read(ReportRun *run, const char *dir, Error *error) {
    run->step = run->epoch = NAN;
    run->latest = arena_keep_json(json_array());
    Status status =
        metrics_visit(arena_keep(run_file_path(dir, FILE_METRICS)), add_event, run, error);
    arena_keep_json(run->best);
    return status;
}
