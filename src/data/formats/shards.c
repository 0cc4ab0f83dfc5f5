/* A tar, or a folder of them: WebDataset's shards, a tar for each class, or class folders. */
#include "data/decode/decode.h"
#include "data/formats/source.h"
#include "data/labels/classes.h"

#define MASK_ENDING ".mask.png"

Strings archives_in_place_of_images(const char *folder) {
    SCOPED(listing_free) Listing top = {0}, below = {0};
    folder_list(folder, &top, &(Error){0}); /* whoever reads the folder reports a failure */
    if (top.images.count || !top.archives.count)
        return (Strings){0};
    for (int i = 0; i < top.folders.count; i++)
        if (folder_list_all(top.folders.items[i], &below, &(Error){0}) || below.images.count)
            return (Strings){0};
    if (below.archives.count) /* for choose_tars to refuse */
        strings_append(&top.archives, below.archives.items[0]);
    Strings archives = arena_keep_strings(top.archives);
    top.archives = (Strings){0};
    return archives;
}

const char *archives_image_folder(const Source *source) {
    const Members *members = source->archives.members;
    for (const Member *member = NULL; (member = member_after(members, member));)
        if (has_image_ending(member->path))
            return arena_text("%.*s", member->inner + (int)members->wrapper, member->path);
    return source->archives.files->file;
}

static bool recognises(const Probe *probe) {
    return probe->is_folder
               ? probe->archives.count
               : memcmp(probe->head + 257, "ustar", 5) == 0 || text_ends_with(probe->path, ".tar");
}

/* KEY.cls for KEY.jpg. The text lasts until the next call with `name`. */
static const Member *beside(const Source *source, const char *image, const char *ending,
                            FilePath *name) {
    snprintf(name->text, sizeof name->text, "%.*s%s", stem_length(image), image, ending);
    return member_find(source->archives.members, name->text);
}

static Status read_labels(Source *source, Error *error) {
    TEMPORARY const char **texts = allocate(source->count, sizeof *texts);
    bool are_indices = true;
    FilePath name;
    for (int i = 0; i < source->count; i++) {
        const Member *label = beside(source, source->files.items[i], ".cls", &name);
        const char *text = texts[i] = label ? strchr(label->path, '\0') + 1 : "";
        if (!*text || !text_is_utf8(text) || strpbrk(text, "\t\r\n\033"))
            return BAD_INPUT(error, "%s %s; give each image its class, as one number or name",
                             name.text, label ? "holds no label" : "is missing");
        are_indices &= !text[strspn(text, "0123456789")] && (*text != '0' || !text[1]) &&
                       (source->labels[i] = label_index(text)) >= 0;
    }
    if (!are_indices)
        source_set_texts(source, &(Strings){(char **)texts, source->count});
    return STATUS_OK;
}

/* The scan reports one that is missing. */
static void find_masks(Source *source) {
    Strings *masks = &source_add_masks(source, NULL)->files;
    FilePath name;
    for (int i = 0; i < source->count; i++) {
        const Member *mask = beside(source, source->files.items[i], MASK_ENDING, &name);
        strings_adopt(masks, mask ? (char *)mask->path : arena_text("%s", name.text));
    }
}

/* An image's class is a part of its path: a folder's name, or its tar's. */
typedef struct {
    char *path;
    uint16_t class, length, below; /* the last is where the slash after the class is */
} Placed;

static int compare_classes(const Placed *a, const Placed *b) {
    int order = memcmp(a->path + a->class, b->path + b->class, min_int(a->length, b->length));
    return order ? order : a->length - b->length;
}

static int compare_placed(const void *first, const void *second) {
    const Placed *a = first, *b = second;
    int order = compare_classes(a, b);
    order =
        order ? order : compare_paths(&(char *){a->path + a->below}, &(char *){b->path + b->below});
    return order ? order : strcmp(a->path, b->path);
}

/* Places the images of one tar. It is one class if most of them are in no folder, unless one of the
 * `others` has an image's key, which in WebDataset ends at the first dot. */
static Status place_tar(const Source *source, char **paths, int count, Strings others,
                        Placed **placed, Error *error) {
    int inner = member_of(*paths)->inner, top = inner + (int)source->archives.members->wrapper,
        loose = 0;
    for (int i = 0; i < count; i++)
        loose += !strchr(paths[i] + top, '/');
    const char *tar = arena_text("%.*s", inner - 1, *paths), *name = basename(tar);
    bool has_classes = source_needs_labels(source), is_class = 2 * loose >= count || !has_classes;
    size_t key = strchrnul(basename(*paths), '.') + 1 - *paths;
    for (int i = 0; i < others.count && is_class && has_classes; i++)
        if (!source->config->classes.count && strncmp(others.items[i], *paths, key) == 0)
            return BAD_INPUT(error,
                             "%s may hold a label, but only KEY.cls is read; add those files, or "
                             "if each tar is one class, list the classes in data.classes",
                             others.items[i]);
    int stem = (int)strlen(name) - 4 * text_ends_with(name, ".tar");
    for (int i = 0; i < count; i++) {
        int length = (int)strcspn(paths[i] + top, "/");
        if (is_class)
            *(*placed)++ = (Placed){paths[i], name - tar, stem, top - 1};
        else if (paths[i][top + length])
            *(*placed)++ = (Placed){paths[i], top, length, top + length};
    }
    if (loose && !is_class)
        notice("%s: left out %d image%s in no class folder", tar, loose, plural(loose));
    return STATUS_OK;
}

/* The order is that of the folders that the tars would unpack to. */
static Status sort_into_classes(Source *source, Strings others, Error *error) {
    char **paths = source->files.items;
    TEMPORARY Placed *all = allocate(source->count, sizeof *all);
    Placed *end = all;
    for (int first = 0, next = 0; first < source->count; first = next) {
        int inner = member_of(paths[first])->inner;
        while (next < source->count && strncmp(paths[first], paths[next], inner) == 0 &&
               member_of(paths[next])->inner == inner)
            next++;
        TRY(place_tar(source, paths + first, next - first, others, &end, error));
    }
    source->count = source->files.count = (int)(end - all);
    qsort(all, source->count, sizeof *all, compare_placed);
    Strings *names = &source->class_names;
    for (int i = 0; i < source->count; i++) {
        if (!i || compare_classes(&all[i - 1], &all[i]))
            strings_adopt(names, format_text("%.*s", all[i].length, all[i].path + all[i].class));
        paths[i] = all[i].path;
        source->labels[i] = source_needs_labels(source) ? names->count - 1 : 0;
    }
    if (names->count == 2 && !strcmp(names->items[0], "images") &&
        !strcmp(names->items[1], "masks"))
        return BAD_INPUT(error,
                         "%s holds images/ and masks/; unpack it, or make a tar that pairs KEY.jpg "
                         "with KEY" MASK_ENDING,
                         source->path);
    return STATUS_OK;
}

static Status open_shards(Source *source, const Probe *probe, Error *error) {
    const Members *members = source->archives.members;
    bool has_labels = false, has_masks = false;
    SCOPED(strings_free) Strings others = {0};
    source->borrows_files = true;
    for (const Member *member = NULL; (member = member_after(members, member));)
        if (text_ends_with(member->path, ".cls"))
            has_labels = true;
        else if (text_ends_with(member->path, MASK_ENDING))
            has_masks = true;
        else if (has_image_ending(member->path))
            strings_adopt(&source->files, (char *)member->path);
        else
            strings_append(&others, member->path);
    if (!source->files.count)
        return BAD_INPUT(error, "%s holds no image files; unpack it, and name what is inside",
                         source->path);
    TRY(source_set_count(source, source->files.count, error));
    if (!has_labels && !has_masks)
        TRY(sort_into_classes(source, others, error));
    else if (has_masks && source_needs_labels(source) && (probe->wants_masks || !has_labels))
        find_masks(source);
    else if (source_needs_labels(source))
        TRY(read_labels(source, error));
    notice_other_files(source->path, others.count);
    return STATUS_OK;
}

const Format tar_format = {recognises, open_shards, NULL, NULL};
