/* Turns the summed gradients into an update of the parameters.
 *
 * A host's ranks keep one copy of the parameters and the optimiser's state, and each updates its
 * own slices. If they cannot share memory, each keeps and updates everything, to the same bits. */
#pragma once

#include "base/peers.h"
#include "core/kernels/kernels.h"
#include "core/registry.h"

typedef enum { OPTIMIZER_SGD, OPTIMIZER_ADAMW, OPTIMIZER_LARS, OPTIMIZER_MUON } OptimizerType;
ChoiceNames optimizer_type_names;

typedef struct {
    OptimizerType type;
    double lr, momentum, weight_decay; /* AdamW's β₁ is `momentum` */
    double pretrained_lr_scale;
    bool nesterov, decay_norm_and_bias;
    int lr_reference_batch; /* 0: none */
    double clip_norm, ema;  /* 0: none */
} OptimizerConfig;

/* Muon's updates are scaled to AdamW's, so the same rates and decays suit both. */
static inline bool optimizer_is_like_adamw(OptimizerType type) {
    return type == OPTIMIZER_ADAMW || type == OPTIMIZER_MUON;
}

enum { MAX_SLOTS = 2 };

/* The gradients in slices of `size`, from their end. Slice n belongs to rank n mod `owners` of each
 * host. Where memory is shared, only that rank need have its sums. */
typedef struct {
    size_t size;
    int owners;
} Slices;

typedef struct {
    const OptimizerConfig *config;
    Registry *registry;
    Peers *peers;
    Slices slices;
    real *shared;    /* the host's memory, or NULL */
    double *squares; /* [owners][tensors + 1][2] sums over the weights and over the gradients */
    /* State for each trainable parameter, laid out like the gradients, under PyTorch's names. */
    real *slots[MAX_SLOTS];
    const char *slot_names[MAX_SLOTS];
    int slot_count;
    Weights average;            /* with optim.ema */
    bool average_keeps_start;   /* as it did before release 0.3 */
    const ConvKernels *kernels; /* for Muon's matrix products; set after optimizer_create */
    /* The last update's gradient before clipping. Measuring takes time, so it must be asked for. */
    bool wants_gradient_norm;
    double gradient_norm;
} Optimizer;

/* Also gives the registry its gradients. It may move the registry's parameters into the host's
 * memory, and they then end with optimizer_free. */
Status optimizer_create(Optimizer *optimizer, const OptimizerConfig *config, Registry *registry,
                        Peers *peers, Slices slices, Error *error) MUST_CHECK;
void optimizer_free(Optimizer *optimizer);
/* Of the parameters and the state, which a host holds once. */
size_t optimizer_shared_bytes(const OptimizerConfig *config, const Registry *registry);

/* Makes update `step`, counting from 0, from the gradients times `scale`, and clears them.
 * Every rank of the host must reach it, and none before all have finished backward. */
void optimizer_update(Optimizer *optimizer, int step, double lr, double scale);
