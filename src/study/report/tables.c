/* results.csv and summary.csv. Scripts read them, so a further column goes at the end, and only in
 * the reports that need it. */
#include "base/memory.h"
#include "study/report/data.h"

#include <stdlib.h>
#include <string.h>

static const char *const PROGRESS[] = {"status", "step", "epoch", "seconds"};
static const char *const TRAINING[] = {"train_top1", "train_loss"};

static void put(json_t *row, const char *column, json_t *value) {
    json_object_set(row, column, value ? value : json_null());
}

static void put_joined(json_t *row, const char *first, const char *second, json_t *value) {
    char *column = format_text("%s_%s", first, second);
    put(row, column, value);
    free(column);
}

static void copy(json_t *row, const json_t *from, const char *const *columns, int count) {
    for (int i = 0; i < count; i++)
        put(row, columns[i], json_object_get(from, columns[i]));
}

static json_t *result_of(const json_t *run) {
    return json_object_get(run, "result");
}

static void put_settings(json_t *row, const ReportData *data, const json_t *run) {
    for (size_t i = 0; i < json_array_size(data->axes); i++) {
        const char *key = json_string_value(json_array_get(data->axes, i));
        put(row, key, json_object_get(json_object_get(run, "settings"), key));
    }
    const char *const sizes[] = {"step_batch", "norm_batch"};
    copy(row, json_object_get(run, sizes[0]) ? run : result_of(run), sizes, COUNT_OF(sizes));
}

/* The kinds of statistics that any of the runs was scored with, from its `first`th on. */
static json_t *kinds_of(const json_t *runs, size_t first) {
    json_t *kinds = json_array();
    for (size_t i = 0; i < json_array_size(runs); i++) {
        json_t *evaluations = json_object_get(result_of(json_array_get(runs, i)), "evaluations");
        for (size_t j = first; j < json_array_size(evaluations); j++) {
            json_t *kind = json_object_get(json_array_get(evaluations, j), "stats");
            if (json_is_string(kind) && !list_has(kinds, kind))
                json_array_append(kinds, kind);
        }
    }
    return kinds;
}

json_t *evaluation_of(const json_t *run, const json_t *kind) {
    size_t index;
    json_t *evaluation;
    json_array_foreach (json_object_get(result_of(run), "evaluations"), index, evaluation) {
        if (json_equal(json_object_get(evaluation, "stats"), kind) ||
            (json_is_string(kind) && strcmp(json_string_value(kind), "auto") == 0))
            return evaluation;
    }
    return NULL;
}

json_t *latest_scores(const ReportData *data, const json_t *run) {
    return text_at(result_of(run), "stats") ? NULL
                                            : json_array_get(events_of(data, run)->latest, 0);
}

static void put_latest(json_t *row, const ReportData *data, const json_t *latest) {
    put(row, "latest_epoch", json_object_get(latest, "epoch"));
    for (int i = 0; data->scores[i]; i++)
        put_joined(row, "latest", data->scores[i]->field,
                   json_object_get(latest, data->scores[i]->field));
}

static void put_best(json_t *row, const Events *events) {
    const char *field = events->best_by->field;
    json_object_set_new(row, "best_by", events->best ? json_string(field) : json_null());
    put(row, "best_epoch", json_object_get(events->best, "epoch"));
    put(row, "best_score", json_object_get(events->best, field));
}

static json_t *result_row(const ReportData *data, const json_t *run, const json_t *further_kinds) {
    json_t *row = json_object(), *result = result_of(run), *kind;
    put(row, "run", json_object_get(run, "dir"));
    put_settings(row, data, run);
    put(row, "seed", json_object_get(run, "seed"));
    copy(row, result, PROGRESS, COUNT_OF(PROGRESS));
    copy(row, result, TRAINING, COUNT_OF(TRAINING));
    put(row, "stats", json_object_get(result, "stats"));
    for (int i = 0; data->scores[i]; i++)
        copy(row, result, &data->scores[i]->field, 1);
    put(row, "count", json_object_get(result, "count"));
    size_t index;
    json_array_foreach (further_kinds, index, kind) {
        for (int i = 0; data->scores[i]; i++)
            put_joined(row, data->scores[i]->field, json_string_value(kind),
                       json_object_get(evaluation_of(run, kind), data->scores[i]->field));
    }
    return row;
}

json_t *report_results(const ReportData *data) {
    json_t *table = json_array(), *further_kinds = kinds_of(data->runs, 1), *run;
    bool has_latest = false;
    size_t index;
    json_array_foreach (data->runs, index, run)
        has_latest |= latest_scores(data, run) != NULL;
    json_array_foreach (data->runs, index, run) {
        json_t *row = result_row(data, run, further_kinds);
        if (data->kind == REPORT_COMPARISON)
            put_best(row, events_of(data, run));
        if (has_latest)
            put_latest(row, data, latest_scores(data, run));
        json_array_append_new(table, row);
    }
    json_decref(further_kinds);
    return table;
}

/* The mean and the sample standard deviation of `name` among the objects that have it. */
static void put_spread(json_t *row, const char *name, const json_t *objects) {
    Spread spread = {0};
    for (size_t i = 0; i < json_array_size(objects); i++)
        spread_add(&spread, number_at(json_array_get(objects, i), name));
    column_set(row, name, "mean", spread.count ? spread.mean : NAN);
    column_set(row, name, "std", spread_std(spread));
}

/* `kind` is NULL for seeds that have no evaluation. */
static json_t *summary_row(const ReportData *data, json_t *seeds, json_t *kind) {
    json_t *row = json_pack("{s:O, s:[]}", "runs", seeds, "finished"), *results = json_array(),
           *evaluations = json_array(), *run;
    json_int_t diverged = 0, unfinished = 0;
    size_t index;
    json_array_foreach (seeds, index, run) {
        bool finished = has_text(result_of(run), "status", "finished");
        if (finished && (!kind || evaluation_of(run, kind))) {
            json_array_append(json_object_get(row, "finished"), run);
            json_array_append(results, result_of(run));
            json_array_append(evaluations, evaluation_of(run, kind));
        }
        diverged += has_text(result_of(run), "status", "diverged");
        unfinished += !finished && !has_text(result_of(run), "status", "diverged");
    }
    put_settings(row, data, json_array_get(seeds, 0));
    put(row, "stats", kind);
    json_object_set_new(row, "count", json_integer((json_int_t)json_array_size(results)));
    json_object_set_new(row, "diverged", json_integer(diverged));
    json_object_set_new(row, "unfinished", json_integer(unfinished));
    for (int i = 0; data->scores[i]; i++)
        put_spread(row, data->scores[i]->field, evaluations);
    for (int i = 0; i < COUNT_OF(TRAINING); i++)
        put_spread(row, TRAINING[i], results);
    json_decref(results);
    json_decref(evaluations);
    return row;
}

static bool all_have_auto_stats(const json_t *runs) {
    for (size_t i = 0; i < json_array_size(runs); i++)
        if (json_object_get(json_array_get(runs, i), "config") &&
            !has_auto_stats(json_array_get(runs, i)))
            return false;
    return has_auto_stats(json_array_get(runs, 0));
}

json_t *report_summary(const ReportData *data) {
    json_t *table = json_array(), *groups = split_by(data->runs, "settings"), *seeds;
    const char *key;
    json_object_foreach (groups, key, seeds) {
        json_t *kinds = kinds_of(seeds, 0);
        /* With train.patience, one seed may end before its running statistics have settled. */
        if (json_array_size(kinds) > 1 && all_have_auto_stats(seeds)) {
            json_decref(kinds);
            kinds = json_pack("[s]", "auto");
        }
        for (size_t i = 0; i == 0 || i < json_array_size(kinds); i++)
            json_array_append_new(table, summary_row(data, seeds, json_array_get(kinds, i)));
        json_decref(kinds);
    }
    json_decref(groups);
    const json_t *baseline = report_baseline(data, table);
    if (baseline)
        report_add_differences(table, data, baseline);
    return table;
}
