/* Files from torch.save, which Cohort cannot read. */
#pragma once

#include "base/error.h"

/* Fails with a command that converts the file at `path` to safetensors at `out`. */
Status refuse_pickle(const char *path, const char *out, Error *error);
