/* A trained model applied to images that have no labels: what a task's `predict` works with. */
#pragma once

#include "data/unlabelled.h"
#include "io/weights/checkpoint.h"
#include "tasks/task.h"

enum { SMALLEST_TILE_SIDE = 128 };

/* The arguments of `cohort predict`. */
typedef struct PredictRequest {
    Strings paths; /* image files, folders to search, or data sets */
    Strings keys;  /* that the overrides set */
    FILE *table;   /* gets a line of CSV for each image */
    int top;
    bool logits, features, overlay, heatmap, probabilities;
    const char *out;
    int tile_side; /* 0: only an image that is too large for memory is split into tiles */
} PredictRequest;

typedef struct Predictor {
    PredictRequest request;
    const char *checkpoint; /* its path */
    const CheckpointInfo *info;
    const Config *config;
    const Model *model;
    int threads;
    /* These are job_build_net_for and job_max_resident. */
    struct Job *job;
    Status (*build_net)(struct Job *, Net *, Shape input, NetMode, int norm_batch, Error *);
    int (*max_resident)(const struct Job *, Net *);
} Predictor;

/* Lists the request's images. Call inputs_free whatever this returns. */
Status predictor_inputs(Inputs *inputs, const Predictor *predictor, Error *error);
/* Replaces `net` by one for inference on images of this height and width. */
Status predictor_build(Net *net, const Predictor *predictor, Shape shape, Error *error);

/* Claims a file in the request's `out` for each image and ending. outputs: the paths,
 * [images][endings] */
Status predictor_claim(char ***outputs, const PredictRequest *request, const Inputs *images,
                       Strings endings, Error *error);
/* Fails unless all are finite. The caller names the image. */
Status logits_check(const real *logits, size_t count, Error *error);
/* An image that cannot be used gets a notice and no `result`. Call this at the end: it fails if
 * there were any, unless data.skip_unreadable is set. */
Status predictor_conclude(const Predictor *predictor, int refused, int files, const char *result,
                          Error *error);

/* For a task with one vector of logits an image. It prints a row for each image, in order: the
 * path, the task's columns, and the logits and features if the request asks for them. */
Status predict_rows(const Predictor *predictor, Error *error);
