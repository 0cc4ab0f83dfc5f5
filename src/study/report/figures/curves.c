/* Learning curves: of one run, of several side by side, and of a sweep's cells. */
#include "study/report/figures/figure.h"

#include <string.h>

static const char TRAINING[] = ""; /* as a kind of statistics */

static Figure score_figure(const char *name, const char *set, const ScoreColumn *score) {
    return (Figure){name, .x_label = "Epoch",
                    .y_label =
                        capitalised(arena_text("%s%s%s", set, score->title, axis_unit(score))),
                    .y_may_be_log = score->lower_is_better};
}

static Figure rate_figure(void) {
    return (Figure){"rate", .caption = "The learning rate's schedule.", .x_label = "Epoch",
                    .y_label = "Learning rate"};
}

/* `stats` may be NULL. */
static Settings curve_name(const char *name, const char *stats) {
    return settings_with(settings_with((Settings){0}, OWN_NAME, name), STATISTICS, stats);
}

/* `curve` may be NULL. */
static void add_curve(Figure *figure, Settings settings, const Curve *curve) {
    if (!curve)
        return;
    Series *series = figure_series(figure, settings);
    series->unmarked = !*curve->stats && curve->epochs.count > 1;
    for (int i = 0; i < curve->epochs.count; i++)
        series_add(series, (Point){curve->epochs.values[i], curve->values.values[i], 0});
}

static Figure run_figure(const char *name, const Events *events, const ScoreColumn *score) {
    Figure figure = score_figure(name, "", score);
    add_curve(&figure, curve_name("Training", NULL), events_curve(events, TRAINING, score->field));
    figure.caption = capitalised(arena_text(
        "%s on the %s.", score->title,
        figure.count ? "training batches, and on the validation set" : "validation set"));
    char *averaged = arena_text("ema_%s", score->field);
    for (int i = 0; i < events->count; i++) {
        const Curve *curve = &events->curves[i];
        bool is_average = strcmp(curve->field, averaged) == 0;
        if (*curve->stats && (is_average || strcmp(curve->field, score->field) == 0))
            add_curve(
                &figure,
                curve_name(is_average ? "Validation, moving average" : "Validation", curve->stats),
                curve);
    }
    figure.best_epoch = json_number_value(json_object_get(events->best, "epoch"));
    return figure;
}

/* A score that has no figure otherwise, and chooses some run's best epoch or else is the one that
 * training has; or NULL. */
static const ScoreColumn *further_score(const ReportData *data) {
    for (int i = 0; i < data->runs.count; i++) {
        const Events *events = &data->runs.items[i]->events;
        if (events->best && !same_text(events->best_by->field, data->score->field) &&
            !same_text(events->best_by->field, data->loss->field))
            return events->best_by;
    }
    return data->training_score == data->score ? NULL : data->training_score;
}

void run_figures(Figure *figures, const ReportData *data) {
    const ScoreColumn *further = further_score(data);
    const Events *events = &data->runs.items[0]->events;
    Figure *figure = figures;
    *figure++ = run_figure("accuracy", events, data->score);
    if (further)
        *figure++ = run_figure(further->field, events, further);
    *figure++ = run_figure("loss", events, data->loss);
    *figure = rate_figure();
    add_curve(figure, (Settings){0}, events_curve(events, TRAINING, "lr"));
    for (; figure >= figures; figure--)
        figure_arrange(figure, data);
}

static void overlay(Figure *figure, const ReportData *data, bool training, const char *field) {
    for (int i = 0; i < data->runs.count; i++) {
        const ReportRun *run = data->runs.items[i];
        const char *stats = training ? TRAINING : events_first_stats(&run->events);
        const char *named_stats = has_auto_stats(run) ? "running" : stats;
        Settings settings = settings_with(curve_name(run->label, training ? NULL : named_stats),
                                          "norm.type", setting_of(run->config, "norm.type"));
        figure_series(figure, settings);
        add_curve(figure, settings, events_curve(&run->events, stats, field));
    }
    figure_arrange(figure, data);
}

void comparison_figures(Figure *figures, const ReportData *data) {
    const struct {
        const char *name;
        const ScoreColumn *score;
        bool training;
    } plots[] = {
        {"accuracy", data->score, false},
        {further_score(data) ? further_score(data)->field : NULL, further_score(data), false},
        {"loss", data->loss, false},
        {"training_loss", data->loss, true}};
    for (int i = 0; i < COUNT_OF(plots); i++) {
        const ScoreColumn *score = plots[i].score;
        if (!score)
            continue;
        *figures =
            score_figure(plots[i].name, plots[i].training ? "training " : "validation ", score);
        figures->caption =
            capitalised(arena_text("%s on the %s.", score->title,
                                   plots[i].training ? "training batches" : "validation set"));
        overlay(figures++, data, plots[i].training, score->field);
    }
    *figures = rate_figure();
    overlay(figures, data, true, "lr");
}

/* Between its points, along a straight line. NaN outside them. */
static double value_at(const Curve *curve, double epoch) {
    const double *x = curve->epochs.values, *y = curve->values.values;
    for (int i = 0; i < curve->epochs.count; i++)
        if (x[i] >= epoch)
            return x[i] == epoch ? y[i]
                   : i ? y[i - 1] + (y[i] - y[i - 1]) * (epoch - x[i - 1]) / (x[i] - x[i - 1])
                       : NAN;
    return NAN;
}

static const Curve *curve_of(const ReportData *data, const SummaryRow *row, const ReportRun *run,
                             bool training) {
    const Events *events = &run->events;
    const char *stats = has_auto_stats(run) ? NULL : row->stats;
    return training ? events_curve(events, TRAINING, data->loss->field)
                    : events_curve(events, stats ? stats : events_first_stats(events),
                                   data->score->field);
}

static double last_epoch(const Curve *curve) {
    return curve ? curve->epochs.values[curve->epochs.count - 1] : -1;
}

/* Over the seeds that finished, as in the tables; or over all of them, while none has. */
static void add_mean_curve(Figure *figure, Settings settings, const ReportData *data,
                           const SummaryRow *row, bool training) {
    ReportRuns seeds = row->finished.count ? row->finished : row->runs;
    const Curve *longest = NULL;
    for (int s = 0; s < seeds.count; s++) {
        const Curve *curve = curve_of(data, row, seeds.items[s], training);
        longest = last_epoch(curve) > last_epoch(longest) ? curve : longest;
    }
    Series *series = figure_series(figure, settings);
    for (int i = 0; longest && i < longest->epochs.count; i++) {
        double epoch = longest->epochs.values[i];
        Spread spread = {0};
        for (int s = 0; s < seeds.count; s++) {
            const Curve *curve = curve_of(data, row, seeds.items[s], training);
            spread_add(&spread, curve ? value_at(curve, epoch) : NAN);
        }
        if (spread.count)
            series_add(series,
                       (Point){epoch, training ? spread.mean : as_plotted(data->score, spread.mean),
                               fmax(spread_std(spread), 0)});
    }
}

void sweep_curves(Figure *figures, const ReportData *data, Summary summary) {
    const char *how = "the mean over the seeds, in a band of one standard deviation each way";
    const char *title = plotted_title(data->score);
    figures[0] = (Figure){
        "curves", .caption = arena_text("Validation %s during training: %s.", title, how),
        .x_label = "Epoch", .y_label = arena_text("Validation %s%s", title, axis_unit(data->score)),
        .y_may_be_log = data->score->error_title};
    figures[1] = score_figure("training_curves", "training ", data->loss);
    figures[1].caption = arena_text("Loss on the training batches: %s.", how);
    for (const SummaryRow *row = summary.rows; row < summary.rows + summary.count; row++) {
        add_mean_curve(&figures[0], row->name, data, row, false);
        if (row->is_first_of_cell)
            add_mean_curve(&figures[1], settings_with(row->name, STATISTICS, NULL), data, row,
                           true);
        else
            figure_series(&figures[1], row->name); /* so that a cell looks the same in both */
    }
    bool has_line = false; /* final scores alone would repeat the first figure */
    for (int i = 0; i < figures[0].count; i++)
        has_line |= figures[0].series[i].count > 1;
    for (int i = 0; !has_line && i < figures[0].count; i++)
        figures[0].series[i].count = 0;
    figure_arrange(&figures[0], data);
    figure_arrange(&figures[1], data);
}
