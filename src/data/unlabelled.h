/* Images without labels, as a trained model takes them. */
#pragma once

#include "data/image.h"

/* One image: a file, or an example of an array. */
typedef struct {
    char *name;    /* the file's path, or "set.h5:17" */
    Source *array; /* NULL for a file */
    int index;
} Input;

typedef struct {
    Input *items;
    int count;
    Source **sets; /* that the items read from */
    int set_count;
} Inputs;

/* Appends the image at `path`, those below a folder, or those of any other source that data.val
 * takes, which is read by the keys for data.val. With `may_be_stray`, a file that is none of these
 * is appended too, and fails when it is read. Call inputs_free whatever this returns. */
Status inputs_add(Inputs *inputs, const char *path, const DataConfig *config, bool may_be_stray,
                  Error *error);
void inputs_free(Inputs *inputs);

/* Fails unless the config says how to normalise an input of this shape. */
Status unlabelled_check(const DataConfig *config, Shape shape, Error *error);

/* The image as training would have read it. It fails if the model cannot have seen its like, and
 * then `image` is left as it was. The caller names the input. Any thread may call these three. */
Status input_read(const Input *input, const DataConfig *config, Image *image, Error *error);
/* For a model of no set size: the height and width that an input has after data.resize. */
Status input_measure(const Input *input, const DataConfig *config, Shape *shape, Error *error);
/* Loads it as evaluation would for a classifier with this config and shape. After a failure, whose
 * message names the input, the values are zeros. values: [height][width][channels] */
Status input_load(const Input *input, const DataConfig *config, Shape shape, real *values,
                  Error *error);
