/* A trained classifier applied to images that have no labels. */
#pragma once

#include "data/unlabelled.h"
#include "train/job.h"

typedef struct {
    Job *job;
    Inputs inputs;
    Net net;
    int features; /* inputs of the classifier */
} Predictor;

/* One file's result. The arrays last until the receiver returns. */
typedef struct {
    const char *path;
    const real *logits;   /* [classes] */
    const real *features; /* [features] */
} Prediction;

/* Returns false to hear no more. */
typedef bool PredictionReceiver(void *context, const Prediction *prediction);

/* `paths` are image files, folders to search, or data sets. Call inputs_free whatever this returns.
 */
Status prediction_inputs(Inputs *inputs, const Job *job, const Strings *paths, Error *error);
/* Fails unless all are finite. The caller names the image. */
Status logits_check(const real *logits, size_t count, Error *error);

/* Call predictor_close whatever this returns. */
Status predictor_open(Predictor *predictor, Job *job, const Strings *paths, Error *error);
/* Goes through the files in order. One that cannot be used gets a notice and no prediction, and
 * makes this fail at the end, unless data.skip_unreadable is set. */
Status predictor_run(Predictor *predictor, PredictionReceiver *receive, void *context,
                     Error *error);
void predictor_close(Predictor *predictor);
/* That ending, once so many of the files have been refused. */
Status predictions_conclude(int refused, int files, const DataConfig *config, Error *error);

typedef struct {
    int label;
    double logit, probability;
} Guess;

/* Every class with its softmax probability, the likeliest first, for the caller to free. */
Guess *rank_classes(const real *logits, int classes);
