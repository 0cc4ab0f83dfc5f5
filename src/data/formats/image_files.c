/* Finding the image files in folders. */
#include "data/decode/decode.h"
#include "data/formats/source.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

enum { MAX_DEPTH = 64 };
static const char ARCHIVE_NAMES[] =
    "@(*.@(tar|tgz|zip|parquet)|*.tar.@(gz|bz2|xz|zst|part|crdownload)|"
    "*.tfrec*|*-+([0-9])-of-+([0-9]))";

bool is_file(const char *path) {
    return range_find(path, &(FileRange){0});
}

bool folder_has_file(const char *folder, const char *name) {
    TEMPORARY char *path = path_join(*name == '/' ? "" : folder, name);
    return is_file(path);
}

const char *folder_above(const char *path) {
    return arena_text("%.*s", (int)(basename(path) - path), path);
}

int stem_length(const char *path) {
    const char *dot = strrchr(basename(path), '.');
    return (int)(dot ? (size_t)(dot - path) : strlen(path));
}

bool is_litter(const char *path) {
    static const char *const litter[] = {"Thumbs.db", "desktop.ini", "__MACOSX", "@eaDir",
                                         "__pycache__"};
    size_t length = strcspn(path, "/");
    for (int i = 0; i < COUNT_OF(litter); i++)
        if (length == strlen(litter[i]) && strncasecmp(path, litter[i], length) == 0)
            return true;
    return *path == '.' || (path[length] && is_litter(path + length + 1));
}

static int compare_entries(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

Status folder_list(const char *path, Listing *listing, Error *error) {
    TEMPORARY struct dirent **entries = NULL;
    int count = scandir(*path ? path : ".", &entries, NULL, compare_entries);
    if (count < 0)
        return BAD_INPUT(error, "cannot list the folder %s: %s; check its path and permissions",
                         path, strerror(errno));
    for (int i = 0; i < count; i++) {
        TEMPORARY struct dirent *entry = entries[i];
        TEMPORARY char *inside = path_join(path, entry->d_name);
        if (is_litter(entry->d_name))
            continue;
        struct stat about;
        /* A link that leads nowhere may have been an image or a whole class: have it reported. */
        bool plain = entry->d_type == DT_REG, lost = !plain && stat(inside, &about) != 0;
        if (!plain && !lost && S_ISDIR(about.st_mode))
            strings_append(&listing->folders, inside);
        else if ((lost && !text_ends_with(inside, ".tar")) || is_image_file(inside))
            strings_append(&listing->images, inside);
        else if (listing->others++, fnmatch(ARCHIVE_NAMES, entry->d_name, FNM_EXTMATCH) == 0)
            strings_append(&listing->archives, inside);
    }
    return STATUS_OK;
}

void listing_free(Listing *listing) {
    strings_free(&listing->folders);
    strings_free(&listing->images);
    strings_free(&listing->archives);
}

typedef struct Ancestor {
    const struct Ancestor *parent;
    struct stat about;
} Ancestor;

static Status walk(const char *path, const Ancestor *parent, Listing *listing, Error *error) {
    Ancestor self = {.parent = parent};
    int depth = 0;
    stat(path, &self.about);
    for (; parent; parent = parent->parent)
        if (++depth > MAX_DEPTH || (parent->about.st_dev == self.about.st_dev &&
                                    parent->about.st_ino == self.about.st_ino))
            return BAD_INPUT(error,
                             "%s links to a folder above it, or lies more than %d folders "
                             "deep; remove the link or the folder",
                             path, MAX_DEPTH);
    int first = listing->folders.count;
    TRY(folder_list(path, listing, error));
    for (int i = first, end = listing->folders.count; i < end; i++)
        TRY(walk(listing->folders.items[i], &self, listing, error));
    return STATUS_OK;
}

/* By the folder's whole path, then by name: "a-b/x" comes before "a/b/x". */
int compare_paths(const void *first, const void *second) {
    const char *a = *(char *const *)first, *b = *(char *const *)second;
    size_t a_folder = strrchr(a, '/') - a, b_folder = strrchr(b, '/') - b;
    int order = memcmp(a, b, a_folder < b_folder ? a_folder : b_folder);
    return order ? order : a_folder == b_folder ? strcmp(a, b) : a_folder < b_folder ? -1 : 1;
}

Status folder_list_all(const char *path, Listing *listing, Error *error) {
    Strings *files = &listing->images;
    int first = files->count;
    TRY(walk(path, NULL, listing, error));
    if (files->count > first)
        qsort(files->items + first, files->count - first, sizeof *files->items, compare_paths);
    return STATUS_OK;
}

void warn_of_tars(const Listing *listing) {
    for (int i = 0; i < listing->archives.count; i++) {
        const char *tar = listing->archives.items[i];
        if (text_ends_with(tar, ".tar") &&
            !path_is_folder(arena_text("%.*s", stem_length(tar), tar))) {
            warning("left out the tars among the images, such as %s; unpack or remove them", tar);
            return;
        }
    }
}

void notice_other_files(const char *path, int others) {
    if (others)
        notice("%s: left out %d %s", path, others,
               others == 1 ? "file that is not an image" : "files that are not images");
}
