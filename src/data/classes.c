#include "data/classes.h"

#include "core/log.h"
#include "core/memory.h"

#include <stdlib.h>
#include <string.h>

static int count_classes(const int *labels, int count) {
    int classes = 0;
    for (int i = 0; i < count; i++)
        classes = max_int(classes, labels[i] + 1);
    return classes;
}

ClassGroups class_groups_create(const int *labels, int count) {
    int classes = count_classes(labels, count);
    int *start = allocate(classes + 2, sizeof *start), *examples = allocate(count, sizeof(int));
    for (int i = 0; i < count; i++)
        start[labels[i] + 2]++;
    for (int c = 0; c < classes; c++)
        start[c + 2] += start[c + 1];
    for (int i = 0; i < count; i++) /* moves start[c + 1] from the class's start to its end */
        examples[start[labels[i] + 1]++] = i;
    return (ClassGroups){classes, start, examples};
}

void class_groups_free(ClassGroups *groups) {
    free(groups->start);
    free(groups->examples);
}

static void append_number(Strings *names) {
    char number[16];
    snprintf(number, sizeof number, "%d", names->count);
    strings_append(names, number);
}

/* Looks at `likely` first, which spares the search when two lists are alike. */
static int find_name(const Strings *names, const char *name, int likely) {
    for (int i = 0; i < names->count; i++)
        if (strcmp(names->items[(likely + i) % names->count], name) == 0)
            return (likely + i) % names->count;
    return -1;
}

static bool only_numbered(const Strings *names) {
    Strings numbers = {0};
    bool same = true;
    for (int i = 0; i < names->count && same; i++) {
        append_number(&numbers);
        same = strcmp(numbers.items[i], names->items[i]) == 0;
    }
    strings_free(&numbers);
    return same;
}

/* Renumbers the labels, which index `names`, to index `known`. If some class is not known, changes
 * nothing and returns its first example; else −1. */
static int renumber(Source *source, const Strings *names, const Strings *known, int *matches) {
    int *numbers = allocate(names->count, sizeof *numbers), unknown = -1;
    *matches = 0;
    for (int c = 0; c < names->count; c++) {
        numbers[c] = find_name(known, names->items[c], c);
        *matches += numbers[c] >= 0;
    }
    for (int i = source->count - 1; i >= 0; i--)
        if (numbers[source->labels[i]] < 0)
            unknown = i;
    for (int i = 0; i < source->count && unknown < 0; i++)
        source->labels[i] = numbers[source->labels[i]];
    free(numbers);
    return unknown;
}

static Status match_names(Source *source, const Strings *known, Error *error) {
    const Strings *names = &source->class_names;
    int matches, unknown = renumber(source, names, known, &matches);
    if (unknown < 0)
        return STATUS_OK;
    if (matches == 0 && names->count == known->count && only_numbered(known)) {
        notice("the model's classes have no names, so those of %s count from 0 in order",
               source->path);
        return STATUS_OK;
    }
    error_set(error,
              "its class \"%s\" is not one of the model's %d (\"%s\" to \"%s\"); rename or remove "
              "that class",
              names->items[source->labels[unknown]], known->count, known->items[0],
              known->items[known->count - 1]);
    return source_blame(source, unknown, error);
}

/* A list's labels 1, 2 and 10 mean the classes of those names, if the model has them all. */
static void match_numbers(Source *source, const Strings *known) {
    Strings names = {0};
    int matches, classes = count_classes(source->labels, source->count);
    while (names.count < classes)
        append_number(&names);
    renumber(source, &names, known, &matches);
    strings_free(&names);
}

static void settle_classes(Data *data, const Source *source, const DataRequest *request) {
    const Strings *names =
        request->class_names.count ? &request->class_names : &source->class_names;
    data->classes = request->classes ? request->classes
                    : names->count   ? names->count
                                     : count_classes(source->labels, source->count);
    for (int c = 0; c < data->classes; c++)
        if (c < names->count)
            strings_append(&data->class_names, names->items[c]);
        else
            append_number(&data->class_names);
}

Status classes_match(Data *data, Source *source, const DataRequest *request, Error *error) {
    bool known = data->classes || request->class_names.count;
    if (!data->classes)
        settle_classes(data, source, request);
    if (known && source->class_names.count)
        TRY(match_names(source, &data->class_names, error));
    else if (known && source->files.count)
        match_numbers(source, &data->class_names);
    for (int i = 0; i < source->count; i++)
        if (source->labels[i] >= data->classes) {
            error_set(error,
                      "its label is %d, but the model's %d classes count from 0; mend the label "
                      "or raise model.classes",
                      source->labels[i], data->classes);
            return source_blame(source, i, error);
        }
    return STATUS_OK;
}
