#include "data/pack.h"

#include "core/memory.h"
#include "data/class_names.h"
#include "data/formats/hdf5.h"
#include "data/labels.h"
#include "data/masks/masks.h"
#include "data/scan.h"
#include "io/files.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 1 << 21 };

typedef struct {
    Data data;
    Image example;         /* the shape and type that are being written */
    bool are_masks;        /* and what they are */
    OptionalLabel ignored; /* as it was given */
    const DataProgress *progress;
    bool written; /* no write has failed */
} Packing;

static SampleType widest_type(const Dataset *set, const Source *source) {
    int type = SAMPLE_U8;
    for (int i = 0; i < set->count; i++)
        type = max_int(type, source->facts[set->members[i]].type);
    return type;
}

/* A mask keeps its values, so that data.ignore_label and data.classes mean what they did. In 8
 * bits, the ignored colour becomes 255, unless data.ignore_label gives another value. */
static Status fill_mask(const Packing *packing, int example, char *samples, Error *error) {
    const Dataset *set = &packing->data.train;
    Image view;
    void *owned;
    TRY(cache_fetch(packing->data.cache, set->source->masks, set->members[example], &view, &owned,
                    error));
    Image mask =
        image_resize_nearest(&view, packing->example.shape.height, packing->example.shape.width);
    bool relabels = packing->ignored.exists && set->source->masks->class_list.colours.count;
    for (size_t p = 0; p < shape_size(mask.shape); p++) {
        int value = mask_value_at(&mask, p);
        value = relabels && value == IGNORED ? packing->ignored.value : value;
        if (packing->example.type == SAMPLE_U8)
            ((uint8_t *)samples)[p] = (uint8_t)value;
        else
            ((uint16_t *)samples)[p] = value;
    }
    free(mask.samples);
    free(owned);
    return STATUS_OK;
}

static Status fill_example(const Packing *packing, int example, char *samples, Error *error) {
    if (packing->are_masks)
        return fill_mask(packing, example, samples, error);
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
    hid_t space = H5Screate_simple(packing->are_masks ? 3 : vectors ? 2 : 4, sizes, NULL);
    hid_t creation = hdf5_timeless(H5P_DATASET_CREATE);
    hid_t images = H5Dcreate2(file, packing->are_masks ? "/labels" : "/images",
                              hdf5_sample_type(packing->example.type), space, H5P_DEFAULT, creation,
                              H5P_DEFAULT);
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

/* If not, the values are themselves the classes' names. */
static bool masks_index_classes(const Data *data) {
    const uint16_t *value_class = data->train.source->masks->value_class;
    for (int value = 0; value < MASK_VALUES; value++)
        if (value_class[value] != IGNORED && value_class[value] != value)
            return value == UINT8_MAX && data->classes == 2;
    return true;
}

/* The file's labels are the same texts as the source's, or the names in data.classes. */
static bool write_labels(hid_t file, const Data *data) {
    const Dataset *set = &data->train;
    if (set->source->masks)
        return class_names_are_indices(&data->class_names) || !masks_index_classes(data) ||
               hdf5_write_strings(file, "/classes", &data->class_names, 1);
    if (!hdf5_write(file, "/labels", H5T_NATIVE_INT, 1, &(hsize_t){set->count}, set->labels))
        return false;
    if (data->config->classes.count || !labels_are_numbers(set->source))
        return hdf5_write_strings(file, "/classes", &data->class_names, 1);
    return !set->source->typed_labels || write_label_texts(file, set);
}

/* Only where data.ignore_label=auto could not tell it from the masks. */
static bool write_ignore_label(hid_t file, const Packing *packing) {
    const Source *masks = packing->data.train.source->masks;
    OptionalLabel label = packing->ignored.is_decided ? packing->ignored : masks->ignored;
    if (masks->class_list.ignored_colours.count && !label.exists)
        label = (OptionalLabel){true, true, packing->example.type == SAMPLE_U8 ? UINT8_MAX : -1};
    char text[16] = "none";
    if (label.exists)
        snprintf(text, sizeof text, "%d", label.value);
    return !label.is_decided ||
           hdf5_write_strings(file, IGNORE_LABEL, &(Strings){(char *[]){text}, 1}, 0);
}

static Status write_file(Packing *packing, const char *path, Error *error) {
    hid_t file = hdf5_create(path);
    Status filled = file < 0 ? STATUS_OK : write_images(file, packing, error);
    const Dataset *set = &packing->data.train;
    const Source *masks = set->source->masks;
    if (masks && packing->written && filled == STATUS_OK) {
        int colours = masks->class_list.colours.count;
        packing->are_masks = true;
        packing->example.shape.channels = 1;
        packing->example.type =
            colours && colours < UINT8_MAX ? SAMPLE_U8 : widest_type(set, masks);
        filled = write_images(file, packing, error);
    }
    bool written = packing->written && write_labels(file, &packing->data) &&
                   (!masks || write_ignore_label(file, packing)) &&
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
    Packing packing = {.ignored = config->ignore_label, .progress = &request->progress};
    Data *data = &packing.data;
    Status status = data_open(data, &plain, &own, error);
    if (status == STATUS_OK && plain.segments && size_is_set(plain.size))
        status = BAD_INPUT(error, "with masks, data.size is only the cut for training; bring the "
                                  "images to one size with data.resize=[HEIGHT,WIDTH]");
    if (status == STATUS_OK) {
        packing.example = (Image){data->shape, widest_type(&data->train, data->train.source), NULL};
        *packed = (Packed){data->train.count, data->classes, data->shape,
                           8 * (int)sample_bytes(packing.example.type)};
        status = write_file(&packing, path, error);
    }
    data_close(data);
    return status;
}
