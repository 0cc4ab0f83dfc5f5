/* data.group_by: which examples belong together, such as a patient's. */
#include "data/index/index.h"

#include <regex.h>

enum { LEAST_SUBFOLDERS = 5 }; /* fewer are more likely kinds, such as indoor and outdoor */

/* The length of the folder that holds all the files, with its slash. */
static size_t root_length(const Source *source) {
    bool is_folder = source->format == &folder_format;
    return is_folder ? strlen(path_in_folder(source->path, "")) : shared_start(&source->files);
}

/* A list's paths may have a folder for the class anywhere, or none. */
static const char *below_class(const char *path, const char *class, bool comes_first) {
    for (const char *at = path, *slash; (slash = strchr(at, '/')); at = slash + 1)
        if (comes_first ||
            (class && strlen(class) == (size_t)(slash - at) && strncmp(at, class, slash - at) == 0))
            return slash + 1;
    return path;
}

static void name_by_folder(Strings *names, const Data *data, const Dataset *set) {
    const Source *source = set->source;
    size_t root = root_length(source);
    for (int i = 0; i < set->count; i++) {
        const char *class = source->masks || source->targets.samples
                                ? NULL
                                : data->class_names.items[set->labels[i]];
        const char *path = path_at(set, i);
        if (source->format == &tar_format) /* a shard is no group */
            root = member_of(path)->inner + source->archives.members->wrapper;
        const char *inside = below_class(path + root, class, source->format == &folder_format);
        int length = strchr(inside, '/') ? (int)strcspn(inside, "/") : 0;
        strings_adopt(names, format_text("%.*s", length, inside));
    }
}

/* The fewest groups in a class that has any, counted up to LEAST_SUBFOLDERS; or 0. */
static int fewest_in_a_class(const Strings *names, const Dataset *set) {
    SCOPED(class_groups_free) ClassGroups classes = class_groups_create(set->labels, set->count);
    int fewest = 0;
    for (int c = 0; c < classes.classes; c++) {
        SCOPED(strings_free) Strings own = {0};
        for (int i = classes.start[c]; i < classes.start[c + 1]; i++) {
            const char *name = names->items[classes.examples[i]];
            if (*name && own.count < LEAST_SUBFOLDERS && strings_find(&own, name) < 0)
                strings_append(&own, name);
        }
        if (own.count && (!fewest || own.count < fewest))
            fewest = own.count;
    }
    return fewest;
}

/* POSIX lacks \d, and would take Python's lazy repeats for greedy ones. */
static bool compile(regex_t *regex, const char *pattern) {
    char *posix = arena_allocate(5 * strlen(pattern) + 1, 1), *to = posix;
    bool in_brackets = false, is_lazy = false;
    for (const char *at = pattern; *at; at++) {
        bool escapes = at[0] == '\\' && at[1];
        if (escapes && at[1] == 'd')
            to = stpcpy(to, in_brackets ? "0-9" : "[0-9]");
        else if (escapes && at[1] == 'w' && in_brackets)
            to = stpcpy(to, "_0-9A-Za-z");
        else
            to = mempcpy(to, at, 1 + escapes);
        in_brackets = *at == '[' || (in_brackets && *at != ']');
        is_lazy |= !in_brackets && strchr("*+}(", *at) && at[1] == '?';
        at += escapes;
    }
    return !is_lazy && regcomp(regex, posix, REG_EXTENDED) == 0 && regex->re_nsub;
}

/* The folders above the data come second, so that the split does not depend on where it lies. */
static Status name_by_pattern(Strings *names, const Dataset *set, const char *pattern,
                              Error *error) {
    SCOPED(regfree) regex_t regex = {0};
    if (!compile(&regex, pattern))
        return BAD_INPUT(
            error,
            "data.group_by: %s is no POSIX regular expression with a group in "
            "brackets, such as '([^/_]+)_[^/]*$'; those have no (?…) and no lazy *? or +?",
            pattern);
    size_t root = root_length(set->source);
    for (int i = 0; i < set->count; i++) {
        const char *whole = path_at(set, i);
        const char *path = regexec(&regex, whole + root, 0, NULL, 0) == 0 ? whole + root : whole;
        regmatch_t match[2];
        if (regexec(&regex, path, 2, match, 0) != 0 || match[1].rm_eo <= match[1].rm_so)
            return BAD_INPUT(
                error, "data.group_by, %s, finds no group in the path %s; make it fit every image",
                pattern, whole);
        strings_adopt(names,
                      format_text("%.*s", match[1].rm_eo - match[1].rm_so, path + match[1].rm_so));
    }
    return STATUS_OK;
}

Status groups_find(Strings *groups, const Data *data, const Dataset *set, Error *error) {
    Source *source = set->source;
    const char *by = data->config->group_by;
    if (by && strcmp(by, "none") == 0)
        return STATUS_OK;
    /* A packed set has only the groups that it was packed with. */
    if (source->groups.count &&
        (!by || source->format == &list_format || strcmp(by, source->group_column) == 0)) {
        for (int i = 0; i < set->count; i++)
            strings_append(groups, source->groups.items[set->members[i]]);
        return STATUS_OK;
    }
    bool has_paths = source->files.count;
    source->group_column = by ? by : "folder";
    if (has_paths && by && strchr(by, '('))
        return name_by_pattern(groups, set, by, error);
    bool by_folder = has_paths && strcmp(source->group_column, "folder") == 0;
    if (by_folder)
        name_by_folder(groups, data, set);
    if (by_folder && fewest_in_a_class(groups, set) < (by ? 1 : LEAST_SUBFOLDERS))
        strings_free(groups);
    if (!by || groups->count)
        return STATUS_OK;
    if (!has_paths)
        return BAD_INPUT(error,
                         "%s has no paths or columns for data.group_by=%s to go by; train on "
                         "the files, or pack them with that key",
                         source->path, by);
    return BAD_INPUT(error,
                     "%s has no %s; set data.group_by to a list's column, folder, "
                     "none, or a regular expression with the group in brackets",
                     source->path,
                     by_folder ? "folders below its classes" : arena_text("column \"%s\"", by));
}

Status groups_mark(const Data *data, const Dataset *set, const char **first, Error *error) {
    SCOPED(strings_free) Strings groups = {0};
    TRY(groups_find(&groups, data, set, error));
    for (int i = 0; i < groups.count; i++)
        if (*groups.items[i]) {
            identity_at(set, i)->group = hash_bytes(groups.items[i], strlen(groups.items[i]), 0);
            *first = *first ? *first : arena_text("%s", groups.items[i]);
        }
    return STATUS_OK;
}
