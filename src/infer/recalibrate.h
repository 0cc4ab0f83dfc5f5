/* Giving a checkpoint other statistics, with the same weights. */
#pragma once

#include "infer/trained.h"
#include "tasks/task.h"

typedef struct {
    /* `precise` from data.train, `adapt` from data.val, or `batch`: each example's own, which makes
     * the norms InstanceNorm. */
    EvalStats stats;
    const char *scored_set; /* "data.val" or "data.train"; NULL if there are no labels */
    Scores before, after;
} Recalibration;

/* Opens the data, measures the statistics that eval.stats asks for, and writes the copy to `out`.
 * Only with --force may the copy score worse. Call recalibration_free whatever it returns. */
Status recalibrate(Recalibration *result, Trained *trained, const char *out, Error *error);
void recalibration_free(Recalibration *result);

/* Fails unless InstanceNorm computes what the model's BatchNorm does at a norm batch of 1. */
Status instance_norm_check(const Job *job, Error *error);
