/* Running a data set forward through the model, without gradients, on any number of ranks. */
#pragma once

#include "infer/evaluate.h"

typedef struct {
    const Dataset *set;
    int limit; /* about this many examples, spread over the set; 0: all */
    NetMode mode;
    Order order;
    bool augment;
    Chunk chunk;    /* only its batch_statistics, stored_share and progress */
    Scores *scores; /* this rank adds its examples to them; or NULL */
    int norm_batch; /* for NET_MEASURE; 0: evaluation_norm_batch */
    int class_run;  /* for ORDER_BY_CLASS; 0: data.class_run */
    Observer observer;
} Forward;

/* eval.norm_batch, or else the norm batch of training. */
int evaluation_norm_batch(const Config *config);

/* Returns STATUS_STOPPED if a signal asks for that. */
Status forward_run(Job *job, const Forward *forward, Error *error);
/* The memory that it would take on each of `ranks` ranks. It communicates nothing. */
Status forward_plan(size_t *bytes, Job *job, const Forward *forward, int ranks, Error *error);
/* Fails if a norm batch of this size is more than run.max_resident lets the ranks hold. This is for
 * work that is optional: forward_run itself takes whatever a whole norm batch needs. */
Status forward_check_resident(Job *job, int norm_batch, Error *error);
