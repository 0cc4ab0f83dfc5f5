/* A run in progress: what train.c shares with the files that set it up and record it. */
#pragma once

#include "io/run_folder.h"
#include "train/progress.h"
#include "train/trainer.h"

/* Sums of the training scores over some steps. */
typedef struct {
    double loss, weight, correct, examples;
} Window;

typedef struct {
    Job job;
    Trainer trainer;
    RunFolder folder; /* on the first rank */
    Progress progress;
    /* The folder has a result. Its records then keep their bytes, and training goes on only to
     * restore a last checkpoint that was lost. */
    bool is_finished, needs_training;

    bool evaluation_due; /* the last step's evaluation is yet to be done */
    double best_top1;
    Window since_logged, last_steps; /* saved, so that resumed metrics are an unbroken run's */
    json_t *evaluations;             /* the latest, one for each kind of statistics */
    int logged_steps;                /* since the last metrics line, in this launch */
    double logged_seconds;
} Run;

/* Opens everything, and resumes if the folder has a checkpoint. Close it whatever this returns. */
Status run_open(Run *run, Config *config, World *world, Error *error);
void run_close(Run *run);

/* Every rank calls these, and the first one writes. */
Status run_log_step(Run *run, Error *error);
/* Fills `evaluations`. If the evaluation was due, also logs them and keeps best.h5. */
Status run_evaluate(Run *run, Error *error);
Status run_save(Run *run, Error *error);
/* result.json, or diverged.json. */
Status run_write_result(Run *run, Error *error);

static inline double run_epoch(const Run *run) {
    return (double)run->trainer.step / run->trainer.steps_per_epoch;
}
