/* Between a model in memory and the tensors of a file. */
#pragma once

#include "config/config.h"
#include "io/weights/checkpoint.h"

/* Where a model's weights come from. */
typedef struct {
    const Checkpoint *weights; /* or NULL, so that all come from the seed */
    const char *path, *remedy; /* for messages */
    const Strings *fresh; /* prefixes that come from the seed, whatever the file has; or NULL */
    bool are_initial;     /* from model.init, and not a checkpoint of this very model */
    uint32_t seed;
} StateSource;

/* Gives the registry its weights. Any other missing, misshapen or unknown tensor fails. */
Status state_load_from(Registry *registry, StateSource source, Error *error);
/* The same with the usual remedy. `reset` is NULL unless they are initial weights. */
Status state_load(Registry *registry, const Checkpoint *weights, const char *path,
                  const Strings *reset, uint32_t seed, Error *error);
/* A checkpoint's moving averages, into weights that exist. */
Status state_load_average(const Registry *registry, Weights average, const Checkpoint *checkpoint,
                          const char *path, Error *error);
Status state_load_optimizer(Optimizer *optimizer, const Checkpoint *checkpoint, const char *path,
                            Error *error);

/* How `array`, which may be NULL, differs from the tensor that the model needs; or NULL. */
const char *state_misfit(const char *path, const Array *array, const Tensor *tensor);

/* Whether they include BatchNorm's running statistics. */
bool weights_have_statistics(const Arrays *tensors);
/* The exceptions of state_load. A file may lack num_batches_tracked, as those from before PyTorch
 * 0.4.1 do. As initial weights, BatchNorm's can start another norm, which gets its own extra
 * parameters fresh, and ignores running statistics if it keeps none. */
bool state_may_lack(const Tensor *tensor, const Arrays *tensors, bool are_initial);
bool state_may_ignore(const char *name, const Registry *registry, bool are_initial);

void state_put(CheckpointWriter *writer, const Registry *registry, const Optimizer *optimizer);
/* Writes other values of the buffers, unless they are NULL. */
void state_put_buffers(CheckpointWriter *writer, Section section, const Registry *registry,
                       double *buffers);
