/* A folder with a folder of images for each class, as torchvision's ImageFolder reads it. */
#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "data/formats/format.h"
#include "data/formats/image_files.h"
#include "io/files.h"

static bool recognises(const Probe *probe) {
    return probe->is_folder;
}

/* Whether a run or a sweep lies in or below a folder, as when run.dir is inside the data. */
// NOLINTNEXTLINE(misc-no-recursion): image_files_find has refused deep folders and loops
static bool holds_runs(const char *folder) {
    if (folder_has_file(folder, ".lock") || folder_has_file(folder, "sweep.json"))
        return true;
    SCOPED(listing_free) Listing listing = {0};
    bool holds = false;
    if (folder_list(folder, &listing, &(Error){0}) == STATUS_OK)
        for (int i = 0; i < listing.folders.count && !holds; i++)
            holds = holds_runs(path_in_folder(folder, listing.folders.items[i]));
    return holds;
}

/* Appends a class's name and its files, unless the folder has only Cohort's own output. */
static Status add_class(Source *source, const char *name, int *others, Error *error) {
    char *folder = arena_keep(path_join(source->path, name));
    int before = source->files.count, own_others = 0;
    TRY(image_files_find(folder, &source->files, &own_others, error));
    if (source->files.count == before && holds_runs(folder))
        return STATUS_OK;
    *others += own_others;
    strings_append(&source->class_names, name);
    if (source->files.count == before && !source->validation)
        return BAD_INPUT(error,
                         "the class folder %s has no images; add some or remove it, or, if it is "
                         "no class, name the folder that holds the classes",
                         folder);
    return STATUS_OK;
}

static Status open_folder(Source *source, const Probe *probe, Error *error) {
    int others = 0;
    if (!source_needs_labels(source)) { /* every image in the folder or below it */
        TRY(image_files_find(source->path, &source->files, &others, error));
        return source_set_count(source, source->files.count, error);
    }
    SCOPED(listing_free) Listing listing = {0};
    TRY(folder_list(probe->path, &listing, error));
    if (listing.folders.count == 0)
        return BAD_INPUT(error,
                         "%s has no class folders; put each class's images in a folder of "
                         "its own, or name the file itself: a CSV list, HDF5, or IDX images",
                         source->path);
    int *ends = arena_allocate(listing.folders.count, sizeof *ends); /* of each class's files */
    for (int c = 0; c < listing.folders.count; c++) {
        TRY(add_class(source, listing.folders.items[c], &others, error));
        if (source->class_names.count)
            ends[source->class_names.count - 1] = source->files.count;
    }
    int strays = listing.images.count;
    if (strays)
        notice("%s: left out %d image%s or broken link%s in no class folder, such as %s",
               source->path, strays, plural(strays), plural(strays), listing.images.items[0]);
    notice_other_files(source->path, others);
    TRY(source_set_count(source, source->files.count, error));
    for (int c = 0, i = 0; c < source->class_names.count; c++)
        for (; i < ends[c]; i++)
            source->labels[i] = c;
    return STATUS_OK;
}

const Format folder_format = {recognises, open_folder, NULL, NULL};
