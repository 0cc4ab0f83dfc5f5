/* HDF5 made safe for files from anywhere: silent, without locks, and never led to another file.
 * Whoever includes this links HDF5 too. Messages start with the file's name. */
#pragma once

#include "io/files.h"

#include <hdf5.h>

/* For SCOPED: closes a handle of any kind, unless it is negative. */
void hdf5_release(const hid_t *id);

FilePath hdf5_path(hid_t file);
bool hdf5_recognise(const char *path);

/* Opens for reading. H5Fclose closes the file along with all that is still open in it. */
Status hdf5_open(const char *path, hid_t *file, Error *error);

/* Creates the temporary file of `path` (see files.h), or returns a negative id. */
hid_t hdf5_create(const char *path);
/* Closes it. Fails, with errno as the cause, if `file` is negative, if `written` is false or if
 * the last writes fail. Pass the result to file_commit. */
Status hdf5_finish(hid_t file, bool written, const char *path, Error *error);
/* A creation list of class H5P_DATASET_CREATE or H5P_GROUP_CREATE that records no times, so that
 * the same content gives the same bytes. Close it with H5Pclose. */
hid_t hdf5_timeless(hid_t list_class);

/* In all of these, `name` is a path from the root, such as "/images". */

/* Also true where damage hides the answer, so that opening it then says so. */
bool hdf5_has(hid_t file, const char *name);
Status hdf5_damaged(hid_t file, const char *name, Error *error);
/* Creates each missing group that is followed by a slash in `name`. */
bool hdf5_create_groups(hid_t file, const char *name);
/* Appends the names in a group, in alphabetical order. */
Status hdf5_list(hid_t file, const char *name, Strings *members, Error *error);

typedef struct {
    hid_t id; /* for H5Dread and H5Dclose */
    int rank;
    hsize_t shape[H5S_MAX_RANK];
    H5T_class_t kind; /* H5T_INTEGER, H5T_FLOAT, H5T_STRING… */
    size_t element_size;
    bool is_signed; /* of integers */
} Hdf5Dataset;

/* Refuses a data set that is missing, lies in other files, was not wholly written, or needs a
 * filter that the library lacks. */
Status hdf5_open_dataset(hid_t file, const char *name, Hdf5Dataset *dataset, Error *error);

/* Appends a list of strings, or a single one, of fixed or variable length. */
Status hdf5_read_strings(hid_t file, const char *name, Strings *strings, Error *error);
/* Writes UTF-8 of fixed length: a list (`rank` 1), or the first string alone (`rank` 0). */
bool hdf5_write_strings(hid_t file, const char *name, const Strings *strings, int rank);

/* Writes a whole data set, under one of HDF5's own checksums. */
bool hdf5_write(hid_t file, const char *name, hid_t type, int rank, const hsize_t *shape,
                const void *data);

/* One number, as an attribute of the root. */
Status hdf5_read_attribute(hid_t file, const char *name, hid_t type, void *value, Error *error);
bool hdf5_write_attribute(hid_t file, const char *name, hid_t type, const void *value);
