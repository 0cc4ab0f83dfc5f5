#include "data/pack.h"

#include "core/memory.h"
#include "data/formats/hdf5.h"
#include "data/labels.h"
#include "data/scan.h"
#include "io/files.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 1 << 21 };

typedef struct {
    Data data;
    Image example; /* the shape and type that are written */
    const DataProgress *progress;
    bool written; /* no write has failed */
} Packing;

static SampleType widest_type(const Dataset *set) {
    int type = SAMPLE_U8;
    for (int i = 0; i < set->count; i++)
        type = max_int(type, set->source->facts[set->members[i]].type);
    return type;
}

static Status fill_example(const Packing *packing, int example, char *samples, Error *error) {
    Image view;
    void *owned;
    TRY(cache_fetch_centred(&packing->data, &packing->data.train, example, &view, &owned, error));
    if (view.type != packing->example.type) {
        view = image_convert(&view, view.shape.channels, packing->example.type);
        free(owned);
        owned = view.samples;
    }
    memcpy(samples, view.samples, image_bytes(&view));
    free(owned);
    return STATUS_OK;
}

static Status fill_block(const Packing *packing, int first, int count, char *samples,
                         Error *error) {
    Status status = STATUS_OK;
#pragma omp parallel for schedule(dynamic) num_threads(packing->data.threads)
    for (int i = 0; i < count; i++) {
        Error own;
        if (fill_example(packing, first + i, samples + i * image_bytes(&packing->example), &own)) {
#pragma omp critical(data_error)
            status = FAILED(error, "%s", own.message);
        }
    }
    return status;
}

/* Contiguous, so that training can read any one example cheaply. */
static hid_t create_images(hid_t file, const Packing *packing) {
    Shape shape = packing->example.shape;
    bool vectors = shape.height == 1 && shape.width == 1;
    hsize_t sizes[] = {packing->data.train.count, vectors ? shape.channels : shape.height,
                       shape.width, shape.channels};
    hid_t space = H5Screate_simple(vectors ? 2 : 4, sizes, NULL);
    hid_t creation = hdf5_timeless(H5P_DATASET_CREATE);
    hid_t images = H5Dcreate2(file, "/images", hdf5_sample_type(packing->example.type), space,
                              H5P_DEFAULT, creation, H5P_DEFAULT);
    H5Pclose(creation);
    H5Sclose(space);
    return images;
}

static Status write_images(hid_t file, Packing *packing, Error *error) {
    int total = packing->data.train.count;
    size_t bytes = image_bytes(&packing->example);
    int block = min_int(max_int((int)(BLOCK_BYTES / bytes), packing->data.threads), total);
    char *samples = allocate(block, bytes);
    hid_t images = create_images(file, packing), type = hdf5_sample_type(packing->example.type);
    packing->written = images >= 0;
    Status status = STATUS_OK;
    for (int first = 0; first < total && packing->written && status == STATUS_OK; first += block) {
        int count = min_int(block, total - first);
        status = fill_block(packing, first, count, samples, error);
        Hdf5Rows rows = hdf5_rows_select(images, first, count);
        packing->written =
            H5Dwrite(images, type, rows.memory, rows.file, H5P_DEFAULT, samples) >= 0;
        hdf5_rows_close(rows);
        data_progress(packing->progress, "packing", first + count, total);
    }
    packing->written = H5Dclose(images) >= 0 && packing->written;
    free(samples);
    return status;
}

/* A list's "007" may name a class, which the number 7 does not. */
static bool write_label_texts(hid_t file, const Dataset *set) {
    Strings texts = {allocate(set->count, sizeof(char *)), set->count};
    bool differ = false;
    for (int i = 0; i < set->count; i++) {
        char number[16];
        snprintf(number, sizeof number, "%d", set->labels[i]);
        texts.items[i] = set->source->class_names.items[set->source->typed_labels[set->members[i]]];
        differ |= strcmp(texts.items[i], number) != 0;
    }
    bool written = !differ || hdf5_write_strings(file, "/label_texts", &texts, 1);
    free(texts.items);
    return written;
}

/* The file's labels are the same texts as the source's, or the names in data.classes. */
static bool write_labels(hid_t file, const Data *data) {
    const Dataset *set = &data->train;
    if (!hdf5_write(file, "/labels", H5T_NATIVE_INT, 1, &(hsize_t){set->count}, set->labels))
        return false;
    if (data->config->classes.count || !labels_are_numbers(set->source))
        return hdf5_write_strings(file, "/classes", &data->class_names, 1);
    return !set->source->typed_labels || write_label_texts(file, set);
}

static Status write_file(Packing *packing, const char *path, Error *error) {
    hid_t file = hdf5_create(path);
    Status filled = file < 0 ? STATUS_OK : write_images(file, packing, error);
    bool written = packing->written && write_labels(file, &packing->data) &&
                   hdf5_write_strings(file, PACKED_MARK, &(Strings){(char *[]){"nhwc"}, 1}, 0);
    Status finished = hdf5_finish(file, written, path, error);
    return file_commit(path, finished ? finished : filled, error);
}

Status data_pack(const DataConfig *config, const DataRequest *request, const char *path,
                 Packed *packed, Error *error) {
    TRY(file_check_output(path, config->train, error));
    TRY(file_check_folder(path, error));
    DataRequest own = {.train = true,
                       .audit = AUDIT_TO_PACK,
                       .cache_mb = request->cache_mb,
                       .threads = request->threads,
                       .progress = request->progress};
    DataConfig plain = *config; /* with a mean and std at hand, none is measured */
    double one = 1;
    plain.mean = plain.std = (Numbers){&one, 1};
    Packing packing = {.progress = &request->progress};
    Data *data = &packing.data;
    Status status = data_open(data, &plain, &own, error);
    if (status == STATUS_OK) {
        packing.example = (Image){data->shape, widest_type(&data->train), NULL};
        *packed = (Packed){data->train.count, data->classes, data->shape,
                           8 * (int)sample_bytes(packing.example.type)};
        status = write_file(&packing, path, error);
    }
    data_close(data);
    return status;
}
