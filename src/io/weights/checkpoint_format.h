/* What the files of this folder share. */
#pragma once

#include "io/hdf5_file.h"
#include "io/weights/checkpoint.h"

/* Fills a zeroed array but for its name. The caller frees it whatever this returns. */
Status read_array(hid_t file, const char *name, Array *array, Error *error);

Status info_read(hid_t file, CheckpointInfo *info, Error *error);
bool info_write(hid_t file, const CheckpointInfo *info);
void info_free(CheckpointInfo *info);

/* A file's checksum is the sum of these, so the order of its tensors does not matter. It covers
 * what HDF5's own checksums let through: edits, and chunks that are wholly zero. */
uint32_t info_checksum(const CheckpointInfo *info);
uint32_t array_checksum(const char *group, const Array *array);

/* checkpoint_read, which with `takes_weights` is weights_read's part for HDF5 files. */
Status read_hdf5(Checkpoint *checkpoint, const char *path, bool takes_weights, Error *error);

/* Fails with a command that converts the file at `path`, from torch.save, to safetensors.
 * `out` is a word for the shell. */
Status refuse_pickle(const char *path, const char *out, Error *error);
