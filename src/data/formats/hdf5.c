/* Images, labels and optionally /classes, as `cohort pack` or h5py writes them. */
#include "data/formats/hdf5.h"
#include "data/index/history.h"
#include "data/labels/class_names.h"
#include "data/labels/masks/masks.h"
#include "data/labels/targets.h"

#include <math.h>

typedef struct {
    hid_t file, images, masks;
    bool channels_first;
} Reader;

enum { MAX_LISTED_BYTES = 1500, MAX_LISTED_DEPTH = 3, LABEL_BLOCK = 1 << 16 /* values */ };

const char *image_layout_names(int index) {
    static const char *const names[] = {"nhwc channels_last", "nchw channels_first"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

hid_t hdf5_sample_type(SampleType type) {
    hid_t types[] = {H5T_NATIVE_UINT8, H5T_NATIVE_UINT16, H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE};
    return types[type];
}

bool hdf5_move_rows(hid_t dataset, hid_t type, int first, int count, void *values, bool writes) {
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL); /* the setting is each thread's own */
    SCOPED(hdf5_release) hid_t file = H5Dget_space(dataset);
    hsize_t start[H5S_MAX_RANK] = {first}, sizes[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(file, sizes, NULL);
    sizes[0] = count;
    H5Sselect_hyperslab(file, H5S_SELECT_SET, start, NULL, sizes, NULL);
    SCOPED(hdf5_release) hid_t memory = H5Screate_simple(rank, sizes, NULL);
    return (writes ? H5Dwrite(dataset, type, memory, file, H5P_DEFAULT, values)
                   : H5Dread(dataset, type, memory, file, H5P_DEFAULT, values)) >= 0;
}

static Status read_rows(const Source *source, hid_t dataset, hid_t type, int first, int count,
                        void *values, Error *error) {
    if (hdf5_move_rows(dataset, type, first, count, values, false))
        return STATUS_OK;
    return BAD_INPUT(error, "%s is damaged at or soon after example %d; use another copy",
                     source->path, first);
}

static bool recognises(const Probe *probe) {
    return !probe->is_folder && hdf5_recognise(probe->path);
}

/* h5py's automatic chunks cut across images, and a compressed chunk is only read whole. */
static void describe_chunks(Source *source, const Hdf5Dataset *images) {
    SCOPED(hdf5_release) hid_t creation = H5Dget_create_plist(images->id);
    hsize_t chunk[H5S_MAX_RANK];
    if (H5Pget_layout(creation) != H5D_CHUNKED || H5Pget_chunk(creation, H5S_MAX_RANK, chunk) <= 0)
        return;
    bool cuts = false;
    for (int axis = 1; axis < images->rank; axis++)
        cuts |= chunk[axis] < images->shape[axis];
    source->chunk = chunk[0] < images->shape[0] ? (int)chunk[0] : source->count;
    source->slow_to_seek = chunk[0] > 1 && (cuts || H5Pget_nfilters(creation) > 0);
}

/* Appends "/x_train (60000x28x28), " for each data set in or below `name`. */
static void list_data_sets(char **text, hid_t file, const char *name, int depth) {
    Hdf5Dataset set;
    SCOPED(strings_free) Strings members = {0};
    bool opens = hdf5_open_dataset(file, name, &set, &(Error){0}) == STATUS_OK;
    if (opens || (depth < MAX_LISTED_DEPTH && hdf5_list(file, name, &members, &(Error){0})))
        arena_append(text, "%s%s", **text ? ", " : "", name);
    for (int axis = 0; opens && axis < set.rank; axis++)
        arena_append(text, "%s%zu%s", axis ? "x" : " (", (size_t)set.shape[axis],
                     axis + 1 < set.rank ? "" : ")");
    for (int i = 0; i < members.count && strlen(*text) < MAX_LISTED_BYTES; i++)
        list_data_sets(text, file, path_in_folder(name, members.items[i]), depth + 1);
}

/* The path of the data set that a key names, or else of the one with the `usual` name. */
static Status find_data_set(char **name, const Source *source, const char *given, bool borrowed,
                            const char *usual, Error *error) {
    hid_t file = ((Reader *)source->state)->file;
    *name = arena_text("/%s", given ? given + (*given == '/') : usual);
    if (!hdf5_has(file, *name) && (borrowed || hdf5_has(file, PACKED_MARK)))
        *name = arena_text("/%s", usual);
    if (hdf5_has(file, *name))
        return STATUS_OK;
    char *present = arena_text("%s", "");
    list_data_sets(&present, file, "/", 0);
    return BAD_INPUT(error,
                     "%s: %s is missing. The file holds %s; name the right ones with %simages=NAME "
                     "and %slabels=NAME",
                     source->path, *name, *present ? present : "nothing", source->keys.prefix,
                     source->keys.prefix);
}

/* Images have few channels and many rows and columns, so a shape shows swapped axes. A trained or
 * resumed model has data.channels, so this only stops what is new. */
static Status check_layout(const Source *source, const Reader *reader, Error *error) {
    Shape shape = source->example.shape;
    int side = reader->channels_first ? shape.width : shape.height; /* that may be the channels */
    int other = shape.height + shape.width - side, next = min_int(other, shape.channels);
    bool looks_swapped = shape.channels > 4 && side < next &&
                         (side <= 4 || other == shape.channels || 3 * side <= next);
    if (!looks_swapped || source->config->channels == shape.channels)
        return STATUS_OK;
    return BAD_INPUT(error,
                     "%s would be read as images %d high and %d wide with %d channels; if it is "
                     "%s, and if that reading is right, set data.channels=%d",
                     source->path, shape.height, shape.width, shape.channels,
                     reader->channels_first ? "N x H x W x C, set data.layout=nhwc"
                                            : "N x C x H x W, set data.layout=nchw",
                     shape.channels);
}

static Status open_images(Source *source, Reader *reader, const char *name, Error *error) {
    Hdf5Dataset images;
    TRY(hdf5_open_dataset(reader->file, name, &images, error));
    reader->images = images.id;
    if (images.rank < 2 || images.rank > 4)
        return BAD_INPUT(error, "%s: %s has %d axes; it must be N x H x W x C, N x H x W or N x F",
                         source->path, name, images.rank);
    size_t size = images.element_size;
    bool whole = images.kind == H5T_INTEGER && !images.is_signed && size <= 2;
    if (!whole && images.kind != H5T_FLOAT)
        return BAD_INPUT(error,
                         "%s: %s holds %s, whose scale is unknown; save it as uint8, uint16 "
                         "or floating point",
                         source->path, name,
                         images.kind == H5T_INTEGER ? "signed or wide integers" : "a special type");
    SampleType type =
        whole ? (size == 1 ? SAMPLE_U8 : SAMPLE_U16) : (size <= 4 ? SAMPLE_F32 : SAMPLE_F64);
    bool may_be_either = images.rank == 4 && !hdf5_has(reader->file, PACKED_MARK);
    reader->channels_first = may_be_either && source->config->layout == LAYOUT_NCHW;
    uint64_t sizes[4];
    for (int axis = 0; axis < images.rank; axis++)
        sizes[axis] = images.shape[reader->channels_first && axis ? axis % 3 + 1 : axis];
    TRY(source_set_example(source, images.rank, sizes, type, error));
    TRY(source_set_count(source, sizes[0], error));
    describe_chunks(source, &images);
    return may_be_either ? check_layout(source, reader, error) : STATUS_OK;
}

/* What `pack` noted beside the images. Earlier releases kept no record of their steps. */
static Status read_record(Source *source, hid_t file, Error *error) {
    Packing packing;
    TRY(packing_read(&packing, source->path, error));
    source->is_fitted = packing.count || !hdf5_has(file, PACKED_VERSION);
    if (!hdf5_has(file, PACKED_GROUP_BY))
        return STATUS_OK;
    SCOPED(strings_free) Strings basis = {0};
    TRY(hdf5_read_strings(file, PACKED_GROUP_BY, &basis, error));
    source->group_column = arena_text("%s", basis.count ? basis.items[0] : "");
    TRY(hdf5_read_strings(file, PACKED_GROUPS, &source->groups, error));
    if (source->groups.count == source->count)
        return STATUS_OK;
    return BAD_INPUT(error, "%s has %d entries in " PACKED_GROUPS " for %d images; pack it again",
                     source->path, source->groups.count, source->count);
}

/* Whole numbers that are no indices, such as −1 and 1, can still name classes, as in a list. */
static Status set_number_labels(Source *source, const double *labels, Error *error) {
    int limit = source->class_names.count ? source->class_names.count : MAX_LABELS;
    bool are_indices = true;
    for (int i = 0; i < source->count; i++) {
        bool is_index = labels[i] >= 0 && labels[i] < limit;
        if (!isfinite(labels[i]) || labels[i] != floor(labels[i]) ||
            (!is_index && source->class_names.count))
            return BAD_EXAMPLE(
                source, i, error,
                "its label is %.15g in the file; labels must be whole numbers from 0 "
                "to %d. To predict a number, set model.task=regress",
                labels[i], limit - 1);
        are_indices &= is_index;
        source->labels[i] = is_index ? (int)labels[i] : 0;
    }
    SCOPED(strings_free) Strings texts = {0};
    for (int i = 0; i < source->count && !are_indices; i++)
        strings_adopt(&texts, format_text("%.17g", labels[i]));
    if (texts.count)
        source_set_texts(source, &texts);
    return STATUS_OK;
}

/* As doubles, since HDF5 would clip them silently on the way to int. */
static Status read_number_labels(Source *source, hid_t dataset, int width, Error *error) {
    int block = max_int(LABEL_BLOCK / width, 1);
    TEMPORARY double *rows = allocate((size_t)block * width, sizeof *rows);
    TEMPORARY double *labels = allocate(source->count, sizeof *labels);
    bool has_targets = task_has_targets(source->config->task);
    if (has_targets && source->class_names.count && source->class_names.count != width)
        return BAD_INPUT(error,
                         "%s has %d names in /classes, but %d label%s for each image; give "
                         "each its column, or set model.task=classify",
                         source->path, source->class_names.count, width, plural(width));
    for (int i = 0; i < source->count; i++) {
        if (i % block == 0)
            TRY(read_rows(source, dataset, H5T_NATIVE_DOUBLE, i, min_int(block, source->count - i),
                          rows, error));
        const double *row = rows + (size_t)(i % block) * width;
        if ((has_targets || width > 1) && source_set_values(source, i, row, width, error))
            return source_blame(source, i, error);
        labels[i] = width == 1 ? *row : source->labels[i];
    }
    return has_targets ? STATUS_OK : set_number_labels(source, labels, error);
}

static Status read_masks(Source *masks, int first, int count, void *samples, Error *error) {
    hid_t dataset = ((const Reader *)masks->images->state)->masks;
    if (masks->example.type == SAMPLE_U8)
        return read_rows(masks, dataset, H5T_NATIVE_UINT8, first, count, samples, error);
    size_t pixels = shape_size(masks->example.shape);
    TEMPORARY double *numbers = allocate(count * pixels, sizeof *numbers);
    TRY(read_rows(masks, dataset, H5T_NATIVE_DOUBLE, first, count, numbers, error));
    for (size_t i = 0; i < count * pixels; i++)
        if (mask_value_from((uint16_t *)samples + i, numbers[i], error))
            return source_blame(masks, first + (int)(i / pixels), error);
    return STATUS_OK;
}

/* N × H × W, perhaps with a channel axis of length 1. */
static bool fits_as_masks(const Hdf5Dataset *labels, Shape image) {
    bool channel_first = labels->rank == 4 && labels->shape[3] != 1;
    const hsize_t *sides = labels->shape + 1 + channel_first;
    return (labels->rank == 3 || labels->rank == 4) && (!channel_first || labels->shape[1] == 1) &&
           sides[0] == (hsize_t)image.height && sides[1] == (hsize_t)image.width;
}

static Status read_ignore_label(Source *masks, hid_t file, Error *error) {
    if (!hdf5_has(file, IGNORE_LABEL) || masks->config->ignore_label.is_decided)
        return STATUS_OK;
    SCOPED(strings_free) Strings texts = {0};
    TRY(hdf5_read_strings(file, IGNORE_LABEL, &texts, error));
    double number = 0;
    bool is_none = texts.count == 1 && strcmp(texts.items[0], "none") == 0;
    bool is_number = texts.count == 1 && label_number(texts.items[0], &number);
    if (!is_none && (!is_number || mask_value_from(&(uint16_t){0}, number, error)))
        return BAD_INPUT(error, "%s: %s must be one text, a mask's value or none; remove it",
                         masks->path, IGNORE_LABEL);
    masks->ignored = (OptionalLabel){true, is_number, (int)number};
    return STATUS_OK;
}

static Status open_masks(Source *source, const Hdf5Dataset *labels, Error *error) {
    static const Format MASKS = {.read = read_masks};
    Reader *reader = source->state;
    Shape image = source->example.shape;
    reader->masks = labels->id;
    Source *masks = source_add_masks(source, &MASKS);
    bool is_bytes = labels->kind == H5T_INTEGER && !labels->is_signed && labels->element_size == 1;
    masks->example =
        (Image){{image.height, image.width, 1}, is_bytes ? SAMPLE_U8 : SAMPLE_U16, NULL};
    describe_chunks(masks, labels);
    return read_ignore_label(masks, reader->file, error);
}

static Status read_labels(Source *source, hid_t file, const char *name, Error *error) {
    Hdf5Dataset labels;
    TRY(hdf5_open_dataset(file, name, &labels, error));
    if (labels.rank == 0 || labels.shape[0] != (hsize_t)source->count)
        return BAD_INPUT(error,
                         "%s has %d images but %zu labels along the first axis of %s; give each "
                         "image one, or name others with %slabels=NAME",
                         source->path, source->count, labels.rank ? (size_t)labels.shape[0] : 1,
                         name, source->keys.prefix);
    bool are_numbers =
        labels.kind == H5T_INTEGER || labels.kind == H5T_FLOAT || labels.kind == H5T_ENUM;
    if (are_numbers && hdf5_has(file, "/classes") && strcmp(name, "/classes") != 0)
        TRY(hdf5_read_strings(file, "/classes", &source->class_names, error));
    Shape image = source->example.shape;
    bool wants_masks = source->config->segments, is_map = image.height > 1 && image.width > 1;
    if (are_numbers && fits_as_masks(&labels, image) && (wants_masks || is_map))
        return open_masks(source, &labels, error);
    if (wants_masks)
        return BAD_INPUT(error,
                         "%s: segmentation needs %s to hold a mask of numbers for each image, of "
                         "the image's size: %d x %d x %d",
                         source->path, name, source->count, image.height, image.width);
    if (labels.kind == H5T_STRING) {
        SCOPED(strings_free) Strings texts = {0};
        TRY(hdf5_read_strings(file, name, &texts, error));
        source_set_texts(source, &texts);
        return STATUS_OK;
    }
    hsize_t width = 1; /* axes of length 1 do not count */
    int long_axes = 0;
    for (int axis = 1; axis < labels.rank; axis++) {
        long_axes += labels.shape[axis] != 1;
        width *= labels.shape[axis];
    }
    if (long_axes > 1 || width == 0 || width > MAX_LABELS || !are_numbers)
        return BAD_INPUT(error, "%s: %s must hold a number, a name or a one-hot row for each image",
                         source->path, name);
    return read_number_labels(source, labels.id, (int)width, error);
}

static const char *usual_labels(hid_t file, bool segments) {
    if (hdf5_has(file, "/masks") && (segments || !hdf5_has(file, "/labels")))
        return "masks";
    return hdf5_has(file, "/label_texts") ? "label_texts" : "labels";
}

static Status open_hdf5(Source *source, const Probe *probe, Error *error) {
    const Selection *keys = &source->keys;
    Reader *reader = source->state = allocate(1, sizeof *reader);
    TRY(hdf5_open(probe->path, &reader->file, error));
    hid_t file = reader->file;
    if (keys->labels.count > 1 && !keys->borrows_labels && !hdf5_has(file, PACKED_MARK))
        return BAD_INPUT(error, "%slabels has %d names, but %s is HDF5; name one data set",
                         keys->prefix, keys->labels.count, source->path);
    char *name;
    if (source->archives.count) {
        TRY(encoded_open(source, !hdf5_has(file, "/labels"), error));
    } else {
        TRY(find_data_set(&name, source, keys->images, keys->borrows_images, "images", error));
        TRY(open_images(source, reader, name, error));
    }
    if (hdf5_has(file, PACKED_MARK))
        TRY(read_record(source, file, error));
    if (!source_needs_labels(source))
        return STATUS_OK;
    if (source->masks)
        return read_ignore_label(source->masks, file, error);
    const DataConfig *config = source->config;
    if (source->validation && !keys->borrows_images && keys->borrows_labels && config->train &&
        file_is_same(source->path, config->train))
        return BAD_INPUT(error,
                         "%s: data.val_images would get the labels of the training images; name "
                         "its own with data.val_labels=NAME",
                         source->path);
    TRY(find_data_set(&name, source, keys->labels.count == 1 ? keys->labels.items[0] : NULL,
                      keys->borrows_labels, usual_labels(file, source->config->segments), error));
    return read_labels(source, file, name, error);
}

static Status read_hdf5(Source *source, int first, int count, void *samples, Error *error) {
    const Reader *reader = source->state;
    TRY(read_rows(source, reader->images, hdf5_sample_type(source->example.type), first, count,
                  samples, error));
    if (!reader->channels_first)
        return STATUS_OK;
    /* [channels][pixels] becomes [pixels][channels]. */
    size_t bytes = image_bytes(&source->example), size = sample_bytes(source->example.type);
    size_t channels = source->example.shape.channels, pixels = bytes / size / channels;
    TEMPORARY char *planes = allocate(bytes, 1);
    for (char *image = samples; count--; image += bytes) {
        memcpy(planes, image, bytes);
        for (size_t c = 0; c < channels; c++)
            for (size_t p = 0; p < pixels; p++)
                memcpy(image + (p * channels + c) * size, planes + (c * pixels + p) * size, size);
    }
    return STATUS_OK;
}

static void close_hdf5(void *state) {
    hdf5_release(&((Reader *)state)->file);
}

const Format hdf5_format = {recognises, open_hdf5, read_hdf5, close_hdf5};
