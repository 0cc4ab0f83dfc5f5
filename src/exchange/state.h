/* Between a model in memory and the tensors of a file. */
#pragma once

#include "config/config.h"
#include "io/weights/checkpoint.h"

/* Gives the registry its weights: from the file, if `weights` is not NULL, except for the prefixes
 * in `reset`, and otherwise from the seed. Any other missing, misshapen or unknown tensor fails.
 * `reset` is NULL where the file is a checkpoint of this very model. */
Status state_load(Registry *registry, const Checkpoint *weights, const char *path,
                  const Strings *reset, uint32_t seed, Error *error);
/* The same for a model with a net, where any load may have a `reset`. */
Status state_load_net(Registry *registry, const Checkpoint *weights, const char *path,
                      const Strings *reset, bool are_initial, uint32_t seed, Error *error);
/* A checkpoint's moving averages, into weights that exist. */
Status state_load_average(const Registry *registry, Weights average, const Checkpoint *checkpoint,
                          const char *path, Error *error);
Status state_load_optimizer(Optimizer *optimizer, const Checkpoint *checkpoint, const char *path,
                            Error *error);

/* The message for an array that does not have the shape that the model needs. */
const char *state_shape_misfit(const char *path, const Array *array, int rank, const int *shape);

/* Whether they include BatchNorm's running statistics. */
bool weights_have_statistics(const Arrays *tensors);
/* The exceptions of state_load. A file may lack num_batches_tracked, as those from before PyTorch
 * 0.4.1 do. BatchNorm's weights can start another norm,
 * which gets its own extra parameters fresh, and ignores running statistics if it keeps none. */
bool state_may_lack(const Tensor *tensor, const Arrays *tensors, const Strings *reset);
bool state_may_ignore(const char *name, const Registry *registry, const Strings *reset);

/* `optimizer` may be NULL. */
void state_put(CheckpointWriter *writer, const Registry *registry, const Optimizer *optimizer);
/* Writes other values of the buffers, unless they are NULL. */
void state_put_buffers(CheckpointWriter *writer, Section section, const Registry *registry,
                       double *buffers);
