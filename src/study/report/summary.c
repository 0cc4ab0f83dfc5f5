/* A report's runs, summed up over their seeds and folds. */
#include "base/student.h"
#include "study/report/data.h"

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
    LIST(ReportRuns) cells = {0};
    EACH (run, data->runs) {
        data->has_latest |= latest_scores(run) != NULL;
        data->has_folds |= !isnan(run->fold);
        EACH (other, data->runs)
            data->val_sets_differ |= !folds_differ(other, run) &&
                                     islessgreater(other->val_fingerprint, run->val_fingerprint);
        int i = 0;
        while (i < cells.count && !settings_equal(cells.items[i].items->settings, run->settings))
            i++;
        if (i == cells.count)
            APPEND(&cells, (ReportRuns){0});
        APPEND(&cells.items[i], *run);
    }
    choose_scores(data);
    data->further_kinds = kinds_of_stats(data->runs, 1);
    data->summary.count = 0;
    EACH (cell, cells)
        add_cell(data, *cell);
    EACH (row, data->summary)
        if (row->is_first_of_cell && row->runs.items[0].is_baseline)
            data->baseline = row;
}

/* The mean of a fold's seeds for the first of them, and NaN for the others. */
static double mean_of_fold(ReportRuns runs, const double *values, int first) {
    double sum = 0, count = 0;
    for (int i = 0; i < runs.count; i++) {
        bool is_of_fold = runs.items[i].fold == runs.items[first].fold;
        if (is_of_fold && i < first)
            return NAN;
        if (is_of_fold && !isnan(values[i])) {
            sum += values[i];
            count++;
        }
    }
    return count ? sum / count : NAN;
}

Spread spread_over(ReportRuns runs, const double *values) {
    double count = 0, mean = 0, squares = 0; /* by Welford's method */
    for (int i = 0; i < runs.count; i++) {
        double value = isnan(runs.items[i].fold) ? values[i] : mean_of_fold(runs, values, i);
        if (isnan(value))
            continue;
        double apart = value - mean;
        mean += apart / ++count;
        squares += apart * (value - mean);
    }
    if (count < 2)
        return (Spread){count, count ? mean : NAN, NAN, NAN};
    double std = sqrt(squares / (count - 1));
    return (Spread){count, mean, std, student_t_95((int)count - 1) * std / sqrt(count)};
}

/* Runs with one seed start from the same weights and see the same order, so the noise that they
 * share cancels in their difference. */
static double score_of_twin(const ReportRun *run, const SummaryRow *baseline, const char *field) {
    EACH (twin, baseline->finished)
        if (run->seed == twin->seed && !folds_differ(run, twin))
            return number_at(final_scores(twin, baseline->stats), field);
    return NAN;
}

Spread summary_score(const ReportData *data, const SummaryRow *row, const ScoreColumn *score,
                     Measure measure) {
    double *values = arena_allocate(row->finished.count, sizeof *values), *value = values;
    EACH (run, row->finished) {
        *value = measure == TRAINING_SCORE
                     ? number_at(run->result, arena_text("train_%s", score->field))
                     : number_at(final_scores(run, row->stats), score->field);
        if (measure == DIFFERENCE)
            *value -= data->baseline ? score_of_twin(run, data->baseline, score->field) : NAN;
        value++;
    }
    Spread spread = spread_over(row->finished, values);
    if (measure == DIFFERENCE && row == data->baseline)
        spread.margin = NAN;
    return spread;
}
