/* The figures of a sweep. Each row of the summary is one point: rows are never merged. */
#include "core/memory.h"
#include "io/text.h"
#include "study/report/figure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* As papers have them. Anything else is shown as the config has it. */
static const char *const AXIS_TITLES[][2] = {
    {"batch.per_device", "Images per device"},
    {"batch.devices", "Devices"},
    {"batch.accumulate", "Accumulated micro-batches"},
    {"norm_batch", "Norm batch (images that share statistics)"},
    {"step_batch", "Step batch (images per update)"},
    {"optim.lr", "Learning rate"},
    {NULL, NULL},
};
static const char *const NORM_TITLES[][2] = {
    {"batch", "BatchNorm"},       {"sync", "SyncBN"},
    {"group", "GroupNorm"},       {"layer", "LayerNorm"},
    {"instance", "InstanceNorm"}, {"rms", "RMSNorm"},
    {"renorm", "Batch Renorm"},   {"frozen", "Frozen BatchNorm"},
    {"none", "No norm"},          {NULL, NULL},
};

static const char *title_of(const char *const titles[][2], const char *name) {
    for (; titles[0][0]; titles++)
        if (strcmp(titles[0][0], name) == 0)
            return titles[0][1];
    return name;
}

typedef struct {
    const json_t *axes;
    const char *x;  /* a column; "" if nothing varies */
    bool numeric;   /* else x has categories */
    json_t *series; /* the keys that always tell series apart */
    json_t *with_x; /* the keys that a category's name also shows */
    Figure *figure;
} Chart;

/* NaN where the row has none. */
static double number_at(const json_t *row, const char *column) {
    const json_t *value = json_object_get(row, column);
    if (!json_is_string(value))
        return json_is_number(value) ? json_number_value(value) : NAN;
    char *end;
    double number = strtod(json_string_value(value), &end);
    return end != json_string_value(value) && !*end && isfinite(number) ? number : NAN;
}

static bool is_numeric(const json_t *rows, const char *column) {
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (isnan(number_at(json_array_get(rows, i), column)))
            return false;
    return true;
}

typedef struct {
    bool varies, has_gaps;
} Variety;

static Variety variety_of(const json_t *rows, const char *column) {
    json_t *parts = split_by(rows, column);
    Variety variety = {json_object_size(parts) > 1, json_object_get(parts, "null") != NULL};
    json_decref(parts);
    return variety;
}

/* Images a device if they vary, then any other number, then any setting that every run has. */
static const char *choose_x(const Chart *chart, const json_t *rows) {
    const char *best = "";
    int best_merit = 0;
    for (size_t i = 0; i < json_array_size(chart->axes); i++) {
        const json_t *axis = json_array_get(chart->axes, i);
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
    Chart chart = {.axes = data->axes, .series = json_array(), .with_x = json_array()};
    if (json_is_string(series))
        json_array_append(chart.series, series);
    json_array_extend(chart.series, series);
    chart.x = json_string_value(json_object_get(wishes, "x"));
    if (!chart.x)
        chart.x = choose_x(&chart, rows);
    chart.numeric = is_numeric(rows, chart.x);
    size_t index;
    json_array_foreach (data->axes, index, axis) {
        const char *key = json_string_value(axis);
        Variety variety = variety_of(rows, key);
        if (!variety.varies || !strcmp(key, chart.x) || list_has(chart.series, axis))
            continue;
        if (!strcmp(key, "norm.type")) /* a line must not join different norms */
            json_array_insert(chart.series, 0, axis);
        else if (variety.has_gaps && !chart.numeric)
            json_array_append(chart.with_x, axis);
    }
    return chart;
}

/* Adds the row's setting, if it has one, to a label. */
static void add_setting(char **label, const json_t *row, const char *key) {
    const json_t *value = json_object_get(row, key);
    const char *text = json_string_value(value), *comma = **label ? ", " : "";
    if (json_is_number(value))
        text_append(label, "%s%s = %g", comma, key, json_number_value(value));
    else if (text && !strcmp(key, "norm.type"))
        text_append(label, "%s%s", comma, title_of(NORM_TITLES, text));
    else if (text)
        text_append(label, "%s%s = %s", comma, key, text);
}

static void add_settings(char **label, const json_t *row, const json_t *keys) {
    for (size_t i = 0; i < json_array_size(keys); i++)
        add_setting(label, row, json_string_value(json_array_get(keys, i)));
}

static double category_of(const Chart *chart, const json_t *row) {
    char *label = format_text("%s", "");
    add_setting(&label, row, chart->x);
    add_settings(&label, row, chart->with_x);
    if (!*label && *chart->x)
        text_append(&label, "does not apply");
    Strings *names = &chart->figure->categories;
    if (strings_find(names, label) < 0)
        strings_append(names, label);
    int index = strings_find(names, label);
    free(label);
    return index;
}

static size_t count_values(const json_t *rows, const char *column) {
    json_t *parts = split_by(rows, column);
    size_t count = json_object_size(parts);
    json_decref(parts);
    return count;
}

/* The key that parts the most rows that share a place on the axis, or NULL if none does. */
static const char *choose_further_key(const Chart *chart, const json_t *rows) {
    const char *best = NULL, *value;
    size_t most = count_values(rows, "place");
    for (size_t i = 0; i < json_array_size(chart->axes); i++) {
        const char *key = json_string_value(json_array_get(chart->axes, i));
        json_t *parts = split_by(rows, key), *part;
        size_t places = 0;
        json_object_foreach (parts, value, part)
            places += count_values(part, "place");
        json_decref(parts);
        if (places > most) {
            best = key;
            most = places;
        }
    }
    return best;
}

/* Splits the rows into series until none has two points in one place. */
static void add_series(const Chart *chart, const json_t *rows, const char *label) {
    const char *key = choose_further_key(chart, rows), *value;
    json_t *parts = key ? split_by(rows, key) : NULL, *part;
    json_object_foreach (parts, value, part) {
        char *longer = format_text("%s", label);
        add_setting(&longer, json_array_get(part, 0), key);
        add_series(chart, part, longer);
        free(longer);
    }
    json_decref(parts);
    for (size_t i = 0; !key && i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        Point point = {number_at(row, "place"), number_at(row, "error"), number_at(row, "spread")};
        figure_add(chart->figure, label, point);
    }
}

/* A copy of the row with its "place", "error", "spread" and "label", or NULL without the score. */
static json_t *place_row(const Chart *chart, json_t *row, bool training) {
    double score = number_at(row, training ? "train_top1_mean" : "top1_mean");
    json_t *spread = json_object_get(row, training ? "train_top1_std" : "top1_std");
    if (isnan(score))
        return NULL;
    char *label = format_text("%s", "");
    add_settings(&label, row, chart->series);
    if (!training)
        label_add_statistics(&label, row);
    double place = chart->numeric ? number_at(row, chart->x) : category_of(chart, row);
    json_t *copy = json_pack("{s:f, s:f, s:f, s:s}", "place", place, "error", 100 - score, "spread",
                             json_number_value(spread), "label", label);
    json_object_update(copy, row);
    free(label);
    return copy;
}

/* The usual statistics come first, so that a series looks the same in both figures. */
static json_t *place_rows(const Chart *chart, const json_t *summary, bool training) {
    json_t *usual = json_array(), *others = json_array(), *row;
    size_t index;
    json_array_foreach (summary, index, row) {
        json_array_append_new(training || has_text(row, "stats", "running") ? usual : others,
                              place_row(chart, row, training));
    }
    json_array_extend(usual, others);
    json_decref(others);
    return usual;
}

static void name_unnamed_series(Figure *figure, const char *name) {
    for (int i = 0; figure->count > 1 && i < figure->count; i++)
        if (!*figure->series[i].label)
            text_append(&figure->series[i].label, "%s", name);
}

static void fill_figure(Figure *figure, Chart *chart, const json_t *summary, bool training) {
    chart->figure = figure;
    figure->x_label = title_of(AXIS_TITLES, chart->x);
    figure->x_kind = chart->numeric ? AXIS_SIZES : AXIS_CATEGORIES;
    figure->y_may_be_log = true;
    json_t *rows = place_rows(chart, summary, training), *parts = split_by(rows, "label"), *part;
    const char *key;
    json_object_foreach (parts, key, part) {
        add_series(chart, part,
                   json_string_value(json_object_get(json_array_get(part, 0), "label")));
    }
    bool compares_kinds = !training && count_values(summary, "stats") > 1;
    name_unnamed_series(figure, compares_kinds ? "running statistics" : "default");
    json_decref(parts);
    json_decref(rows);
}

void sweep_figures(Figure *figures, const ReportData *data, json_t *summary) {
    Chart chart = plan_chart(data, summary);
    figures[0] = (Figure){.name = "error",
                          .caption = "Error on the validation set at the end of training: the "
                                     "mean and standard deviation over the finished seeds.",
                          .y_label = "Validation top-1 error (%)"};
    fill_figure(&figures[0], &chart, summary, false);
    figures[1] = (Figure){.name = "training_error",
                          .caption = "Error on the last training batches, with their own "
                                     "statistics and augmentation.",
                          .y_label = "Training top-1 error (%)"};
    fill_figure(&figures[1], &chart, summary, true);
    json_decref(chart.series);
    json_decref(chart.with_x);
}
