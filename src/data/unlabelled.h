/* Image files without labels, as a trained model takes them. */
#pragma once

#include "data/data.h"

/* Appends each path that is a file, and the images below each one that is a folder. */
Status unlabelled_find(const Strings *paths, Strings *files, Error *error);

/* Fails unless a model with this config and input can take image files at all. */
Status unlabelled_check(const DataConfig *config, Shape shape, Error *error);

/* For a model of no set size: the height and width that a file has after data.resize. */
Status unlabelled_measure(const char *path, const DataConfig *config, Shape *shape, Error *error);

/* Loads a file as evaluation would for a model with this config and input. Where the config sets no
 * size, an image of the input's proportions is scaled to it. After a failure the input is zeros.
 * Any thread may call this. input: [height][width][channels] */
Status unlabelled_load(const char *path, const DataConfig *config, Shape shape, real *input,
                       Error *error);
