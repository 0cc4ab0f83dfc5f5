/* Which statistics a run scores, and which of them its checkpoints hand on to every other command.
 * The running statistics go on as in PyTorch, so precise ones are kept beside them. */
#pragma once

#include "train/job.h"

/* How far a run's running statistics have come. */
typedef struct {
    bool are_fresh; /* some began at mean 0 and variance 1, and not from model.init */
    int step;
} StatsAge;

/* As far as the job's weights tell. A resumed run first marks those that came from model.init. */
StatsAge stats_age(const Job *job, int step);
/* The share of the running statistics that is still their initial values. */
double stats_initial_share(const Config *config, StatsAge age);
/* Whether that is too much to evaluate with. */
bool stats_are_unsettled(const Config *config, StatsAge age);

/* The kinds of eval.stats that the norm has, or what `auto` comes to. Returns how many. */
int stats_scored(EvalStats kinds[EVAL_STATS_COUNT], const Config *config, StatsAge age);
/* The first of those that is `running` or `precise`, or else `running`. */
EvalStats stats_shipped(const Config *config, StatsAge age);

/* Precise statistics, laid out like Weights.buffers. */
typedef struct {
    int step;              /* whose weights they fit */
    double *own, *average; /* NULL if not measured; the latter are the moving average's */
} Precise;

/* Fills an empty `precise`. `average` has no buffers unless there is a moving average. */
Status precise_measure(Precise *precise, Job *job, Weights average, int step, Error *error);
/* Puts them into a checkpoint of `step`, if they are of that step. */
void precise_put(CheckpointWriter *writer, const Precise *precise, const Registry *registry,
                 int step);
void precise_free(Precise *precise);
