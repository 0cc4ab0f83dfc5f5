/* What a report is made from: its runs, as their folders describe them. All is in the arena. */
#pragma once

#include "study/report/events.h"

typedef enum { REPORT_RUN, REPORT_SWEEP, REPORT_COMPARISON } ReportKind;

typedef enum { FINISHED, DIVERGED, DAMAGED, UNFINISHED, OUTCOME_COUNT } RunOutcome;
extern const char *const OUTCOME_NAMES[OUTCOME_COUNT];

/* A number that is not known is NaN. */
typedef struct {
    const char *dir;   /* as the report names it */
    const char *sweep; /* in a comparison: the folder of the sweep that it is from, or NULL */
    const char *label; /* in a comparison: of its curves */
    Settings settings; /* its values on the report's axes */
    Settings config;   /* each key that has an effect; none if the run has not begun */
    const Task *task;  /* NULL if neither a config nor a score tells */
    double seed, step_batch, norm_batch;
    RunOutcome outcome;
    bool is_training;
    double step, epoch;
    const json_t *result; /* its result.json, or NULL if it has not ended */
    Events events;
} ReportRun;

typedef struct {
    ReportRun **items;
    int count;
} ReportRuns;

typedef struct {
    ReportKind kind;
    const char *name;
    Texts axes; /* the keys in which the runs differ */
    ReportRuns runs;
    const char *config; /* of one run: its config.yaml */

    /* The `report` section of a sweep file. */
    const char *x; /* or NULL */
    Texts series;
    bool has_baseline;
    Settings baseline;

    const Task *task; /* of its runs, or the earliest in the table of tasks if they have several */
    /* The tables' scores, of evaluations and of training batches. Both lists end with NULL. */
    const ScoreColumn **scores, **training_scores;
    const ScoreColumn *score;                 /* that figures and differences show */
    const ScoreColumn *training_score, *loss; /* that the figures of training show */
} ReportData;

bool folder_has(const char *dir, const char *name);
bool is_run_or_sweep(const char *dir);
/* Of one run or sweep. */
Status report_data_read(ReportData *data, const char *dir, Error *error);
/* Of every run in or under the folders. */
Status report_data_compare(ReportData *data, const Strings *dirs, Error *error);

/* Before the figures and the page. A path becomes its last name, or is left out. */
void report_data_hide_paths(ReportData *data);
void report_data_label_runs(ReportData *data); /* of a comparison */

/* Reads a run that no sweep.json describes, under that name. */
Status report_data_add(ReportData *data, const char *dir, const char *name, Error *error);
/* Once it has all its runs. */
void report_data_choose_scores(ReportData *data);

void report_runs_append(ReportRuns *runs, ReportRun *run);
ReportRuns report_runs_copy(ReportRuns runs);

static inline bool is_percentage(const ScoreColumn *score) {
    return same_text(score->unit, "%");
}

/* Then its evaluations are of one kind, whether they are called precise or running. */
static inline bool has_auto_stats(const ReportRun *run) {
    return setting_is(run->config, "eval.stats", "auto");
}

/* The run's final scores with its `index`th kind of statistics, or NULL. */
const json_t *final_scores_at(const ReportRun *run, size_t index);
/* The same for a kind of statistics, of which "auto" means the first. */
const json_t *final_scores(const ReportRun *run, const char *stats);
/* The last evaluation of a run that has no final scores, or NULL. */
const json_t *latest_scores(const ReportRun *run);
/* The kinds of statistics that any of the runs was scored with, from its `first`th on. */
Texts kinds_of_stats(ReportRuns runs, size_t first);
