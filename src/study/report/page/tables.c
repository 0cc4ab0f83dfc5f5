/* The tables of a sweep or a comparison. */
#include "study/report/page/page.h"

/* The words for a cell's settings, which start each row of a sweep's tables. */
static void add_name(Row *row, Settings name, const ReportData *data) {
    const char *words = settings_in_words(name, data->runs);
    row_add_text(row, "cell", NULL, *words ? words : NULL);
}

/* A run without final scores has its latest ones in their place. Of further kinds of statistics
 * the page shows only the headline score. */
static void add_shown_scores(Row *row, const ReportData *data, const ReportRun *run, Texts kinds) {
    const json_t *scores = latest_scores(run) ? latest_scores(run) : run->result;
    add_scores(row, data, scores, "");
    add_image_count(row, scores);
    for (int i = 0; i < kinds.count; i++)
        add_further_score(row, run, data->score, kinds.items[i]);
}

static void put_runs(FILE *html, Table table) {
    put_section(html, "Runs",
                "Scores are those of the final evaluation, or of the latest in a run that has not "
                "finished. Accuracies are in percent.");
    put_table(html, table);
}

void put_what_differs(FILE *html, const ReportData *data, bool seeds_differ) {
    Table table = {0};
    for (int i = 0; i < data->runs.count; i++) {
        const ReportRun *run = data->runs.items[i];
        Row *row = table_add_row(&table);
        row_add_text(row, "run", NULL, run->dir);
        add_axes(row, data, run);
        row_add_number(row, SEED_COLUMN, seeds_differ ? run->seed : NAN);
    }
    put_section(html, "What differs", "A cell is empty where the key has no effect.");
    put_table(html, table);
}

void put_compared_runs(FILE *html, const ReportData *data) {
    Texts further_kinds = kinds_of_stats(data->runs, 1);
    Table table = {0};
    for (int i = 0; i < data->runs.count; i++) {
        const ReportRun *run = data->runs.items[i];
        Row *row = table_add_row(&table);
        row_add_text(row, "run", NULL, run->dir);
        add_progress(row, run, false);
        add_shown_scores(row, data, run, further_kinds);
        add_best(row, run, run->events.best_by->title);
        add_latest_epoch(row, run);
    }
    put_runs(html, table);
}

void put_runs_by_cell(FILE *html, const ReportData *data, Summary summary) {
    Texts further_kinds = kinds_of_stats(data->runs, 1);
    Table table = {0};
    for (const SummaryRow *cell = summary.rows; cell < summary.rows + summary.count; cell++)
        for (int i = 0; cell->is_first_of_cell && i < cell->runs.count; i++) {
            const ReportRun *run = cell->runs.items[i];
            Row *row = table_add_row(&table);
            add_name(row, settings_with(cell->name, STATISTICS, NULL), data);
            row_add_number(row, SEED_COLUMN, run->seed);
            add_progress(row, run, false);
            add_training_scores(row, data, run);
            add_shown_scores(row, data, run, further_kinds);
            add_latest_epoch(row, run);
            row_add_text(row, "run", NULL, run->dir);
        }
    put_runs(html, table);
}

/* A sweep's rows have names, so the settings that those repeat go last, where a wide table ends. */
void put_summary(FILE *html, const ReportData *data, Summary summary) {
    Table table = {0};
    for (const SummaryRow *seeds = summary.rows; seeds < summary.rows + summary.count; seeds++) {
        Row *row = table_add_row(&table);
        if (data->kind == REPORT_SWEEP) {
            add_name(row, seeds->name, data);
            add_spreads(row, data, seeds);
        }
        add_axes(row, data, seeds->runs.items[0]);
        add_batch_sizes(row, seeds->runs.items[0]);
        if (data->kind != REPORT_SWEEP)
            add_spreads(row, data, seeds);
    }
    put_section(
        html, "Summary",
        "Mean ± standard deviation over the seeds that finished. Accuracies are in percent.");
    put_table(html, table);
}

static const char *verdict_on(Difference difference, const ScoreColumn *score) {
    if (difference.pairs < 2)
        return difference.pairs == 1 ? "an interval needs 2 pairs" : "no pair has finished";
    if (difference.low > 0 || difference.high < 0)
        return (difference.mean < 0) == score->lower_is_better ? "better" : "worse";
    return "no clear difference";
}

void put_differences(FILE *html, const ReportData *data, Summary summary) {
    Table table = {0};
    for (const SummaryRow *seeds = summary.rows; seeds < summary.rows + summary.count; seeds++) {
        bool is_baseline = seeds == summary.baseline;
        Difference own = is_baseline ? (Difference){NAN, NAN, NAN, NAN}
                                     : summary_difference(seeds, summary.baseline, data->score);
        Row *row = table_add_row(&table);
        add_name(row, seeds->name, data);
        row_add_spread(row, score_column(data->score), summary_score(seeds, data->score));
        row_add_number(row, (Column){"difference", .unit = UNIT_POINTS}, own.mean);
        row_add_text(row, "95% interval", NULL,
                     isnan(own.low) ? NULL : arena_text("%+.2f to %+.2f", own.low, own.high));
        row_add_number(row, (Column){"pairs", .unit = UNIT_COUNT}, own.pairs);
        row_add_text(row, "verdict", NULL,
                     is_baseline ? "the baseline" : verdict_on(own, data->score));
        row_add_number(row, (Column){"diverged", .unit = UNIT_COUNT},
                       seeds->diverged ? (double)seeds->diverged : NAN);
    }
    put_section(
        html, "Against the baseline",
        arena_text(
            "Each seed's score minus the baseline's with the same seed%s: the mean "
            "over those pairs, and its 95%% interval by Student's <i>t</i>. Each interval holds "
            "for its own row, with no correction for the number of rows.",
            is_percentage(data->score) ? ", in points" : ""));
    put_table(html, table);
}
