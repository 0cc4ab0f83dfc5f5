/* /images, /labels and optionally /classes, as `cohort pack` or h5py writes them. */
#include "data/formats/hdf5.h"

#include "core/memory.h"
#include "data/formats/format.h"

#include <stdlib.h>

typedef struct {
    hid_t file;
    Hdf5Dataset images;
} Reader;

hid_t hdf5_sample_type(SampleType type) {
    hid_t types[] = {H5T_NATIVE_UINT8, H5T_NATIVE_UINT16, H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE};
    return types[type];
}

Hdf5Rows hdf5_rows_select(hid_t dataset, int first, int count) {
    hid_t file = H5Dget_space(dataset);
    hsize_t start[H5S_MAX_RANK] = {first}, sizes[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(file, sizes, NULL);
    sizes[0] = count;
    H5Sselect_hyperslab(file, H5S_SELECT_SET, start, NULL, sizes, NULL);
    return (Hdf5Rows){H5Screate_simple(rank, sizes, NULL), file};
}

void hdf5_rows_close(Hdf5Rows rows) {
    H5Sclose(rows.memory);
    H5Sclose(rows.file);
}

static Status read_rows(const Source *source, hid_t dataset, hid_t type, int first, int count,
                        void *values, Error *error) {
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL); /* the setting is each thread's own */
    Hdf5Rows rows = hdf5_rows_select(dataset, first, count);
    herr_t read = H5Dread(dataset, type, rows.memory, rows.file, H5P_DEFAULT, values);
    hdf5_rows_close(rows);
    if (read < 0)
        return BAD_INPUT(error, "%s is damaged at or soon after example %d; use another copy",
                         source->path, first);
    return STATUS_OK;
}

static bool recognises(const Probe *probe) {
    return !probe->is_folder && hdf5_recognise(probe->path);
}

/* h5py's automatic chunks cut across images, and a compressed chunk is only read whole. */
static void describe_chunks(Source *source, const Hdf5Dataset *images) {
    hid_t creation = H5Dget_create_plist(images->id);
    hsize_t chunk[H5S_MAX_RANK];
    if (H5Pget_layout(creation) == H5D_CHUNKED && H5Pget_chunk(creation, H5S_MAX_RANK, chunk) > 0) {
        bool cuts = false;
        for (int axis = 1; axis < images->rank; axis++)
            cuts |= chunk[axis] < images->shape[axis];
        source->chunk = chunk[0] < images->shape[0] ? (int)chunk[0] : source->count;
        source->slow_to_seek = chunk[0] > 1 && (cuts || H5Pget_nfilters(creation) > 0);
    }
    H5Pclose(creation);
}

static Status describe_images(Source *source, const Hdf5Dataset *images, Error *error) {
    if (images->rank < 2 || images->rank > 4)
        return BAD_INPUT(error,
                         "%s: /images has %d axes; it must be N x H x W x C, N x H x W or N x F",
                         source->path, images->rank);
    size_t size = images->element_size;
    bool whole = images->kind == H5T_INTEGER && !images->is_signed && size <= 2;
    if (!whole && images->kind != H5T_FLOAT)
        return BAD_INPUT(error,
                         "%s: /images holds %s, whose scale is unknown; save it as uint8, uint16 "
                         "or floating point",
                         source->path,
                         images->kind == H5T_INTEGER ? "signed or wide integers"
                                                     : "a special type");
    SampleType type =
        whole ? (size == 1 ? SAMPLE_U8 : SAMPLE_U16) : (size <= 4 ? SAMPLE_F32 : SAMPLE_F64);
    uint64_t sizes[4];
    for (int axis = 0; axis < images->rank; axis++)
        sizes[axis] = images->shape[axis];
    TRY(source_set_example(source, images->rank, sizes, type, error));
    TRY(source_set_count(source, sizes[0], error));
    describe_chunks(source, images);
    return STATUS_OK;
}

/* Labels are read as doubles, since HDF5 would clip them silently on the way to int. */
static Status read_labels(Source *source, hid_t file, Error *error) {
    Hdf5Dataset labels;
    TRY(hdf5_open_dataset(file, "/labels", &labels, error));
    if (labels.kind != H5T_INTEGER && labels.kind != H5T_FLOAT && labels.kind != H5T_ENUM)
        return BAD_INPUT(error, "%s: /labels must hold numbers; put the names in /classes",
                         source->path);
    if (labels.rank != 1 && (labels.rank != 2 || labels.shape[1] != 1))
        return BAD_INPUT(error,
                         "%s: /labels must be a list with one number for each image; if it "
                         "is one-hot, take its argmax",
                         source->path);
    if (labels.shape[0] != (hsize_t)source->count)
        return BAD_INPUT(error, "%s has %d images but %zu labels; give each image one",
                         source->path, source->count, (size_t)labels.shape[0]);
    double *values = allocate(source->count, sizeof *values);
    Status status =
        read_rows(source, labels.id, H5T_NATIVE_DOUBLE, 0, source->count, values, error);
    for (int i = 0; i < source->count && status == STATUS_OK; i++)
        status = source_set_label(source, i, values[i], error);
    free(values);
    return status;
}

static Status open_hdf5(Source *source, const Probe *probe, Error *error) {
    hid_t file;
    TRY(hdf5_open(probe->path, &file, error));
    Reader *reader = source->state = allocate(1, sizeof *reader);
    reader->file = file;
    TRY(hdf5_open_dataset(file, "/images", &reader->images, error));
    TRY(describe_images(source, &reader->images, error));
    if (hdf5_has(file, "/classes"))
        TRY(hdf5_read_strings(file, "/classes", &source->class_names, error));
    return read_labels(source, file, error);
}

static Status read_hdf5(Source *source, int first, int count, void *samples, Error *error) {
    const Reader *reader = source->state;
    return read_rows(source, reader->images.id, hdf5_sample_type(source->example.type), first,
                     count, samples, error);
}

static void close_hdf5(void *state) {
    H5Fclose(((Reader *)state)->file);
    free(state);
}

const Format hdf5_format = {recognises, open_hdf5, read_hdf5, close_hdf5};
