#include "base/arena.h"
#include "base/memory.h"
#include "io/weights/checkpoint_format.h"

#include <stdlib.h>
#include <string.h>

static const char *const GROUPS[SECTION_COUNT] = {
    "/parameters",  "/buffers",         "/optimizer",          "/ema/parameters",
    "/ema/buffers", "/precise_buffers", "/ema/precise_buffers"};

const char *section_name(Section section) {
    return GROUPS[section] + 1;
}

static hid_t hdf5_type(ElementType type) {
    if (type == ELEMENT_I64)
        return H5T_NATIVE_INT64;
    return type == ELEMENT_F32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
}

Status read_array(hid_t file, const char *name, Array *array, Error *error) {
    Hdf5Dataset dataset;
    TRY(hdf5_open_dataset(file, name, &dataset, error));
    SCOPED(hdf5_release) hid_t id = dataset.id;
    double size = 1;
    bool fits = dataset.rank <= MAX_RANK;
    for (int axis = 0; fits && axis < dataset.rank; axis++) {
        size *= (double)dataset.shape[axis];
        fits = dataset.shape[axis] <= MAX_TENSOR_SIZE && size <= MAX_TENSOR_SIZE;
        array->shape[array->rank++] = (int)dataset.shape[axis];
    }
    if (!fits || (dataset.kind != H5T_FLOAT && dataset.kind != H5T_INTEGER))
        return BAD_INPUT(error,
                         "%s: %s is not a tensor of numbers with at most %d axes and %d values; "
                         "is it the right file?",
                         hdf5_path(file).text, name, MAX_RANK, MAX_TENSOR_SIZE);
    array->type = dataset.kind == H5T_INTEGER ? ELEMENT_I64
                  : dataset.element_size > 4  ? ELEMENT_F64
                                              : ELEMENT_F32;
    array->data = allocate(array_bytes(array), 1);
    if (H5Dread(id, hdf5_type(array->type), H5S_ALL, H5S_ALL, H5P_DEFAULT, array->data) < 0)
        return hdf5_damaged(file, name, error);
    return array_check_finite(array, name, hdf5_path(file).text, error);
}

static Status read_section(hid_t file, Section section, Arrays *arrays, Error *error) {
    if (section != SECTION_PARAMETERS && !hdf5_has(file, GROUPS[section]))
        return STATUS_OK;
    SCOPED(strings_free) Strings names = {0};
    TRY(hdf5_list(file, GROUPS[section], &names, error));
    for (int i = 0; i < names.count; i++) {
        arrays_append(arrays, (Array){.name = format_text("%s", names.items[i])});
        TRY(read_array(file, path_format("%s/%s", GROUPS[section], names.items[i]).text,
                       &arrays->items[i], error));
    }
    return STATUS_OK;
}

static uint32_t section_checksum(Section section, const Arrays *arrays) {
    uint32_t sum = 0;
    for (int i = 0; i < arrays->count; i++)
        sum += array_checksum(GROUPS[section], &arrays->items[i]);
    return sum;
}

uint32_t weights_fingerprint(const Checkpoint *weights) {
    return section_checksum(SECTION_PARAMETERS, &weights->sections[SECTION_PARAMETERS]) +
           section_checksum(SECTION_PARAMETERS, &weights->sections[SECTION_BUFFERS]);
}

static bool is_checkpoint(hid_t file) {
    return H5Aexists(file, "checksum") != 0 && hdf5_has(file, "/config");
}

bool checkpoint_recognise(const char *path) {
    SCOPED(hdf5_release) hid_t file = H5I_INVALID_HID;
    return hdf5_open(path, &file, &(Error){0}) == STATUS_OK &&
           H5Aexists(file, "format_version") > 0 && is_checkpoint(file);
}

Status read_hdf5(Checkpoint *checkpoint, const char *path, bool takes_weights, Error *error) {
    *checkpoint = (Checkpoint){0};
    Arrays *sections = checkpoint->sections;
    int *version = &checkpoint->format_version;
    SCOPED(hdf5_release) hid_t file = H5I_INVALID_HID;
    TRY(hdf5_open(path, &file, error));
    if (H5Aexists(file, "format_version") != 0)
        TRY(hdf5_read_attribute(file, "format_version", H5T_NATIVE_INT, version, error));
    if (*version > CHECKPOINT_FORMAT_VERSION)
        return BAD_INPUT(
            error, "%s has format_version %d, and this program reads up to %d; use a newer Cohort",
            path, *version, CHECKPOINT_FORMAT_VERSION);
    if (*version <= 0 || !is_checkpoint(file)) {
        if (!takes_weights)
            return BAD_INPUT(error,
                             "%s is not a Cohort checkpoint; if it holds weights, `cohort import` "
                             "makes one of them",
                             path);
        *version = 0;
        TRY(read_section(file, SECTION_PARAMETERS, &sections[SECTION_PARAMETERS], error));
        return read_section(file, SECTION_BUFFERS, &sections[SECTION_BUFFERS], error);
    }

    uint32_t stored = 0;
    TRY(hdf5_read_attribute(file, "checksum", H5T_NATIVE_UINT32, &stored, error));
    TRY(info_read(file, &checkpoint->info, error));
    checkpoint->checksum = info_checksum(&checkpoint->info);
    for (Section section = 0; section < SECTION_COUNT; section++) {
        TRY(read_section(file, section, &sections[section], error));
        checkpoint->checksum += section_checksum(section, &sections[section]);
    }
    /* An edit with h5py keeps HDF5's own checksums right, which damage does not. */
    checkpoint->fails_checksum = checkpoint->checksum != stored;
    if (checkpoint->fails_checksum && !takes_weights)
        return BAD_INPUT(error,
                         "%s fails its checksum, so it was edited or damaged; use another copy, "
                         "or take edited weights with `cohort import --force`",
                         path);
    return STATUS_OK;
}

Status checkpoint_read(Checkpoint *checkpoint, const char *path, Error *error) {
    return read_hdf5(checkpoint, path, false, error);
}

static void broadcast_arrays(Arrays *arrays, Peers *host) {
    int count = arrays->count;
    host->broadcast(host, &count, sizeof count, 0);
    for (int i = 0; i < count; i++) {
        Array array = host->rank ? (Array){0} : arrays->items[i];
        size_t length = host->rank ? 0 : strlen(array.name);
        host->broadcast(host, &array, sizeof array, 0);
        host->broadcast(host, &length, sizeof length, 0);
        if (host->rank) {
            array.name = allocate(length + 1, 1);
            array.data = allocate(array_bytes(&array), 1);
            arrays_append(arrays, array);
        }
        host->broadcast(host, array.name, length, 0);
        host->broadcast(host, array.data, array_bytes(&array), 0);
    }
}

Status checkpoint_hand_round(Checkpoint *checkpoint, const char *path, Peers *peers, Error *error) {
    bool listens = peers_host_rank(peers) > 0;
    SCOPED(hdf5_release) hid_t file = H5I_INVALID_HID;
    if (listens) {
        TRY(hdf5_open(path, &file, error));
        TRY(info_read(file, &checkpoint->info, error));
        checkpoint->checksum = info_checksum(&checkpoint->info);
    } else if (peers->rank > 0) {
        TRY(checkpoint_read(checkpoint, path, error));
    }
    TRY(peers_host_broadcast(peers, &checkpoint->format_version, sizeof(int), error));
    for (Section section = 0; peers->host && section < SECTION_COUNT; section++) {
        broadcast_arrays(&checkpoint->sections[section], peers->host);
        if (listens)
            checkpoint->checksum += section_checksum(section, &checkpoint->sections[section]);
    }
    return STATUS_OK;
}

bool checkpoint_ship(Checkpoint *checkpoint) {
    Arrays *sections = checkpoint->sections;
    bool is_precise = sections[SECTION_PRECISE_BUFFERS].count;
    for (int is_average = 0; is_average < 2; is_average++) {
        Arrays *buffers = &sections[is_average ? SECTION_EMA_BUFFERS : SECTION_BUFFERS];
        Arrays *precise = &sections[SECTION_PRECISE_BUFFERS + is_average];
        if (precise->count)
            arrays_free(buffers);
        arrays_move(precise, "", buffers, "");
    }
    return is_precise;
}

void checkpoint_free(Checkpoint *checkpoint) {
    info_free(&checkpoint->info);
    for (int section = 0; section < SECTION_COUNT; section++)
        arrays_free(&checkpoint->sections[section]);
    *checkpoint = (Checkpoint){0};
}

struct CheckpointWriter {
    FilePath path;
    hid_t file;
    uint32_t checksum;
    Status status; /* the first failure, with its message in `error` */
    Error error;
};

CheckpointWriter *checkpoint_create(const char *path, const CheckpointInfo *info) {
    CheckpointWriter *writer = allocate(1, sizeof *writer);
    hid_t file = hdf5_create(path);
    *writer = (CheckpointWriter){path_format("%s", path), file, .checksum = info_checksum(info)};
    int version = CHECKPOINT_FORMAT_VERSION;
    bool written = file >= 0 &&
                   hdf5_write_attribute(file, "format_version", H5T_NATIVE_INT, &version) &&
                   info_write(file, info);
    for (Section section = 0; written && section <= SECTION_OPTIMIZER; section++)
        written = hdf5_create_groups(file, path_format("%s/", GROUPS[section]).text);
    if (!written)
        writer->status = file_cannot_write(path, &writer->error);
    return writer;
}

void checkpoint_put(CheckpointWriter *writer, Section section, const Array *array) {
    if (writer->status != STATUS_OK)
        return;
    hsize_t shape[MAX_RANK] = {0};
    for (int axis = 0; axis < array->rank; axis++)
        shape[axis] = array->shape[axis];
    if (!array_is_finite(array)) /* such a file could not be read, and would replace a good one */
        writer->status =
            FAILED(&writer->error, "%s was not saved, since %s is no longer finite; lower optim.lr",
                   writer->path.text, array->name);
    else if (!hdf5_create_groups(writer->file, path_format("%s/", GROUPS[section]).text) ||
             !hdf5_write(writer->file, path_format("%s/%s", GROUPS[section], array->name).text,
                         hdf5_type(array->type), array->rank, shape, array->data))
        writer->status = file_cannot_write(writer->path.text, &writer->error);
    writer->checksum += array_checksum(GROUPS[section], array);
}

Status checkpoint_finish(CheckpointWriter *writer, Error *error) {
    bool written =
        writer->status == STATUS_OK &&
        hdf5_write_attribute(writer->file, "checksum", H5T_NATIVE_UINT32, &writer->checksum);
    Status status = hdf5_finish(writer->file, written, writer->path.text, error);
    if (writer->status != STATUS_OK)
        *error = writer->error;
    free(writer);
    return status;
}

Status checkpoint_write(const Checkpoint *checkpoint, const char *path, Error *error) {
    CheckpointWriter *writer = checkpoint_create(path, &checkpoint->info);
    for (Section section = 0; section < SECTION_COUNT; section++)
        for (int i = 0; i < checkpoint->sections[section].count; i++)
            checkpoint_put(writer, section, &checkpoint->sections[section].items[i]);
    return file_commit(path, checkpoint_finish(writer, error), error);
}
