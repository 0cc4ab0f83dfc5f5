/* What a config will do on a number of ranks, worked out from its plan alone. */
#pragma once

#include "train/trainer.h"

/* Bytes that a rank has resident at its peak. */
typedef struct {
    double program, data, weights, optimizer, activations;
    double transient; /* the largest of evaluating, saving and summing, which never overlap */
    double total;
    double host; /* all of a host's ranks, with what they share counted once */
} MemoryUse;

/* A rank's all-reduces in one step. */
typedef struct {
    int rank;
    Traffic gradients, buffers, norm_statistics, total;
} StepTraffic;

/* The set that a norm layer takes its statistics from. */
typedef struct {
    const Layer *layer;
    double values; /* 0 if it uses stored statistics */
    /* The relative noise of its variance if all values are independent, and if only the examples
     * are. The second is not finite for a single example. */
    double least_noise, most_noise;
} NormSet;

enum { MAX_RANKS = 8192 };

/* Where a job runs. The ranks are dealt evenly to the hosts. */
typedef struct {
    int hosts, ranks, threads;
} Placement;

/* The quickest use of that many hosts of that many cores, which may leave some of them out.
 * `threads` is 0 if any number will do. */
Placement placement_recommend(const BatchConfig *batch, int hosts, int cores, int threads);

typedef struct {
    Trainer trainer; /* planned, for the rank with the largest chunk */
    Placement placement;
    MemoryUse memory;
    StepTraffic first, busiest;
    NormSet *sets;
    int set_count;
    Strings warnings;
} Explanation;

/* Skims the data of a started job. Call explanation_free whatever it returns. */
Status explain(Explanation *explanation, Job *job, Config *config, Placement placement,
               Error *error);
void explanation_free(Explanation *explanation);

/* For a trainer that is planned. */
Status explain_memory(MemoryUse *memory, const Trainer *trainer, Placement placement, Error *error);
