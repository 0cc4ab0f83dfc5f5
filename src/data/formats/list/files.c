/* From a list's cells to image files. */
#include "data/formats/list/list.h"

#include <ctype.h>

enum { SOUGHT_IMAGES = 8 };

/* A list from Windows has backslashes, and macOS spells accents in file names in its own way. */
static char *respelt_path(const char *folder, const char *name) {
    /* Caffe's lists may start a path inside the folder with a slash. */
    bool is_inside =
        *name != '/' || (*folder && !is_file(name) && folder_has_file(folder, name + 1));
    name += is_inside && *name == '/';
    char *path = path_join(is_inside ? folder : "", name);
    bool is_plain = !strchr(name, '\\');
    for (const char *at = name; *at; at++)
        is_plain &= (unsigned char)*at < 128;
    if (is_plain || is_file(path))
        return path;
    size_t start = strlen(path) - strlen(name);
    for (char *at = path + start; (at = strchr(at, '\\'));)
        *at = '/';
    for (int composed = 0; composed < 2 && !is_file(path); composed++) {
        TEMPORARY char *form = unicode_normalised(path + start, composed);
        path[start] = '\0';
        text_append(&path, "%s", form);
    }
    return path;
}

/* Appends the endings that make `name` a file in `folder`: "" if it is one as it stands. */
static void find_endings(Strings *endings, const char *folder, const char *name) {
    TEMPORARY char *path = respelt_path(folder, name);
    bool is_whole = is_file(path);
    if (is_whole)
        strings_append(endings, "");
    for (int i = 0; IMAGE_ENDINGS[i] && !is_whole && !has_image_ending(name); i++) {
        TEMPORARY char *file = format_text("%s%s", path, IMAGE_ENDINGS[i]);
        bool found = is_file(file);
        for (char *at = file + strlen(path); *at && !found; at++)
            *at = (char)toupper(*at);
        if (found || is_file(file))
            strings_append(endings, file + strlen(path));
    }
}

/* The endings of the first of the list's first few images that `folder` holds, if it holds any. */
static Strings endings_in(const List *list, const char *folder) {
    Strings endings = {0};
    for (int row = list->first_row; row < list->first_row + SOUGHT_IMAGES && !endings.count; row++)
        if (*cell(list, row, list->image_column))
            find_endings(&endings, folder, cell(list, row, list->image_column));
    return arena_keep_strings(endings);
}

/* Of the folders beside train.csv that hold its images: the only one, or `train`. Failing those,
 * the training images' folder. */
static Status search_neighbours(List *list, Error *error) {
    const Source *source = list->source;
    const char *name = basename(source->path), *holders[2] = {NULL};
    SCOPED(listing_free) Listing listing = {0};
    TRY(folder_list(list->own_folder, &listing, error));
    for (int i = 0; i < listing.folders.count; i++) {
        const char *folder = arena_text("%s", listing.folders.items[i]);
        if (!endings_in(list, folder).count)
            continue;
        list->folder = holders[holders[0] != NULL] = folder;
        if (strcmp(basename(folder), arena_text("%.*s", (int)strcspn(name, "."), name)) == 0)
            return STATUS_OK;
    }
    if (holders[1])
        return BAD_INPUT(error,
                         "both %s and %s hold images with its names; say which is meant "
                         "with %simage_folder=FOLDER",
                         holders[0], holders[1], source->keys.prefix);
    const char *trained_on = source->config->image_folder;
    if (!holders[0] && trained_on && endings_in(list, trained_on).count)
        list->folder = trained_on;
    return STATUS_OK;
}

Status list_find_images(List *list, Error *error) {
    const Source *source = list->source;
    const char *borrowed = is_training_list(source) ? source->config->image_folder : NULL;
    const char *given = source->keys.folder ? source->keys.folder : borrowed;
    list->folder = given ? given : list->own_folder;
    if (given && source->archives.count && !endings_in(list, given).count)
        list->folder = archives_image_folder(source); /* the tar has a folder around its images */
    bool is_settled = given || endings_in(list, list->folder).count;
    if (!is_settled && endings_in(list, "").count)
        list->folder = ""; /* the paths start at the working directory */
    else if (!is_settled)
        TRY(search_neighbours(list, error));
    Strings endings = endings_in(list, list->folder);
    if (endings.count > 1)
        return BAD_INPUT(error,
                         "its first image is there both as %s and as %s; write the endings "
                         "in the list",
                         endings.items[0], endings.items[1]);
    list->ending = endings.count ? endings.items[0] : "";
    list->has_images = endings.count;
    return STATUS_OK;
}

char *list_image_path(const List *list, const char *name) {
    char *path = respelt_path(list->folder, name);
    if (has_image_ending(name))
        return path;
    SCOPED(strings_free) Strings endings = {0};
    if (!is_file(path_format("%s%s", path, list->ending).text))
        find_endings(&endings, list->folder, name);
    text_append(&path, "%s", endings.count == 1 ? endings.items[0] : list->ending);
    return path;
}

/* The images may have been found in a folder of their own, where the masks are not. */
char *list_mask_path(const List *list, const char *name) {
    char *beside_images = list_image_path(list, name),
         *beside_list = respelt_path(list->own_folder, name);
    bool is_beside_list =
        is_file(beside_list) && (!is_file(beside_images) || !list->source->keys.folder);
    free(is_beside_list ? beside_images : beside_list);
    return is_beside_list ? beside_list : beside_images;
}

/* Whether the first rows of a column all name images, no two the same, and not the chosen ones. */
static bool could_be_ids(const List *list, int column) {
    SCOPED(strings_free) Strings seen = {0};
    bool differs = false;
    for (int row = list->first_row; row < min_int(list->table->count, HEAD_LINES); row++) {
        strings_adopt(&seen, list_image_path(list, cell(list, row, column)));
        const char *path = seen.items[seen.count - 1];
        if (!is_file(path) || strings_find(&seen, path) < seen.count - 1)
            return false;
        differs |= strcmp(cell(list, row, column), cell(list, row, list->image_column)) != 0;
    }
    return differs;
}

Status list_refuse_rival_ids(const List *list, Error *error) {
    for (int i = 0; i < list->width && *list->ending && !list->source->keys.images; i++)
        if (*list_heading(list, i) && !list_is_label(list, i) && could_be_ids(list, i))
            return BAD_INPUT(error,
                             "both \"%.40s\" and \"%.40s\" name images in %s; say which is meant "
                             "with %simages=HEADING",
                             list_heading(list, list->image_column), list_heading(list, i),
                             *list->folder ? list->folder : ".", list->source->keys.prefix);
    return STATUS_OK;
}
