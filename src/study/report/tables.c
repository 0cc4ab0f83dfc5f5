/* Scripts read results.csv and summary.csv. So a further column goes at the end, and only in the
 * reports that need it. */
#include "study/report/tables.h"

#include "study/report/words.h"

static Column column_of(const ScoreColumn *score, const char *name, const char *title) {
    return (Column){name, is_percentage(score) ? UNIT_PERCENT : UNIT_NONE, .title = title};
}

Column score_column(const ScoreColumn *score) {
    return column_of(score, score->field, capitalised(score->title));
}

static Column training_column(const ScoreColumn *score) {
    return column_of(score, arena_text("train_%s", score->field),
                     arena_text("Training %s", score->title));
}

/* Such as top1_diff. */
static Column joined_column(const ScoreColumn *score, const char *first, const char *second) {
    return column_of(score, arena_text("%s_%s", first, second), NULL);
}

void add_axes(Row *row, const ReportData *data, const ReportRun *run) {
    for (int i = 0; i < data->axes.count; i++) {
        const char *key = data->axes.items[i]; /* also the title, for the reader to type */
        row_add_text(row, key, key, setting_of(run->settings, key));
    }
}

void add_batch_sizes(Row *row, const ReportRun *run) {
    row_add_number(row, (Column){"step_batch", .unit = UNIT_COUNT}, run->step_batch);
    row_add_number(row, (Column){"norm_batch", .unit = UNIT_COUNT}, run->norm_batch);
}

void add_progress(Row *row, const ReportRun *run, bool with_step) {
    row_add_text(row, "status", NULL, OUTCOME_NAMES[run->outcome]);
    if (with_step)
        row_add_number(row, (Column){"step", .unit = UNIT_COUNT}, run->step);
    row_add_number(row, (Column){"epoch", .unit = UNIT_EPOCHS}, run->epoch);
    row_add_number(row, (Column){"seconds", .unit = UNIT_SECONDS},
                   number_at(run->result, "seconds"));
}

void add_training_scores(Row *row, const ReportData *data, const ReportRun *run) {
    for (int i = 0; data->training_scores[i]; i++) {
        Column column = training_column(data->training_scores[i]);
        row_add_number(row, column, number_at(run->result, column.name));
    }
}

void add_scores(Row *row, const ReportData *data, const json_t *scores, const char *prefix) {
    row_add_text(row, "stats", "Statistics", text_at(scores, "stats"));
    for (int i = 0; data->scores[i]; i++)
        row_add_number(row, score_column(data->scores[i]),
                       number_at(scores, arena_text("%s%s", prefix, data->scores[i]->field)));
}

void add_image_count(Row *row, const json_t *scores) {
    row_add_number(row, (Column){"count", UNIT_COUNT, .title = "Images"},
                   number_at(scores, "count"));
}

void add_further_score(Row *row, const ReportRun *run, const ScoreColumn *score,
                       const char *stats) {
    Column column = joined_column(score, score->field, stats);
    column.title = arena_text("%s, %s statistics", capitalised(score->title), stats);
    row_add_number(row, column, number_at(final_scores(run, stats), score->field));
}

void add_best(Row *row, const ReportRun *run, const char *by) {
    const Events *events = &run->events;
    row_add_text(row, "best_by", NULL, events->best ? by : NULL);
    row_add_number(row, (Column){"best_epoch", .unit = UNIT_EPOCHS},
                   number_at(events->best, "epoch"));
    row_add_number(row, column_of(events->best_by, "best_score", NULL),
                   number_at(events->best, events->best_by->field));
}

void add_latest_epoch(Row *row, const ReportRun *run) {
    row_add_number(row, (Column){"latest_epoch", UNIT_EPOCHS, .title = "Scored at epoch"},
                   number_at(latest_scores(run), "epoch"));
}

void add_spreads(Row *row, const ReportData *data, const SummaryRow *seeds) {
    row_add_text(row, "stats", "Statistics", seeds->stats);
    row_add_number(row, (Column){"count", UNIT_COUNT, .title = "Seeds"}, seeds->finished.count);
    row_add_number(row, (Column){"diverged", .unit = UNIT_COUNT}, seeds->diverged);
    row_add_number(row, (Column){"unfinished", .unit = UNIT_COUNT}, seeds->unfinished);
    for (const ScoreColumn *const *score = data->scores; *score; score++)
        row_add_spread(row, score_column(*score), summary_score(seeds, *score));
    for (const ScoreColumn *const *score = data->training_scores; *score; score++)
        row_add_spread(row, training_column(*score), summary_training_score(seeds, *score));
}

static void add_latest(Row *row, const ReportData *data, const ReportRun *run) {
    add_latest_epoch(row, run);
    for (const ScoreColumn *const *score = data->scores; *score; score++)
        row_add_number(row, joined_column(*score, "latest", (*score)->field),
                       number_at(latest_scores(run), (*score)->field));
}

Table results_table(const ReportData *data) {
    Texts further_kinds = kinds_of_stats(data->runs, 1);
    bool has_latest = false;
    for (int i = 0; i < data->runs.count; i++)
        has_latest |= latest_scores(data->runs.items[i]) != NULL;
    Table table = {0};
    for (int i = 0; i < data->runs.count; i++) {
        const ReportRun *run = data->runs.items[i];
        Row *row = table_add_row(&table);
        row_add_text(row, "run", NULL, run->dir);
        add_axes(row, data, run);
        add_batch_sizes(row, run);
        row_add_number(row, SEED_COLUMN, run->seed);
        add_progress(row, run, true);
        add_training_scores(row, data, run);
        add_scores(row, data, run->result, "");
        add_image_count(row, run->result);
        for (int kind = 0; kind < further_kinds.count; kind++)
            for (const ScoreColumn *const *score = data->scores; *score; score++)
                add_further_score(row, run, *score, further_kinds.items[kind]);
        if (data->kind == REPORT_COMPARISON)
            add_best(row, run, run->events.best_by->field);
        if (has_latest)
            add_latest(row, data, run);
    }
    return table;
}

static void add_differences(Row *row, const ReportData *data, const SummaryRow *seeds,
                            const SummaryRow *baseline) {
    for (int i = 0; data->scores[i]; i++) {
        const ScoreColumn *score = data->scores[i];
        Difference difference = summary_difference(seeds, baseline, score);
        if (i == 0)
            row_add_number(row, (Column){"pairs", .unit = UNIT_COUNT}, difference.pairs);
        row_add_number(row, joined_column(score, score->field, "diff"), difference.mean);
        row_add_number(row, joined_column(score, score->field, "diff_low"), difference.low);
        row_add_number(row, joined_column(score, score->field, "diff_high"), difference.high);
    }
}

Table summary_table(const ReportData *data, Summary summary) {
    Table table = {0};
    for (const SummaryRow *seeds = summary.rows; seeds < summary.rows + summary.count; seeds++) {
        Row *row = table_add_row(&table);
        add_axes(row, data, seeds->runs.items[0]);
        add_batch_sizes(row, seeds->runs.items[0]);
        add_spreads(row, data, seeds);
        if (summary.baseline)
            add_differences(row, data, seeds, summary.baseline);
    }
    return table;
}
