/* Learning curves: of one run, of several side by side, and of a sweep's cells. */
#include "study/report/figures/figure.h"
#include "study/report/report.h"

enum { LONGEST_LABEL = 56 };

static const ScoreColumn RATE = {"lr", .title = "learning rate", .unit = ""};

/* Between its points, along a straight line. NaN outside them. */
static double value_at(Points curve, double epoch) {
    EACH (at, curve) {
        if (at->x == epoch)
            return at->y;
        if (at->x > epoch && at > curve.items && at[-1].x < epoch)
            return at[-1].y + (at->y - at[-1].y) * (epoch - at[-1].x) / (at->x - at[-1].x);
    }
    return NAN;
}

static double last_epoch(Points curve) {
    return curve.count ? LAST(curve).x : -1;
}

/* The mean over the seeds, wherever the longest of their curves has a point. */
static Line *add_mean_line(Figure *figure, Settings name, ReportRuns seeds, const char *stats,
                           const char *field) {
    Points longest = {0};
    EACH (run, seeds)
        if (last_epoch(curve_of(run, stats, field)) > last_epoch(longest))
            longest = curve_of(run, stats, field);
    Line *line = figure_line(figure, name);
    double *values = arena_allocate(seeds.count, sizeof *values);
    EACH (point, longest) {
        EACH (run, seeds)
            values[run - seeds.items] = value_at(curve_of(run, stats, field), point->x);
        Spread spread = spread_over(seeds, values);
        if (spread.count)
            line_add(line, (Point){point->x, spread.mean, fmax(spread.std, 0)});
    }
    return line;
}

/* `stats` may be NULL. */
static Settings named(const char *name, const char *stats) {
    return settings_with(settings_with((Settings){0}, OWN_NAME, name), STATISTICS, stats);
}

/* Training and validation share a figure. Returns whether it has the first. */
static bool add_own_lines(Figure *figure, const ReportRun *run, const ScoreColumn *score) {
    Points points = curve_of(run, TRAINING, score->field);
    /* Even without points, so that validation has one colour in all figures. */
    APPEND(&figure->lines, (Line){named(score == &RATE ? NULL : "Training", NULL), points,
                                  .unmarked = points.count > 1});
    const char *averaged = arena_text("ema_%s", score->field);
    EACH (curve, run->curves) {
        bool is_average = same_text(curve->field, averaged);
        const char *name = is_average ? "Validation, moving average" : "Validation";
        const char *stats = same_text(curve->stats, "auto") ? first_stats(run) : curve->stats;
        if (*stats && (is_average || same_text(curve->field, score->field)))
            figure_line(figure, named(name, stats))->points = curve->points;
    }
    figure->best_epoch = score == &RATE ? 0 : number_at(run->best, "epoch");
    return points.count;
}

/* The folder's name, with what sets the run apart if there is room. The folder of a sweep's run
 * says that already. */
static const char *label_of(const ReportRun *run) {
    Settings shown = {0};
    EACH (own, run->settings) /* the others do not change the training, or follow from these */
        if (!key_matches(own->key,
                         "@(eval.*|norm.eps|data.@(mean|std|channels|classes)|model.classes)"))
            APPEND(&shown, *own);
    const char *label = arena_text("%s: %s", run->dir, settings_in_words(shown));
    bool helps = shown.count && !key_matches(run->dir, SWEEP_RUN_NAME);
    return helps && count_characters(label) <= LONGEST_LABEL ? label : run->dir;
}

static void add_compared_lines(Figure *figure, ReportRuns runs, const ScoreColumn *score,
                               bool training) {
    EACH (run, runs) {
        Settings name =
            named(label_of(run), training || run->has_auto_stats ? NULL : first_stats(run));
        Line *line = figure_line(
            figure, settings_with(name, "norm.type", setting_of(run->config, "norm.type")));
        line->points = curve_of(run, training ? TRAINING : NULL, score->field);
        line->unmarked = training && line->points.count > 1;
    }
}

/* Over the seeds that finished, as in the tables; or over all of them, while none has. */
static void add_sweep_lines(Figure *figure, const ReportData *data, const ScoreColumn *score,
                            bool training) {
    bool has_line = training;
    EACH (row, data->summary) {
        if (training && !row->is_first_of_cell) {
            figure_line(figure, row->name); /* so that a cell looks the same in both figures */
            continue;
        }
        Line *line =
            add_mean_line(figure, training ? settings_with(row->name, STATISTICS, NULL) : row->name,
                          row->finished.count ? row->finished : row->runs,
                          training ? TRAINING : row->stats, score->field);
        EACH (point, line->points)
            point->y = as_plotted(score, point->y);
        has_line |= line->points.count > 1;
    }
    if (!has_line) /* final scores alone would repeat the first figure */
        figure->lines.count = 0;
}

static void add_figure(Figures *figures, const ReportData *data, const char *name,
                       const ScoreColumn *score, bool training) {
    bool is_sweep = data->kind == REPORT_SWEEP;
    const char *title = is_sweep ? plotted_title(score) : score->title;
    const char *set = data->kind == REPORT_RUN || score == &RATE ? ""
                      : training                                 ? "training "
                                                                 : "validation ";
    const char *source = training ? "training batches" : "validation set";
    Figure figure = {name, .x_label = "Epoch", .y_label = axis_title(set, title, score),
                     .y_may_be_log = score->lower_is_better || (is_sweep && score->error_title)};
    if (is_sweep)
        add_sweep_lines(&figure, data, score, training);
    else if (data->kind == REPORT_COMPARISON)
        add_compared_lines(&figure, data->runs, score, training);
    else if (add_own_lines(&figure, data->runs.items, score))
        source = "training batches, and on the validation set";
    const char *how =
        is_sweep ? ": the mean over the seeds, in a band of one standard deviation each way" : "";
    figure.caption = score == &RATE
                         ? "The learning rate's schedule."
                         : capitalised(arena_text("%s on the %s%s.", title, source, how));
    figure_arrange(&figure, data);
    APPEND(figures, figure);
}

/* A score that has no figure otherwise, and chooses some run's best epoch or else is the one that
 * training has; or NULL. */
static const ScoreColumn *further_score(const ReportData *data) {
    EACH (run, data->runs)
        if (run->best && !same_text(run->best_by->field, data->score->field) &&
            !same_text(run->best_by->field, "loss"))
            return run->best_by;
    return data->task->training_score == data->score ? NULL : data->task->training_score;
}

Figures figures_of(ReportData *data) {
    const ScoreColumn *loss = task_score(data->task, "loss"), *further = further_score(data);
    if (data->kind == REPORT_SWEEP) {
        Figures figures = sweep_figures(data);
        add_figure(&figures, data, "curves", data->score, false);
        add_figure(&figures, data, "training_curves", loss, true);
        return figures;
    }
    Figures figures = {0};
    add_figure(&figures, data, "accuracy", data->score, false);
    if (further)
        add_figure(&figures, data, further->field, further, false);
    add_figure(&figures, data, "loss", loss, false);
    if (data->kind == REPORT_COMPARISON)
        add_figure(&figures, data, "training_loss", loss, true);
    add_figure(&figures, data, "rate", &RATE, true);
    return figures;
}
