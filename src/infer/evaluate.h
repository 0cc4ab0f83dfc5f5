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

/* Whether it is a running mean or variance that training moves, and that can be measured again. */
static inline bool is_tracked(const Tensor *tensor) {
    return (tensor->role == ROLE_MEAN || tensor->role == ROLE_VARIANCE) && !tensor->frozen;
}

/* The norms that have such statistics. */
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
    bool standard_error; /* show it in the JSON, unless it is that of a share of the examples */
} Evaluation;

/* Scores each example once, and leaves the buffers as they were. Free the scores in any case. */
Status evaluate(Scores *scores, Job *job, const Dataset *set, Evaluation how, Error *error);

/* A data set's way through the model, without gradients. */
typedef struct {
    const Dataset *set;
    Evaluation how; /* `precise` augments the images; that, `adapt` and `batch` measure them */
    Chunk chunk;    /* only its batch_statistics, stored_share and progress */
    Scores *scores; /* this rank adds its examples to them; or NULL */
} Forward;

/* eval.norm_batch, or else the norm batch of training. */
int evaluation_norm_batch(const Config *config);

/* Returns STATUS_STOPPED if a signal asks for that. */
Status forward_run(Job *job, const Forward *forward, Error *error);
/* Fails if a norm batch of this size is more than run.max_resident lets the ranks hold. This is for
 * work that is optional: forward_run itself takes whatever a whole norm batch needs. */
Status forward_check_resident(Job *job, int norm_batch, Error *error);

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

/* The kinds of eval.stats that the norm has, or what `auto` comes to. There is at least one. */
EvalStatsList stats_scored(const Config *config, StatsAge age);
/* The first of those that is `running` or `precise`, or else `running`. */
EvalStats stats_shipped(const Config *config, StatsAge age);

/* Work that may fail without ending the job, such as trying a batch that may not fit in memory.
 * Between these two calls a failure on one rank ends only the attempt: see base/peers.h. */
typedef struct {
    Job *job;
    World *outer, inner; /* a copy, with the same ranks and a failure of its own */
} Attempt;

Status attempt_begin(Attempt *attempt, Job *job, Error *error) MUST_CHECK;
/* Takes this rank's status of the work, and returns the same status and message on every rank. */
Status attempt_end(Attempt *attempt, Status status, Error *error) MUST_CHECK;
