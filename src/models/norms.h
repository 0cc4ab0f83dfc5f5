/* The `norm` section of a config, which gives each of a model's norm layers its settings. */
#pragma once

#include "core/norm.h"
#include "models/blueprint.h"

/* Which norm batches of a micro-batch move the running statistics: the mean of all, or the first
 * alone, as in PyTorch's DDP, which broadcasts rank 0's buffers. */
typedef enum { RUNNING_MEAN, RUNNING_FIRST } RunningStats;
ChoiceNames running_stats_names;

typedef struct {
    NormType type;
    int sync_devices; /* 0: all */
    int groups;
    double eps, momentum; /* with model.net, 0 and NaN leave them to each layer */
    RunningStats running_stats;
    double rmax, dmax;
    int decoder; /* 1 + the NormType of the norms under the name `decoder`; 0: the same as `type` */
} NormConfig;

static const double DEFAULT_MOMENTUM = 0.1;

NormSettings norm_settings(const NormConfig *config, const Spec *spec);
NormType norm_of_decoder(const NormConfig *config);

bool norm_is_used(const NormConfig *config, NormType type);
/* Of the norms that are used, the one that decides how statistics are gathered and stored. */
NormType norm_leading(const NormConfig *config);
