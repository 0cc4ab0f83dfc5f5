/* Whether a job is the experiment that a run folder holds. Files are compared by their content. */
#pragma once

#include "config/config.h"
#include "io/checkpoint.h"

/* Fails unless this is the data that the checkpoint was trained on. */
Status experiment_check_data(const Data *data, const CheckpointInfo *info, const char *path,
                             Error *error);
