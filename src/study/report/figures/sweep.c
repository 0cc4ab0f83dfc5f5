/* A sweep's final scores. Each row of the summary is one point: rows are never merged. */
#include "study/report/figures/figure.h"

#include <stdlib.h>
#include <string.h>

/* A row of the summary, and where the figure puts it. */
typedef struct {
    SummaryRow *row;
    Settings values; /* its settings and its batch sizes */
    Settings line;   /* those that its line is named by */
    Settings place;  /* those that give its place on the axis */
} Mark;

typedef LIST(Mark) Marks;

typedef struct {
    const ReportData *data;
    Marks marks;
    const char *x; /* a key or a batch size; "" if nothing varies */
    bool numeric;  /* else x has categories */
    /* With categories, the marker is the norm's and cannot also stand for a line. So if the norm
     * varies, each point has a row of the figure, with its whole name. */
    bool has_row_for_each_point;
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
    EACH (mark, marks)
        texts_add(&values, setting_of(mark->values, key));
    return values;
}

static bool are_numbers(Texts values) {
    EACH (value, values)
        if (isnan(size_of(*value)))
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

/* `auto` measures what the running statistics have yet to reach, so such cells share a line. */
static const char *stats_of_line(const SummaryRow *row) {
    return row->stats && !row->runs.items[0].has_auto_stats ? row->stats : "running";
}

/* Gives the marks their places, and the lines that they would have if no two shared a place. */
static void place_marks(const Chart *chart) {
    Texts series = {0}, placing = {0};
    EACH (key, chart->data->series)
        texts_add(&series, *key);
    texts_add(&placing, chart->x);
    EACH (key, chart->data->axes) {
        Texts values = values_of(chart->marks, *key);
        if (values.count == 1 || same_text(*key, chart->x) || texts_have(series, *key))
            continue;
        /* A line must not join different methods. */
        if (same_text(*key, "norm.type") || texts_have(values, "true"))
            texts_add(&series, *key);
        else if (texts_have(values, NULL) && !chart->numeric)
            texts_add(&placing, *key);
    }
    bool names_stats = false;
    EACH (mark, chart->marks)
        names_stats |= !same_text(stats_of_line(mark->row), "running");
    EACH (mark, chart->marks) {
        mark->line = settings_with(settings_among(mark->values, series), STATISTICS,
                                   names_stats ? stats_of_line(mark->row) : NULL);
        mark->place = settings_among(mark->values, placing);
    }
}

/* How many marks differ in their line, their place or their value of the key, which may be NULL. */
static int count_distinct(Marks marks, const char *key) {
    int count = 0;
    EACH (mark, marks) {
        const Mark *first = marks.items;
        while (!settings_equal(first->place, mark->place) ||
               !settings_equal(first->line, mark->line) ||
               !setting_is(first->values, key, setting_of(mark->values, key)))
            first++;
        count += first == mark;
    }
    return count;
}

/* The key that separates the most marks that share a place, or NULL if none does. Among equals the
 * optimiser's keys come last, since they are often only tuned to fit the others. */
static const char *choose_further_key(Texts axes, Marks marks) {
    const char *best = NULL;
    for (int i = 0, most = 2 * count_distinct(marks, NULL) + 1; i < axes.count; i++) {
        const char *key = axes.items[i];
        int merit =
            2 * count_distinct(marks, key) + (strncmp(key, "optim.", strlen("optim.")) != 0);
        if (merit > most) {
            best = key;
            most = merit;
        }
    }
    return best;
}

/* Splits by the key each line that has two points in one place. Lines with one value of it name
 * that too, or a reader could not tell which they have. One along which it varies stays whole. */
static void name_lines_by(const Chart *chart, const char *key) {
    Mark *marks = chart->marks.items;
    struct {
        int first;                 /* mark of this mark's line */
        bool varies, shares_place; /* of a line, at its first mark */
    } *notes = arena_allocate(chart->marks.count, sizeof *notes);
    for (int i = 0; i < chart->marks.count; i++) {
        while (!settings_equal(marks[notes[i].first].line, marks[i].line))
            notes[i].first++;
        for (int first = notes[i].first, j = first; j < i; j++)
            if (notes[j].first == first &&
                !setting_is(marks[j].values, key, setting_of(marks[i].values, key))) {
                notes[first].varies = true;
                notes[first].shares_place |= settings_equal(marks[j].place, marks[i].place);
            }
    }
    for (int i = 0; i < chart->marks.count; i++)
        if (chart->has_row_for_each_point || !notes[notes[i].first].varies ||
            notes[notes[i].first].shares_place)
            marks[i].line = settings_with(marks[i].line, key, setting_of(marks[i].values, key));
}

static Chart plan_chart(ReportData *data) {
    Marks marks = {0};
    EACH (row, data->summary) {
        const ReportRun *run = row->runs.items;
        Settings values =
            settings_with(run->settings, "step_batch", arena_text("%.10g", run->step_batch));
        APPEND(&marks, (Mark){row, .values = settings_with(values, "norm_batch",
                                                           arena_text("%.10g", run->norm_batch))});
    }
    Chart chart = {data, marks, .x = data->x ? data->x : choose_x(data, marks)};
    chart.numeric = are_numbers(values_of(marks, chart.x));
    chart.has_row_for_each_point = !chart.numeric && values_of(marks, "norm.type").count > 1;
    place_marks(&chart);
    for (const char *key; (key = choose_further_key(data->axes, marks));)
        name_lines_by(&chart, key);
    EACH (mark, marks) {
        mark->row->name = mark->place;
        EACH (own, mark->line)
            mark->row->name = settings_with(mark->row->name, own->key, own->value);
    }
    return chart;
}

/* Training has one point for each cell, and no kinds of statistics. */
static Settings as_measured(Settings name, Measure measure) {
    return measure == TRAINING_SCORE ? settings_with(name, STATISTICS, NULL) : name;
}

static Figure filled(Figure figure, const Chart *chart, const ScoreColumn *score, Measure measure) {
    bool has_rows = figure.has_row_for_each_point = chart->has_row_for_each_point;
    figure.x_label = capitalised(key_in_words(chart->x));
    figure.x_kind = chart->numeric ? AXIS_SIZES : AXIS_CATEGORIES;
    figure.is_difference = measure == DIFFERENCE;
    figure.y_may_be_log = !figure.is_difference && score->error_title;
    /* The first kind of statistics comes first, so that a line looks the same in every figure. */
    EACH (mark, chart->marks)
        if (!has_rows && mark->row->is_first_of_cell)
            figure_line(&figure, as_measured(mark->line, measure));
    EACH (mark, chart->marks) {
        Spread own = summary_score(chart->data, mark->row, score, measure);
        Point point = figure.is_difference
                          ? (Point){0, own.mean, fmax(own.margin, 0)}
                          : (Point){0, as_plotted(score, own.mean), fmax(own.std, 0)};
        if (isnan(point.y) || (measure == TRAINING_SCORE && !mark->row->is_first_of_cell))
            continue;
        const char *category =
            settings_in_words(has_rows ? as_measured(mark->row->name, measure) : mark->place);
        point.x = chart->numeric ? size_of(setting_of(mark->values, chart->x))
                                 : texts_add(&figure.categories,
                                             !*category && *chart->x ? "does not apply" : category);
        Settings norm =
            settings_with((Settings){0}, "norm.type", setting_of(mark->values, "norm.type"));
        line_add(figure_line(&figure, has_rows ? norm : as_measured(mark->line, measure)), point);
    }
    figure_arrange(&figure, chart->data);
    return figure;
}

Figures sweep_figures(ReportData *data) {
    const ScoreColumn *score = data->score, *trained = data->task->training_score;
    Figure error = {"error", .y_label = axis_title("validation ", plotted_title(score), score)};
    error.caption = arena_text("Validation %s at the end of training: the mean and standard "
                               "deviation over the finished seeds.",
                               plotted_title(score));
    Figure training = {"training_error",
                       .y_label = axis_title("training ", plotted_title(trained), trained)};
    training.caption = arena_text(
        "The %s on the last training batches, with their own statistics and augmentation.",
        trained == score ? "same" : plotted_title(trained));
    Figure difference = {
        "difference", .y_label = capitalised(arena_text("%s − baseline%s", score->title,
                                                        is_percentage(score) ? " (points)" : ""))};
    difference.caption = arena_text(
        "%s minus the baseline's with the same seed: the mean and its 95%% interval. %s is better.",
        capitalised(score->title), score->lower_is_better ? "Negative" : "Positive");
    Chart chart = plan_chart(data);
    Figures figures = {0};
    APPEND(&figures, filled(error, &chart, score, VALIDATION_SCORE));
    APPEND(&figures, filled(training, &chart, trained, TRAINING_SCORE));
    APPEND(&figures, filled(difference, &chart, score, DIFFERENCE));
    return figures;
}
