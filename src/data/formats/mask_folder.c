/* A folder with images/ and masks/, whose files are paired by their names without the ending. */
#include "data/formats/source.h"

/* The length of a path without its ending. */
static int stem_length(const char *path) {
    const char *dot = strrchr(basename(path), '.');
    return (int)(dot ? (size_t)(dot - path) : strlen(path));
}

static int compare_stems(const void *first, const void *second) {
    const char *a = *(char *const *)first, *b = *(char *const *)second;
    int order = memcmp(a, b, min_int(stem_length(a), stem_length(b)));
    return order ? order : stem_length(a) - stem_length(b);
}

static Status list_by_stem(const char *path, const char *name, Listing *side, Error *error) {
    TRY(folder_list_all(path_in_folder(path, name), side, error));
    if (side->images.count)
        qsort((void *)side->images.items, side->images.count, sizeof(char *), compare_stems);
    return STATUS_OK;
}

/* Appends each image's mask: for a missing one, the path that it should have. Returns how many are
 * there. */
static int pair_up(Strings *paths, const char *path, const Strings *images, const Strings *masks) {
    const char *folder = path_in_folder(path, "masks/");
    size_t start = strlen(path_in_folder(path, "images/"));
    int paired = 0;
    for (int i = 0; i < images->count && masks->count; i++) {
        const char *name = images->items[i] + start;
        TEMPORARY char *expected = format_text("%s%.*s.png", folder, stem_length(name), name);
        char **found = bsearch(&expected, masks->items, masks->count, sizeof *found, compare_stems);
        strings_append(paths, found ? *found : expected);
        paired += found != NULL;
    }
    return paired;
}

/* For a classifier, two such folders are classes unless their files pair up. */
static bool recognises(const Probe *probe) {
    if (!probe->is_folder || probe->wants_masks)
        return probe->is_folder;
    SCOPED(listing_free) Listing images = {0}, masks = {0};
    SCOPED(strings_free) Strings paths = {0};
    return list_by_stem(probe->path, "masks", &masks, &(Error){0}) == STATUS_OK &&
           list_by_stem(probe->path, "images", &images, &(Error){0}) == STATUS_OK &&
           2 * pair_up(&paths, probe->path, &images.images, &masks.images) > images.images.count;
}

static Status check_side(const char *folder, const Listing *side, Error *error) {
    char **files = side->images.items;
    for (int i = 1; i < side->images.count; i++)
        if (compare_stems(&files[i - 1], &files[i]) == 0)
            return BAD_INPUT(error,
                             "%s and %s differ only in their endings, so images and masks cannot "
                             "be paired by name; remove or rename one",
                             files[i - 1], files[i]);
    if (!side->images.count)
        return BAD_INPUT(error, "%s holds no images; check the path", folder);
    notice_other_files(folder, side->others);
    return STATUS_OK;
}

static Status open_folder(Source *source, const Probe *probe, Error *error) {
    const char *path = probe->path, *mask_folder = path_in_folder(path, "masks");
    SCOPED(listing_free) Listing images = {0}, masks = {0};
    if (list_by_stem(path, "images", &images, error) || list_by_stem(path, "masks", &masks, error))
        return within("segmentation needs a folder with images/ and masks/, or a CSV list with "
                      "the columns image and mask (a classifier needs model.decoder=none)",
                      STATUS_BAD_INPUT, error);
    TRY(check_side(path_in_folder(path, "images"), &images, error));
    TRY(check_side(mask_folder, &masks, error));
    source->files = images.images;
    images.images = (Strings){0};
    TRY(source_set_count(source, source->files.count, error));
    if (!source_needs_labels(source))
        return STATUS_OK;
    int paired =
        pair_up(&source_add_masks(source, NULL)->files, path, &source->files, &masks.images);
    int spare = masks.images.count - paired;
    if (!paired)
        return BAD_INPUT(error,
                         "no image has a mask of its own name, such as %s beside %s; rename the "
                         "masks, or pair them in a CSV list with the columns image and mask",
                         source->files.items[0], masks.images.items[0]);
    if (spare)
        notice("%s: left out %d mask%s with no image of that name", mask_folder, spare,
               plural(spare));
    return STATUS_OK;
}

const Format mask_folder_format = {recognises, open_folder, NULL, NULL};
