/* The figures of a sweep. Each row of the summary is one point: rows are never merged. */
#include "base/memory.h"
#include "base/text.h"
#include "study/report/figures/figure.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const ReportData *data;
    const char *x;  /* a column; "" if nothing varies */
    bool numeric;   /* else x has categories */
    bool has_norms; /* norm.type varies */
    json_t *series; /* the keys that always tell series apart */
    json_t *with_x; /* the keys that a category's name also shows */
} Chart;

/* A setting is a text. NaN where it is no number. */
static double size_at(const json_t *row, const char *column) {
    const char *text = text_at(row, column);
    if (!text)
        return number_at(row, column);
    char *end;
    double number = strtod(text, &end);
    return end != text && !*end && isfinite(number) ? number : NAN;
}

static bool is_numeric(const json_t *rows, const char *column) {
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (isnan(size_at(json_array_get(rows, i), column)))
            return false;
    return true;
}

typedef struct {
    bool varies, has_gaps, is_flag;
} Variety;

static Variety variety_of(const json_t *rows, const char *column) {
    json_t *parts = split_by(rows, column);
    Variety variety = {json_object_size(parts) > 1, json_object_get(parts, "null") != NULL,
                       json_object_get(parts, "\"true\"") != NULL};
    json_decref(parts);
    return variety;
}

/* Images a device if they vary, then any other number, then any setting that every run has. */
static const char *choose_x(const Chart *chart, const json_t *rows) {
    const char *best = "";
    int best_merit = 0;
    for (size_t i = 0; i < json_array_size(chart->data->axes); i++) {
        const json_t *axis = json_array_get(chart->data->axes, i);
        const char *key = json_string_value(axis);
        Variety variety = variety_of(rows, key);
        int merit =
            is_numeric(rows, key) ? 3 + !strcmp(key, "batch.per_device") : 2 - variety.has_gaps;
        if (variety.varies && !list_has(chart->series, axis) && merit > best_merit) {
            best = key;
            best_merit = merit;
        }
    }
    return best;
}

static Chart plan_chart(const ReportData *data, const json_t *rows) {
    json_t *wishes = json_object_get(data->plan, "report"), *axis;
    json_t *series = json_object_get(wishes, "series");
    Chart chart = {data, text_at(wishes, "x"), .has_norms = variety_of(rows, "norm.type").varies,
                   .series = json_array(), .with_x = json_array()};
    if (json_is_string(series))
        json_array_append(chart.series, series);
    json_array_extend(chart.series, series);
    if (!chart.x)
        chart.x = choose_x(&chart, rows);
    chart.numeric = is_numeric(rows, chart.x);
    size_t index;
    json_array_foreach (data->axes, index, axis) {
        const char *key = json_string_value(axis);
        Variety variety = variety_of(rows, key);
        if (!variety.varies || !strcmp(key, chart.x) || list_has(chart.series, axis))
            continue;
        if (!strcmp(key, "norm.type") ||
            variety.is_flag) /* a line must not join different methods */
            json_array_append(chart.series, axis);
        else if (variety.has_gaps && !chart.numeric)
            json_array_append(chart.with_x, axis);
    }
    return chart;
}

static void chart_free(Chart *chart) {
    json_decref(chart->series);
    json_decref(chart->with_x);
}

/* Adds the row's setting, if it has one, to its "line" or its "place". */
static void name_setting(json_t *row, const char *part, const char *key) {
    json_t *value = json_object_get(row, key);
    if (value && !json_is_null(value))
        json_object_set(json_object_get(row, part), key, value);
}

static void name_settings(json_t *row, const char *part, const json_t *keys) {
    for (size_t i = 0; i < json_array_size(keys); i++)
        name_setting(row, part, json_string_value(json_array_get(keys, i)));
}

static void name_in_all(const json_t *rows, const char *key) {
    for (size_t i = 0; i < json_array_size(rows); i++)
        name_setting(json_array_get(rows, i), "line", key);
}

/* Down the side, the marker is the norm's and cannot also stand for a series. So there each point
 * has a row, with its whole name. */
static bool has_row_for_each_point(const Chart *chart) {
    return !chart->numeric && chart->has_norms;
}

/* The key that parts the most rows that share a place on the axis, or NULL if none does. Of equals
 * the optimiser's come last, since they are often only tuned to fit the others. */
static const char *choose_further_key(const Chart *chart, const json_t *rows) {
    const char *best = NULL, *value;
    size_t most = 2 * count_values(rows, "place") + 1;
    for (size_t i = 0; i < json_array_size(chart->data->axes); i++) {
        const char *key = json_string_value(json_array_get(chart->data->axes, i));
        json_t *parts = split_by(rows, key), *part;
        size_t merit = strncmp(key, "optim.", strlen("optim.")) != 0;
        json_object_foreach (parts, value, part)
            merit += 2 * count_values(part, "place");
        json_decref(parts);
        if (merit > most) {
            best = key;
            most = merit;
        }
    }
    return best;
}

/* Splits lines until none has two points in one place, and adds the keys that it took to `used`. */
static void tell_apart(const Chart *chart, const json_t *rows, json_t *used) {
    json_t *lines = split_by(rows, "line"), *line;
    const char *name;
    json_object_foreach (lines, name, line) {
        const char *key = choose_further_key(chart, line);
        if (!key)
            continue;
        name_in_all(line, key);
        json_object_set_new(used, key, json_true());
        tell_apart(chart, line, used);
    }
    json_decref(lines);
}

/* Or a reader could not tell which of its values the other lines have. */
static void name_in_other_lines(const Chart *chart, const json_t *rows, const char *key) {
    json_t *lines = split_by(rows, "line"), *line;
    const char *name;
    json_object_foreach (lines, name, line) {
        if (has_row_for_each_point(chart) || count_values(line, key) == 1)
            name_in_all(line, key);
    }
    json_decref(lines);
}

/* `auto` measures what the running statistics have yet to reach, so such cells share a line. */
static const char *stats_of_line(const json_t *row) {
    const char *stats = text_at(row, "stats");
    return stats && !has_auto_stats(json_array_get(json_object_get(row, "runs"), 0)) ? stats
                                                                                     : "running";
}

/* Copies of the rows, each with the settings of its "line" and of its "place" on the axis. Training
 * has only one row for each cell. */
static json_t *place_rows(const Chart *chart, const json_t *summary, bool training) {
    json_t *rows = json_array();
    bool names_stats = false;
    for (size_t i = 0; !training && i < json_array_size(summary); i++) {
        names_stats |= strcmp(stats_of_line(json_array_get(summary, i)), "running") != 0;
    }
    for (size_t i = 0; i < json_array_size(summary); i++) {
        if (training && !is_first_of_cell(summary, i))
            continue;
        json_t *row = json_pack("{s:{}, s:{}}", "line", "place");
        json_object_update(row, json_array_get(summary, i));
        name_settings(row, "line", chart->series);
        name_setting(row, "place", chart->x);
        name_settings(row, "place", chart->with_x);
        if (names_stats)
            json_object_set_new(json_object_get(row, "line"), STATISTICS,
                                json_string(stats_of_line(row)));
        json_array_append_new(rows, row);
    }
    json_t *used = json_object(), *value;
    tell_apart(chart, rows, used);
    const char *key;
    json_object_foreach (used, key, value)
        name_in_other_lines(chart, rows, key);
    json_decref(used);
    return rows;
}

static json_t *all_settings(const json_t *row) {
    json_t *settings = json_copy(json_object_get(row, "place"));
    json_object_update(settings, json_object_get(row, "line"));
    return settings;
}

json_t *sweep_row_settings(const ReportData *data, const json_t *summary) {
    Chart chart = plan_chart(data, summary);
    json_t *rows = place_rows(&chart, summary, false), *names = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_array_append_new(names, all_settings(json_array_get(rows, i)));
    json_decref(rows);
    chart_free(&chart);
    return names;
}

static double category_of(Figure *figure, const Chart *chart, const json_t *row) {
    json_t *settings =
        figure->rows_are_series ? all_settings(row) : json_incref(json_object_get(row, "place"));
    char *label = settings_in_words(settings, chart->data->runs);
    if (!*label && *chart->x)
        text_append(&label, "does not apply");
    if (strings_find(&figure->categories, label) < 0)
        strings_append(&figure->categories, label);
    int index = strings_find(&figure->categories, label);
    free(label);
    json_decref(settings);
    return index;
}

typedef enum { VALIDATION_ERROR, TRAINING_ERROR, DIFFERENCE } Measure;

/* Its y is NaN if the row has no such score. */
static Point measure_row(const json_t *row, const ScoreName *score, Measure measure) {
    if (measure == DIFFERENCE) {
        double mean = column_at(row, score->field, "diff");
        return (Point){0, mean, fmax(column_at(row, score->field, "diff_high") - mean, 0)};
    }
    char *field = format_text("%s%s", measure == TRAINING_ERROR ? "train_" : "", score->field);
    Point point = {0, as_plotted(score, column_at(row, field, "mean")),
                   fmax(column_at(row, field, "std"), 0)};
    free(field);
    return point;
}

static void fill_figure(Figure *figure, const Chart *chart, const json_t *summary,
                        Measure measure) {
    const ScoreName *score =
        measure == TRAINING_ERROR ? chart->data->training_score : chart->data->score;
    figure->x_label = key_in_words(chart->x);
    figure->x_kind = chart->numeric ? AXIS_SIZES : AXIS_CATEGORIES;
    figure->rows_are_series = has_row_for_each_point(chart);
    figure->is_difference = measure == DIFFERENCE;
    figure->y_may_be_log = !figure->is_difference && score->error_title;
    json_t *rows = place_rows(chart, summary, measure == TRAINING_ERROR), *row;
    size_t index;
    /* The first kind of statistics comes first, so that a series looks the same in every figure. */
    json_array_foreach (rows, index, row) {
        if (!figure->rows_are_series && is_first_of_cell(rows, index))
            figure_series(figure, json_object_get(row, "line"));
    }
    json_array_foreach (rows, index, row) {
        Point point = measure_row(row, score, measure);
        if (isnan(point.y))
            continue;
        point.x = chart->numeric ? size_at(row, chart->x) : category_of(figure, chart, row);
        json_t *line = figure->rows_are_series
                           ? json_pack("{s:O*}", "norm.type", json_object_get(row, "norm.type"))
                           : json_incref(json_object_get(row, "line"));
        figure_add(figure, line, point);
        json_decref(line);
    }
    json_decref(rows);
    figure_arrange(figure, chart->data);
}

void sweep_figures(Figure *figures, const ReportData *data, json_t *summary) {
    Chart chart = plan_chart(data, summary);
    const ScoreName *score = data->score;
    const char *title = plotted_title(score), *training_title = plotted_title(data->training_score);
    figures[0] = (Figure){"error",
                          .caption = format_text("Validation %s at the end of training: the mean "
                                                 "and standard deviation over the finished seeds.",
                                                 title),
                          .y_label = format_text("Validation %s (%%)", title)};
    fill_figure(&figures[0], &chart, summary, VALIDATION_ERROR);
    figures[1] = (Figure){
        "training_error",
        .caption = format_text(
            "The %s on the last training batches, with their own statistics and augmentation.",
            data->training_score == score ? "same" : training_title),
        .y_label = format_text("Training %s (%%)", training_title)};
    fill_figure(&figures[1], &chart, summary, TRAINING_ERROR);
    figures[2] = (Figure){
        "difference",
        .caption = capitalised(format_text("%s minus the baseline's with the same seed: the mean "
                                           "and its 95%% interval. Positive is better.",
                                           score->title)),
        .y_label = capitalised(format_text("%s − baseline (points)", score->title))};
    if (report_baseline(data, summary))
        fill_figure(&figures[2], &chart, summary, DIFFERENCE);
    chart_free(&chart);
    json_t *names = sweep_row_settings(data, summary);
    sweep_curves(&figures[FIRST_CURVES], data, summary, names);
    json_decref(names);
}
