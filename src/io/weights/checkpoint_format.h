/* What the reader and the writer of checkpoints share. Private to this folder. */
#pragma once

#include "io/hdf5_file.h"
#include "io/weights/checkpoint.h"
#include "io/weights/tensors.h"

extern const char *const SECTION_GROUPS[SECTION_COUNT];

/* The numbers of CheckpointInfo that are attributes of the root. */
typedef struct {
    const char *name;
    hid_t type;
    size_t offset;
} Attribute;
/* Those past the required ones are written only if they are not 0. */
enum { REQUIRED_ATTRIBUTES = 6, ATTRIBUTE_COUNT = 10 };
Attribute checkpoint_attribute(int index);

hid_t element_hdf5_type(ElementType type);

/* A file's checksum is the sum of these, so the order of its tensors does not matter. It covers
 * what HDF5's own checksums let through: edits, and chunks that are wholly zero. */
uint32_t info_checksum(const CheckpointInfo *info);
uint32_t array_checksum(Section section, const Array *array);

/* weights_read's part for HDF5 files. */
Status weights_read_hdf5(Checkpoint *checkpoint, const char *path, Error *error);
