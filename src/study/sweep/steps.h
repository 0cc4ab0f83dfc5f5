/* The steps of sweep(). Those that take a world are collective, and agree on their status. */
#pragma once

#include "dist/world.h"
#include "study/sweep/grid.h"

/* How a run has ended, by its files. `top1`, which may be NULL, becomes NaN if it has no score. */
RunState sweep_run_state(const SweepRun *run, double *top1);

/* Notes which runs have ended, and refuses a folder that holds a different experiment. */
Status sweep_survey(Sweep *sweep, World *world, Error *error);

/* Opens each data set that a waiting run needs, once, and plans each such cell on it. With `timed`
 * it also takes a few steps. It writes nothing. */
Status sweep_check(Sweep *sweep, bool timed, World *world, Error *error);

/* The runs that one launch has to train. */
typedef struct {
    SweepRun **runs;
    int count;
} Queue;

/* Shares the queue out among the ranks. run.max_minutes counts from the time `start`. */
Status sweep_train(const Sweep *sweep, Queue queue, double start, World *world, Error *error);
