/* A run in progress: what train.c shares with the files that set it up and record it. */
#pragma once

#include "infer/evaluate.h"
#include "io/run_state.h"
#include "run/train.h"
#include "train/progress.h"

#include <math.h>

/* result.json's training scores cover the last tenth of the run, up to this many steps. They are
 * kept one by one, as --extend and train.patience move the end. */
enum { LAST_STEPS = 200 };
/* A run has its own weights, and perhaps their moving average. */
enum { OWN, AVERAGE, WEIGHT_SETS };

/* What a run's evaluations have found so far, which chooses best.h5 and drives train.patience.
 * A last evaluation between two periods is left out, as a longer run would not have made it.
 * All are doubles, in the order of a checkpoint's /best. */
typedef struct {
    double step;        /* of the best evaluation; 0 if there is none, or it is not known */
    double latest_step; /* of any evaluation */
    double misses;      /* evaluations since the best */
    /* The best evaluation's scores, negated where lower is better. All are kept,
     * since eval.best_by may change on resume. */
    double merits[BEST_BY_COUNT];
} Best;

Best best_of(const CheckpointInfo *info); /* NULL for a new run */
/* `scores` is an evaluation as scores_json gives it. A new best has no misses. */
Best best_after(Best best, int step, const json_t *scores, BestBy by);
double best_top1(const Best *best); /* -1 before the first evaluation */

/* The steps since a line was last written. */
typedef struct {
    LossTotals totals;
    double images, seconds; /* in this launch */
} LogWindow;

typedef struct {
    Job job;
    Trainer trainer;
    RunFolder folder; /* on the first rank */
    Progress progress;
    /* The folder has a result. Its records then keep their bytes, and training goes on only to
     * restore a last checkpoint that was lost. */
    bool is_finished, needs_training;

    bool evaluation_due; /* the last step's evaluation is yet to be done */
    Best best;
    double best_top1; /* of best.h5 */
    /* Saved, so that resumed metrics are an unbroken run's. The newest step comes last. */
    LogWindow logged;
    LossTotals last_steps[LAST_STEPS];
    json_t *evaluations; /* the latest, one for each kind of statistics */
    /* The precise statistics that a checkpoint of that step hands on, laid out like the buffers. */
    double *precise[WEIGHT_SETS];
    int precise_step;
    bool saved_precise; /* the newest checkpoint holds some */
    LogWindow shown;    /* since the status line */
} Run;

/* Resolves `config`, opens everything, and resumes if the folder has a checkpoint. Close the run
 * whatever this returns. */
Status run_open(Run *run, Config *config, World *world, Error *error);
void run_close(Run *run);

/* Every rank calls these, and the first one writes. */
Status run_log_step(Run *run, Error *error);
/* Fills `precise`, if this step ships those. */
Status run_measure(Run *run, Error *error);
/* Also fills `evaluations`. If the evaluation was due, logs them and keeps best.h5. */
Status run_evaluate(Run *run, Error *error);
Status run_save(Run *run, Error *error);
/* result.json, or diverged.json. */
Status run_write_result(Run *run, Error *error);

static inline double run_epoch(const Run *run) {
    return (double)run->trainer.step / run->trainer.steps_per_epoch;
}

static inline EvalStats run_shipped_stats(const Run *run) {
    return stats_shipped(run->job.config, stats_age(&run->job, run->trainer.step));
}

/* Whether `step` ends a period of this many steps. */
static inline bool ends_period(int step, double period) {
    return fmod(step, fmax(1, round(period))) == 0;
}

/* A run also logs and evaluates its last step. Where these two are false for that step, a longer
 * run would not, so the records are made in a way that --extend can undo. */
static inline bool run_logs_at(const Run *run, int step) {
    int every = run->job.config->run.log_every;
    return ends_period(step, every ? every : min_int(run->trainer.steps / 200, 100));
}

static inline bool run_evaluates_at(const Run *run, int step) {
    return run->job.data.val.count &&
           ends_period(step, run->job.config->eval.every * run->trainer.steps_per_epoch);
}

/* Every rank has the same scores, and so comes to the same answer. */
static inline bool run_is_out_of_patience(const Run *run) {
    int patience = run->job.config->train.patience;
    return patience && run->best.misses >= patience && !run->evaluation_due;
}
