/* A folder of images and one of masks, whose files are paired by their names. */
#include "data/formats/source.h"

#include <ctype.h>
#include <fnmatch.h>

/* The images' folder and the masks'. A last part with * chooses among the files. */
static const char *const LAYOUTS[][2] = {{"images", "masks"},
                                         {"JPEGImages", "SegmentationClass"},
                                         {"images", "annotations"},
                                         {".", "./*_mask.*"}};
/* The usual splits, and for validation the likelier one first. */
static const char *const SPLITS[] = {"train?(ing)", "val?(id?(ation))", "test?(ing)"};

typedef struct {
    const char *folder; /* ends with a slash */
    Strings files;      /* by their stems */
    int others;         /* files that are not images */
    const char *suffix; /* that all its stems end with, such as _mask, if that helps to pair them */
} Side;

typedef struct {
    Side images, masks;
    int paired; /* images that have a mask */
} Pairs;

static void pairs_free(Pairs *pairs) {
    strings_free(&pairs->images.files);
    strings_free(&pairs->masks.files);
    pairs->paired = 0;
}

static bool matches(const char *path, const char *pattern) {
    return fnmatch(pattern, basename(path), FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static int compare_stems(const void *first, const void *second) {
    const char *a = *(char *const *)first, *b = *(char *const *)second;
    int order = memcmp(a, b, min_int(stem_length(a), stem_length(b)));
    return order ? order : stem_length(a) - stem_length(b);
}

static char **find_stem(const Strings *files, const char *path) {
    return files->count ? bsearch(&path, files->items, files->count, sizeof path, compare_stems)
                        : NULL;
}

/* It starts at a separator and has a letter, so that no number is taken for one. */
static const char *common_suffix(const Strings *files) {
    const char *suffix = "";
    bool has_letter = false;
    for (int length = 1; files->count; length++) {
        const char *first = files->items[0] + stem_length(files->items[0]) - length;
        for (int i = 0; i < files->count; i++) {
            const char *at = files->items[i] + stem_length(files->items[i]) - length;
            if (at <= basename(files->items[i]) || *at != *first)
                return suffix;
        }
        has_letter |= isalpha((unsigned char)*first) != 0;
        suffix = has_letter && strchr("_-. ", *first) ? arena_text("%.*s", length, first) : suffix;
    }
    return suffix;
}

/* Without the files of `other`, which may lie in the same folder. */
static Status list_side(Side *side, const char *path, const char *name, const Strings *other,
                        Error *error) {
    const char *pattern = strchr(basename(name), '*') ? basename(name) : "";
    int length = (int)(strlen(name) - strlen(pattern));
    while (length > 1 && name[length - 1] == '/')
        length--;
    const char *inside = length ? arena_text("%.*s/", length, name) : "./";
    side->folder = *name == '/' ? inside : path_in_folder(path, strcmp(inside, "./") ? inside : "");
    SCOPED(listing_free) Listing all = {0};
    TRY(folder_list_all(side->folder, &all, error));
    for (int i = 0; i < all.images.count; i++) {
        char *file = all.images.items[i], **twin = find_stem(other, file);
        if ((!*pattern || matches(file, pattern)) && !(twin && strcmp(*twin, file) == 0))
            strings_append(&side->files, file);
    }
    if (side->files.count)
        qsort((void *)side->files.items, side->files.count, sizeof(char *), compare_stems);
    side->others = all.others;
    warn_of_tars(&all);
    side->suffix = "";
    return STATUS_OK;
}

/* Appends each image's mask: for a missing one, the path that it should have. Returns how many are
 * there. */
static int pair_up(Strings *paths, const Side *images, const Side *masks) {
    int paired = 0;
    for (int i = 0; i < images->files.count; i++) {
        const char *name = images->files.items[i] + strlen(images->folder);
        int length = stem_length(name) - (int)strlen(images->suffix);
        TEMPORARY char *expected =
            format_text("%s%.*s%s.png", masks->folder, length, name, masks->suffix);
        char **found = find_stem(&masks->files, expected);
        if (paths)
            strings_append(paths, found ? *found : expected);
        paired += found != NULL;
    }
    return paired;
}

/* Lists both sides anew, and takes those suffixes that pair the most files. */
static Status list_pairs(Pairs *pairs, const char *path, const char *const names[2],
                         bool may_have_suffixes, Error *error) {
    pairs_free(pairs);
    TRY(list_side(&pairs->masks, path, names[1], &(Strings){0}, error));
    TRY(list_side(&pairs->images, path, names[0], &pairs->masks.files, error));
    Pairs tried = *pairs;
    for (int i = 0; i < (may_have_suffixes ? 4 : 1) && pairs->paired < tried.images.files.count;
         i++) {
        tried.masks.suffix = i % 2 ? common_suffix(&tried.masks.files) : "";
        tried.images.suffix = i / 2 ? common_suffix(&tried.images.files) : "";
        tried.paired = pair_up(NULL, &tried.images, &tried.masks);
        *pairs = tried.paired > pairs->paired ? tried : *pairs;
    }
    return STATUS_OK;
}

/* For a classifier, two such folders are classes unless their files pair up. */
static bool recognises(const Probe *probe) {
    if (!probe->is_folder || probe->wants_masks)
        return probe->is_folder;
    SCOPED(pairs_free) Pairs usual = {0}, voc = {0};
    list_pairs(&usual, probe->path, LAYOUTS[0], true, &(Error){0});
    list_pairs(&voc, probe->path, LAYOUTS[1], true, &(Error){0});
    return 2 * usual.paired > usual.images.files.count || voc.paired;
}

static Status refuse_layout(const Source *source, Error *error) {
    SCOPED(listing_free) Listing top = {0};
    TRY(folder_list(source->path, &top, error));
    char *folders = NULL;
    for (int i = 0; i < min_int(top.folders.count, 20); i++)
        arena_append(&folders, "%s%s/", i ? ", " : "", basename(top.folders.items[i]));
    return BAD_INPUT(
        error,
        "%s has %s%s, and no layout of images and masks that Cohort knows; name their "
        "folders with %simages=FOLDER %smasks=FOLDER, or give a CSV list of both (a "
        "classifier needs a model that does not segment). Polygons or run lengths in "
        "JSON, XML or CSV, and a mask in the alpha channel, must first be saved as mask images",
        source->path, folders ? folders : "no folders", top.folders.count > 20 ? " and more" : "",
        source->keys.prefix, source->keys.prefix);
}

/* The keys name the two folders, and the first layout that fits names any that they leave open. */
static Status find_pairs(Pairs *pairs, const Source *source, Error *error) {
    const Selection *keys = &source->keys;
    bool is_new = !source_is_as_stored(source);
    for (int i = 0; i < COUNT_OF(LAYOUTS); i++) {
        const char *names[] = {is_new && keys->images ? keys->images : LAYOUTS[i][0],
                               is_new && keys->masks ? keys->masks : LAYOUTS[i][1]};
        bool is_usual = i == 0 && path_is_folder(path_in_folder(source->path, names[0])) &&
                        path_is_folder(path_in_folder(source->path, names[1]));
        Status listed = list_pairs(pairs, source->path, names, is_new, error);
        if (!is_new || (keys->images && keys->masks) || is_usual || pairs->paired)
            return within(arena_text("%simages=%s %smasks=%s", keys->prefix, names[0], keys->prefix,
                                     names[1]),
                          listed, error);
    }
    return refuse_layout(source, error);
}

/* Marks the images that a file of Pascal VOC's ImageSets names. */
static Status mark_listed(bool *is_kept, const Side *images, const char *list, Error *error) {
    TEMPORARY char *text = NULL;
    TRY(file_read(list, 1 << 30, &text, &(size_t){0}, error));
    char *rest = NULL;
    for (char *name = strtok_r(text, " \t\r\n", &rest); name;
         name = strtok_r(NULL, " \t\r\n", &rest)) {
        TEMPORARY char *path = format_text("%s%s.jpg", images->folder, name);
        char **found = find_stem(&images->files, path);
        if (!found)
            return BAD_INPUT(error,
                             "%s names %.80s, which is no image in %s; add it, or remove the line",
                             list, name, images->folder);
        is_kept[found - images->files.items] = true;
    }
    return STATUS_OK;
}

static const char *split_list(const Source *source, const char *split) {
    return path_in_folder(source->path, arena_text("ImageSets/Segmentation/%s.txt", split));
}

/* A split is a list in ImageSets, or a folder among the images. */
static Status take_split(Source *source, Side *images, Error *error) {
    const char *prefix = source->keys.prefix, *found[COUNT_OF(SPLITS)] = {0};
    SCOPED(listing_free) Listing top = {0};
    TRY(folder_list(images->folder, &top, error));
    static const char *const LISTS[] = {"train", "val", "test"};
    for (int s = 0; s < COUNT_OF(SPLITS); s++) {
        found[s] = is_file(split_list(source, LISTS[s])) ? LISTS[s] : NULL;
        for (int i = 0; i < top.folders.count; i++)
            if (matches(top.folders.items[i], SPLITS[s]))
                found[s] = basename(top.folders.items[i]);
    }
    const char *usual = !source->validation ? found[0] : found[1] ? found[1] : found[2];
    Strings splits = source->keys.split;
    if (splits_are_all(&splits) || !(splits.count || found[0] || found[1] || found[2]))
        return STATUS_OK;
    if (!splits.count && !usual)
        return BAD_INPUT(
            error, "%s has splits, but none for %s; name one with %ssplit=NAME, or set it to all",
            source->path, source->validation ? "validation" : "training", prefix);
    if (!splits.count)
        notice("%s: took the split %s; %ssplit chooses others", source->path, usual, prefix);
    Strings *files = &images->files;
    TEMPORARY bool *is_kept = allocate(files->count, sizeof *is_kept);
    for (int s = 0; s < max_int(splits.count, 1); s++) {
        const char *split = splits.count ? splits.items[s] : usual,
                   *list = split_list(source, split);
        const char *folder = arena_text("%s%s/", images->folder, split);
        if (is_file(list))
            TRY(mark_listed(is_kept, images, list, error));
        else if (!path_is_folder(folder))
            return BAD_INPUT(
                error,
                "%ssplit is %s, but there is neither %s nor %s; name a split that the set has",
                prefix, split, folder, list);
        for (int i = 0; i < files->count; i++)
            is_kept[i] |= strncmp(files->items[i], folder, strlen(folder)) == 0;
    }
    SCOPED(strings_free) Strings all = *files;
    *files = (Strings){0};
    for (int i = 0; i < all.count; i++)
        if (is_kept[i])
            strings_append(files, all.items[i]);
    return STATUS_OK;
}

Status mask_folder_images(Listing *all, const char *path, DataConfig config, Error *error) {
    config.anew.val = true;
    Source source = {.config = &config, .path = path, .keys = select_keys(&config, true)};
    source.keys.prefix = "data.";
    SCOPED(pairs_free) Pairs pairs = {0};
    if (find_pairs(&pairs, &source, error) != STATUS_OK) { /* it needs no masks */
        const char *name = source.keys.images;
        for (int i = 0; i < COUNT_OF(LAYOUTS) && !name; i++)
            if (path_is_folder(path_in_folder(path, LAYOUTS[i][0])) &&
                path_is_folder(path_in_folder(path, LAYOUTS[i][1])))
                name = LAYOUTS[i][0];
        pairs_free(&pairs);
        TRY(list_side(&pairs.images, path, name ? name : ".", &(Strings){0}, error));
    } else if (strcmp(pairs.images.folder, pairs.masks.folder) == 0) {
        notice("%s: left out the masks among its images", path);
    }
    if (source.keys.split.count)
        TRY(take_split(&source, &pairs.images, error));
    *all = (Listing){.images = pairs.images.files, .others = pairs.images.others};
    pairs.images.files = (Strings){0};
    return STATUS_OK;
}

static Status check_side(const Side *side, const char *other_files, Error *error) {
    char **files = side->files.items;
    for (int i = 1; i < side->files.count; i++)
        if (compare_stems(&files[i - 1], &files[i]) == 0)
            return BAD_INPUT(error,
                             "%s and %s differ only in their endings, so images and masks cannot "
                             "be paired by name; remove or rename one",
                             files[i - 1], files[i]);
    if (!side->files.count)
        return BAD_INPUT(error, "%s holds no images; check the path%s", side->folder,
                         side->others ? other_files : "");
    notice_other_files(side->folder, side->others);
    return STATUS_OK;
}

static Status open_folder(Source *source, const Probe *probe, Error *error) {
    (void)probe;
    SCOPED(pairs_free) Pairs pairs = {0};
    Side *images = &pairs.images, *masks = &pairs.masks;
    TRY(find_pairs(&pairs, source, error));
    TRY(check_side(masks, ". Polygons or run lengths must first be drawn into mask images", error));
    if (!source_is_as_stored(source))
        TRY(take_split(source, images, error));
    TRY(check_side(images, "", error));
    TRY(source_set_count(source, images->files.count, error));
    if (source_needs_labels(source) && !pairs.paired)
        return BAD_INPUT(
            error,
            "no image has a mask of its own name, such as %s beside %s; name other folders "
            "with %simages and %smasks, which may end in a pattern such as "
            "/*_labelIds.png, or pair them in a CSV list with the columns image and mask",
            images->files.items[0], masks->files.items[0], source->keys.prefix,
            source->keys.prefix);
    int spare = masks->files.count - pairs.paired;
    if (source_needs_labels(source))
        pair_up(&source_add_masks(source, NULL)->files, images, masks);
    if (source_needs_labels(source) && spare > 0)
        notice("%s: left out %d mask%s with no image of that name", masks->folder, spare,
               plural(spare));
    source->files = images->files;
    images->files = (Strings){0};
    return STATUS_OK;
}

const Format mask_folder_format = {recognises, open_folder, NULL, NULL};
