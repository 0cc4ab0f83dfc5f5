/* The family of norms: what sets each kind apart, and the rules of running statistics. */
#pragma once

#include "base/error.h"
#include "core/registry.h"

typedef enum {
    NORM_BATCH,
    NORM_SYNC,
    NORM_GROUP,
    NORM_LAYER,
    NORM_INSTANCE,
    NORM_RMS,
    NORM_RENORM,
    NORM_FRN,
    NORM_FROZEN,
    NORM_NONE,
} NormType;
ChoiceNames norm_type_names;

/* What each norm layer has for itself. */
typedef struct {
    NormType type;
    int groups; /* 0: auto; -1: the user gave 0, which the layers refuse */
    double eps, momentum;
    double rmax, dmax;
    bool lacks_affine; /* affine=False: it has no γ and no β */
} NormSettings;

double norm_default_eps(NormType type);

/* A norm takes its statistics over a set of values: some examples × some channels × all pixels. */
typedef struct {
    const char *names;
    /* Consecutive channels in a set, or NULL if the kind takes no statistics from its input. */
    int (*set_channels)(const NormSettings *settings, int channels);
    bool pools_examples; /* a set spans a norm batch, not one example */
    bool spans_devices;  /* and that norm batch spans several devices */
    bool has_buffers;    /* it keeps running statistics; this needs one channel in a set */
    bool centres;        /* it subtracts the mean */
    bool lacks_beta;
    bool has_tau; /* a ReLU after it is max(·, τ), with a learned τ for each channel */
} NormKind;

const NormKind *norm_kind(NormType type);

/* The channels in a set, for a layer of this shape. Fails if the groups do not fit, or if a set
 * would hold a single value. `norm_batch` is the number of examples that share statistics, or 0 to
 * allow any. */
Status norm_choose_set(int *set_channels, const NormSettings *settings, const char *layer,
                       Shape shape, int norm_batch, Error *error);

typedef struct {
    double mean, variance;
} Moments;

/* From E[x] and E[x²]. */
Moments moments_of(double mean, double mean_square);
/* share·a + (1 − share)·b */
Moments blend(Moments a, Moments b, double share);

/* Renorm's r and d, clipped to the limits that hold at `progress` through the run. */
void renorm_correction(double *r, double *d, const NormSettings *settings, double progress,
                       Moments batch, Moments stored);

/* The value that the running variance moves towards, given a batch's biased variance over `size`
 * values: the unbiased variance, or for Renorm σ. */
double running_variance_sample(const NormSettings *settings, double variance, double size);

/* PyTorch does running += momentum × (new − running) after each micro-batch. That is linear, so
 * each norm batch of a step has a fixed weight in the result, and they can be computed in any
 * order. After M micro-batches, with m the momentum:
 *
 *   running = (1 − m)^M·running + Σ_k m·(1 − m)^(M − 1 − k)·new_k
 */
typedef struct {
    double share;            /* of its micro-batch's new_k */
    int later_micro_batches; /* M − 1 − k */
} BatchWeight;

double running_weight(BatchWeight weight, double momentum);
/* Moves the running statistics by one step. `batch_statistics` has that Σ for each running_mean
 * and running_var, at the offset that the tensor has in Weights.buffers. */
void running_update(Registry *registry, const double *batch_statistics, int micro_batches);
