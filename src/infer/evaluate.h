/* Scoring a data set, under each kind of statistics. Any number of ranks share the work. */
#pragma once

#include "core/layers/layers.h"
#include "tasks/task.h"
#include "train/job.h"

/* Fails, and says why, if the norm has no such statistics. */
Status stats_check(const NormConfig *norm, EvalStats stats, Error *error);

/* Plans a run's evaluations, so that an impossible one fails before any training. `bytes` is the
 * largest of their nets. It communicates nothing. */
Status evaluation_plan(size_t *bytes, Job *job, int ranks, Error *error);

/* The norms whose running statistics can be measured again: those that have some and are not
 * frozen. */
typedef struct {
    Net net; /* owns the layers, and is never run */
    const NormLayer **items;
    int count;
} TrackedNorms;

/* Call tracked_norms_free whatever this returns. */
Status tracked_norms_find(TrackedNorms *norms, Job *job, Error *error);
void tracked_norms_free(TrackedNorms *norms);

/* Replaces the job's buffers by the `precise`, `adapt` or `reset` statistics; `adapt` measures
 * `test`. Frozen layers keep theirs, except under `reset`. The other kinds change nothing. */
Status stats_replace(Job *job, EvalStats stats, const Dataset *test, Error *error);

/* Sees the logits of each example that this rank scores. `see` may be NULL. */
typedef struct {
    void (*see)(void *context, int example, const real *logits);
    void *context;
} Observer;

typedef struct {
    EvalStats stats;
    int limit;      /* score only about this many examples, spread over the set; 0: all */
    Order order;    /* that batches and a limited sample are taken from; shuffled unless set */
    bool confusion; /* keep the whole matrix */
    int norm_batch, class_run; /* for `batch` statistics; 0: the config's */
    Observer observer;
    bool standard_error; /* of the headline; see Scores */
} Evaluation;

/* Scores each example once, and leaves the buffers as they were. Free the scores in any case. */
Status evaluate(Scores *scores, Job *job, const Dataset *set, Evaluation how, Error *error);
/* The same with other weights, such as the moving average. */
Status evaluate_weights(Scores *scores, Job *job, Weights weights, const Dataset *set,
                        Evaluation how, Error *error);
