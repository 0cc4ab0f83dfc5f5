/* A folder with a folder of images for each class, as torchvision's ImageFolder reads it. */
#include "data/formats/source.h"

static bool recognises(const Probe *probe) {
    return probe->is_folder;
}

/* As when run.dir is inside the data. */
static bool is_run_or_sweep(const char *folder) {
    return folder_has_file(folder, ".lock") || folder_has_file(folder, "sweep.json");
}

/* Appends a class's name, and its images to `all`, unless it has only Cohort's own output. */
static Status add_class(Source *source, const char *folder, Listing *all, Error *error) {
    Listing before = *all;
    TRY(folder_list_all(folder, all, error));
    bool is_empty = all->images.count == before.images.count;
    bool holds_runs = is_empty && is_run_or_sweep(folder);
    for (int i = before.folders.count; i < all->folders.count && is_empty; i++)
        holds_runs |= is_run_or_sweep(all->folders.items[i]);
    if (is_empty && !holds_runs && all->archives.count > before.archives.count)
        return BAD_INPUT(error, "%s is in a class folder; unpack it, or name a folder of tars",
                         all->archives.items[before.archives.count]);
    if (is_empty && !holds_runs && !source->validation)
        return BAD_INPUT(error,
                         "the class folder %s has no images; add some or remove it, or, if it is "
                         "no class, name the folder that holds the classes",
                         folder);
    if (holds_runs)
        all->others = before.others;
    else
        strings_append(&source->class_names, basename(folder));
    return STATUS_OK;
}

/* In torchvision's order, 7_mask.png mostly comes right after 7.png. */
static Status refuse_masks(const Strings *files, Error *error) {
    for (int i = 1, masks = 0; i < files->count; i++) {
        const char *image = files->items[i - 1], *mask = files->items[i];
        int stem = stem_length(image);
        masks += strncmp(image, mask, stem) == 0 && strncasecmp(mask + stem, "_mask.", 6) == 0;
        if (masks > files->count / 4)
            return BAD_INPUT(error,
                             "%s is one of many masks beside their images; to segment, set "
                             "model.decoder=unet, and to classify, move them away or give a list",
                             mask);
    }
    return STATUS_OK;
}

static Status open_folder(Source *source, const Probe *probe, Error *error) {
    SCOPED(listing_free) Listing top = {0}, all = {0};
    bool has_classes = source_needs_labels(source);
    TRY(has_classes ? folder_list(probe->path, &top, error)
                    : folder_list_all(probe->path, &all, error));
    if (has_classes && !top.folders.count)
        return BAD_INPUT(error,
                         "%s has no class folders; put each class's images in a folder of "
                         "its own, or name the file itself: a CSV list, HDF5, or IDX images",
                         source->path);
    int *ends = arena_allocate(top.folders.count + 1, sizeof *ends); /* after so many classes */
    for (int c = 0; c < top.folders.count; c++) {
        TRY(add_class(source, top.folders.items[c], &all, error));
        ends[source->class_names.count] = all.images.count;
    }
    if (has_classes && !source_is_as_stored(source))
        TRY(refuse_masks(&all.images, error));
    int strays = top.images.count;
    if (strays)
        notice("%s: left out %d image%s or broken link%s in no class folder, such as %s",
               source->path, strays, plural(strays), plural(strays), basename(top.images.items[0]));
    warn_of_tars(&top);
    warn_of_tars(&all);
    notice_other_files(source->path, has_classes ? all.others : 0);
    source->files = all.images;
    all.images = (Strings){0};
    TRY(source_set_count(source, source->files.count, error));
    for (int c = 0; c < source->class_names.count; c++)
        for (int i = ends[c]; i < ends[c + 1]; i++)
            source->labels[i] = c;
    return STATUS_OK;
}

const Format folder_format = {recognises, open_folder, NULL, NULL};
