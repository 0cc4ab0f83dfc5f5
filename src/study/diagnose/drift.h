/* Stored statistics are a record of what each norm saw in training. How they differ from measured
 * ones tells whether they are stale, or belong to another net or other input. */
#pragma once

#include "infer/evaluate.h"

/* How far a layer's running statistics lie from measured ones, as a root mean square over its
 * channels: the means in standard deviations, and the variances as a ratio of 1 or more. */
typedef struct {
    double mean_shift, variance_factor;
} Drift;

/* `stored` and `measured` are all of the model's buffers. */
Drift drift_of(const NormLayer *norm, const double *stored, const double *measured);
/* Both parts as one distance, in standard deviations. */
double drift_size(Drift drift);
/* Its mean over the norms. */
double drift_overall(const TrackedNorms *norms, const double *stored, const double *measured);

/* The share of mean 0 and variance 1 that is still in the stored statistics: 1 if they were lost.
 * It is 0 unless that explains most of the drift. */
double drift_initial_share(const TrackedNorms *norms, const double *stored, const double *measured);
