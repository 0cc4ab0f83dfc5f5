/* A report's runs, summed up over their seeds and folds. */
#include "base/student.h"
#include "study/report/data.h"

void spread_add(Spread *spread, double value) {
    if (isnan(value))
        return;
    double before = value - spread->mean;
    spread->mean += before / ++spread->count;
    spread->squares += before * (value - spread->mean);
}

int count_outcomes(ReportRuns runs, RunOutcome outcome) {
    int count = 0;
    EACH (run, runs)
        count += run->outcome == outcome;
    return count;
}

static const json_t *final_scores_at(const ReportRun *run, size_t index) {
    return json_array_get(json_object_get(run->result, "evaluations"), index);
}

const json_t *final_scores(const ReportRun *run, const char *stats) {
    const json_t *scores;
    for (size_t i = 0; stats && (scores = final_scores_at(run, i)); i++)
        if (same_text(stats, "auto") || same_text(stats, text_at(scores, "stats")))
            return scores;
    return NULL;
}

const json_t *latest_scores(const ReportRun *run) {
    return text_at(run->result, "stats") ? NULL : json_array_get(run->latest, 0);
}

/* Those that any of the runs was scored with, from its `first`th on. */
static Texts kinds_of_stats(ReportRuns runs, size_t first) {
    Texts kinds = {0};
    EACH (run, runs)
        for (size_t i = first; text_at(final_scores_at(run, i), "stats"); i++)
            texts_add(&kinds, text_at(final_scores_at(run, i), "stats"));
    return kinds;
}

static void add_cell(ReportData *data, ReportRuns cell) {
    static const char *AUTO[] = {"auto"};
    Texts kinds = kinds_of_stats(cell, 0);
    /* With train.patience, one seed may end before its running statistics have settled. */
    if (kinds.count > 1 && cell.items[0].has_auto_stats)
        kinds = (Texts){AUTO, 1};
    else if (!kinds.count)
        APPEND(&kinds, NULL);
    EACH (stats, kinds) {
        SummaryRow row = {cell, .stats = *stats, .is_first_of_cell = stats == kinds.items,
                          .name = cell.items[0].settings};
        EACH (run, cell)
            if (run->outcome == FINISHED && (!*stats || final_scores(run, *stats)))
                APPEND(&row.finished, *run);
        APPEND(&data->summary, row);
    }
}

/* Scripts can rely on the first release's columns. Other scores get one once a run has them. */
static bool has_column(const ReportData *data, const ScoreColumn *score) {
    EACH (run, data->runs)
        if (json_object_get(json_array_get(run->latest, 0), score->field) ||
            json_object_get(run->result, score->field))
            return true;
    return task_score(task_at(0), score->field) && !same_text(score->field, "auc");
}

static void add_column(ScoreColumns *columns, const ScoreColumn *score) {
    EACH (known, *columns)
        if (same_text(known->field, score->field))
            return;
    APPEND(columns, *score);
}

static void choose_scores(ReportData *data) {
    Texts used = {0};
    EACH (run, data->runs)
        if (run->task)
            texts_add(&used, run->task->name);
    for (int i = 0; task_at(i); i++) {
        if (used.count ? !texts_have(used, task_at(i)->name) : i > 0)
            continue;
        data->task = data->task ? data->task : task_at(i);
        for (const ScoreColumn *score = task_at(i)->scores; score->field; score++)
            if (has_column(data, score))
                add_column(&data->scores, score);
        add_column(&data->training_scores, task_at(i)->training_score);
    }
    const Task *task = data->task ? data->task : task_at(0);
    add_column(&data->training_scores, task_score(task, "loss"));
    data->score = has_column(data, task->headline) ? task->headline : task->training_score;
}

static bool folds_differ(const ReportRun *a, const ReportRun *b) {
    return islessgreater(a->fold, b->fold);
}

void summarize(ReportData *data) {
    choose_scores(data);
    data->further_kinds = kinds_of_stats(data->runs, 1);
    data->summary.count = 0;
    data->baseline = NULL;
    ReportRuns runs = data->runs;
    bool *has_cell = arena_allocate(runs.count, sizeof *has_cell);
    for (int first = 0; first < runs.count; first++) {
        data->has_latest |= latest_scores(&runs.items[first]) != NULL;
        data->has_folds |= !isnan(runs.items[first].fold);
        EACH (other, runs)
            data->val_sets_differ |=
                !folds_differ(other, &runs.items[first]) &&
                islessgreater(other->val_fingerprint, runs.items[first].val_fingerprint);
        if (has_cell[first])
            continue;
        ReportRuns cell = {0};
        APPEND(&cell, runs.items[first]);
        for (int i = first + 1; i < runs.count; i++)
            if (settings_equal(runs.items[i].settings, runs.items[first].settings)) {
                has_cell[i] = true;
                APPEND(&cell, runs.items[i]);
            }
        add_cell(data, cell);
    }
    EACH (row, data->summary)
        if (row->is_first_of_cell && row->runs.items[0].is_baseline)
            data->baseline = row;
}

double spread_margin(Spread spread) {
    return spread.count > 1
               ? student_t_95((int)spread.count - 1) * spread_std(spread) / sqrt(spread.count)
               : NAN;
}

Spread spread_over(ReportRuns runs, const double *values) {
    Spread spread = {0};
    for (int i = 0; i < runs.count; i++) {
        Spread seeds = {0};
        bool is_first = true, has_fold = !isnan(runs.items[i].fold);
        for (int j = 0; j < runs.count && has_fold; j++)
            if (runs.items[j].fold == runs.items[i].fold) {
                is_first &= j >= i;
                spread_add(&seeds, values[j]);
            }
        spread_add(&spread, !has_fold ? values[i] : is_first ? spread_mean(seeds) : NAN);
    }
    return spread;
}

Spread summary_score(const SummaryRow *row, const ScoreColumn *score, bool of_training) {
    const char *field = of_training ? arena_text("train_%s", score->field) : score->field;
    double *values = arena_allocate(row->finished.count, sizeof *values);
    EACH (run, row->finished)
        values[run - row->finished.items] =
            number_at(of_training ? run->result : final_scores(run, row->stats), field);
    return spread_over(row->finished, values);
}

/* Runs with one seed start from the same weights and see the same order, so the noise that they
 * share cancels in their difference. */
Difference summary_difference(const SummaryRow *row, const SummaryRow *baseline,
                              const ScoreColumn *score) {
    double *values = arena_allocate(row->finished.count, sizeof *values);
    EACH (run, row->finished) {
        double base = NAN;
        EACH (other, baseline->finished)
            if (run->seed == other->seed && !folds_differ(run, other))
                base = number_at(final_scores(other, baseline->stats), score->field);
        values[run - row->finished.items] =
            number_at(final_scores(run, row->stats), score->field) - base;
    }
    Spread pairs = spread_over(row->finished, values);
    return (Difference){pairs.count, spread_mean(pairs),
                        row != baseline ? spread_margin(pairs) : NAN};
}
