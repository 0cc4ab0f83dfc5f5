/* One training step: chunks, one sum across the ranks, one update. */
#pragma once

#include "core/loss.h"
#include "train/job.h"

/* Requests that any rank may make in a step, and that all then act on. */
typedef enum { VOTE_STOP, VOTE_SAVE, VOTE_FAILED, VOTE_COUNT } Vote;

/* Summed over the ranks. */
typedef struct {
    LossTotals totals;
    double votes[VOTE_COUNT];
} StepSums;

typedef struct {
    Job *job;
    Layout layout;
    Net net;
    int step, steps, steps_per_epoch; /* `steps` is 0 if the config gives no length */
    bool diverged;

    Optimizer optimizer;
    Loss loss;
    World shared[SIDES]; /* the ranks of this rank's straddling groups */
    double *class_weights;
    int *order, order_epoch;
    int *positions;           /* [capacity] within the epoch */
    Target *targets;          /* [capacity] */
    double *batch_statistics; /* the new statistics, then a StepSums: one message */
} Trainer;

/* Checks the batch sizes, and plans one rank's chunks and net, but allocates little and
 * communicates nothing. Call trainer_free whatever this and the next return. */
Status trainer_plan(Trainer *trainer, Job *job, int rank, int ranks, Error *error);
/* Plans for this rank, and allocates. */
Status trainer_create(Trainer *trainer, Job *job, Error *error);
void trainer_free(Trainer *trainer);

double trainer_rate(const Trainer *trainer, int step);

/* `sums` brings this rank's votes, and returns the totals. Fails, on every rank, if one could not
 * read its data or the run has diverged. */
Status trainer_step(Trainer *trainer, StepSums *sums, Error *error);
/* Fails, and sets `diverged`, unless the weights are finite. A step looks at the buffers only. */
Status trainer_check_weights(Trainer *trainer, Error *error);

/* What this rank has sent, to all the ranks and to those of its norm groups. */
Traffic trainer_traffic(const Trainer *trainer);
