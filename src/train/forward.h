/* Running a data set forward through the model, without gradients, on any number of ranks. */
#pragma once

#include "train/job.h"
#include "train/scores.h"

typedef struct {
    const Dataset *set;
    int limit;    /* about this many examples, spread over the set; 0: all */
    NetMode mode; /* NET_MEASURE takes norm batches of eval.norm_batch examples */
    Order order;
    bool augment;
    Chunk chunk;    /* only its batch_statistics, stored_share and progress */
    Scores *scores; /* this rank adds its examples to them; or NULL */
} Forward;

/* Returns STATUS_STOPPED if a signal asks for that. */
Status forward_run(Job *job, const Forward *forward, Error *error);
/* The memory that it would take on each of `ranks` ranks. It communicates nothing. */
Status forward_plan(size_t *bytes, Job *job, const Forward *forward, int ranks, Error *error);
