/* Training, one step at a time. trainer.c sets it up, and step.c is the step. */
#pragma once

#include "core/loss.h"
#include "train/job.h"

/* Requests that any rank may make in a step. They are summed, so that all ranks act on them. */
typedef enum { VOTE_STOP, VOTE_SAVE, VOTE_FAILED, VOTE_COUNT } Vote;

/* What a step sums over the ranks, besides gradients and batch statistics. */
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
    World shared[PARITIES]; /* the ranks with which this one shares a norm batch */
    double *class_weights;
    int *order, order_epoch; /* the training set's order in that epoch */
    int *positions;          /* [capacity] the chunk's examples, as places in that order */
    Target *targets;         /* [capacity] */
    /* Laid out like the buffers. A StepSums follows, so that one all-reduce carries both. */
    double *batch_statistics;
} Trainer;

/* Checks the batch sizes, and plans one rank's chunks and net, but allocates little and
 * communicates nothing. Call trainer_free whatever this and the next return. */
Status trainer_plan(Trainer *trainer, Job *job, int rank, int ranks, Error *error);
/* Plans for this rank, and allocates. */
Status trainer_create(Trainer *trainer, Job *job, Error *error);
void trainer_free(Trainer *trainer);

/* The learning rate of update `step`, counted from 0. */
double trainer_rate(const Trainer *trainer, int step);

/* Makes one update. `sums` brings this rank's votes, and returns the totals of all ranks. Fails, on
 * every rank, if one could not read its data or the run has diverged. */
Status trainer_step(Trainer *trainer, StepSums *sums, Error *error);
/* Fails, and sets `diverged`, unless all the weights are finite. That takes a while, so a step
 * checks only its loss and the running statistics. */
Status trainer_check_weights(Trainer *trainer, Error *error);

/* What this rank has sent, to all the ranks and to those that share its norm batches. */
Traffic trainer_traffic(const Trainer *trainer);
