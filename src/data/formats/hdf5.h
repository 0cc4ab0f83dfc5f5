/* What reading and writing HDF5 data sets have in common. */
#pragma once

#include "data/formats/source.h"
#include "io/hdf5_file.h"

/* `pack` writes "nhwc" here. The keys that described its source do not apply to its file. */
#define PACKED_MARK "/packed_layout"
/* And these two texts: its version, and what it did to the images (history.h), if anything. */
#define PACKED_VERSION "/cohort_version"
#define PACKED_HISTORY "/preprocessing"
/* The lines of the data.classes that it was given, where they say more than /classes can. */
#define PACKED_CLASSES "/class_list"
/* It has no paths or columns, so it stores each example's group, and what gave the groups. */
#define PACKED_GROUPS "/groups"
#define PACKED_GROUP_BY "/group_by"
/* Beside masks: a string that data.ignore_label=auto takes. */
#define IGNORE_LABEL "/ignore_label"
/* In place of /images: the files' bytes, where each ends, and their names. Without /labels, the
 * second half of them are masks. */
#define ENCODED_BYTES "/encoded"
#define ENCODED_ENDS "/encoded_ends"
#define ENCODED_NAMES "/encoded_names"

bool hdf5_is_encoded(const char *path);
/* Sets the count and the files, and those of any masks. */
Status encoded_open(Source *source, bool has_masks, Error *error);

hid_t hdf5_sample_type(SampleType type);
/* Reads or writes `count` examples, from `first` on. */
bool hdf5_move_rows(hid_t dataset, hid_t type, int first, int count, void *values, bool writes);
/* Appends nothing unless `path`, which may be NULL, is a packed set that has these texts. */
Status packed_texts(Strings *texts, const char *path, const char *name, Error *error);
