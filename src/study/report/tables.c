/* The groups of columns, and then each table as a list of those. */
#include "study/report/table.h"

/* The score under another name and title. In them, # stands for its own. */
static const ScoreColumn *renamed(const ScoreColumn *score, const char *field, const char *title) {
    ScoreColumn *copy = arena_allocate(1, sizeof *copy);
    *copy = *score;
    copy->field = replaced(field, "#", score->field);
    copy->title = replaced(title, "#", score->title);
    return copy;
}

static void folder(Row *row) {
    add_text(row, "run", NULL, row->run->dir);
}

static void cell_name(Row *row) {
    const char *words = settings_in_words(row->seeds->name);
    add_text(row, "cell", NULL, *words ? words : NULL);
}

/* A key is also the title, for the reader to type. */
static void axes(Row *row) {
    EACH (key, row->data->axes)
        add_text(row, *key, *key, setting_of(row->run->settings, *key));
}

static void batch_sizes(Row *row) {
    add_number(row, "step_batch", NULL, UNIT_COUNT, row->run->step_batch);
    add_number(row, "norm_batch", NULL, UNIT_COUNT, row->run->norm_batch);
}

static void seed(Row *row) {
    add_number(row, "seed", NULL, UNIT_COUNT, row->run->seed);
    if (row->data->has_folds)
        add_number(row, "fold", NULL, UNIT_COUNT, row->run->fold);
}

static void validation_set(Row *row) {
    double own = row->run->val_fingerprint;
    if (row->data->val_sets_differ)
        add_text(row, "val_set", "Validation set",
                 isnan(own) ? NULL : arena_text("#%08lx", (unsigned long)own));
}

static void progress(Row *row) {
    add_text(row, "status", NULL, OUTCOME_NAMES[row->run->outcome]);
    add_number(row, "step", NULL, UNIT_COUNT, row->run->step);
    add_number(row, "epoch", NULL, UNIT_EPOCHS, row->run->epoch);
    add_number(row, "seconds", NULL, UNIT_SECONDS, number_at(row->run->result, "seconds"));
}

static void training(Row *row) {
    EACH (score, row->data->training_scores) {
        const ScoreColumn *own = renamed(score, "train_#", "training #");
        add_score(row, own, number_at(row->run->result, own->field));
    }
}

/* From the fields whose names start with `prefix`. */
static void add_evaluation(Row *row, const json_t *scores, const char *prefix) {
    add_text(row, "stats", "Statistics", text_at(scores, "stats"));
    EACH (score, row->data->scores)
        add_score(row, score, number_at(scores, arena_text("%s%s", prefix, score->field)));
}

/* On a page, a run without final scores has its latest ones in their place, and further kinds of
 * statistics have only the headline score. */
static void validation(Row *row) {
    const ReportRun *run = row->run;
    const json_t *scores = row->is_on_page && latest_scores(run) ? latest_scores(run) : run->result;
    add_evaluation(row, scores, "");
    add_number(row, "count", "Images", UNIT_COUNT, number_at(scores, "count"));
    EACH (stats, row->data->further_kinds)
        EACH (score, row->data->scores)
            if (!row->is_on_page || same_text(score->field, row->data->score->field))
                add_score(row,
                          renamed(score, arena_text("#_%s", *stats),
                                  arena_text("#, %s statistics", *stats)),
                          number_at(final_scores(run, *stats), score->field));
}

static void best(Row *row) {
    const ScoreColumn *by = row->run->best_by;
    const json_t *scores = row->run->best;
    if (row->data->kind != REPORT_COMPARISON)
        return;
    add_text(row, "best_by", NULL, !scores ? NULL : row->is_on_page ? by->title : by->field);
    add_number(row, "best_epoch", NULL, UNIT_EPOCHS, number_at(scores, "epoch"));
    add_score(row, renamed(by, "best_score", "best score"), number_at(scores, by->field));
}

static void latest(Row *row) {
    const json_t *scores = latest_scores(row->run);
    if (!row->data->has_latest)
        return;
    add_number(row, "latest_epoch", "Scored at epoch", UNIT_EPOCHS, number_at(scores, "epoch"));
    EACH (score, row->data->scores)
        if (!row->is_on_page)
            add_score(row, renamed(score, "latest_#", "#"), number_at(scores, score->field));
}

static void add_spread(Row *row, const ScoreColumn *score, Spread spread) {
    add_score(row, score, spread_mean(spread));
    row->items[row->count - 1].spread = spread_std(spread);
    row->items[row->count - 1].has_spread = true;
}

static void spreads(Row *row) {
    const SummaryRow *seeds = row->seeds;
    add_text(row, "stats", "Statistics", seeds->stats);
    add_number(row, "count", row->data->has_folds ? "Runs" : "Seeds", UNIT_COUNT,
               seeds->finished.count);
    add_number(row, "diverged", NULL, UNIT_COUNT, count_outcomes(seeds->runs, DIVERGED));
    add_number(row, "unfinished", NULL, UNIT_COUNT,
               count_outcomes(seeds->runs, UNFINISHED) + count_outcomes(seeds->runs, DAMAGED));
    EACH (score, row->data->scores)
        add_spread(row, score, summary_score(seeds, score, false));
    EACH (score, row->data->training_scores)
        add_spread(row, renamed(score, "train_#", "training #"), summary_score(seeds, score, true));
}

/* Of the mean over the folds. A page has only the headline score's. */
static void intervals(Row *row) {
    EACH (score, row->data->scores) {
        if (!row->data->has_folds ||
            (row->is_on_page && !same_text(score->field, row->data->score->field)))
            continue;
        Spread folds = summary_score(row->seeds, score, false);
        if (row->is_on_page || score == row->data->scores.items)
            add_number(row, "folds", NULL, UNIT_COUNT, folds.count);
        if (row->is_on_page)
            add_spread(row, score, folds);
        double low = folds.mean - spread_margin(folds), high = folds.mean + spread_margin(folds);
        add_score(row, renamed(score, "#_low", "95% interval from"),
                  is_percentage(score) && low < 0 ? 0 : low);
        add_score(row, renamed(score, "#_high", "to"),
                  is_percentage(score) && high > 100 ? 100 : high);
    }
}

static void differences(Row *row) {
    if (!row->data->baseline)
        return;
    EACH (score, row->data->scores) {
        Difference own = summary_difference(row->seeds, row->data->baseline, score);
        if (score == row->data->scores.items)
            add_number(row, "pairs", NULL, UNIT_COUNT, own.pairs);
        add_score(row, renamed(score, "#_diff", "#"), own.mean);
        add_score(row, renamed(score, "#_diff_low", "#"), own.mean - own.margin);
        add_score(row, renamed(score, "#_diff_high", "#"), own.mean + own.margin);
    }
}

static const char *verdict_on(Difference difference, const ScoreColumn *score) {
    if (difference.pairs < 2)
        return difference.pairs == 1 ? "an interval needs 2 pairs" : "no pair has finished";
    if (fabs(difference.mean) > difference.margin)
        return (difference.mean < 0) == score->lower_is_better ? "better" : "worse";
    return "no clear difference";
}

static void verdict(Row *row) {
    const ScoreColumn *score = row->data->score;
    bool is_baseline = row->seeds == row->data->baseline;
    Difference own = is_baseline ? (Difference){NAN, NAN, NAN}
                                 : summary_difference(row->seeds, row->data->baseline, score);
    double diverged = count_outcomes(row->seeds->runs, DIVERGED);
    add_spread(row, score, summary_score(row->seeds, score, false));
    add_number(row, "difference", NULL, UNIT_POINTS, own.mean);
    add_text(row, "95% interval", NULL,
             isnan(own.margin)
                 ? NULL
                 : arena_text("%+.2f to %+.2f", own.mean - own.margin, own.mean + own.margin));
    add_number(row, "pairs", NULL, UNIT_COUNT, own.pairs);
    add_text(row, "verdict", NULL, is_baseline ? "the baseline" : verdict_on(own, score));
    add_number(row, "diverged", NULL, UNIT_COUNT, diverged > 0 ? diverged : NAN);
}

/* Scripts read these two. So a further column goes at the end, and only where it is needed. */
const TablePlan RESULTS_CSV = {.columns = {folder, axes, batch_sizes, seed, progress, training,
                                           validation, best, latest, validation_set}};
const TablePlan SUMMARY_CSV = {.rows = FOR_EACH_SUMMARY_ROW,
                               .columns = {axes, batch_sizes, spreads, differences, intervals}};

const TablePlan TRAINING_TABLE = {"Training", "Its scores are those of the last training batches.",
                                  .columns = {batch_sizes, seed, progress, training}};
const TablePlan DIFFERING_KEYS = {"What differs", "A cell is empty where the key has no effect.",
                                  .columns = {folder, axes, seed}};
const TablePlan RUNS_TABLE = {
    "Runs",
    "Scores are those of the final evaluation, or of the latest in a run "
    "that has not finished. Accuracies are in percent.",
    .columns = {folder, validation_set, progress, validation, best, latest, training}};
/* The settings that a row's name repeats go last, where a wide table ends. */
const TablePlan SUMMARY_TABLE = {
    "Summary",
    "Mean ± standard deviation over the seeds that finished. Accuracies are in percent.",
    FOR_EACH_SUMMARY_ROW,
    {cell_name, spreads, axes, batch_sizes}};
const TablePlan CROSS_VALIDATION = {
    "Cross-validation",
    "Mean ± standard deviation over the folds that finished, each averaged over its runs, and the "
    "mean's 95% interval by Student's <i>t</i>.",
    FOR_EACH_SUMMARY_ROW,
    {cell_name, intervals}};
const TablePlan AGAINST_BASELINE = {
    "Against the baseline",
    "Each seed's score minus the baseline's with the same seed, in points for a percentage: the "
    "mean over those pairs, and its 95% interval by Student's <i>t</i>. Each interval holds for "
    "its own row, with no correction for the number of rows.",
    FOR_EACH_SUMMARY_ROW,
    {cell_name, verdict}};

Table table_of(const ReportData *data, const TablePlan *plan) {
    Table table = {0};
    if (plan->rows == FOR_EACH_RUN)
        EACH (run, data->runs)
            APPEND(&table, (Row){.run = run});
    else
        EACH (seeds, data->summary)
            APPEND(&table, (Row){.run = seeds->runs.items, .seeds = seeds});
    EACH (row, table) {
        row->data = data;
        row->is_on_page = plan->heading;
        for (int i = 0; plan->columns[i]; i++)
            plan->columns[i](row);
    }
    return table;
}

/* A row for the weights, and one for their moving average if the evaluation has that. */
static void add_rows(Table *table, const ReportData *data, const char *name, const json_t *scores,
                     double epoch) {
    for (int averaged = 0; scores && averaged <= !!json_object_get(scores, "ema_loss");
         averaged++) {
        Row row = {.data = data};
        add_text(&row, "evaluation", NULL,
                 averaged ? arena_text("%s, moving average", name) : name);
        add_number(&row, "epoch", NULL, UNIT_EPOCHS, epoch);
        add_evaluation(&row, scores, averaged ? "ema_" : "");
        APPEND(table, row);
    }
}

Table table_of_evaluations(const ReportData *data) {
    const ReportRun *run = data->runs.items;
    Table table = {0};
    add_rows(&table, data, arena_text("Best epoch by %s", run->best_by->title), run->best,
             number_at(run->best, "epoch"));
    const json_t *final = json_object_get(run->result, "evaluations"), *scores;
    for (size_t i = 0; (scores = json_array_get(final ? final : run->latest, i)); i++)
        add_rows(&table, data, final ? "Final" : "Latest", scores,
                 final ? run->epoch : number_at(scores, "epoch"));
    return table;
}
