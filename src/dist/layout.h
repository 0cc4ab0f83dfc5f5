/* Which of a step's examples a rank computes, and in which chunks. Nothing here communicates, so
 * any rank's layout can be looked at from anywhere. */
#pragma once

#include "core/norm.h"

typedef struct {
    int per_device, devices, accumulate;
} BatchConfig;

int step_batch(const BatchConfig *batch);
/* Examples that share statistics. */
int norm_batch(const BatchConfig *batch, const NormConfig *norm);

/* A rank can share its first norm group with earlier ranks, and its last with later ones. Groups
 * that straddle ranks are numbered in order, and a group's number mod 2 is its `side`. */
enum { SIDES = 2, UNSHARED = -1 };

typedef struct {
    int first, examples; /* in the layout's `positions` */
    int first_group,
        norm_batch_size; /* in its `running_weights`; this rank's examples in a group */
    int side;            /* of the one group, if it straddles ranks */
} ChunkLayout;

typedef struct {
    int *positions;          /* [examples] within the step */
    double *running_weights; /* [groups] in the running statistics */
    ChunkLayout *chunks;
    int examples, groups, chunk_count;
    int capacity;             /* examples in the largest chunk */
    int shared_groups[SIDES]; /* the number of the straddling group on each side, or UNSHARED */
} Layout;

/* Rank r of R owns devices ⌊rD/R⌋ to ⌊(r+1)D/R⌋ − 1. The weights stay fixed during a step, so a
 * chunk may mix micro-batches: it takes as many whole groups as fit `max_resident`, at least one.
 */
Layout layout_create(const BatchConfig *batch, const NormConfig *norm, int rank, int ranks,
                     int max_resident);
void layout_free(Layout *layout);
