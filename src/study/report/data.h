/* What a report is made from: its runs as their folders describe them, and their summary over the
 * seeds. All is in the arena. A number that is not known is NaN. */
#pragma once

#include "study/report/words.h"
#include "tasks/task.h"

#include <math.h>

/* A field of a stored record, such as an event or a result: NULL or NaN if it has no such value. */
static inline const char *text_at(const json_t *record, const char *field) {
    return json_string_value(json_object_get(record, field));
}

static inline double number_at(const json_t *record, const char *field) {
    const json_t *value = json_object_get(record, field);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

typedef struct {
    double x, y, spread;
} Point;

typedef LIST(Point) Points; /* in the order of x */

#define TRAINING "" /* in place of a kind of statistics */

/* One field of one kind of event, over the epochs. In a long run a point is a mean of several. */
typedef struct {
    const char *stats, *field;
    Points points;
    long span, filled; /* events in each point, and so far in the last one */
} Curve;

typedef enum { FINISHED, DIVERGED, DAMAGED, UNFINISHED, OUTCOME_COUNT } RunOutcome;
extern const char *const OUTCOME_NAMES[OUTCOME_COUNT];

typedef struct {
    const char *dir;   /* as the report names it */
    Settings settings; /* its values on the report's axes */
    Settings config;   /* each key that has an effect; none if the run has not begun */
    const Task *task;  /* NULL if neither a config nor a score tells */
    const ScoreColumn *best_by;
    bool has_auto_stats; /* then its evaluations are one curve, be they precise or running */
    double val_fingerprint;
    double seed, fold, step_batch, norm_batch, step, epoch;
    RunOutcome outcome;
    bool is_training, is_baseline;
    const json_t *result; /* its result.json, or NULL if it has not ended */
    /* From its metrics. */
    LIST(Curve) curves;
    json_t *latest; /* an array of the last evaluation's events, one for each kind of statistics */
    json_t *best;   /* of the evaluations' first kind; the earliest of equals; or NULL */
} ReportRun;

typedef LIST(ReportRun) ReportRuns;

/* The runs that have the same settings are a cell. This is one, with one kind of statistics. */
typedef struct {
    ReportRuns runs;
    ReportRuns finished; /* with these statistics */
    const char *stats;   /* NULL if none of the runs has an evaluation */
    bool is_first_of_cell;
    Settings name; /* its settings, or those that a sweep's figures tell it apart by */
} SummaryRow;

typedef LIST(ScoreColumn) ScoreColumns;

typedef enum { REPORT_RUN, REPORT_SWEEP, REPORT_COMPARISON } ReportKind;

typedef struct {
    ReportKind kind;
    const char *name;
    Texts axes; /* the keys in which the runs differ */
    ReportRuns runs;
    const char *x; /* this, which may be NULL, and `series` are a sweep file's wishes */
    Texts series;

    /* From summarize. */
    LIST(SummaryRow) summary;
    const SummaryRow *baseline; /* the first row of the cell that report.baseline names, or NULL */
    const Task *task; /* of its runs, or the earliest in the table of tasks if they have several */
    ScoreColumns scores, training_scores; /* that the tables have */
    const ScoreColumn *score;             /* that figures and differences show */
    Texts further_kinds;                  /* of statistics, after each run's first */
    bool has_folds;
    bool val_sets_differ; /* among runs of one fold */
    bool has_latest;      /* some run has latest_scores */
} ReportData;

bool folder_has(const char *dir, const char *name);
/* Of one run or sweep. */
Status report_data_read(ReportData *data, const char *dir, Error *error);
/* Of every run in or under the folders. */
Status report_data_compare(ReportData *data, const Strings *dirs, Error *error);
/* Reads a run that no sweep.json describes, under that name. */
Status report_data_add(ReportData *data, const char *dir, const char *name, Error *error);
/* Before the figures and the page. A path becomes its last name, or is left out. */
void report_data_hide_paths(ReportData *data);

/* Reads its metrics, in memory that does not grow with their number. */
Status events_read(ReportRun *run, const char *dir, Error *error);
/* The kind of statistics that is evaluated first, and so chooses best.h5. */
const char *first_stats(const ReportRun *run);
/* NULL `stats` are the first kind. It has no points if the run has no such curve. */
Points curve_of(const ReportRun *run, const char *stats, const char *field);
/* The run's final scores with a kind of statistics, of which "auto" means the first; or NULL. */
const json_t *final_scores(const ReportRun *run, const char *stats);
/* The last evaluation of a run that has no final scores, or NULL. */
const json_t *latest_scores(const ReportRun *run);

/* Once the report has all its runs, and again after a change to them. */
void summarize(ReportData *data);
int count_outcomes(ReportRuns runs, RunOutcome outcome);

/* Of some numbers. `margin` is half the width of the mean's 95% interval. */
typedef struct {
    double count, mean, std, margin;
} Spread;

/* It ignores NaN. A fold's seeds are scored on the same images, so their mean counts once.
 * values: [runs.count] */
Spread spread_over(ReportRuns runs, const double *values);

/* Of a run's final evaluation, of its last training batches, or the first minus the baseline's. */
typedef enum { VALIDATION_SCORE, TRAINING_SCORE, DIFFERENCE } Measure;

/* Over the row's finished runs. */
Spread summary_score(const ReportData *data, const SummaryRow *row, const ScoreColumn *score,
                     Measure measure);

static inline bool is_percentage(const ScoreColumn *score) {
    return same_text(score->unit, "%");
}
