/* Turns the summed gradients into an update of the parameters. */
#pragma once

#include "core/registry.h"

typedef enum { OPTIMIZER_SGD, OPTIMIZER_ADAMW, OPTIMIZER_LARS } OptimizerType;
ChoiceNames optimizer_type_names;

typedef struct {
    OptimizerType type;
    double lr, momentum, weight_decay; /* AdamW's β₁ is `momentum` */
    double pretrained_lr_scale;
    bool nesterov, decay_norm_and_bias;
    int lr_reference_batch; /* 0: none */
    double clip_norm, ema;  /* 0: none */
} OptimizerConfig;

enum { MAX_SLOTS = 2 };

typedef struct {
    const OptimizerConfig *config;
    Registry *registry;
    /* State for each trainable parameter, laid out like the gradients, under PyTorch's names. */
    real *slots[MAX_SLOTS];
    const char *slot_names[MAX_SLOTS];
    int slot_count;
    Weights average;          /* with optim.ema */
    bool average_keeps_start; /* as it did before release 0.3 */
    /* The last update's gradient before clipping. Measuring takes time, so it must be asked for. */
    bool wants_gradient_norm;
    double gradient_norm;
} Optimizer;

/* Also gives the registry its gradients. */
void optimizer_create(Optimizer *optimizer, const OptimizerConfig *config, Registry *registry);
void optimizer_free(Optimizer *optimizer);
/* What optimizer_create allocates. */
size_t optimizer_bytes(const OptimizerConfig *config, const Registry *registry);

/* Makes update `step`, counting from 0, from the gradients times `scale`, and clears them. */
void optimizer_update(Optimizer *optimizer, int step, double lr, double scale);
