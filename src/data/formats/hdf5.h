/* What reading and writing HDF5 data sets have in common. */
#pragma once

#include "data/image.h"
#include "io/hdf5_file.h"

/* `pack` writes "nhwc" here. The keys that described its source do not apply to its file. */
#define PACKED_MARK "/packed_layout"
/* And these two texts: its version, and what it did to the images (history.h), if anything. */
#define PACKED_VERSION "/cohort_version"
#define PACKED_HISTORY "/preprocessing"
/* The lines of the data.classes that it was given, where they say more than /classes can. */
#define PACKED_CLASSES "/class_list"

hid_t hdf5_sample_type(SampleType type);

/* The two spaces that H5Dread or H5Dwrite needs for `count` examples from `first` on. */
typedef struct {
    hid_t memory, file;
} Hdf5Rows;

Hdf5Rows hdf5_rows_select(hid_t dataset, int first, int count);
void hdf5_rows_close(Hdf5Rows rows);

/* Beside masks: a string that data.ignore_label=auto takes. */
#define IGNORE_LABEL "/ignore_label"
