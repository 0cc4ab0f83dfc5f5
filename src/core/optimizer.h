/* Turns the summed gradients into an update of the parameters. */
#pragma once

#include "core/types.h"

typedef enum { OPTIMIZER_SGD, OPTIMIZER_ADAMW, OPTIMIZER_LARS } OptimizerType;
ChoiceNames optimizer_type_names;

typedef struct {
    OptimizerType type;
    double lr, momentum, weight_decay; /* AdamW's β₁ is `momentum` */
    bool nesterov, decay_norm_and_bias;
    int lr_reference_batch; /* 0: none */
    double clip_norm, ema;  /* 0: none */
} OptimizerConfig;
