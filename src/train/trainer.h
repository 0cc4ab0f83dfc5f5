/* Training, one step at a time. trainer.c sets it up, and step.c is the step. */
#pragma once

#include "dist/buckets.h"
#include "tasks/task.h"
#include "train/loader.h"

/* Flags that a step sums over the ranks: if one rank sets one, all of them act on it. */
typedef enum { REQUEST_STOP, REQUEST_SAVE, REQUEST_FAIL, REQUEST_COUNT } Request;

/* What a step sums over the ranks, besides gradients and batch statistics. */
typedef struct {
    LossTotals totals;
    double requests[REQUEST_COUNT];
} StepSums;

typedef struct {
    Job *job;
    const Task *task;
    Layout layout;
    Net net;
    int step, steps, steps_per_epoch; /* `steps` is 0 if the config gives no length */
    bool diverged;

    Loader loader;
    Optimizer optimizer;
    Loss loss;
    Buckets *buckets;
    World shared[GROUPS_OF_A_RANK]; /* for split norm batches and devices; see layout.h */
    LossFactors *factors;           /* [layout.examples], for the present step */
    /* The step's weighted means and variances, at the offsets that running_mean and running_var
     * have in Weights.buffers. A StepSums follows, so that one all-reduce carries both. */
    double *batch_statistics;
} Trainer;

/* Checks the batch sizes, and plans one rank's chunks and net, but allocates little and
 * communicates nothing. Call trainer_free whatever this and the next return. */
Status trainer_plan(Trainer *trainer, Job *job, int rank, int ranks, Error *error);
/* Plans for this rank, and allocates. */
Status trainer_create(Trainer *trainer, Job *job, Error *error);
void trainer_free(Trainer *trainer);

/* The ranks in one of `shared`, or NULL if this rank has no such group. */
static inline Peers *trainer_group(Trainer *trainer, int group) {
    return group != UNSHARED && trainer->shared[group].peers.count ? &trainer->shared[group].peers
                                                                   : NULL;
}

/* The learning rate of update `step`, counted from 0. */
double trainer_rate(const Trainer *trainer, int step);

/* averaging.c. Sets `factors`, so that the loss is averaged as loss.average_over says. Returns
 * false if the summed loss has yet to be divided by the summed weight. Every rank calls it. */
bool trainer_share_out_loss(Trainer *trainer);
/* Puts a chunk of the present step into the net's input. */
Status trainer_load_chunk(Trainer *trainer, int chunk, Error *error);
/* A step ends with this and leaves no thread behind, as a save or an evaluation may follow. */
void trainer_wait_for_loader(Trainer *trainer);
/* Makes one update. `sums` brings this rank's requests, and returns the totals of all ranks. Fails,
 * on every rank, if one could not read its data or the run has diverged. */
Status trainer_step(Trainer *trainer, StepSums *sums, Error *error);
/* Sets `diverged`, and fails with a message that `what` is not finite. */
Status trainer_diverge(Trainer *trainer, const char *what, int step, Error *error);
/* Fails, and sets `diverged`, unless the weights are finite. The parameters take a while, so a step
 * checks only its loss and the running statistics. */
Status trainer_check_finite(Trainer *trainer, bool parameters_too, Error *error);

/* What this rank has sent, to all the ranks and to those that share its norm batches. */
Traffic trainer_traffic(const Trainer *trainer);
