/* Which of a step's examples a rank computes, and in which chunks. Nothing here communicates, so
 * any rank's layout can be looked at from anywhere. */
#pragma once

#include "models/norms.h"

typedef struct {
    int per_device, devices, accumulate;
    bool interleave;
} BatchConfig;

/* The examples behind one update. */
int step_batch(const BatchConfig *batch);
/* The examples that share batch statistics. */
int norm_batch(const BatchConfig *batch, const NormConfig *norm);

/* Where in the epoch's order the example lies that fills `slot`, if slots are counted device after
 * device. It differs from the slot only with `interleave`, which deals examples out in turn. */
int dealt_position(const BatchConfig *batch, int slot);

/* Under SyncBN a norm batch can be split between ranks, which then need a process group to sum its
 * statistics. A rank shares at most two: its first with earlier ranks, and its last with later
 * ones. If we number the split norm batches in order, one of those two is even and the other odd.
 * So a rank keeps one process group for each `parity`. For example, with five ranks, and norm
 * batches of four devices:
 *
 *     device    0 1 2 3   4 5 6 7   8 9 10 11
 *     rank      0 0 1 1   2 2 2 3   3 4 4  4
 *     parity    0         1         0             rank 3 shares two
 *
 * With more ranks than devices, a device's examples are split too, and so are BatchNorm's batches.
 * The ranks of such a device form one more process group. */
enum { PARITIES = 2, DEVICE_GROUP = PARITIES, GROUPS_OF_A_RANK, UNSHARED = -1 };

typedef struct {
    int first, examples;  /* its part of the layout's `positions` */
    int first_norm_batch; /* its start in the layout's `running_weights` */
    int norm_batch_size;  /* this rank's examples in each of its norm batches */
    int parity;           /* if it is this rank's part of a shared norm batch; else UNSHARED */
} ChunkLayout;

typedef struct {
    int *positions;               /* [examples] each example's place in the step batch */
    BatchWeight *running_weights; /* [norm_batches] each one's weight in the running statistics */
    BatchWeight *device_weights;  /* the same for each device's micro-batch */
    ChunkLayout *chunks;
    int examples, norm_batches, chunk_count;
    int capacity;                 /* examples in the largest chunk */
    int per_device;               /* this rank's examples in a device's micro-batch */
    int shared[GROUPS_OF_A_RANK]; /* the number of its shared norm batch or device, or UNSHARED */
} Layout;

/* The most examples that a rank has of a micro-batch, and the ranks that have none. */
int busiest_share(const BatchConfig *batch, int ranks);
int idle_ranks(const BatchConfig *batch, int ranks);

/* Rank r of R has devices ⌊rD/R⌋ to ⌊(r+1)D/R⌋ − 1. If R > D, the devices have the ranks in that
 * way, and a rank may have no chunk. The weights stay fixed during a step, so a chunk may mix
 * micro-batches. It takes as many whole norm batches as fit into `max_resident` examples, and at
 * least one. */
Layout layout_create(const BatchConfig *batch, const NormConfig *norm, int rank, int ranks,
                     int max_resident);
void layout_free(Layout *layout);
