/* The family of norms: what a config chooses, and what sets each kind apart. */
#pragma once

#include "core/types.h"

typedef enum {
    NORM_BATCH,
    NORM_SYNC,
    NORM_GROUP,
    NORM_LAYER,
    NORM_INSTANCE,
    NORM_RMS,
    NORM_RENORM,
    NORM_FROZEN,
    NORM_NONE,
} NormType;
ChoiceNames norm_type_names;

typedef enum { RUNNING_MEAN, RUNNING_FIRST } RunningStats;
ChoiceNames running_stats_names;

typedef struct {
    NormType type;
    int sync_devices; /* 0: all */
    int groups;       /* 0: auto */
    double eps, momentum;
    RunningStats running_stats;
    double rmax, dmax;
} NormConfig;

/* A norm takes its statistics over a set of values: some examples × some channels × all pixels. */
typedef struct {
    const char *names;
    /* Consecutive channels in a set, or NULL if the kind takes no statistics from its input. */
    int (*set_channels)(const NormConfig *config, int channels);
    bool pools_examples; /* a set spans a norm group, not one example */
    bool has_buffers;    /* evaluation uses stored statistics */
    bool centres;        /* subtracts the mean, and has β */
} NormKind;

const NormKind *norm_kind(NormType type);
