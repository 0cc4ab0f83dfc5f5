/* A folder with images/ and masks/, whose files are paired by their names without the ending. */
#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "data/formats/format.h"
#include "data/formats/image_files.h"
#include "io/files.h"

#include <stdlib.h>
#include <string.h>

/* The files below one of the two folders, sorted by stem. */
typedef struct {
    char *folder;
    Strings files;
    int others;
} Side;

typedef struct {
    const char *text;
    int length;
} Stem;

/* "a/7" for FOLDER/a/7.png */
static Stem stem_of(const Side *side, const char *path) {
    const char *text = path + strlen(side->folder) + 1, *dot = strrchr(basename(path), '.');
    return (Stem){text, (int)(dot ? (size_t)(dot - text) : strlen(text))};
}

static int compare_stems(Stem a, Stem b) {
    int order = memcmp(a.text, b.text, min_int(a.length, b.length));
    return order ? order : a.length - b.length;
}

static int compare_files(const void *a, const void *b, void *side) {
    return compare_stems(stem_of(side, *(char *const *)a), stem_of(side, *(char *const *)b));
}

static Stem stem_at(const Side *side, int index) {
    return stem_of(side, side->files.items[index]);
}

/* Call side_free whatever this returns. */
static Status side_find(Side *side, const char *path, const char *name, Error *error) {
    *side = (Side){.folder = path_join(path, name)};
    TRY(image_files_find(side->folder, &side->files, &side->others, error));
    if (side->files.count)
        qsort_r((void *)side->files.items, side->files.count, sizeof(char *), compare_files, side);
    return STATUS_OK;
}

static void side_free(Side *side) {
    free(side->folder);
    strings_free(&side->files);
}

/* Appends each image's mask: for a missing one, the path that it should have. Returns how many are
 * there. */
static int pair_up(Strings *paths, const Side *images, const Side *masks) {
    int paired = 0;
    for (int i = 0, m = 0; i < images->files.count; i++) {
        Stem stem = stem_at(images, i);
        while (m < masks->files.count && compare_stems(stem_at(masks, m), stem) < 0)
            m++;
        bool is_there = m < masks->files.count && compare_stems(stem_at(masks, m), stem) == 0;
        char *expected = format_text("%s/%.*s.png", masks->folder, stem.length, stem.text);
        strings_append(paths, is_there ? masks->files.items[m] : expected);
        free(expected);
        paired += is_there;
    }
    return paired;
}

/* For a classifier, two such folders are classes unless their files pair up. */
static bool recognises(const Probe *probe) {
    if (!probe->is_folder || probe->wants_masks)
        return probe->is_folder;
    SCOPED(side_free) Side images = {0}, masks = {0};
    SCOPED(strings_free) Strings paths = {0};
    Error unused;
    return side_find(&masks, probe->path, "masks", &unused) == STATUS_OK &&
           side_find(&images, probe->path, "images", &unused) == STATUS_OK &&
           2 * pair_up(&paths, &images, &masks) > images.files.count;
}

static Status check_side(const Side *side, Error *error) {
    for (int i = 1; i < side->files.count; i++)
        if (compare_stems(stem_at(side, i - 1), stem_at(side, i)) == 0)
            return BAD_INPUT(
                error,
                "%s and %s differ only in their endings, so images and masks cannot be "
                "paired by name; remove or rename one",
                side->files.items[i - 1], side->files.items[i]);
    if (!side->files.count)
        return BAD_INPUT(error, "%s holds no images; check the path", side->folder);
    notice_other_files(side->folder, side->others);
    return STATUS_OK;
}

static Status open_folder(Source *source, const Probe *probe, Error *error) {
    SCOPED(side_free) Side images = {0}, masks = {0};
    if (side_find(&images, probe->path, "images", error) ||
        side_find(&masks, probe->path, "masks", error))
        return BAD_INPUT(error,
                         "segmentation needs a folder with images/ and masks/, or a CSV list with "
                         "the columns image and mask (a classifier needs model.decoder=none): %s",
                         arena_text("%s", error->message));
    TRY(check_side(&images, error));
    TRY(check_side(&masks, error));
    TRY(source_set_count(source, images.files.count, error));
    for (int i = 0; i < source->count; i++)
        strings_append(&source->files, images.files.items[i]);
    if (!source_needs_labels(source))
        return STATUS_OK;
    int paired = pair_up(&source_add_masks(source, NULL)->files, &images, &masks);
    int spare = masks.files.count - paired;
    if (!paired)
        return BAD_INPUT(error,
                         "no image has a mask of its own name, such as %s beside %s; rename the "
                         "masks, or pair them in a CSV list with the columns image and mask",
                         images.files.items[0], masks.files.items[0]);
    if (spare)
        notice("%s: left out %d mask%s with no image of that name", masks.folder, spare,
               plural(spare));
    return STATUS_OK;
}

const Format mask_folder_format = {recognises, open_folder, NULL, NULL};
