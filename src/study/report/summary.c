#include "study/report/summary.h"

#include "study/student.h"

static void add_row(Summary *summary, ReportRuns cell, const char *stats, bool is_first) {
    SummaryRow row = {cell, .stats = stats, .is_first_of_cell = is_first};
    for (int i = 0; i < cell.count; i++) {
        ReportRun *run = cell.items[i];
        if (run->outcome == FINISHED && (!stats || final_scores(run, stats)))
            report_runs_append(&row.finished, run);
        row.diverged += run->outcome == DIVERGED;
        row.unfinished += run->outcome != FINISHED && run->outcome != DIVERGED;
    }
    summary->rows = list_with_room(summary->rows, summary->count, sizeof row);
    summary->rows[summary->count++] = row;
}

static bool all_have_auto_stats(ReportRuns runs) {
    for (int i = 1; i < runs.count; i++)
        if (runs.items[i]->config.count && !has_auto_stats(runs.items[i]))
            return false;
    return has_auto_stats(runs.items[0]);
}

static void add_cell(Summary *summary, ReportRuns cell) {
    Texts kinds = kinds_of_stats(cell, 0);
    /* With train.patience, one seed may end before its running statistics have settled. */
    if (!kinds.count || (kinds.count > 1 && all_have_auto_stats(cell)))
        add_row(summary, cell, kinds.count ? "auto" : NULL, true);
    else
        for (int i = 0; i < kinds.count; i++)
            add_row(summary, cell, kinds.items[i], i == 0);
}

static bool have_same_settings(const void *a, const void *b) {
    return settings_equal((*(ReportRun *const *)a)->settings, (*(ReportRun *const *)b)->settings);
}

Summary summarize_runs(const ReportData *data) {
    Summary summary = {0};
    ReportRuns runs = report_runs_copy(data->runs);
    for (int at = 0, seeds; at < runs.count; at += seeds) {
        seeds =
            list_gather(runs.items + at, runs.count - at, sizeof(ReportRun *), have_same_settings);
        add_cell(&summary, (ReportRuns){runs.items + at, seeds});
    }
    for (int i = 0; data->has_baseline && !summary.baseline && i < summary.count; i++)
        if (settings_equal(summary.rows[i].runs.items[0]->settings, data->baseline))
            summary.baseline = &summary.rows[i];
    return summary;
}

static double score_of_run(const SummaryRow *row, int index, const ScoreColumn *score) {
    return number_at(final_scores(row->finished.items[index], row->stats), score->field);
}

Spread summary_score(const SummaryRow *row, const ScoreColumn *score) {
    Spread spread = {0};
    for (int i = 0; i < row->finished.count; i++)
        spread_add(&spread, score_of_run(row, i, score));
    return spread;
}

Spread summary_training_score(const SummaryRow *row, const ScoreColumn *score) {
    const char *field = arena_text("train_%s", score->field);
    Spread spread = {0};
    for (int i = 0; i < row->finished.count; i++)
        spread_add(&spread, number_at(row->finished.items[i]->result, field));
    return spread;
}

/* Runs with one seed start from the same weights and see the same order, so the noise that they
 * share cancels in their difference. */
Difference summary_difference(const SummaryRow *row, const SummaryRow *baseline,
                              const ScoreColumn *score) {
    Spread pairs = {0};
    for (int i = 0; i < row->finished.count; i++)
        for (int j = 0; j < baseline->finished.count; j++)
            if (row->finished.items[i]->seed == baseline->finished.items[j]->seed)
                spread_add(&pairs, score_of_run(row, i, score) - score_of_run(baseline, j, score));
    double margin = pairs.count > 1 && row != baseline
                        ? student_t_95((int)pairs.count - 1) * spread_std(pairs) / sqrt(pairs.count)
                        : NAN;
    return (Difference){pairs.count, spread_mean(pairs), pairs.mean - margin, pairs.mean + margin};
}
