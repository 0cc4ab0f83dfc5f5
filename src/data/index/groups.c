#include "data/index/groups.h"

#include "base/memory.h"
#include "base/text.h"
#include "data/labels/class_groups.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_SUBFOLDERS = 5 }; /* fewer are more likely kinds, such as indoor and outdoor */

static void append_part(Strings *names, const char *text, size_t length) {
    char *name = format_text("%.*s", (int)length, text);
    strings_append(names, name);
    free(name);
}

/* The length of the folder that holds all the files, with its slash. */
static size_t root_length(const Source *source) {
    const char *first = source->files.items[0];
    if (source->format == &folder_format)
        return strlen(source->path) + (first[strlen(source->path)] == '/');
    size_t length = strlen(first);
    for (int i = 0; i < source->count; i++)
        while (length &&
               (first[length - 1] != '/' || strncmp(first, source->files.items[i], length) != 0))
            length--;
    return length;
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
        const char *class = source->masks ? NULL : data->class_names.items[set->labels[i]];
        const char *inside = below_class(source->files.items[set->members[i]] + root, class,
                                         source->format == &folder_format);
        append_part(names, inside, strchr(inside, '/') ? strcspn(inside, "/") : 0);
    }
}

/* The fewest groups in a class that has any, counted up to LEAST_SUBFOLDERS; or 0. */
static int fewest_in_a_class(const Strings *names, const Dataset *set) {
    ClassGroups classes = class_groups_create(set->labels, set->count);
    int fewest = 0;
    for (int c = 0; c < classes.classes; c++) {
        Strings own = {0};
        for (int i = classes.start[c]; i < classes.start[c + 1]; i++) {
            const char *name = names->items[classes.examples[i]];
            if (*name && own.count < LEAST_SUBFOLDERS && strings_find(&own, name) < 0)
                strings_append(&own, name);
        }
        if (own.count && (!fewest || own.count < fewest))
            fewest = own.count;
        strings_free(&own);
    }
    class_groups_free(&classes);
    return fewest;
}

/* POSIX lacks \d, and would take Python's lazy repeats for greedy ones. */
static Status compile(regex_t *regex, const char *pattern, Error *error) {
    char *posix = allocate(5 * strlen(pattern) + 1, 1), *to = posix;
    bool in_brackets = false, is_lazy = false;
    for (const char *at = pattern; *at; at++) {
        if (at[0] == '\\' && at[1] == 'd') {
            to = stpcpy(to, in_brackets ? "0-9" : "[0-9]");
            at++;
        } else if (at[0] == '\\' && at[1] == 'w' && in_brackets) {
            to = stpcpy(to, "_0-9A-Za-z");
            at++;
        } else if (at[0] == '\\' && at[1]) {
            *to++ = *at++;
            *to++ = *at;
        } else {
            in_brackets = *at == '[' || (in_brackets && *at != ']');
            is_lazy |= !in_brackets && strchr("*+}(", *at) && at[1] == '?';
            *to++ = *at;
        }
    }
    bool compiles = !is_lazy && regcomp(regex, posix, REG_EXTENDED) == 0;
    free(posix);
    if (compiles && regex->re_nsub)
        return STATUS_OK;
    if (compiles)
        regfree(regex);
    return BAD_INPUT(error,
                     "data.group_by: %s is no POSIX regular expression with a group in brackets, "
                     "such as '([^/_]+)_[^/]*$'; those have no (?…) and no lazy *? or +?",
                     pattern);
}

/* The folders above the data come second, so that the split does not depend on where it lies. */
static Status name_by_pattern(Strings *names, const Dataset *set, const char *pattern,
                              Error *error) {
    regex_t regex;
    TRY(compile(&regex, pattern, error));
    size_t root = root_length(set->source);
    Status status = STATUS_OK;
    for (int i = 0; i < set->count && status == STATUS_OK; i++) {
        const char *whole = set->source->files.items[set->members[i]], *path = whole + root;
        regmatch_t match[2];
        bool matches = regexec(&regex, path, 2, match, 0) == 0;
        if (!matches) {
            path = whole;
            matches = regexec(&regex, path, 2, match, 0) == 0;
        }
        if (matches && match[1].rm_eo > match[1].rm_so)
            append_part(names, path + match[1].rm_so, match[1].rm_eo - match[1].rm_so);
        else
            status = BAD_INPUT(error,
                               "data.group_by, %s, finds no group in the path %s; make it fit "
                               "every image",
                               pattern, whole);
    }
    regfree(&regex);
    return status;
}

Status groups_find(Groups *groups, const Data *data, const Dataset *set, Error *error) {
    *groups = (Groups){0};
    const Source *source = set->source;
    const char *by = data->config->group_by;
    if (by && strcmp(by, "none") == 0)
        return STATUS_OK;
    bool is_packed_otherwise =
        by && !source->files.count && source->groups.count && strcmp(by, source->group_column) != 0;
    if (source->groups.count && !is_packed_otherwise) {
        groups->basis = source->group_column;
        for (int i = 0; i < set->count; i++)
            strings_append(&groups->names, source->groups.items[set->members[i]]);
        return STATUS_OK;
    }
    if (!source->files.count)
        return by ? BAD_INPUT(error,
                              "%s has no paths or columns for data.group_by=%s to go by; train on "
                              "the files, or pack them with that key",
                              source->path, by)
                  : STATUS_OK;
    if (by && strchr(by, '(')) {
        groups->basis = by;
        return name_by_pattern(&groups->names, set, by, error);
    }
    if (by && strcmp(by, "folder") != 0)
        return BAD_INPUT(error,
                         "%s has no column \"%s\"; set data.group_by to a list's column, folder, "
                         "none, or a regular expression with the group in brackets",
                         source->path, by);
    groups->basis = "folder";
    name_by_folder(&groups->names, data, set);
    int fewest = fewest_in_a_class(&groups->names, set);
    if (by && !fewest)
        return BAD_INPUT(error,
                         "%s has no folders below its classes for data.group_by=folder to go by; "
                         "name a column or a regular expression instead, or drop the key",
                         source->path);
    if (!by && fewest < LEAST_SUBFOLDERS)
        strings_free(&groups->names);
    return STATUS_OK;
}

void groups_free(Groups *groups) {
    strings_free(&groups->names);
}
