#include "data/formats/source.h"
#include "data/decode/decode.h"
#include "data/formats/hdf5.h"
#include "data/formats/table.h"
#include "data/index/cache.h"
#include "data/labels/masks/masks.h"
#include "io/outputs.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* The first that recognises a path reads it. */
static const Format *const formats[] = {&hdf5_format, &idx_format,         &cifar_format,
                                        &tar_format,  &mask_folder_format, &folder_format,
                                        &list_format};

bool is_synthetic(const char *path) {
    return path && strcasecmp(path, "synthetic") == 0;
}

static Status probe_path(Probe *probe, Error *error) {
    struct stat about = {0};
    if (stat(probe->path, &about) == 0 && !S_ISDIR(about.st_mode) && !S_ISREG(about.st_mode))
        return BAD_INPUT(error, "%s is a pipe or a device; save the data to a file", probe->path);
    probe->is_folder = S_ISDIR(about.st_mode);
    probe->size = about.st_size;
    if (probe->is_folder) {
        probe->archives = archives_in_place_of_images(probe->path);
        return STATUS_OK;
    }
    output_note_read(probe->path);
    SCOPED(stream_release) FILE *file = fopen(probe->path, "rb");
    if (!file)
        return BAD_INPUT(error, "cannot open the data %s: %s; check the path", probe->path,
                         strerror(errno));
    size_t size = fread(probe->head, 1, sizeof probe->head, file);
    probe->is_text = size > 0;
    for (size_t i = 0; i < size && !starts_as_utf16(probe->head); i++)
        probe->is_text &= !is_control_byte(probe->head[i]);
    return STATUS_OK;
}

Selection select_keys(const DataConfig *config, bool validation) {
    if (!validation)
        return (Selection){"data.",
                           .images = config->images,
                           .masks = config->masks,
                           .folder = config->image_folder,
                           .labels = config->labels,
                           .split = config->split};
    return (Selection){"data.val_",
                       .images = config->val_images ? config->val_images : config->images,
                       .masks = config->val_masks ? config->val_masks : config->masks,
                       .folder = config->val_image_folder,
                       .labels = config->val_labels.count ? config->val_labels : config->labels,
                       .split = config->val_split,
                       .borrows_images = !config->val_images,
                       .borrows_labels = !config->val_labels.count};
}

static void notice_idle_keys(const Source *source) {
    const Selection *keys = &source->keys;
    bool is_list = source->format == &list_format, is_hdf5 = source->format == &hdf5_format;
    bool has_folders = source->format == &mask_folder_format && !source_is_as_stored(source);
    bool is_only_set = !source->validation && !source->config->val;
    const struct {
        const char *name;
        bool is_set, applies;
    } uses[] = {
        {"images", keys->images && !keys->borrows_images, is_list || is_hdf5 || has_folders},
        {"masks", (source->validation ? source->config->val_masks : keys->masks) != NULL,
         has_folders},
        {"labels", keys->labels.count && !keys->borrows_labels, is_list || is_hdf5},
        {"image_folder", keys->folder != NULL, is_list},
        {"split", names_splits(keys), is_list || has_folders},
        {"split_column", is_only_set && source->config->split_column, is_list},
        {"layout", is_only_set && source->config->layout == LAYOUT_NCHW, is_hdf5},
        {"background", is_only_set && source->config->background,
         !source->format->read || source->archives.count},
    };
    for (int i = 0; i < COUNT_OF(uses); i++)
        if (uses[i].is_set && !uses[i].applies)
            notice("%s%s has no effect on the format of %s", keys->prefix, uses[i].name,
                   source->path);
}

/* A folder's other archives are refused, unless they are spare. */
static Status choose_tars(Strings *tars, const Source *source, Strings archives, Error *error) {
    *tars = (Strings){arena_allocate(archives.count, sizeof(char *)), 0};
    const char *last = archives.items[archives.count - 1];
    if (strcmp(folder_above(last), folder_above(*archives.items)) != 0)
        return BAD_INPUT(error, "%s is in a subfolder; move it beside the other tars, or out of %s",
                         last, source->path);
    for (int i = 0; i < archives.count; i++)
        if (text_ends_with(archives.items[i], ".tar"))
            tars->items[tars->count++] = archives.items[i];
    for (int i = 0; i < archives.count; i++) {
        Probe other = {.path = archives.items[i]};
        const char *plain = arena_text("%.*s", stem_length(other.path), other.path);
        if (tars->count && !text_ends_with(other.path, ".tgz") &&
            !(text_ends_with(plain, ".tar") && strings_find(tars, plain) < 0))
            continue;
        if (text_ends_with(other.path, ".part") || text_ends_with(other.path, ".crdownload"))
            return BAD_INPUT(error, "%s is an unfinished download; finish or remove it",
                             other.path);
        if (probe_path(&other, error) == STATUS_OK)
            TRY(refuse_foreign(&other, source->validation, error));
    }
    return tars->count ? STATUS_OK
                       : BAD_INPUT(error, "%s holds neither images nor plain tars; check the path",
                                   source->path);
}

static Status open_archives(Source *source, const Probe *probe, Error *error) {
    const char *images = source->keys.folder ? source->keys.folder : source->config->image_folder;
    bool is_encoded = source->format == &hdf5_format && hdf5_is_encoded(probe->path);
    bool labels_a_tar = source->format == &list_format && images && is_file(images);
    char *only = arena_text("%s", labels_a_tar ? images : probe->path);
    Strings paths = {&only, source->format == &tar_format || is_encoded || labels_a_tar};
    if (source->format == &tar_format && probe->is_folder)
        TRY(choose_tars(&paths, source, probe->archives, error));
    return archives_open(source, &paths, is_encoded ? list_encoded : list_tar, error);
}

Status source_open(Source **opened, const char *path, bool validation, const DataConfig *config,
                   const DataRequest *request, Error *error) {
    Source *source = *opened = allocate(1, sizeof *source);
    *source = (Source){.config = config,
                       .path = path,
                       .validation = validation,
                       .index = request->index,
                       .keys = select_keys(config, validation)};
    Probe probe = {.path = path, .wants_masks = config->segments && source_needs_labels(source)};
    if (is_synthetic(path))
        source->format = &synthetic_format;
    else
        TRY(probe_path(&probe, error));
    for (int i = 0; i < COUNT_OF(formats) && !source->format; i++)
        if (formats[i]->recognises(&probe))
            source->format = formats[i];
    if (source->format != &hdf5_format && source->format != &synthetic_format)
        TRY(refuse_foreign(&probe, validation, error));
    if (!source->format)
        return BAD_INPUT(error,
                         "%s is %s; give a folder with a folder of images for each class, a CSV "
                         "list, a tar, or an HDF5, IDX or CIFAR binary file",
                         path, probe.size ? "not a data set" : "empty");
    if (validation && names_splits(&source->keys) && source->format != &list_format &&
        source->format != &mask_folder_format &&
        !legacy(config->began_with)->accepts_doubtful_data && config->train &&
        strcmp(path, config->train) == 0)
        return BAD_INPUT(error,
                         "%s is no list, so data.val_split has no rows to choose; set "
                         "data.val=PATH or data.val_fraction=0.1 instead",
                         path);
    TRY(source_join_peers(source, request->skim ? NULL : request->peers, error));
    TRY(open_archives(source, &probe, error));
    notice_idle_keys(source);
    TRY(source->format->open(source, &probe, error));
    return source->masks ? class_list_read(&source->masks->class_list, config, true, error)
                         : STATUS_OK;
}

void source_close(Source *source) {
    if (!source)
        return;
    source_close(source->masks);
    if (source->state && source->format->close)
        source->format->close(source->state);
    cache_close(source);
    image_free(&source->targets);
    stream_release(&source->spool);
    strings_free(&source->class_names);
    if (source->borrows_files)
        source->files.count = 0;
    strings_free(&source->files);
    archives_close(source);
    strings_free(&source->groups);
    void *arrays[] = {source->state,       source->labels, source->typed_labels,
                      source->value_class, source->turns,  source->facts,
                      source->identities,  source->traits, source->paths};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        source_release(source, arrays[i]);
    free(source->shared);
    free(source);
}

Status source_read_array(Source *source, int first, int count, void *samples, Error *error) {
    Status status;
    int tries = 0;
    do {
        errno = 0;
        status = source->format->read(source, first, count, samples, error);
    } while (status != STATUS_OK && pause_to_try_again(&tries));
    return status;
}

Status source_read(Source *source, int index, Image *image, Error *error) {
    if (source->files.count) {
        Status read = source->images ? mask_file_read(source, index, image, error)
                                     : image_file_read(source->files.items[index], source->config,
                                                       image, error);
        return read == STATUS_OK ? STATUS_OK : source_blame(source, index, error);
    }
    *image = image_create(source->example.shape, source->example.type);
    ssize_t bytes = (ssize_t)image_bytes(image);
    Status status = STATUS_OK;
    if (!source->spool) {
#pragma omp critical(data_array)
        status = source_read_array(source, index, 1, image->samples, error);
    } else if (pread(fileno(source->spool), image->samples, bytes, index * bytes) != bytes) {
        status = FAILED(error, "cannot read the temporary copy of %s", source->path);
    }
    if (status == STATUS_OK && image_check_finite(image, error) != STATUS_OK)
        status = source_blame(source, index, error);
    if (status != STATUS_OK)
        image_free(image);
    return status;
}

Facts facts_of(const Image *image) {
    return (Facts){image->shape, image->type, crc32_z(0, image->samples, image_bytes(image))};
}
