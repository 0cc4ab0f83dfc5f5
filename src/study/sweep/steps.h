/* The steps of sweep(). Every rank calls those that take a world. */
#pragma once

#include "dist/world.h"
#include "study/sweep/grid.h"
#include "study/sweep/sweep.h"

/* The state of a run's folder just now. `score`, unless NULL, gets a new text such as
 * "top-1 85.20%", or NULL if the run has no score. */
RunState sweep_run_state(const SweepRun *run, char **score);

/* Notes each run's state. Refuses a run that is damaged, in use, or a different experiment. */
Status sweep_survey(Sweep *sweep, World *world, Error *error);

/* Opens each data set that a waiting run needs, once, and plans each such cell on it. With `timed`
 * it also takes a few steps. It writes nothing. */
Status sweep_check(Sweep *sweep, bool timed, World *world, Error *error);

/* Shares the launch's runs out among the ranks. run.max_minutes counts from the time `start`. */
Status sweep_train(Sweep *sweep, const SweepRequest *request, double start, World *world,
                   Error *error);
