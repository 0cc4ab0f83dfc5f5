/* Weights from elsewhere, made into a checkpoint. */
#pragma once

#include "config/config.h"
#include "io/weights/checkpoint.h"

/* Reads whatever weights_read takes. `checkpoint` becomes what `cohort import` writes, and `config`
 * its config. Free both whatever this returns. If the caller `will_measure` the running statistics,
 * the weights of a BatchNorm model may come with none at all.
 * `leaves_norm_open` says whether it failed for want of the norm or its groups. */
Status import_weights(Checkpoint *checkpoint, Config *config, const char *path,
                      const Strings *overrides, bool will_measure, bool *leaves_norm_open,
                      Error *error);

/* Whether it came from import_weights and not from a run. Its `batch` keys are then only defaults
 * or the user's word, and say nothing about how the weights were trained. */
static inline bool checkpoint_is_imported(const Checkpoint *checkpoint) {
    return checkpoint->info.total_steps == 0;
}
