/* From a list's cells to image files. */
#include "io/files.h"
#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/decode/decode.h"
#include "data/formats/image_files.h"
#include "data/formats/list/list.h"
#include "data/labels/class_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SOUGHT_IMAGES = 8 };

/* A list from Windows has backslashes, and macOS spells accents in file names in its own way. */
static char *respelt_path(const char *folder, const char *cell) {
    /* Caffe's lists may start a path inside the folder with a slash. */
    bool is_inside =
        *cell != '/' || (*folder && access(cell, F_OK) != 0 && folder_has_file(folder, cell + 1));
    cell += is_inside && *cell == '/';
    char *path = path_join(is_inside ? folder : "", cell);
    bool is_plain = !strchr(cell, '\\');
    for (const char *at = cell; *at; at++)
        is_plain &= (unsigned char)*at < 128;
    if (is_plain || access(path, F_OK) == 0)
        return path;
    size_t start = strlen(path) - strlen(cell);
    for (char *at = path + start; (at = strchr(at, '\\'));)
        *at = '/';
    for (int composed = 0; composed < 2 && access(path, F_OK) != 0; composed++) {
        char *name = unicode_normalised(path + start, composed);
        char *other = format_text("%.*s%s", (int)start, path, name);
        free(name);
        free(path);
        path = other;
    }
    return path;
}

/* Appends the endings that make `cell` a file in `folder`: "" if it is one as it stands. */
static void find_endings(Strings *endings, const char *folder, const char *cell) {
    char *path = respelt_path(folder, cell);
    bool is_whole = folder_has_file("", path);
    if (is_whole)
        strings_append(endings, "");
    for (int i = 0; IMAGE_ENDINGS[i] && !is_whole && !has_image_ending(cell); i++) {
        char *name = format_text("%s%s", path, IMAGE_ENDINGS[i]);
        bool found = folder_has_file("", name);
        for (char *at = name + strlen(path); *at && !found; at++)
            *at = (char)toupper(*at);
        if (found || folder_has_file("", name))
            strings_append(endings, name + strlen(path));
        free(name);
    }
    free(path);
}

/* The endings of the first of the list's first few images that `folder` holds. */
static Strings endings_in(const List *list, const char *folder) {
    Strings endings = {0};
    int end = min_int(list->first_row + SOUGHT_IMAGES, list->head.count);
    for (int row = list->first_row; row < end && !endings.count; row++) {
        const char *cell = cell_at(&list->head.rows[row], list->image_column);
        if (*cell)
            find_endings(&endings, folder, cell);
    }
    return arena_keep_strings(endings);
}

static bool holds_images(const List *list, const char *folder) {
    return endings_in(list, folder).count;
}

/* Of the folders beside train.csv that hold its images: the only one, or `train`. */
static Status choose_neighbour(List *list, const Strings *holders, Error *error) {
    const char *name = basename(list->source->path);
    size_t stem = strcspn(name, ".");
    for (int i = 0; i < holders->count; i++) {
        const char *folder = basename(holders->items[i]);
        if (holders->count == 1 || (strncmp(folder, name, stem) == 0 && !folder[stem])) {
            list->folder = arena_text("%s", holders->items[i]);
            return STATUS_OK;
        }
    }
    return BAD_INPUT(error,
                     "both %s and %s hold images with its names; say which is meant "
                     "with %simage_folder=FOLDER",
                     holders->items[0], holders->items[1], list->source->keys.prefix);
}

static Status search_neighbours(List *list, Error *error) {
    const char *trained_on = list->source->config->image_folder;
    SCOPED(listing_free) Listing listing = {0};
    SCOPED(strings_free) Strings holders = {0};
    TRY(folder_list(*list->folder ? list->folder : ".", &listing, error));
    for (int i = 0; i < listing.folders.count; i++) {
        char *folder = arena_keep(path_join(list->folder, listing.folders.items[i]));
        if (holds_images(list, folder))
            strings_append(&holders, folder);
    }
    if (!holders.count && trained_on && holds_images(list, trained_on))
        strings_append(&holders, trained_on);
    return holders.count ? choose_neighbour(list, &holders, error) : STATUS_STOPPED;
}

static Status find_folder(List *list, Error *error) {
    const Source *source = list->source;
    const DataConfig *config = source->config;
    const char *given = source->keys.folder || !is_training_list(source) ? source->keys.folder
                                                                         : config->image_folder;
    if (given) {
        list->folder = given;
        return holds_images(list, given) ? STATUS_OK : STATUS_STOPPED;
    }
    const char *first = cell_at(&list->head.rows[list->first_row], list->image_column);
    bool is_only_here = !folder_has_file(list->folder, first) && folder_has_file("", first);
    if (!is_only_here && holds_images(list, list->folder))
        return STATUS_OK;
    if (!holds_images(list, ""))
        return search_neighbours(list, error);
    list->folder = ""; /* the paths start at the working directory */
    return STATUS_OK;
}

Status list_find_images(List *list, Error *error) {
    if (list->first_row == list->head.count)
        return STATUS_OK;
    TRY(find_folder(list, error));
    Strings endings = endings_in(list, list->folder);
    if (endings.count > 1)
        return BAD_INPUT(error,
                         "its first image is there both as %s and as %s; write the endings "
                         "in the list",
                         endings.items[0], endings.items[1]);
    snprintf(list->ending, sizeof list->ending, "%s", cell_at(&endings, 0));
    return STATUS_OK;
}

/* Whether the first rows of a column all name images, and no two the same one. */
static bool could_be_ids(const List *list, int column) {
    SCOPED(strings_free) Strings seen = {0};
    for (int row = list->first_row; row < list->head.count; row++) {
        char *path = arena_keep(list_image_path(list, cell_at(&list->head.rows[row], column)));
        if (!folder_has_file("", path) || strings_find(&seen, path) >= 0)
            return false;
        strings_append(&seen, path);
    }
    return true;
}

Status list_refuse_rival_ids(const List *list, Error *error) {
    if (!*list->ending || !list->header || list->source->keys.images)
        return STATUS_OK;
    for (int i = 0; i < list->width; i++) {
        bool differs = false, is_label = numbers_find(&list->label_columns, i) >= 0;
        for (int row = list->first_row; row < list->head.count; row++)
            differs |= strcmp(cell_at(&list->head.rows[row], i),
                              cell_at(&list->head.rows[row], list->image_column)) != 0;
        if (differs && !is_label && *list->header->items[i] && could_be_ids(list, i))
            return BAD_INPUT(error,
                             "both \"%.40s\" and \"%.40s\" name images in %s; say which is meant "
                             "with %simages=HEADING",
                             list->header->items[list->image_column], list->header->items[i],
                             *list->folder ? list->folder : ".", list->source->keys.prefix);
    }
    return STATUS_OK;
}

char *list_image_path(const List *list, const char *cell) {
    char *path = respelt_path(list->folder, cell);
    if (has_image_ending(cell))
        return path;
    text_append(&path, "%s", list->ending);
    if (folder_has_file("", path))
        return path;
    SCOPED(strings_free) Strings endings = {0};
    find_endings(&endings, list->folder, cell);
    if (endings.count == 1) {
        path[strlen(path) - strlen(list->ending)] = '\0';
        text_append(&path, "%s", endings.items[0]);
    }
    return path;
}

/* The images may have been found in a folder of their own, where the masks are not. */
char *list_mask_path(const List *list, const char *cell) {
    char *beside_images = list_image_path(list, cell),
         *beside_list = respelt_path(list->own_folder, cell);
    bool is_beside_list = folder_has_file("", beside_list) &&
                          (!folder_has_file("", beside_images) || !list->source->keys.folder);
    free(is_beside_list ? beside_images : beside_list);
    return is_beside_list ? beside_list : beside_images;
}
