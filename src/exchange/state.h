/* Between a model in memory and the tensors of a file. */
#pragma once

#include "config/config.h"
#include "io/checkpoint.h"

/* Gives the registry its weights: from the file, if `weights` is not NULL, except for the prefixes
 * in `reset`, and otherwise from the seed. Any other missing, misshapen or unknown tensor fails.
 * `reset` is NULL where the file is a checkpoint of this very model. */
Status state_load(Registry *registry, const Checkpoint *weights, const char *path,
                  const Strings *reset, uint32_t seed, Error *error);
/* A checkpoint's moving averages, into weights that exist. */
Status state_load_average(const Registry *registry, Weights average, const Checkpoint *checkpoint,
                          const char *path, Error *error);
Status state_load_optimizer(Optimizer *optimizer, const Checkpoint *checkpoint, const char *path,
                            Error *error);

/* Fills in data.channels, data.mean and data.std from initial weights, if the config has none. */
Status state_adopt_input(Config *config, const Checkpoint *weights, const char *path, Error *error);

/* `optimizer` may be NULL. */
void state_put(CheckpointWriter *writer, const Registry *registry, const Optimizer *optimizer);
