/* The figures of a sweep. Each row of the summary is one point: rows are never merged. */
#include "study/report/figures/figure.h"

#include <stdlib.h>
#include <string.h>

/* A row of the summary, and where the figure puts it. */
typedef struct {
    const SummaryRow *row;
    Settings values; /* its settings and its batch sizes */
    Settings line;   /* those that its series is named by */
    Settings place;  /* those that give its place on the axis */
} Mark;

typedef struct {
    Mark *items;
    int count;
} Marks;

typedef struct {
    const ReportData *data;
    Summary summary;
    Marks marks;   /* of every row, before they are placed */
    const char *x; /* a key or a batch size; "" if nothing varies */
    bool numeric;  /* else x has categories */
    /* With categories, the marker is the norm's and cannot also stand for a series. So if the norm
     * varies, each point has a row of the figure, with its whole name. */
    bool has_row_for_each_point;
    Texts series;  /* the keys that always tell series apart */
    Texts placing; /* x, and the keys that a category's name also shows */
} Chart;

/* NaN if the value is no number. */
static double size_of(const char *value) {
    char *end = NULL;
    double number = value ? strtod(value, &end) : NAN;
    return isfinite(number) && end != value && !*end ? number : NAN;
}

/* The different values of a key, with NULL for the rows that lack it. */
static Texts values_of(Marks marks, const char *key) {
    Texts values = {0};
    for (int i = 0; i < marks.count; i++)
        texts_add(&values, setting_of(marks.items[i].values, key));
    return values;
}

static bool are_numbers(Texts values) {
    for (int i = 0; i < values.count; i++)
        if (isnan(size_of(values.items[i])))
            return false;
    return true;
}

/* Images per device if they vary, then any other number, then any setting that every run has. */
static const char *choose_x(const ReportData *data, Marks marks) {
    const char *best = "";
    for (int i = 0, best_merit = 0; i < data->axes.count; i++) {
        const char *key = data->axes.items[i];
        Texts values = values_of(marks, key);
        int merit = are_numbers(values) ? 3 + same_text(key, "batch.per_device")
                                        : 2 - texts_have(values, NULL);
        if (values.count > 1 && !texts_have(data->series, key) && merit > best_merit) {
            best = key;
            best_merit = merit;
        }
    }
    return best;
}

static Settings with_size(Settings settings, const char *key, double size) {
    return settings_with(settings, key, isnan(size) ? NULL : arena_text("%.10g", size));
}

static Chart plan_chart(const ReportData *data, Summary summary) {
    Marks marks = {arena_allocate(summary.count, sizeof(Mark)), summary.count};
    for (int i = 0; i < summary.count; i++) {
        const ReportRun *run = summary.rows[i].runs.items[0];
        Settings values = with_size(run->settings, "step_batch", run->step_batch);
        marks.items[i] =
            (Mark){&summary.rows[i], .values = with_size(values, "norm_batch", run->norm_batch)};
    }
    Chart chart = {data, summary, marks, .x = data->x ? data->x : choose_x(data, marks)};
    chart.numeric = are_numbers(values_of(marks, chart.x));
    chart.has_row_for_each_point = !chart.numeric && values_of(marks, "norm.type").count > 1;
    for (int i = 0; i < data->series.count; i++)
        texts_add(&chart.series, data->series.items[i]);
    texts_add(&chart.placing, chart.x);
    for (int i = 0; i < data->axes.count; i++) {
        const char *key = data->axes.items[i];
        Texts values = values_of(marks, key);
        if (values.count == 1 || same_text(key, chart.x) || texts_have(chart.series, key))
            continue;
        /* A line must not join different methods. */
        if (same_text(key, "norm.type") || texts_have(values, "true"))
            texts_add(&chart.series, key);
        else if (texts_have(values, NULL) && !chart.numeric)
            texts_add(&chart.placing, key);
    }
    return chart;
}

/* How many different pairs there are of a place and a value of the key, which may be NULL. */
static int count_places(Marks marks, const char *key) {
    int count = 0;
    for (const Mark *mark = marks.items; mark < marks.items + marks.count; mark++) {
        const Mark *first = marks.items;
        while (!settings_equal(first->place, mark->place) ||
               !setting_is(first->values, key, setting_of(mark->values, key)))
            first++;
        count += first == mark;
    }
    return count;
}

/* The key that separates the most marks that share a place, or NULL if none does. Among equals the
 * optimiser's keys come last, since they are often only tuned to fit the others. */
static const char *choose_further_key(Texts axes, Marks line) {
    const char *best = NULL;
    for (int i = 0, most = 2 * count_places(line, NULL) + 1; i < axes.count; i++) {
        const char *key = axes.items[i];
        int merit = 2 * count_places(line, key) + (strncmp(key, "optim.", strlen("optim.")) != 0);
        if (merit > most) {
            best = key;
            most = merit;
        }
    }
    return best;
}

static bool share_line(const void *a, const void *b) {
    return settings_equal(((const Mark *)a)->line, ((const Mark *)b)->line);
}

/* Takes the first mark's line out of `rest`. It reorders the marks, but not those of one line. */
static Marks take_line(Marks *rest) {
    Marks line = {rest->items, list_gather(rest->items, rest->count, sizeof(Mark), share_line)};
    *rest = (Marks){rest->items + line.count, rest->count - line.count};
    return line;
}

static void name_in_line(Marks line, const char *key) {
    for (Mark *mark = line.items; mark < line.items + line.count; mark++)
        mark->line = settings_with(mark->line, key, setting_of(mark->values, key));
}

/* Splits lines until none has two points in one place, and adds the keys that it took to `used`. */
static void tell_apart(Texts axes, Marks rest, Texts *used) {
    while (rest.count) {
        Marks line = take_line(&rest);
        const char *key = choose_further_key(axes, line);
        if (!key)
            continue;
        name_in_line(line, key);
        texts_add(used, key);
        tell_apart(axes, line, used);
    }
}

/* Without this, a reader could not tell which of the key's values the other lines have. */
static void name_in_other_lines(const Chart *chart, Marks rest, const char *key) {
    while (rest.count) {
        Marks line = take_line(&rest);
        if (chart->has_row_for_each_point || values_of(line, key).count == 1)
            name_in_line(line, key);
    }
}

/* `auto` measures what the running statistics have yet to reach, so such cells share a line. */
static const char *stats_of_line(const SummaryRow *row) {
    return row->stats && !has_auto_stats(row->runs.items[0]) ? row->stats : "running";
}

static int by_row(const void *a, const void *b) {
    return (int)(((const Mark *)a)->row - ((const Mark *)b)->row);
}

/* The marks in the summary's order, with their lines and places. Training has one for each cell. */
static Marks place_marks(const Chart *chart, bool training) {
    bool names_stats = false;
    for (int i = 0; !training && i < chart->summary.count; i++)
        names_stats |= !same_text(stats_of_line(&chart->summary.rows[i]), "running");
    Marks marks = {arena_allocate(chart->marks.count, sizeof(Mark)), 0};
    for (int i = 0; i < chart->marks.count; i++) {
        Mark mark = chart->marks.items[i];
        mark.line = settings_with_keys(mark.line, mark.values, chart->series);
        mark.line =
            settings_with(mark.line, STATISTICS, names_stats ? stats_of_line(mark.row) : NULL);
        mark.place = settings_with_keys(mark.place, mark.values, chart->placing);
        if (!training || mark.row->is_first_of_cell)
            marks.items[marks.count++] = mark;
    }
    Texts used = {0};
    tell_apart(chart->data->axes, marks, &used);
    for (int i = 0; i < used.count; i++)
        name_in_other_lines(chart, marks, used.items[i]);
    qsort(marks.items, marks.count, sizeof(Mark), by_row);
    return marks;
}

static Settings whole_name(const Mark *mark) {
    Settings name = mark->place;
    for (int i = 0; i < mark->line.count; i++)
        name = settings_with(name, mark->line.items[i].key, mark->line.items[i].value);
    return name;
}

static double category_of(Figure *figure, const Chart *chart, const Mark *mark) {
    const char *label = settings_in_words(figure->rows_are_series ? whole_name(mark) : mark->place,
                                          chart->data->runs);
    return texts_add(&figure->categories, !*label && *chart->x ? "does not apply" : label);
}

typedef enum { VALIDATION_ERROR, TRAINING_ERROR, DIFFERENCE } Measure;

/* Its y is NaN if the row has no such score. */
static Point measure_row(const Chart *chart, const SummaryRow *row, const ScoreColumn *score,
                         Measure measure) {
    if (measure == DIFFERENCE) {
        Difference difference = summary_difference(row, chart->summary.baseline, score);
        return (Point){0, difference.mean, fmax(difference.high - difference.mean, 0)};
    }
    Spread spread =
        (measure == TRAINING_ERROR ? summary_training_score : summary_score)(row, score);
    return (Point){0, as_plotted(score, spread_mean(spread)), fmax(spread_std(spread), 0)};
}

static void fill_figure(Figure *figure, const Chart *chart, Measure measure) {
    const ScoreColumn *score =
        measure == TRAINING_ERROR ? chart->data->training_score : chart->data->score;
    figure->x_label = key_in_words(chart->x);
    figure->x_kind = chart->numeric ? AXIS_SIZES : AXIS_CATEGORIES;
    figure->rows_are_series = chart->has_row_for_each_point;
    figure->is_difference = measure == DIFFERENCE;
    figure->y_may_be_log = !figure->is_difference && score->error_title;
    Marks marks = place_marks(chart, measure == TRAINING_ERROR);
    /* The first kind of statistics comes first, so that a series looks the same in every figure. */
    for (const Mark *mark = marks.items; mark < marks.items + marks.count; mark++)
        if (!figure->rows_are_series && mark->row->is_first_of_cell)
            figure_series(figure, mark->line);
    for (const Mark *mark = marks.items; mark < marks.items + marks.count; mark++) {
        Point point = measure_row(chart, mark->row, score, measure);
        if (isnan(point.y))
            continue;
        point.x = chart->numeric ? size_of(setting_of(mark->values, chart->x))
                                 : category_of(figure, chart, mark);
        Settings norm =
            settings_with((Settings){0}, "norm.type", setting_of(mark->values, "norm.type"));
        series_add(figure_series(figure, figure->rows_are_series ? norm : mark->line), point);
    }
    figure_arrange(figure, chart->data);
}

void sweep_figures(Figure *figures, const ReportData *data, Summary summary) {
    Chart chart = plan_chart(data, summary);
    const ScoreColumn *score = data->score;
    const char *title = plotted_title(score), *training_title = plotted_title(data->training_score);
    figures[0] = (Figure){"error",
                          .caption = arena_text("Validation %s at the end of training: the mean "
                                                "and standard deviation over the finished seeds.",
                                                title),
                          .y_label = arena_text("Validation %s%s", title, axis_unit(score))};
    fill_figure(&figures[0], &chart, VALIDATION_ERROR);
    figures[1] = (Figure){
        "training_error",
        .caption = arena_text(
            "The %s on the last training batches, with their own statistics and augmentation.",
            data->training_score == score ? "same" : training_title),
        .y_label = arena_text("Training %s%s", training_title, axis_unit(data->training_score))};
    fill_figure(&figures[1], &chart, TRAINING_ERROR);
    figures[2] = (Figure){
        "difference",
        .caption =
            capitalised(arena_text("%s minus the baseline's with the same seed: the mean "
                                   "and its 95%% interval. %s is better.",
                                   score->title, score->lower_is_better ? "Negative" : "Positive")),
        .y_label = capitalised(arena_text("%s − baseline%s", score->title,
                                          is_percentage(score) ? " (points)" : axis_unit(score)))};
    if (summary.baseline)
        fill_figure(&figures[2], &chart, DIFFERENCE);
    Marks marks = place_marks(&chart, false);
    for (int i = 0; i < marks.count; i++)
        summary.rows[i].name = whole_name(&marks.items[i]);
    sweep_curves(&figures[FIRST_CURVES], data, summary);
}
