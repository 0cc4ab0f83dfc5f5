#include "base/memory.h"
#include "io/files.h"
#include "io/weights/checkpoint_format.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct CheckpointWriter {
    char *path;
    hid_t file;
    uint32_t checksum;
    Status status; /* the first failure, with its message in `error` */
    Error error;
};

static bool write_attribute(hid_t file, const char *name, hid_t type, const void *value) {
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute = H5Acreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool written = H5Awrite(attribute, type, value) >= 0;
    H5Sclose(space);
    return H5Aclose(attribute) >= 0 && written;
}

static bool ensure_group(hid_t file, const char *name) {
    if (hdf5_has(file, name))
        return true;
    hid_t creation = hdf5_timeless(H5P_GROUP_CREATE);
    hid_t group = H5Gcreate2(file, name, H5P_DEFAULT, creation, H5P_DEFAULT);
    H5Pclose(creation);
    return H5Gclose(group) >= 0;
}

static bool write_numbers(hid_t file, const char *name, const Numbers *numbers) {
    hsize_t count = numbers->count;
    return hdf5_write(file, name, H5T_NATIVE_DOUBLE, 1, &count, numbers->values);
}

static bool write_info(hid_t file, const CheckpointInfo *info) {
    int version = CHECKPOINT_FORMAT_VERSION;
    bool written = write_attribute(file, "format_version", H5T_NATIVE_INT, &version);
    for (int i = 0; written && i < ATTRIBUTE_COUNT; i++) {
        Attribute attribute = checkpoint_attribute(i);
        const void *value = (const char *)info + attribute.offset;
        if (i < REQUIRED_ATTRIBUTES || *(const uint32_t *)value)
            written = write_attribute(file, attribute.name, attribute.type, value);
    }
    char *config = info->config ? info->config : "";
    int input[] = {info->input.height, info->input.width, info->input.channels};
    char *writer = COHORT_VERSION, *history = info->history;
    return written && hdf5_write_strings(file, "/config", &(Strings){&config, 1}, 0) &&
           hdf5_write_strings(file, "/cohort_version", &(Strings){&writer, 1}, 0) &&
           hdf5_write_strings(file, "/classes", &info->class_names, 1) &&
           write_numbers(file, "/score_sums", &info->score_sums) &&
           (!info->pretrained.count ||
            hdf5_write_strings(file, "/pretrained", &info->pretrained, 1)) &&
           (!info->trained_on.count ||
            hdf5_write(file, "/trained_on", H5T_NATIVE_INT64, 1, &(hsize_t){info->trained_on.count},
                       info->trained_on.values)) &&
           (!info->best.count || write_numbers(file, "/best", &info->best)) &&
           ensure_group(file, "/preprocessing") &&
           hdf5_write(file, "/preprocessing/shape", H5T_NATIVE_INT, 1, &(hsize_t){3}, input) &&
           (!history ||
            hdf5_write_strings(file, "/preprocessing/history", &(Strings){&history, 1}, 0)) &&
           (!info->class_values.count ||
            write_numbers(file, "/class_values", &info->class_values)) &&
           write_numbers(file, "/preprocessing/mean", &info->mean) &&
           write_numbers(file, "/preprocessing/std", &info->std);
}

CheckpointWriter *checkpoint_create(const char *path, const CheckpointInfo *info) {
    CheckpointWriter *writer = allocate(1, sizeof *writer);
    writer->path = format_text("%s", path);
    writer->file = hdf5_create(path);
    bool written = writer->file >= 0 && write_info(writer->file, info);
    for (Section section = 0; written && section <= SECTION_OPTIMIZER; section++)
        written = ensure_group(writer->file, SECTION_GROUPS[section]);
    if (!written)
        writer->status = file_cannot_write(path, &writer->error);
    writer->checksum = info_checksum(info);
    return writer;
}

static bool write_array(hid_t file, Section section, const Array *array) {
    bool is_average = section >= SECTION_EMA_PARAMETERS && section != SECTION_PRECISE_BUFFERS;
    if ((is_average && !ensure_group(file, "/ema")) || !ensure_group(file, SECTION_GROUPS[section]))
        return false;
    hsize_t shape[MAX_RANK] = {0};
    for (int axis = 0; axis < array->rank; axis++)
        shape[axis] = array->shape[axis];
    char *name = format_text("%s/%s", SECTION_GROUPS[section], array->name);
    bool written =
        hdf5_write(file, name, element_hdf5_type(array->type), array->rank, shape, array->data);
    free(name);
    return written;
}

void checkpoint_put(CheckpointWriter *writer, Section section, const Array *array) {
    if (writer->status != STATUS_OK)
        return;
    if (!array_is_finite(array)) /* such a file could not be read, and would replace a good one */
        writer->status =
            FAILED(&writer->error, "%s was not saved, since %s is no longer finite; lower optim.lr",
                   writer->path, array->name);
    else if (!write_array(writer->file, section, array))
        writer->status = file_cannot_write(writer->path, &writer->error);
    writer->checksum += array_checksum(section, array);
}

/* Gives the file a second name, so that `path` is never missing. Where there are no hard links it
 * is missing for an instant, and `previous` stands in. */
static Status keep_as_previous(const char *path, const char *previous, Error *error) {
    if (access(path, F_OK) != 0)
        return STATUS_OK;
    if (!file_sync(file_temporary_name(path).text)) /* a full disk may show only now */
        return file_cannot_write(path, error);
    if ((unlink(previous) != 0 && errno != ENOENT) ||
        (link(path, previous) != 0 && rename(path, previous) != 0))
        return file_cannot_write(previous, error);
    return STATUS_OK;
}

Status checkpoint_commit(CheckpointWriter *writer, const char *previous, Error *error) {
    bool written = writer->status == STATUS_OK &&
                   write_attribute(writer->file, "checksum", H5T_NATIVE_UINT32, &writer->checksum);
    Status status = hdf5_finish(writer->file, written, writer->path, error);
    if (writer->status != STATUS_OK)
        status = FAILED(error, "%s", writer->error.message);
    if (status == STATUS_OK && previous)
        status = keep_as_previous(writer->path, previous, error);
    status = file_commit(writer->path, status, error);
    free(writer->path);
    free(writer);
    return status;
}

void checkpoint_discard(CheckpointWriter *writer) {
    Error unused;
    writer->status = STATUS_FAILED;
    checkpoint_commit(writer, NULL, &unused);
}

Status checkpoint_write(const Checkpoint *checkpoint, const char *path, Error *error) {
    CheckpointWriter *writer = checkpoint_create(path, &checkpoint->info);
    for (Section section = 0; section < SECTION_COUNT; section++)
        for (int i = 0; i < checkpoint->sections[section].count; i++)
            checkpoint_put(writer, section, &checkpoint->sections[section].items[i]);
    return checkpoint_commit(writer, NULL, error);
}
