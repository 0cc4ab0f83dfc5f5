/* A folder with a folder of images for each class, as torchvision's ImageFolder reads it. */
#include "base/log.h"
#include "base/memory.h"
#include "data/formats/format.h"
#include "data/formats/image_files.h"

#include <stdlib.h>
#include <string.h>

static bool recognises(const Probe *probe) {
    return probe->is_folder;
}

/* Appends a class's files, and to `ends` how many files there are after it. */
static Status add_class(Source *source, const char *name, Numbers *ends, int *others,
                        Error *error) {
    char *folder = path_join(source->path, name);
    int before = source->files.count;
    Status status = image_files_find(folder, &source->files, others, error);
    if (status == STATUS_OK && source->files.count == before && !source->validation)
        status = BAD_INPUT(error,
                           "the class folder %s has no images; add some or remove it, or, if it is "
                           "no class, name the folder that holds the classes",
                           folder);
    strings_append(&source->class_names, name);
    numbers_append(ends, source->files.count);
    free(folder);
    return status;
}

static Status add_classes(Source *source, const Listing *listing, Numbers *ends, Error *error) {
    if (listing->folders.count == 0)
        return BAD_INPUT(error,
                         "%s has no class folders; put each class's images in a folder of "
                         "its own, or name the file itself: a CSV list, HDF5, or IDX images",
                         source->path);
    int others = 0;
    for (int c = 0; c < listing->folders.count; c++)
        TRY(add_class(source, listing->folders.items[c], ends, &others, error));
    int strays = listing->images.count;
    if (strays)
        notice("%s: left out %d image%s or broken link%s in no class folder, such as %s",
               source->path, strays, plural(strays), plural(strays), listing->images.items[0]);
    notice_other_files(source->path, others);
    TRY(source_set_count(source, source->files.count, error));
    for (int c = 0, i = 0; c < ends->count; c++)
        for (; i < ends->values[c]; i++)
            source->labels[i] = c;
    return STATUS_OK;
}

/* Every image in the folder or below it. */
static Status open_without_labels(Source *source, Error *error) {
    int others = 0;
    TRY(image_files_find(source->path, &source->files, &others, error));
    return source_set_count(source, source->files.count, error);
}

static Status open_folder(Source *source, const Probe *probe, Error *error) {
    if (!source_needs_labels(source))
        return open_without_labels(source, error);
    Listing listing;
    Numbers ends = {0};
    Status status = folder_list(probe->path, &listing, error);
    if (status == STATUS_OK)
        status = add_classes(source, &listing, &ends, error);
    numbers_free(&ends);
    listing_free(&listing);
    return status;
}

const Format folder_format = {recognises, open_folder, NULL, NULL};
