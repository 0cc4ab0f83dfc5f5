/* Settings that train without complaint and then evaluate badly. */
#pragma once

#include "train/trainer.h"

enum { SAFE_NORM_BATCH = 16 }; /* from here up, batch statistics are rarely too noisy */

/* What to offer in place of BatchNorm, for a run from scratch. */
typedef struct {
    NormType type;
    bool standardize_weights;
} PerExampleNorm;
PerExampleNorm per_example_norm(const Job *job);

/* A sentence for each, which names the key to change. The trainer need only be planned. */
Strings training_warnings(const Trainer *trainer);
