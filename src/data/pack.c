#include "data/pack.h"

#include "base/arena.h"
#include "base/memory.h"
#include "data/formats/hdf5.h"
#include "data/index/history.h"
#include "data/index/packed.h"
#include "data/index/scan.h"
#include "data/labels/class_names.h"
#include "data/labels/labels.h"
#include "data/labels/masks/masks.h"
#include "io/files.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 1 << 21 };

typedef struct {
    Data data;
    Image example;         /* the shape and type that are being written */
    bool are_masks;        /* and what they are */
    OptionalLabel ignored; /* as it was given */
    History history;
    const DataProgress *progress;
    bool written; /* no write has failed */
} Work;

static SampleType widest_type(const Dataset *set, const Source *source) {
    int type = SAMPLE_U8;
    for (int i = 0; i < set->count; i++)
        type = max_int(type, source->facts[set->members[i]].type);
    return type;
}

/* A mask keeps its values, so that data.ignore_label and data.classes mean what they did. In 8
 * bits, the ignored colour becomes 255, unless data.ignore_label gives another value. */
static Status fill_mask(const Work *work, int example, char *samples, Error *error) {
    const Dataset *set = &work->data.train;
    SCOPED(fetched_free) Fetched view = {0};
    TRY(cache_fetch(work->data.cache, set->source->masks, set->members[example], &view, error));
    SCOPED(image_free)
    Image mask =
        image_resize_nearest(&view.image, work->example.shape.height, work->example.shape.width);
    bool relabels = work->ignored.exists && set->source->masks->class_list.colours.count;
    for (size_t p = 0; p < shape_size(mask.shape); p++) {
        int value = mask_value_at(&mask, p);
        value = relabels && value == IGNORED ? work->ignored.value : value;
        if (work->example.type == SAMPLE_U8)
            ((uint8_t *)samples)[p] = (uint8_t)value;
        else
            ((uint16_t *)samples)[p] = value;
    }
    return STATUS_OK;
}

static Status fill_example(const Work *work, int example, char *samples, Error *error) {
    if (work->are_masks)
        return fill_mask(work, example, samples, error);
    SCOPED(fetched_free) Fetched view = {0};
    TRY(cache_fetch_centred(&work->data, &work->data.train, example, &view, error));
    SCOPED(image_free) Image wider = {0};
    if (view.image.type != work->example.type)
        wider = image_convert(&view.image, view.image.shape.channels, work->example.type);
    memcpy(samples, wider.samples ? wider.samples : view.image.samples,
           image_bytes(&work->example));
    return STATUS_OK;
}

static Status fill_block(const Work *work, int first, int count, char *samples, Error *error) {
    Status status = STATUS_OK;
#pragma omp parallel for schedule(dynamic) num_threads(work->data.threads)
    for (int i = 0; i < count; i++) {
        Error own;
        if (fill_example(work, first + i, samples + i * image_bytes(&work->example), &own)) {
#pragma omp critical(data_error)
            status = FAILED(error, "%s", own.message);
        }
    }
    return status;
}

/* Contiguous, so that training can read any one example cheaply. */
static hid_t create_images(hid_t file, const Work *work) {
    Shape shape = work->example.shape;
    bool vectors = shape.height == 1 && shape.width == 1;
    hsize_t sizes[] = {work->data.train.count, vectors ? shape.channels : shape.height, shape.width,
                       shape.channels};
    hid_t space = H5Screate_simple(work->are_masks ? 3 : vectors ? 2 : 4, sizes, NULL);
    hid_t creation = hdf5_timeless(H5P_DATASET_CREATE);
    hid_t images =
        H5Dcreate2(file, work->are_masks ? "/labels" : "/images",
                   hdf5_sample_type(work->example.type), space, H5P_DEFAULT, creation, H5P_DEFAULT);
    H5Pclose(creation);
    H5Sclose(space);
    return images;
}

static Status write_images(hid_t file, Work *work, Error *error) {
    int total = work->data.train.count;
    size_t bytes = image_bytes(&work->example);
    int block = min_int(max_int((int)(BLOCK_BYTES / bytes), work->data.threads), total);
    char *samples = allocate(block, bytes);
    hid_t images = create_images(file, work), type = hdf5_sample_type(work->example.type);
    work->written = images >= 0;
    Status status = STATUS_OK;
    for (int first = 0; first < total && work->written && status == STATUS_OK; first += block) {
        int count = min_int(block, total - first);
        status = fill_block(work, first, count, samples, error);
        Hdf5Rows rows = hdf5_rows_select(images, first, count);
        work->written = H5Dwrite(images, type, rows.memory, rows.file, H5P_DEFAULT, samples) >= 0;
        hdf5_rows_close(rows);
        data_progress(work->progress, "packing", first + count, total);
    }
    work->written = H5Dclose(images) >= 0 && work->written;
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

/* Whether the masks hold indices. If not, their values are themselves the classes' names. */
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
static bool write_ignore_label(hid_t file, const Work *work) {
    const Source *masks = work->data.train.source->masks;
    OptionalLabel label = work->ignored.is_decided ? work->ignored : masks->ignored;
    if (masks->class_list.ignored_colours.count && !label.exists)
        label = (OptionalLabel){true, true, work->example.type == SAMPLE_U8 ? UINT8_MAX : -1};
    char text[16] = "none";
    if (label.exists)
        snprintf(text, sizeof text, "%d", label.value);
    return !label.is_decided ||
           hdf5_write_strings(file, IGNORE_LABEL, &(Strings){(char *[]){text}, 1}, 0);
}

static bool write_text(hid_t file, const char *name, char *text) {
    return hdf5_write_strings(file, name, &(Strings){&text, 1}, 0);
}

static bool write_record(hid_t file, const Work *work) {
    const Data *data = &work->data;
    const Source *masks = data->train.source->masks;
    bool lists_classes = data->config->classes.count && (masks || data->class_values.count);
    char *history = arena_keep(history_as_text(&work->history));
    return write_text(file, PACKED_MARK, "nhwc") &&
           write_text(file, PACKED_VERSION, COHORT_VERSION) &&
           (!lists_classes ||
            hdf5_write_strings(file, PACKED_CLASSES, &data->config->classes, 1)) &&
           (!history || write_text(file, PACKED_HISTORY, history));
}

/* 255 is left free, as it stands for the ignored colour. */
static bool ids_fit_a_byte(const ClassList *list) {
    bool fit = list->colours.count < UINT8_MAX;
    for (int i = 0; i < list->ids.count; i++)
        fit &= list->ids.values[i] >= 0 && list->ids.values[i] < UINT8_MAX;
    return fit;
}

static Status write_file(Work *work, const char *path, Error *error) {
    hid_t file = hdf5_create(path);
    Status filled = file < 0 ? STATUS_OK : write_images(file, work, error);
    const Dataset *set = &work->data.train;
    const Source *masks = set->source->masks;
    if (masks && work->written && filled == STATUS_OK) {
        int colours = masks->class_list.colours.count;
        work->are_masks = true;
        work->example.shape.channels = 1;
        work->example.type =
            colours && ids_fit_a_byte(&masks->class_list) ? SAMPLE_U8 : widest_type(set, masks);
        filled = write_images(file, work, error);
    }
    if (work->written && filled == STATUS_OK)
        filled = groups_pack(file, &work->data, path, error);
    bool written = work->written && write_labels(file, &work->data) &&
                   (!masks || write_ignore_label(file, work)) && write_record(file, work);
    Status finished = hdf5_finish(file, written, path, error);
    return file_commit(path, finished ? finished : filled, error);
}

static Status open_and_write(Work *work, DataConfig *config, const DataRequest *request,
                             const char *path, Packed *packed, Error *error) {
    Data *data = &work->data;
    TRY(packing_hand_on(config, error));
    TRY(data_open(data, config, request, error));
    if (config->segments && size_is_set(config->size))
        return BAD_INPUT(error, "with masks, data.size is only the crop for training; bring the "
                                "images to one size with data.resize=[HEIGHT,WIDTH]");
    work->history = config->history;
    TRY(packing_add(&work->history.packing, config, data->train.source->files.count, error));
    work->example = (Image){data->shape, widest_type(&data->train, data->train.source), NULL};
    *packed = (Packed){data->train.count, data->classes, data->shape,
                       8 * (int)sample_bytes(work->example.type)};
    return write_file(work, path, error);
}

Status data_pack(const DataConfig *config, const DataRequest *request, const char *path,
                 Packed *packed, Error *error) {
    DataRequest own = {.train = true,
                       .audit = AUDIT_TO_PACK,
                       .cache_mb = request->cache_mb,
                       .threads = request->threads,
                       .progress = request->progress};
    DataConfig plain = *config; /* with a mean and std at hand, none is measured */
    double one = 1;
    plain.mean = plain.std = (Numbers){&one, 1};
    Work work = {.ignored = config->ignore_label, .progress = &request->progress};
    Status status = open_and_write(&work, &plain, &own, path, packed, error);
    data_close(&work.data);
    if (!config->classes.count)
        strings_free(&plain.classes);
    return status;
}
