/* Learning curves: of one run, of several side by side, and of a sweep's cells. */
#include "base/memory.h"
#include "base/text.h"
#include "study/report/figures/figure.h"

#include <stdlib.h>
#include <string.h>

static const char TRAINING[] = ""; /* as a kind of statistics */

static Figure score_figure(const char *name, const char *set, const ScoreName *score) {
    return (Figure){name, .x_label = format_text("Epoch"),
                    .y_label = capitalised(format_text("%s%s%s", set, score->title,
                                                       score->traits & SCORE_LOSS ? "" : " (%)")),
                    .y_may_be_log = score->traits & SCORE_LOSS};
}

static Figure rate_figure(void) {
    return (Figure){"rate", .caption = format_text("The learning rate's schedule."),
                    .x_label = format_text("Epoch"), .y_label = format_text("Learning rate")};
}

/* Takes over `settings`. */
static void add_curve(Figure *figure, json_t *settings, const Events *events, const char *stats,
                      const char *field) {
    const Curve *curve = events_curve(events, stats, field);
    for (int i = 0; curve && i < curve->epochs.count; i++)
        figure_add(figure, settings, (Point){curve->epochs.values[i], curve->values.values[i], 0})
            ->unmarked = stats == TRAINING && curve->epochs.count > 1;
    json_decref(settings);
}

static Figure run_figure(const char *name, const Events *events, const ScoreName *score) {
    Figure figure = score_figure(name, "", score);
    add_curve(&figure, json_pack("{s:s}", OWN_NAME, "Training"), events, TRAINING, score->field);
    figure.caption = capitalised(format_text(
        "%s on the %s.", score->title,
        figure.count ? "training batches, and on the validation set" : "validation set"));
    char *averaged = format_text("ema_%s", score->field);
    for (int i = 0; i < events->count; i++) {
        const Curve *curve = &events->curves[i];
        bool is_average = strcmp(curve->field, averaged) == 0;
        if (*curve->stats && (is_average || strcmp(curve->field, score->field) == 0))
            add_curve(&figure,
                      json_pack("{s:s, s:s}", OWN_NAME,
                                is_average ? "Validation, moving average" : "Validation",
                                STATISTICS, curve->stats),
                      events, curve->stats, curve->field);
    }
    free(averaged);
    figure.best_epoch = json_number_value(json_object_get(events->best, "epoch"));
    return figure;
}

/* A score that has no figure otherwise, and chooses some run's best epoch or else is the one that
 * training has; or NULL. */
static const ScoreName *further_score(const ReportData *data) {
    for (size_t i = 0; i < json_array_size(data->runs); i++)
        if (data->events[i].best &&
            strcmp(data->events[i].best_by->field, data->score->field) != 0 &&
            !(data->events[i].best_by->traits & SCORE_LOSS))
            return data->events[i].best_by;
    return data->training_score == data->score ? NULL : data->training_score;
}

void run_figures(Figure *figures, const ReportData *data) {
    const ScoreName *further = further_score(data);
    Figure *figure = figures;
    *figure++ = run_figure("accuracy", data->events, data->score);
    if (further)
        *figure++ = run_figure(further->field, data->events, further);
    *figure++ = run_figure("loss", data->events, score_named("loss", data->of_masks));
    *figure = rate_figure();
    add_curve(figure, json_object(), data->events, TRAINING, "lr");
    for (; figure >= figures; figure--)
        figure_arrange(figure, data);
}

static void overlay(Figure *figure, const ReportData *data, bool training, const char *field) {
    for (size_t i = 0; i < json_array_size(data->runs); i++) {
        const Events *events = &data->events[i];
        const json_t *run = json_array_get(data->runs, i), *config = json_object_get(run, "config");
        const char *stats = training ? TRAINING : events_first_stats(events);
        json_t *settings = json_pack("{s:s, s:O*, s:s*}", OWN_NAME, text_at(run, "label"),
                                     "norm.type", json_object_get(config, "norm.type"), STATISTICS,
                                     training              ? NULL
                                     : has_auto_stats(run) ? "running"
                                                           : stats);
        figure_series(figure, settings);
        add_curve(figure, settings, events, stats, field);
    }
    figure_arrange(figure, data);
}

void comparison_figures(Figure *figures, const ReportData *data) {
    const struct {
        const char *name;
        const ScoreName *score;
        bool training;
    } plots[] = {
        {"accuracy", data->score, false},
        {further_score(data) ? further_score(data)->field : NULL, further_score(data), false},
        {"loss", score_named("loss", data->of_masks), false},
        {"training_loss", score_named("loss", data->of_masks), true}};
    for (int i = 0; i < COUNT_OF(plots); i++) {
        const ScoreName *score = plots[i].score;
        if (!score)
            continue;
        *figures =
            score_figure(plots[i].name, plots[i].training ? "training " : "validation ", score);
        figures->caption =
            capitalised(format_text("%s on the %s.", score->title,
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

static const Curve *curve_of(const ReportData *data, const json_t *row, const json_t *run,
                             bool training) {
    const Events *events = events_of(data, run);
    const char *stats = has_auto_stats(run) ? NULL : text_at(row, "stats");
    return training ? events_curve(events, TRAINING, "loss")
                    : events_curve(events, stats ? stats : events_first_stats(events),
                                   data->score->field);
}

static double last_epoch(const Curve *curve) {
    return curve ? curve->epochs.values[curve->epochs.count - 1] : -1;
}

/* Over the seeds that finished, as in the tables; or over all of them, while none has. */
static void add_mean_curve(Figure *figure, json_t *settings, const ReportData *data,
                           const json_t *row, bool training) {
    const json_t *seeds = json_object_get(row, number_at(row, "count") > 0 ? "finished" : "runs");
    const Curve *longest = NULL;
    size_t index;
    json_t *run;
    json_array_foreach (seeds, index, run) {
        const Curve *curve = curve_of(data, row, run, training);
        longest = last_epoch(curve) > last_epoch(longest) ? curve : longest;
    }
    figure_series(figure, settings);
    for (int i = 0; longest && i < longest->epochs.count; i++) {
        double epoch = longest->epochs.values[i];
        Spread spread = {0};
        json_array_foreach (seeds, index, run) {
            const Curve *curve = curve_of(data, row, run, training);
            spread_add(&spread, curve ? value_at(curve, epoch) : NAN);
        }
        if (spread.count)
            figure_add(figure, settings,
                       (Point){epoch, training ? spread.mean : as_plotted(data->score, spread.mean),
                               fmax(spread_std(spread), 0)});
    }
}

void sweep_curves(Figure *figures, const ReportData *data, const json_t *summary, json_t *names) {
    const char *how = "the mean over the seeds, in a band of one standard deviation each way";
    const char *title = plotted_title(data->score);
    figures[0] = (Figure){
        "curves", .caption = format_text("Validation %s during training: %s.", title, how),
        .x_label = format_text("Epoch"), .y_label = format_text("Validation %s (%%)", title),
        .y_may_be_log = data->score->error_title};
    figures[1] = score_figure("training_curves", "training ", score_named("loss", data->of_masks));
    figures[1].caption = format_text("Loss on the training batches: %s.", how);
    for (size_t i = 0; i < json_array_size(summary); i++) {
        const json_t *row = json_array_get(summary, i);
        json_t *settings = json_array_get(names, i), *of_cell = json_copy(settings);
        json_object_del(of_cell, STATISTICS);
        add_mean_curve(&figures[0], settings, data, row, false);
        if (is_first_of_cell(summary, i))
            add_mean_curve(&figures[1], of_cell, data, row, true);
        else
            figure_series(&figures[1], settings); /* so that a cell looks the same in both */
        json_decref(of_cell);
    }
    bool has_line = false; /* final scores alone would repeat the first figure */
    for (int i = 0; i < figures[0].count; i++)
        has_line |= figures[0].series[i].count > 1;
    for (int i = 0; !has_line && i < figures[0].count; i++)
        figures[0].series[i].count = 0;
    figure_arrange(&figures[0], data);
    figure_arrange(&figures[1], data);
}
