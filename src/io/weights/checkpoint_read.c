#include "base/arena.h"
#include "base/memory.h"
#include "base/release.h"
#include "io/weights/checkpoint_format.h"

#include <stdlib.h>

typedef struct {
    hid_t file;
    const char *path;
    Error *error;
} Reader;

static Status damaged(const Reader *reader, const char *name) {
    return BAD_INPUT(reader->error, "%s: %s is damaged; use another copy of the file", reader->path,
                     name);
}

static Status read_attribute(const Reader *reader, const char *name, hid_t type, void *value) {
    hid_t attribute = H5Aopen(reader->file, name, H5P_DEFAULT), space = H5Aget_space(attribute);
    bool read = H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, type, value) >= 0;
    H5Sclose(space);
    H5Aclose(attribute);
    return read ? STATUS_OK : damaged(reader, name);
}

static Status read_values(const Reader *reader, const char *name, const Hdf5Dataset *dataset,
                          Array *array) {
    double size = 1;
    bool fits = dataset->rank <= MAX_RANK;
    for (int axis = 0; fits && axis < dataset->rank; axis++) {
        size *= (double)dataset->shape[axis];
        fits = dataset->shape[axis] <= MAX_TENSOR_SIZE && size <= MAX_TENSOR_SIZE;
        array->shape[array->rank++] = (int)dataset->shape[axis];
    }
    if (!fits || (dataset->kind != H5T_FLOAT && dataset->kind != H5T_INTEGER))
        return BAD_INPUT(reader->error,
                         "%s: %s is not a tensor of numbers with at most %d axes and %d values; "
                         "is it the right file?",
                         reader->path, name, MAX_RANK, MAX_TENSOR_SIZE);
    array->type = dataset->kind == H5T_INTEGER ? ELEMENT_I64
                  : dataset->element_size > 4  ? ELEMENT_F64
                                               : ELEMENT_F32;
    array->data = allocate(array_bytes(array), 1);
    if (H5Dread(dataset->id, element_hdf5_type(array->type), H5S_ALL, H5S_ALL, H5P_DEFAULT,
                array->data) < 0)
        return damaged(reader, name);
    return array_check_finite(array, name, reader->path, reader->error);
}

/* Fills a zeroed array but for its name. The caller frees it whatever this returns. */
static Status read_array(const Reader *reader, const char *name, Array *array) {
    Hdf5Dataset dataset;
    TRY(hdf5_open_dataset(reader->file, name, &dataset, reader->error));
    Status status = read_values(reader, name, &dataset, array);
    H5Dclose(dataset.id);
    return status;
}

static Status read_numbers(const Reader *reader, const char *name, Numbers *numbers) {
    SCOPED(array_free) Array array = {0};
    TRY(read_array(reader, name, &array));
    for (size_t i = 0; i < array_size(&array); i++)
        numbers_append(numbers, array_get(&array, i));
    return STATUS_OK;
}

static Status read_hashes(const Reader *reader, const char *name, Hashes *hashes) {
    SCOPED(array_free) Array array = {0};
    TRY(read_array(reader, name, &array));
    if (array.type != ELEMENT_I64)
        return damaged(reader, name);
    *hashes = hashes_from(array.data, (int)array_size(&array));
    array.data = NULL;
    return STATUS_OK;
}

static Status read_input_shape(const Reader *reader, const char *name, Shape *shape) {
    SCOPED(array_free) Array array = {0};
    TRY(read_array(reader, name, &array));
    if (array.type != ELEMENT_I64 || array_size(&array) != 3)
        return damaged(reader, name);
    const int64_t *sizes = array.data;
    *shape = (Shape){(int)sizes[0], (int)sizes[1], (int)sizes[2]};
    return STATUS_OK;
}

static Status read_text(const Reader *reader, const char *name, char **text) {
    SCOPED(strings_free) Strings texts = {0};
    TRY(hdf5_read_strings(reader->file, name, &texts, reader->error));
    *text = format_text("%s", texts.count ? texts.items[0] : "");
    return STATUS_OK;
}

static Status read_info(const Reader *reader, CheckpointInfo *info) {
    for (int i = 0; i < ATTRIBUTE_COUNT; i++) {
        Attribute attribute = checkpoint_attribute(i);
        if (i < REQUIRED_ATTRIBUTES || H5Aexists(reader->file, attribute.name) != 0)
            TRY(read_attribute(reader, attribute.name, attribute.type,
                               (char *)info + attribute.offset));
    }
    TRY(read_text(reader, "/config", &info->config));
    info->began_with = release_of_config(info->config);
    TRY(hdf5_read_strings(reader->file, "/classes", &info->class_names, reader->error));
    TRY(read_numbers(reader, "/score_sums", &info->score_sums));
    if (hdf5_has(reader->file, "/pretrained"))
        TRY(hdf5_read_strings(reader->file, "/pretrained", &info->pretrained, reader->error));
    if (hdf5_has(reader->file, "/trained_on"))
        TRY(read_hashes(reader, "/trained_on", &info->trained_on));
    if (hdf5_has(reader->file, "/best"))
        TRY(read_numbers(reader, "/best", &info->best));
    TRY(read_input_shape(reader, "/preprocessing/shape", &info->input));
    if (hdf5_has(reader->file, "/preprocessing/history"))
        TRY(read_text(reader, "/preprocessing/history", &info->history));
    if (hdf5_has(reader->file, "/class_values"))
        TRY(read_numbers(reader, "/class_values", &info->class_values));
    TRY(read_numbers(reader, "/preprocessing/mean", &info->mean));
    return read_numbers(reader, "/preprocessing/std", &info->std);
}

static Status read_section(const Reader *reader, Section section, Arrays *arrays) {
    const char *group = SECTION_GROUPS[section];
    if (section != SECTION_PARAMETERS && !hdf5_has(reader->file, group))
        return STATUS_OK;
    SCOPED(strings_free) Strings names = {0};
    TRY(hdf5_list(reader->file, group, &names, reader->error));
    for (int i = 0; i < names.count; i++) {
        char *name = format_text("%s/%s", group, names.items[i]);
        Array array = {.name = format_text("%s", names.items[i])};
        Status status = read_array(reader, name, &array);
        arrays_append(arrays, array);
        free(name);
        TRY(status);
    }
    return STATUS_OK;
}

static Status read_version(const Reader *reader, int *version) {
    if (H5Aexists(reader->file, "format_version") == 0)
        return STATUS_OK;
    TRY(read_attribute(reader, "format_version", H5T_NATIVE_INT, version));
    if (*version > CHECKPOINT_FORMAT_VERSION)
        return BAD_INPUT(reader->error,
                         "%s has format_version %d, and this program reads up to %d; use a newer "
                         "Cohort",
                         reader->path, *version, CHECKPOINT_FORMAT_VERSION);
    return STATUS_OK;
}

static Status read_whole(const Reader *reader, Checkpoint *checkpoint, bool *unchanged) {
    uint32_t stored;
    TRY(read_attribute(reader, "checksum", H5T_NATIVE_UINT32, &stored));
    TRY(read_info(reader, &checkpoint->info));
    uint32_t checksum = info_checksum(&checkpoint->info);
    for (Section section = 0; section < SECTION_COUNT; section++) {
        Arrays *arrays = &checkpoint->sections[section];
        TRY(read_section(reader, section, arrays));
        for (int i = 0; i < arrays->count; i++)
            checksum += array_checksum(section, &arrays->items[i]);
    }
    checkpoint->checksum = checksum;
    *unchanged = checksum == stored;
    return STATUS_OK;
}

static bool is_checkpoint(const Reader *reader, int version) {
    return version > 0 && H5Aexists(reader->file, "checksum") != 0 &&
           hdf5_has(reader->file, "/config");
}

static Status read_checkpoint(const Reader *reader, Checkpoint *checkpoint) {
    TRY(read_version(reader, &checkpoint->format_version));
    if (!is_checkpoint(reader, checkpoint->format_version))
        return BAD_INPUT(reader->error,
                         "%s is not a Cohort checkpoint; if it holds weights, `cohort import` "
                         "makes one of them",
                         reader->path);
    bool unchanged;
    TRY(read_whole(reader, checkpoint, &unchanged));
    if (!unchanged)
        return BAD_INPUT(reader->error,
                         "%s fails its checksum, so it was edited or damaged; use another copy, "
                         "or take edited weights with `cohort import --force`",
                         reader->path);
    return STATUS_OK;
}

/* An edit with h5py keeps HDF5's own checksums right, which damage does not. */
static Status read_weights(const Reader *reader, Checkpoint *checkpoint) {
    TRY(read_version(reader, &checkpoint->format_version));
    if (!is_checkpoint(reader, checkpoint->format_version)) {
        checkpoint->format_version = 0;
        TRY(read_section(reader, SECTION_PARAMETERS, &checkpoint->sections[SECTION_PARAMETERS]));
        return read_section(reader, SECTION_BUFFERS, &checkpoint->sections[SECTION_BUFFERS]);
    }
    bool unchanged;
    TRY(read_whole(reader, checkpoint, &unchanged));
    checkpoint->fails_checksum = !unchanged;
    return STATUS_OK;
}

static Status read_file(Status read(const Reader *, Checkpoint *), Checkpoint *checkpoint,
                        const char *path, Error *error) {
    *checkpoint = (Checkpoint){0};
    Reader reader = {.path = path, .error = error};
    TRY(hdf5_open(path, &reader.file, error));
    Status status = read(&reader, checkpoint);
    H5Fclose(reader.file);
    return status;
}

bool checkpoint_recognise(const char *path) {
    Error unused;
    Reader reader = {.path = path, .error = &unused};
    if (hdf5_open(path, &reader.file, reader.error) != STATUS_OK)
        return false;
    bool recognised = is_checkpoint(&reader, H5Aexists(reader.file, "format_version") > 0);
    H5Fclose(reader.file);
    return recognised;
}

Status checkpoint_read(Checkpoint *checkpoint, const char *path, Error *error) {
    return read_file(read_checkpoint, checkpoint, path, error);
}

Status weights_read_hdf5(Checkpoint *checkpoint, const char *path, Error *error) {
    return read_file(read_weights, checkpoint, path, error);
}
