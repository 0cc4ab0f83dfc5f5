/* The groups of columns, and then each table as a list of those. */
#include "study/report/table.h"

static void add_epoch(Row *row, const char *name, const char *title, double epoch) {
    add_number(row, name, title, epoch == round(epoch) ? 0 : 2, epoch);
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
        APPEND(row, (Cell){*key, .text = setting_of(row->run->settings, *key)});
}

static void batch_sizes(Row *row) {
    add_number(row, "step_batch", NULL, 0, row->run->step_batch);
    add_number(row, "norm_batch", NULL, 0, row->run->norm_batch);
}

static void seed(Row *row) {
    add_number(row, "seed", NULL, 0, row->run->seed);
    if (row->data->has_folds)
        add_number(row, "fold", NULL, 0, row->run->fold);
}

static void validation_set(Row *row) {
    double own = row->run->val_fingerprint;
    if (row->data->val_sets_differ)
        add_text(row, "val_set", "Validation set",
                 isnan(own) ? NULL : arena_text("#%08lx", (unsigned long)own));
}

static void progress(Row *row) {
    add_text(row, "status", NULL, OUTCOME_NAMES[row->run->outcome]);
    add_number(row, "step", NULL, 0, row->run->step);
    add_epoch(row, "epoch", NULL, row->run->epoch);
    add_number(row, "seconds", NULL, 2, number_at(row->run->result, "seconds"));
}

static void training(Row *row) {
    EACH (score, row->data->training_scores)
        add_score(row, score, "train_#", "training #",
                  number_at(row->run->result, arena_text("train_%s", score->field)));
}

/* From the fields whose names start with `prefix`. */
static void add_evaluation(Row *row, const json_t *scores, const char *prefix) {
    add_text(row, "stats", "Statistics", text_at(scores, "stats"));
    EACH (score, row->data->scores)
        add_score(row, score, "#", "#",
                  number_at(scores, arena_text("%s%s", prefix, score->field)));
}

/* A page has room only for the headline score, where a CSV repeats each. */
static bool has_room_for(const Row *row, const ScoreColumn *score) {
    return row->is_csv || same_text(score->field, row->data->score->field);
}

/* On a page, a run without final scores has its latest ones in their place. */
static void validation(Row *row) {
    const ReportRun *run = row->run;
    const json_t *scores = !row->is_csv && latest_scores(run) ? latest_scores(run) : run->result;
    add_evaluation(row, scores, "");
    add_number(row, "count", "Images", 0, number_at(scores, "count"));
    EACH (stats, row->data->further_kinds)
        EACH (score, row->data->scores)
            if (has_room_for(row, score))
                add_score(row, score, arena_text("#_%s", *stats),
                          arena_text("#, %s statistics", *stats),
                          number_at(final_scores(run, *stats), score->field));
}

static void best(Row *row) {
    const ScoreColumn *by = row->run->best_by;
    const json_t *scores = row->run->best;
    if (row->data->kind != REPORT_COMPARISON)
        return;
    add_text(row, "best_by", NULL, !scores ? NULL : row->is_csv ? by->field : by->title);
    add_epoch(row, "best_epoch", NULL, number_at(scores, "epoch"));
    add_score(row, by, "best_score", "best score", number_at(scores, by->field));
}

static void latest(Row *row) {
    const json_t *scores = latest_scores(row->run);
    if (!row->data->has_latest)
        return;
    add_epoch(row, "latest_epoch", "Scored at epoch", number_at(scores, "epoch"));
    EACH (score, row->data->scores)
        if (row->is_csv)
            add_score(row, score, "latest_#", "#", number_at(scores, score->field));
}

static Spread measured(const Row *row, const ScoreColumn *score, Measure measure) {
    return summary_score(row->data, row->seeds, score, measure);
}

static void spreads(Row *row) {
    const SummaryRow *seeds = row->seeds;
    add_text(row, "stats", "Statistics", seeds->stats);
    add_number(row, "count", row->data->has_folds ? "Runs" : "Seeds", 0, seeds->finished.count);
    add_number(row, "diverged", NULL, 0, count_outcomes(seeds->runs, DIVERGED));
    add_number(row, "unfinished", NULL, 0,
               count_outcomes(seeds->runs, UNFINISHED) + count_outcomes(seeds->runs, DAMAGED));
    EACH (score, row->data->scores)
        add_spread(row, score, "#", "#", measured(row, score, VALIDATION_SCORE));
    EACH (score, row->data->training_scores)
        add_spread(row, score, "train_#", "training #", measured(row, score, TRAINING_SCORE));
}

/* Of the mean over the folds. */
static void intervals(Row *row) {
    EACH (score, row->data->scores) {
        if (!row->data->has_folds || !has_room_for(row, score))
            continue;
        Spread folds = measured(row, score, VALIDATION_SCORE);
        if (!row->is_csv || score == row->data->scores.items)
            add_number(row, "folds", NULL, 0, folds.count);
        if (!row->is_csv)
            add_spread(row, score, "#", "#", folds);
        double low = folds.mean - folds.margin, high = folds.mean + folds.margin;
        add_score(row, score, "#_low", "95% interval from",
                  is_percentage(score) && low < 0 ? 0 : low);
        add_score(row, score, "#_high", "to", is_percentage(score) && high > 100 ? 100 : high);
    }
}

static void differences(Row *row) {
    if (!row->data->baseline)
        return;
    EACH (score, row->data->scores) {
        Spread pairs = measured(row, score, DIFFERENCE);
        if (score == row->data->scores.items)
            add_number(row, "pairs", NULL, 0, pairs.count);
        add_score(row, score, "#_diff", "#", pairs.mean);
        add_score(row, score, "#_diff_low", "#", pairs.mean - pairs.margin);
        add_score(row, score, "#_diff_high", "#", pairs.mean + pairs.margin);
    }
}

static const char *verdict_on(Spread pairs, const ScoreColumn *score) {
    if (pairs.count < 2)
        return pairs.count == 1 ? "an interval needs 2 pairs" : "no pair has finished";
    if (fabs(pairs.mean) > pairs.margin)
        return (pairs.mean < 0) == score->lower_is_better ? "better" : "worse";
    return "no clear difference";
}

static void verdict(Row *row) {
    const ScoreColumn *score = row->data->score;
    bool is_baseline = row->seeds == row->data->baseline;
    Spread pairs = is_baseline ? (Spread){NAN, NAN, NAN, NAN} : measured(row, score, DIFFERENCE);
    double diverged = count_outcomes(row->seeds->runs, DIVERGED);
    double low = pairs.mean - pairs.margin, high = pairs.mean + pairs.margin;
    Spread own = measured(row, score, VALIDATION_SCORE);
    int places = decimals_of(score, own.mean);
    add_spread(row, score, "#", "#", own);
    APPEND(row, (Cell){"Difference",
                       isnan(pairs.mean) ? NULL : arena_text("%+.*f", places, pairs.mean), true});
    add_text(row, "95% interval", NULL,
             isnan(low) ? NULL : arena_text("%+.*f to %+.*f", places, low, places, high));
    add_number(row, "pairs", NULL, 0, pairs.count);
    add_text(row, "verdict", NULL, is_baseline ? "the baseline" : verdict_on(pairs, score));
    add_number(row, "diverged", NULL, 0, diverged > 0 ? diverged : NAN);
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
    int rows = plan->rows == FOR_EACH_RUN ? data->runs.count : data->summary.count;
    for (int i = 0; i < rows; i++) {
        const SummaryRow *seeds = plan->rows == FOR_EACH_RUN ? NULL : &data->summary.items[i];
        Row row = {.is_csv = !plan->heading,
                   data,
                   seeds ? seeds->runs.items : &data->runs.items[i],
                   seeds};
        for (int c = 0; plan->columns[c]; c++)
            plan->columns[c](&row);
        APPEND(&table, row);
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
        add_epoch(&row, "epoch", NULL, epoch);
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
