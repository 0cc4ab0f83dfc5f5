#include "data/pack.h"
#include "data/formats/hdf5.h"
#include "data/index/history.h"
#include "data/index/index.h"
#include "data/labels/class_names.h"
#include "data/labels/masks/masks.h"
#include "data/labels/targets.h"
#include "data/output_kinds.h"

#include <unistd.h>

enum { BLOCK_BYTES = 1 << 21 };

typedef struct {
    const Data *data;
    const DataProgress *progress;
    OptionalLabel ignored; /* as it was given */
    History history;
    /* With --encoded: the files, where each one's bytes start among all, and where those do. */
    Strings files;
    const uint64_t *at;
    uint64_t start;
    hid_t file;
    bool written; /* no write has failed */
} Work;

static bool is_packed(const char *path) {
    SCOPED(strings_free) Strings mark = {0};
    return packed_texts(&mark, path, PACKED_MARK, &(Error){0}) == STATUS_OK && mark.count;
}

const OutputKind PACKED_OUTPUT = {"a packed data set", is_packed};

/* Both write nothing where there is no text. */
static void write_texts(Work *work, const char *name, const Strings *texts) {
    work->written &= !texts->count || hdf5_write_strings(work->file, name, texts, 1);
}

static void write_text(Work *work, const char *name, const char *text) {
    work->written &=
        !text || hdf5_write_strings(work->file, name, &(Strings){(char **)&text, 1}, 0);
}

/* Contiguous, so that training can read any one example cheaply. Closing the file closes it. */
static hid_t reserve(Work *work, const char *name, SampleType type, int rank,
                     const hsize_t *sizes) {
    SCOPED(hdf5_release) hid_t space = H5Screate_simple(rank, sizes, NULL);
    SCOPED(hdf5_release) hid_t creation = hdf5_timeless(H5P_DATASET_CREATE);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    hid_t array = H5Dcreate2(work->file, name, hdf5_sample_type(type), space, H5P_DEFAULT, creation,
                             H5P_DEFAULT);
    work->written &= array >= 0;
    return array;
}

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
    fetched_replace(&view, image_resize_nearest(&view.image, to->shape.height, to->shape.width));
    bool relabels = work->ignored.exists && set->source->masks->class_list.colours.count;
    for (size_t p = 0; p < shape_size(to->shape); p++) {
        int value = mask_value_at(&view.image, p);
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

static Status write_pixels(Work *work, bool are_masks, SampleType type, Error *error) {
    const Data *data = work->data;
    Shape shape = {data->shape.height, data->shape.width, are_masks ? 1 : data->shape.channels};
    bool vectors = shape.height == 1 && shape.width == 1;
    int total = data->train.count, rank = are_masks ? 3 : vectors ? 2 : 4;
    hsize_t sizes[] = {total, vectors ? shape.channels : shape.height, shape.width, shape.channels};
    hid_t array = reserve(work, are_masks ? "/labels" : "/images", type, rank, sizes);
    size_t bytes = shape_size(shape) * sample_bytes(type);
    int block = min_int(max_int((int)(BLOCK_BYTES / bytes), data->threads), total);
    TEMPORARY char *samples = allocate(block, bytes);
    for (int first = 0; first < total && work->written; first += block) {
        int count = min_int(block, total - first);
        Status status = STATUS_OK;
#pragma omp parallel for schedule(dynamic) num_threads(data->threads)
        for (int i = 0; i < count; i++) {
            Error own;
            Image to = {shape, type, samples + i * bytes};
            if ((are_masks ? fill_mask : fill_image)(work, first + i, &to, &own)) {
#pragma omp critical(data_error)
                status = FAILED(error, "%s", own.message);
            }
        }
        TRY(status);
        work->written = hdf5_move_rows(array, hdf5_sample_type(type), first, count, samples, true);
        data_progress(work->progress, "packing", first + count, total);
    }
    work->written &= H5Dclose(array) >= 0;
    return STATUS_OK;
}

/* The file's labels are the same texts as the source's, or the names in data.classes. */
static void write_labels(Work *work, const Dataset *set) {
    const Source *source = set->source;
    work->written &=
        hdf5_write(work->file, "/labels", H5T_NATIVE_INT, 1, &(hsize_t){set->count}, set->labels);
    bool are_named = work->data->config->classes.count || !labels_are_numbers(source);
    write_texts(work, "/classes", are_named ? &work->data->class_names : &(Strings){0});
    TEMPORARY char **texts = allocate(set->count, sizeof *texts);
    bool differ = false; /* a list's "007" may name a class, which the number 7 does not */
    for (int i = 0; i < set->count && !are_named && source->typed_labels; i++) {
        TEMPORARY char *number = format_text("%d", set->labels[i]);
        texts[i] = source->class_names.items[source->typed_labels[set->members[i]]];
        differ |= strcmp(texts[i], number) != 0;
    }
    write_texts(work, "/label_texts", &(Strings){texts, differ ? set->count : 0});
}

static void write_targets(Work *work, const Dataset *set) {
    size_t bytes = targets_row_bytes(set->source);
    TEMPORARY char *rows = allocate(set->count, bytes);
    for (int i = 0; i < set->count; i++)
        memcpy(rows + i * bytes, targets_of(set->source, set->members[i]), bytes);
    work->written &= hdf5_write(work->file, "/labels", hdf5_sample_type(set->source->targets.type),
                                2, (hsize_t[]){set->count, work->data->classes}, rows);
    write_texts(work, "/classes", &work->data->class_names);
}

/* Whether the masks hold indices. If not, their values are themselves the classes' names. */
static bool masks_index_classes(const Source *masks, int classes) {
    for (int value = 0; value < MASK_VALUES; value++)
        if (masks->value_class[value] != IGNORED && masks->value_class[value] != value)
            return value == UINT8_MAX && classes == 2;
    return true;
}

static Status write_masks(Work *work, const Source *masks, Error *error) {
    const Data *data = work->data;
    const ClassList *list = &masks->class_list;
    bool are_bytes = list->colours.count && list->colours.count < UINT8_MAX;
    for (int i = 0; i < list->ids.count; i++) /* 255 is left free, for the ignored colour */
        are_bytes &= list->ids.values[i] >= 0 && list->ids.values[i] < UINT8_MAX;
    SampleType type = are_bytes ? SAMPLE_U8 : widest_type(&data->train, masks);
    if (!work->files.count)
        TRY(write_pixels(work, true, type, error));
    if (!class_names_are_indices(&data->class_names) && masks_index_classes(masks, data->classes))
        write_texts(work, "/classes", &data->class_names);
    /* Only where data.ignore_label=auto could not tell it from the masks. */
    OptionalLabel label = work->ignored.is_decided ? work->ignored : masks->ignored;
    if (list->ignored_colours.count && !label.exists && !work->files.count)
        label = (OptionalLabel){true, true, type == SAMPLE_U8 ? UINT8_MAX : -1};
    if (label.is_decided)
        write_text(work, IGNORE_LABEL, label.exists ? arena_text("%d", label.value) : "none");
    return STATUS_OK;
}

/* Writes the files' names and sizes, and leaves room for their bytes. */
static void reserve_encoded(Work *work) {
    hsize_t count = work->files.count;
    TEMPORARY char **names = allocate(count, sizeof *names);
    for (size_t i = 0, root = shared_start(&work->files); i < count; i++)
        names[i] = work->files.items[i] + root;
    work->written &=
        hdf5_write(work->file, ENCODED_ENDS, H5T_NATIVE_UINT64, 1, &count, work->at + 1);
    write_texts(work, ENCODED_NAMES, &(Strings){names, work->files.count});
    work->start =
        H5Dget_offset(reserve(work, ENCODED_BYTES, SAMPLE_U8, 1, &(hsize_t){work->at[count]}));
}

static Status write_content(Work *work, const Dataset *set, Error *error) {
    const Source *source = set->source;
    SCOPED(strings_free) Strings groups = {0};
    TRY(groups_find(&groups, work->data, set, error));
    if (work->files.count)
        reserve_encoded(work);
    else
        TRY(write_pixels(work, false, widest_type(set, source), error));
    if (source->masks)
        TRY(write_masks(work, source->masks, error));
    else
        (source->targets.samples ? write_targets : write_labels)(work, set);
    write_texts(work, PACKED_GROUPS, &groups);
    write_text(work, PACKED_GROUP_BY, groups.count ? source->group_column : NULL);
    write_text(work, PACKED_MARK, "nhwc");
    write_text(work, PACKED_VERSION, COHORT_VERSION);
    if (source->masks || work->data->class_values.count)
        write_texts(work, PACKED_CLASSES, &work->data->config->classes);
    write_text(work, PACKED_HISTORY, arena_keep(history_as_text(&work->history)));
    return STATUS_OK;
}

/* Under its temporary name. */
static Status write_file(Work *work, const char *path, Error *error) {
    work->written = (work->file = hdf5_create(path)) >= 0;
    Status filled = work->written ? write_content(work, &work->data->train, error) : STATUS_OK;
    TRY(hdf5_finish(work->file, work->written, path, error));
    return filled;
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
static Status write_encoded(Work work, Peers *peers, const char *path, Error *error) {
    const Dataset *set = &work.data->train;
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
    work.files = (Strings){files, count};
    work.at = at;
    FilePath name = {""};
    if (!peers || peers->rank == 0) {
        name = file_temporary_name(path);
        TRY(write_file(&work, path, error));
    }
    TRY(peers_broadcast(peers, &name, sizeof name, error));
    TRY(peers_broadcast(peers, &work.start, sizeof work.start, error));
    SCOPED(stream_release) FILE *file = fopen(name.text, "r+b");
    if (!file || fseeko(file, (off_t)(work.start + at[first]), SEEK_SET) != 0)
        return within("every rank must see the output's folder", file_cannot_write(path, error),
                      error);
    TEMPORARY char *block = allocate(BLOCK_BYTES, 1);
    for (int i = first; i < end && !ferror(file); i++) {
        TRY(copy_file(files[i], at[i + 1] - at[i], file, block, error));
        data_progress(work.progress, "packing", i + 1 - first, end - first);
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
    int bits = 8 * (int)sample_bytes(widest_type(&data.train, source));
    *packed = (Packed){data.train.count, data.classes, data.shape, bits};
    Work work = {&data, &request->progress, .ignored = config->ignore_label};
    if (encodes && !source->files.count)
        return BAD_INPUT(
            error,
            "%s holds pixels, and no image files whose bytes could be kept; leave out --encoded",
            source->path);
    if (encodes) {
        status = peers_finish(own.peers, write_encoded(work, own.peers, path, error), error);
        return own.peers && own.peers->rank ? status : file_commit(path, status, error);
    }
    if (source->masks && size_is_set(plain.size))
        return BAD_INPUT(error, "with masks, data.size is only the crop for training; bring the "
                                "images to one size with data.resize=[HEIGHT,WIDTH]");
    work.history = plain.history;
    TRY(packing_add(&work.history.packing, &plain, source->files.count, error));
    return file_commit(path, write_file(&work, path, error), error);
}
