#include "data/pack.h"
#include "data/formats/hdf5.h"
#include "data/index/history.h"
#include "data/index/index.h"
#include "data/labels/class_names.h"
#include "data/labels/masks/masks.h"
#include "data/labels/targets.h"

#include <unistd.h>

enum { BLOCK_BYTES = 1 << 21 };

typedef struct {
    const Data *data;
    const DataProgress *progress;
    OptionalLabel ignored; /* as it was given */
    hid_t file;
    bool written;   /* no write has failed */
    Image example;  /* the shape and type that are being written */
    bool are_masks; /* and what they are */
    bool encodes;   /* the files' own bytes are written instead, and later */
} Work;

static SampleType widest_type(const Dataset *set, const Source *source) {
    int type = SAMPLE_U8;
    for (int i = 0; i < set->count; i++)
        type = max_int(type, source->facts[set->members[i]].type);
    return type;
}

/* A mask keeps its values, so that data.ignore_label and data.classes mean what they did. In 8
 * bits, the ignored colour becomes 255, unless data.ignore_label gives another value. */
static Status fill_mask(const Work *work, int example, Image *to, Error *error) {
    const Dataset *set = &work->data->train;
    SCOPED(fetched_free) Fetched view = {0};
    TRY(cache_fetch(work->data->cache, set->source->masks, set->members[example], &view, error));
    SCOPED(image_free)
    Image mask = image_resize_nearest(&view.image, to->shape.height, to->shape.width);
    bool relabels = work->ignored.exists && set->source->masks->class_list.colours.count;
    for (size_t p = 0; p < shape_size(mask.shape); p++) {
        int value = mask_value_at(&mask, p);
        value = relabels && value == IGNORED ? work->ignored.value : value;
        image_set_value(to, p, to->type == SAMPLE_U8 ? (uint8_t)value : (uint16_t)value);
    }
    return STATUS_OK;
}

static Status fill_image(const Work *work, int example, Image *to, Error *error) {
    SCOPED(fetched_free) Fetched view = {0};
    TRY(cache_fetch_centred(work->data, &work->data->train, example, &view, error));
    if (view.image.type != to->type)
        fetched_replace(&view, image_convert(&view.image, to->shape.channels, to->type));
    memcpy(to->samples, view.image.samples, image_bytes(to));
    return STATUS_OK;
}

static Status fill_block(const Work *work, int first, int count, char *samples, Error *error) {
    Status status = STATUS_OK;
#pragma omp parallel for schedule(dynamic) num_threads(work->data->threads)
    for (int i = 0; i < count; i++) {
        Error own;
        Image to = {work->example.shape, work->example.type,
                    samples + i * image_bytes(&work->example)};
        if ((work->are_masks ? fill_mask : fill_image)(work, first + i, &to, &own)) {
#pragma omp critical(data_error)
            status = FAILED(error, "%s", own.message);
        }
    }
    return status;
}

/* Contiguous, so that training can read any one example cheaply. */
static hid_t create_images(const Work *work) {
    Shape shape = work->example.shape;
    bool vectors = shape.height == 1 && shape.width == 1;
    hsize_t sizes[] = {work->data->train.count, vectors ? shape.channels : shape.height,
                       shape.width, shape.channels};
    SCOPED(hdf5_release)
    hid_t space = H5Screate_simple(work->are_masks ? 3 : vectors ? 2 : 4, sizes, NULL);
    SCOPED(hdf5_release) hid_t creation = hdf5_timeless(H5P_DATASET_CREATE);
    return H5Dcreate2(work->file, work->are_masks ? "/labels" : "/images",
                      hdf5_sample_type(work->example.type), space, H5P_DEFAULT, creation,
                      H5P_DEFAULT);
}

static Status write_images(Work *work, Error *error) {
    int total = work->data->train.count;
    size_t bytes = image_bytes(&work->example);
    int block = min_int(max_int((int)(BLOCK_BYTES / bytes), work->data->threads), total);
    TEMPORARY char *samples = allocate(block, bytes);
    hid_t images = create_images(work), type = hdf5_sample_type(work->example.type);
    for (int first = 0; first < total && work->written; first += block) {
        int count = min_int(block, total - first);
        TRY(fill_block(work, first, count, samples, error)); /* closing the file closes `images` */
        work->written = images >= 0 && hdf5_move_rows(images, type, first, count, samples, true);
        data_progress(work->progress, "packing", first + count, total);
    }
    work->written &= H5Dclose(images) >= 0;
    return STATUS_OK;
}

/* Both write nothing where there is no text. */
static void write_texts(Work *work, const char *name, const Strings *texts) {
    work->written =
        work->written && (!texts->count || hdf5_write_strings(work->file, name, texts, 1));
}

static void write_text(Work *work, const char *name, const char *text) {
    Strings one = {(char *[]){(char *)text}, 1};
    work->written = work->written && (!text || hdf5_write_strings(work->file, name, &one, 0));
}

/* A list's "007" may name a class, which the number 7 does not. */
static void write_label_texts(Work *work, const Dataset *set) {
    TEMPORARY char **texts = allocate(set->count, sizeof *texts);
    bool differ = false;
    for (int i = 0; i < set->count; i++) {
        TEMPORARY char *number = format_text("%d", set->labels[i]);
        texts[i] = set->source->class_names.items[set->source->typed_labels[set->members[i]]];
        differ |= strcmp(texts[i], number) != 0;
    }
    write_texts(work, "/label_texts", &(Strings){texts, differ ? set->count : 0});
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
static void write_labels(Work *work) {
    const Data *data = work->data;
    const Dataset *set = &data->train;
    work->written = work->written && hdf5_write(work->file, "/labels", H5T_NATIVE_INT, 1,
                                                &(hsize_t){set->count}, set->labels);
    if (data->config->classes.count || !labels_are_numbers(set->source))
        write_texts(work, "/classes", &data->class_names);
    else if (set->source->typed_labels)
        write_label_texts(work, set);
}

static void write_targets(Work *work, const Dataset *set) {
    size_t bytes = targets_row_bytes(set->source);
    TEMPORARY char *rows = allocate(set->count, bytes);
    for (int i = 0; i < set->count; i++)
        memcpy(rows + i * bytes, targets_of(set->source, set->members[i]), bytes);
    work->written = work->written &&
                    hdf5_write(work->file, "/labels", hdf5_sample_type(set->source->targets.type),
                               2, (hsize_t[]){set->count, work->data->classes}, rows);
    write_texts(work, "/classes", &work->data->class_names);
}

/* 255 is left free, as it stands for the ignored colour. */
static bool colours_fit_a_byte(const ClassList *list) {
    bool fit = list->colours.count && list->colours.count < UINT8_MAX;
    for (int i = 0; i < list->ids.count; i++)
        fit &= list->ids.values[i] >= 0 && list->ids.values[i] < UINT8_MAX;
    return fit;
}

static Status write_masks(Work *work, const Source *masks, Error *error) {
    const Data *data = work->data;
    bool is_bytes = colours_fit_a_byte(&masks->class_list);
    work->are_masks = true;
    work->example.shape.channels = 1;
    work->example.type = is_bytes ? SAMPLE_U8 : widest_type(&data->train, masks);
    if (!work->encodes)
        TRY(write_images(work, error));
    if (!class_names_are_indices(&data->class_names) && masks_index_classes(data))
        write_texts(work, "/classes", &data->class_names);
    /* Only where data.ignore_label=auto could not tell it from the masks. */
    OptionalLabel label = work->ignored.is_decided ? work->ignored : masks->ignored;
    if (masks->class_list.ignored_colours.count && !label.exists && !work->encodes)
        label = (OptionalLabel){true, true, work->example.type == SAMPLE_U8 ? UINT8_MAX : -1};
    if (label.is_decided)
        write_text(work, IGNORE_LABEL, label.exists ? arena_text("%d", label.value) : "none");
    return STATUS_OK;
}

static Status write_file(Work *work, const History *history, Error *error) {
    const Data *data = work->data;
    const Source *source = data->train.source;
    SCOPED(strings_free) Strings groups = {0};
    TRY(groups_find(&groups, data, error));
    if (!work->encodes)
        TRY(write_images(work, error));
    if (source->masks)
        TRY(write_masks(work, source->masks, error));
    else if (source->targets.samples)
        write_targets(work, &data->train);
    else
        write_labels(work);
    write_texts(work, PACKED_GROUPS, &groups);
    write_text(work, PACKED_GROUP_BY, groups.count ? source->group_column : NULL);
    write_text(work, PACKED_MARK, "nhwc");
    write_text(work, PACKED_VERSION, COHORT_VERSION);
    if (source->masks || data->class_values.count)
        write_texts(work, PACKED_CLASSES, &data->config->classes);
    write_text(work, PACKED_HISTORY, arena_keep(history_as_text(history)));
    return STATUS_OK;
}

/* Writes all but the files' bytes, and says where in the file those belong. */
static Status write_frame(Work *work, const Strings *files, const uint64_t *at, const char *path,
                          uint64_t *start, Error *error) {
    TEMPORARY char **names = allocate(files->count, sizeof *names);
    for (size_t i = 0, root = shared_start(files); i < (size_t)files->count; i++)
        names[i] = files->items[i] + root;
    work->file = hdf5_create(path);
    work->written = work->file >= 0 && hdf5_write(work->file, ENCODED_ENDS, H5T_NATIVE_UINT64, 1,
                                                  &(hsize_t){files->count}, at + 1);
    write_texts(work, ENCODED_NAMES, &(Strings){names, files->count});
    Status filled = write_file(work, &(History){0}, error);
    SCOPED(hdf5_release) hid_t space = H5Screate_simple(1, &(hsize_t){at[files->count]}, NULL);
    SCOPED(hdf5_release) hid_t creation = hdf5_timeless(H5P_DATASET_CREATE);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    hid_t bytes = H5Dcreate2(work->file, ENCODED_BYTES, H5T_NATIVE_UINT8, space, H5P_DEFAULT,
                             creation, H5P_DEFAULT);
    *start = H5Dget_offset(bytes);
    Status finished = hdf5_finish(work->file, H5Dclose(bytes) >= 0 && work->written, path, error);
    return finished ? finished : filled;
}

static Status copy_file(const char *path, uint64_t size, FILE *to, char *block, Error *error) {
    FileRange range;
    bool is_same = range_find(path, &range) && range.size == size;
    for (uint64_t done = 0; is_same && done < size; done += BLOCK_BYTES) {
        size_t piece = size - done < BLOCK_BYTES ? size - done : BLOCK_BYTES;
        is_same = range_read(&range, block, piece, done) == (ssize_t)piece;
        fwrite(block, 1, piece, to);
    }
    return is_same ? STATUS_OK : FAILED(error, "%s has changed, or can no longer be read", path);
}

/* The first peer makes the file, and each then writes its share of the bytes into it. */
static Status write_encoded(Work *work, Peers *peers, const char *path, Error *error) {
    const Dataset *set = &work->data->train;
    int count = set->count * (set->source->masks ? 2 : 1), first, end;
    TEMPORARY char **files = allocate(count, sizeof *files);
    TEMPORARY uint64_t *at = allocate(count + 1, sizeof *at);
    peers_share(peers, count, &first, &end);
    for (int i = 0; i < count; i++) {
        const Source *source = i < set->count ? set->source : set->source->masks;
        files[i] = source->files.items[set->members[i % set->count]];
        FileRange range;
        at[i + 1] = i >= first && i < end && range_find(files[i], &range) ? range.size : 0;
    }
    TRY(peers_merge(peers, at, (count + 1) * sizeof *at, error));
    for (int i = 0; i < count; i++)
        at[i + 1] += at[i];
    FilePath name = {""};
    uint64_t start = 0;
    if (!peers || peers->rank == 0) {
        name = file_temporary_name(path);
        TRY(write_frame(work, &(Strings){files, count}, at, path, &start, error));
    }
    TRY(peers_broadcast(peers, &name, sizeof name, error));
    TRY(peers_broadcast(peers, &start, sizeof start, error));
    SCOPED(stream_release) FILE *file = fopen(name.text, "r+b");
    if (!file || fseeko(file, (off_t)(start + at[first]), SEEK_SET) != 0)
        return within("every rank must see the output's folder", file_cannot_write(path, error),
                      error);
    TEMPORARY char *block = allocate(BLOCK_BYTES, 1);
    for (int i = first; i < end && !ferror(file); i++) {
        TRY(copy_file(files[i], at[i + 1] - at[i], file, block, error));
        data_progress(work->progress, "packing", i + 1 - first, end - first);
    }
    if (ferror(file) || fflush(file) != 0 || fsync(fileno(file)) != 0)
        return file_cannot_write(path, error);
    return STATUS_OK;
}

Status data_pack(const DataConfig *config, const DataRequest *request, const char *path,
                 bool encodes, Packed *packed, Error *error) {
    if (encodes && (size_is_set(config->resize) || size_is_set(config->size) ||
                    config->background || config->interpolation || config->crop_rounding))
        return BAD_INPUT(
            error,
            "--encoded keeps the files as they are; give data.resize, data.size, "
            "data.interpolation, data.crop_rounding and data.background to the training instead");
    DataRequest own = *request;
    own.train = true;
    own.audit = AUDIT_TO_PACK;
    DataConfig plain = *config; /* with a mean and std at hand, none is measured */
    if (encodes)                /* only for the checks, which need images of one size */
        plain.resize = (Size){.height = 32, .width = 32};
    plain.mean = plain.std = (Numbers){&(double){1}, 1};
    SCOPED(data_close) Data data = {0};
    Status status = packing_hand_on(&plain, error);
    status = status ? status : data_open(&data, &plain, &own, error);
    if (!config->classes.count)
        arena_keep_strings(plain.classes);
    TRY(status);
    const Source *source = data.train.source;
    if (encodes && !source->files.count)
        return BAD_INPUT(
            error,
            "%s holds pixels, and no image files whose bytes could be kept; leave out --encoded",
            source->path);
    if (encodes) {
        *packed = (Packed){.count = data.train.count, .classes = data.classes};
        Work work = {&data, &request->progress, config->ignore_label, .encodes = true};
        status = peers_finish(own.peers, write_encoded(&work, own.peers, path, error), error);
        return own.peers && own.peers->rank ? status : file_commit(path, status, error);
    }
    if (source->masks && size_is_set(plain.size))
        return BAD_INPUT(error, "with masks, data.size is only the crop for training; bring the "
                                "images to one size with data.resize=[HEIGHT,WIDTH]");
    History history = plain.history;
    TRY(packing_add(&history.packing, &plain, source->files.count, error));
    SampleType type = widest_type(&data.train, source);
    *packed = (Packed){data.train.count, data.classes, data.shape, 8 * (int)sample_bytes(type)};
    hid_t file = hdf5_create(path);
    Work work = {&data, &request->progress,   config->ignore_label,
                 file,  .written = file >= 0, .example = {data.shape, type, NULL}};
    Status filled = file >= 0 ? write_file(&work, &history, error) : STATUS_OK;
    Status finished = hdf5_finish(file, work.written, path, error);
    return file_commit(path, finished ? finished : filled, error);
}
