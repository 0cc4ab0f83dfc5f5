/* The proof that comes with a folder of cohort.save: an input, and the model's output for it. */
#pragma once

#include "models/models.h"

/* Reads the folder's example.safetensors. `shape` is that of an input, and `classes` what the
 * output scores. Free the arrays whatever this returns. */
Status example_read(Arrays *example, Shape *shape, int *classes, const char *folder, Error *error);
/* Fails unless the model, which has its weights, gives that output. */
Status example_check(const Arrays *example, Model *model, const char *folder, Error *error);
