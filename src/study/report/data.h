/* What a report is made from, and its tables. */
#pragma once

#include "study/report/events.h"
#include "study/report/rows.h"

typedef enum { REPORT_RUN, REPORT_SWEEP, REPORT_COMPARISON } ReportKind;

typedef struct {
    ReportKind kind;
    /* sweep.json, or the like for other runs. Each of its "runs" has gained a "result", its
     * "index", and its "config": the text of each key that has an effect. In a comparison it also
     * has a "label". */
    json_t *plan;
    json_t *axes, *runs;                     /* parts of the plan */
    Events *events;                          /* of each run */
    const ScoreName *scores[MAX_SCORES + 1]; /* that the tables have, and NULL */
    const ScoreName *score;                  /* that figures and differences show */
    const ScoreName *training_score;         /* the same for the training batches */
    bool of_masks;                           /* its runs segment, so top1 is of pixels */
    char *config;                            /* of one run: its config.yaml */
} ReportData;

bool folder_has(const char *dir, const char *name);
bool is_run_or_sweep(const char *dir);
/* Of one run or sweep. Call report_data_free whatever these return. */
Status report_data_read(ReportData *data, const char *dir, Error *error);
/* Of every run in or under the folders. The axes are the keys in which they differ. */
Status report_data_compare(ReportData *data, const Strings *dirs, Error *error);
void report_data_free(ReportData *data);

/* Before the figures and the page. A path becomes its last name, or is left out. */
void report_data_hide_paths(ReportData *data);
void report_data_label_runs(ReportData *data); /* of a comparison */

/* Starts the data of runs that have no sweep.json. Takes over `name`. */
void report_data_start(ReportData *data, ReportKind kind, json_t *name);
/* Reads a run into it, under that name. */
Status report_data_add(ReportData *data, const char *dir, const char *name, Error *error);
/* Once it has all its runs. */
void report_data_choose_scores(ReportData *data);

static inline const Events *events_of(const ReportData *data, const json_t *run) {
    return &data->events[json_integer_value(json_object_get(run, "index"))];
}

/* Then its evaluations are of one kind, whether they are called precise or running. */
static inline bool has_auto_stats(const json_t *run) {
    return has_text(json_object_get(run, "config"), "eval.stats", "auto");
}

/* A row for each run. */
json_t *report_results(const ReportData *data);
/* A row for each combination of settings and each kind of statistics, over the seeds. A row also
 * has its "runs", and those that "finished" with its statistics. */
json_t *report_summary(const ReportData *data);
static inline bool is_first_of_cell(const json_t *summary, size_t row) {
    return !row || json_object_get(json_array_get(summary, row), "runs") !=
                       json_object_get(json_array_get(summary, row - 1), "runs");
}
/* The run's final scores with this kind of statistics, or NULL. */
json_t *evaluation_of(const json_t *run, const json_t *kind);
/* The last evaluation of a run that has no final scores, or NULL. */
json_t *latest_scores(const ReportData *data, const json_t *run);

/* The summary's row that report.baseline names, or NULL. */
json_t *report_baseline(const ReportData *data, const json_t *summary);
/* Gives each row its paired differences from that one. */
void report_add_differences(json_t *summary, const ReportData *data, const json_t *baseline);
