/* A checkpoint put to use: its config with the overrides, and a started job with its weights. */
#pragma once

#include "tasks/task.h"
#include "train/job.h"

typedef struct {
    const char *path;
    Checkpoint checkpoint;
    Config config;  /* resolved when it is opened, and const from then on */
    Config reading; /* the variant that the data was opened by: job.data.config points into it */
    Job job;
    EvalStats stats; /* the kind that the job's buffers are: `running` or `precise` */
    bool imported; /* from weights, now or earlier, so its config does not say how it was trained */
    bool is_unmeasured; /* its run scores precise statistics, but was stopped before it had them */
    bool leaves_norm_open; /* its import failed for want of the norm or its groups */
} Trained;

/* Call trained_close whatever this returns. */
Status trained_open(Trained *trained, const char *path, const Strings *overrides, World *world,
                    Error *error);
/* The same, but it also takes whatever `cohort import` takes, and imports that in memory.
 * `will_measure` is as for import_weights. */
Status trained_open_or_import(Trained *trained, const char *path, const Strings *overrides,
                              bool will_measure, World *world, Error *error);
/* An override of eval.stats. Without one the count is 0, and the first kind is `usual`. */
EvalStatsList trained_chosen_stats(const Trained *trained, EvalStats usual);
/* For commands that use the model without scoring it. */
Status trained_check_measured(const Trained *trained, Error *error);
/* Opens data.train, data.val or both, as the model's classes and input need them. It refuses a
 * data.val_fraction that would not hold out what training held out. AS_PREDICTED frames the images
 * as `cohort predict` does, and UNLABELLED reads no labels of data.val. */
typedef enum { AS_STORED, AS_PREDICTED, UNLABELLED } DataUse;
Status trained_open_as(Trained *trained, bool train, bool val, DataUse how, Error *error);
static inline Status trained_open_data(Trained *trained, bool train, bool val, Error *error) {
    return trained_open_as(trained, train, val, AS_STORED, error);
}
static inline Status trained_open_to_score(Trained *trained, bool train, Error *error) {
    return trained_open_as(trained, train, true, AS_PREDICTED, error);
}
/* Replaces the job's weights by their moving average, for --ema. */
Status trained_take_average(Trained *trained, Error *error);
void trained_close(Trained *trained);

/* Scores data.val with the checkpoint's weights, and with their moving average if it has one.
 * Free both scores, which start zeroed, whatever this returns. */
Status score_trained(Scores *scores, Scores *average, Trained *trained, Error *error);

struct PredictRequest; /* for `cohort predict`; see tasks/predictor.h */
Status predict(Trained *trained, const struct PredictRequest *request, Error *error);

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
