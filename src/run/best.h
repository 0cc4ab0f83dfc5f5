/* What a run's evaluations have found so far, which chooses best.h5 and drives train.patience.
 * A last evaluation between two periods is left out, as a longer run would not have made it. */
#pragma once

#include "io/weights/checkpoint.h"
#include "tasks/task.h"

#include <jansson.h>

/* All doubles, in the order of a checkpoint's /best. */
typedef struct {
    double step;        /* of the best evaluation; 0 if there is none, or it is not known */
    double latest_step; /* of any evaluation */
    double misses;      /* evaluations since the best */
    /* The best evaluation's scores, negated where lower is better. All are kept,
     * since eval.best_by may change on resume. */
    double merits[BEST_BY_COUNT];
} Best;

Best best_none(void);
Best best_from_checkpoint(const CheckpointInfo *info);
/* `scores` is an evaluation as scores_json gives it. */
bool best_is_beaten(const Best *best, const json_t *scores, BestBy by);
Best best_after(Best best, int step, const json_t *scores, BestBy by);
/* -1 before the first evaluation. */
double best_top1(const Best *best);
/* The task's headline score in the best evaluation, or NaN if there was none. A run's last
 * evaluation that fell between two periods keeps only its top-1. */
double best_headline(const CheckpointInfo *info, const Task *task);
