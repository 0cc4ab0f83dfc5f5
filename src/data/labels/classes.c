#include "data/labels/classes.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/labels/class_groups.h"
#include "data/labels/class_names.h"
#include "data/labels/initial_classes.h"

#include <stdlib.h>
#include <string.h>

enum { NAMES_SHOWN = 12 };

/* The classes that a source makes by itself: its numbers from 0 on, or its names. */
static Status derive_classes(Labels *labels, Strings *names, Error *error) {
    Source *source = labels->source;
    bool are_numbers = labels_are_numbers(source);
    if (are_numbers && !labels_read_as_indices(labels))
        return labels_refuse_number(labels, error);
    TRY(labels_check_slips(labels, error));
    if (are_numbers) {
        class_names_pad(names, count_classes(labels->classes, labels->texts.count));
        return STATUS_OK;
    }
    NameIndex index = name_index_create(&labels->texts);
    for (int t = 0; t < labels->texts.count; t++)
        if (source->config->as_version_0_1 || !name_index_is_respelling(&index, t))
            strings_append(names, labels->texts.items[t]);
    name_index_free(&index);
    labels_read_in_order(labels);
    if (names->count < labels->texts.count)
        labels_read_as_names(labels, names);
    return STATUS_OK;
}

static Status refuse_two_orders(const Labels *labels, const Strings *names, Error *error) {
    return BAD_INPUT(
        error,
        "the weights do not name their classes, and those of %s may be in the order %s, or in "
        "the order %s of a model that was trained on such folders; give the order with "
        "data.classes=[…], or in a file with a name on each line",
        labels->source->path, class_names_text(names, NAMES_SHOWN),
        class_names_text(&labels->texts, NAMES_SHOWN));
}

static bool names_match(Labels *labels, const Strings *names) {
    Source *source = labels->source;
    if (!labels_are_numbers(source))
        return labels_read_as_names(labels, names);
    /* Version 0.1 took an array's numbers for indices, and "01" in a list for 1. */
    return (!source->config->as_version_0_1 && labels_read_as_names(labels, names)) ||
           (source->typed_labels && labels_read_as_respelt_numbers(labels, names));
}

/* A label may not use a name that the model has twice, such as ImageNet's "crane". */
static Status refuse_double_names(const Labels *labels, Error *error) {
    for (int t = 0; t < labels->texts.count; t++)
        if (labels->uses[t] && labels->classes[t] == NAME_TWICE) {
            error_set(error,
                      "the model has two classes called \"%s\"; give them different names "
                      "in data.classes, or label the images by number",
                      labels->texts.items[t]);
            return labels_blame(labels, t, error);
        }
    return STATUS_OK;
}

static int compare_by_number(const void *a, const void *b) {
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* For labels of which at least one names no class. */
static Status match_by_index(Labels *labels, Strings *names, Error *error) {
    const Source *source = labels->source;
    const Strings *texts = &labels->texts;
    bool is_named = !labels_are_numbers(source);
    labels_read_as_names(labels, names);
    TRY(refuse_double_names(labels, error));
    int unmatched = labels_first_unmatched(labels), matches = 0;
    int moved = -1; /* a text that names one class and is the index of another */
    for (int t = 0; t < texts->count; t++) {
        int class = labels->classes[t];
        matches += class >= 0;
        if (labels->uses[t] && class >= 0 && class != label_index(texts->items[t]))
            moved = t;
    }
    if (is_named && !matches && texts->count == names->count && class_names_are_indices(names) &&
        !source->config->classes.count) {
        if (class_names_sort_in_two_ways(texts) && !source_is_as_stored(source)) {
            SCOPED(strings_free) Strings by_number = {0};
            class_names_append(&by_number, texts);
            qsort(by_number.items, by_number.count, sizeof(char *), compare_by_number);
            return refuse_two_orders(labels, &by_number, error);
        }
        notice("the model's classes have no names, so those of %s count from 0 in order; "
               "data.classes gives another order",
               source->path);
        labels_read_in_order(labels);
        if (!source->validation) { /* so that the validation set is matched by name */
            strings_free(names);
            class_names_append(names, texts);
        }
        return STATUS_OK;
    }
    bool are_indices = labels_read_as_indices(labels);
    if (are_indices &&
        (!is_named || count_classes(labels->classes, texts->count) <= names->count)) {
        if (moved < 0 || unmatched < 0 || source_is_as_stored(source))
            return STATUS_OK;
        error_set(
            error,
            "its label %s in %s names none of the model's classes, though the label %s does; "
            "mend it, or if all the labels count from 0, number the classes so in data.classes",
            texts->items[unmatched], source->path, texts->items[moved]);
        return labels_blame(labels, unmatched, error);
    }
    if (!is_named)
        return labels_refuse_number(labels, error);
    error_set(error,
              "its class \"%s\" is not one of the model's %d (\"%s\" to \"%s\"); rename or "
              "remove that class, or name the model's classes with data.classes",
              texts->items[unmatched], names->count, names->items[0],
              names->items[names->count - 1]);
    return labels_blame(labels, unmatched, error);
}

static Status match_by_value(Labels *labels, const Data *data, Error *error) {
    if (labels_read_as_values(labels, &data->class_values))
        return STATUS_OK;
    int text = labels_first_unmatched(labels);
    error_set(error,
              "its label \"%s\" in %s is neither the name nor the id of a class, as those go from "
              "%g to %g; mend it or data.classes",
              labels->texts.items[text], labels->source->path, data->class_values.values[0],
              data->class_values.values[data->class_values.count - 1]);
    return labels_blame(labels, text, error);
}

/* `guessed`: the names are only indices, since the weights had none. */
static Status match_classes(Labels *labels, Data *data, bool guessed, Error *error) {
    Strings *names = &data->class_names;
    bool is_named = !labels_are_numbers(labels->source);
    if (is_named && class_names_equal(&labels->texts, names)) {
        labels_read_in_order(labels); /* which also tells two classes of one name apart */
        return STATUS_OK;
    }
    if (!names_match(labels, names))
        return data->class_values.count ? match_by_value(labels, data, error)
                                        : match_by_index(labels, names, error);
    /* From 10 on, text sorts unlike numbers. */
    if (guessed && is_named && names->count > 10 && !source_is_as_stored(labels->source))
        return refuse_two_orders(labels, names, error);
    return STATUS_OK;
}

KnownClasses known_classes(const Strings *names, uint32_t train_fingerprint) {
    return (KnownClasses){.names = *names,
                          .are_guessed = !train_fingerprint && class_names_are_indices(names)};
}

/* New names for the outputs are fine, but the same names in another order swap their meanings. */
static Status refuse_moved_names(const Strings *stored, const Strings *given, Error *error) {
    if (stored->count != given->count || class_names_are_indices(stored))
        return STATUS_OK;
    for (int c = 0; c < given->count; c++) {
        int was =
            strcmp(stored->items[c], given->items[c]) ? strings_find(stored, given->items[c]) : -1;
        if (was >= 0)
            return BAD_INPUT(
                error,
                "the model's output %d is \"%s\", but data.classes gives that name to "
                "output %d, \"%s\"; keep the model's order or leave data.classes out. "
                "If the model's names are wrong, give the right ones to `cohort import`",
                was, given->items[c], c, stored->items[c]);
    }
    return STATUS_OK;
}

static Status name_outputs(Strings *names, int count, const Strings *given,
                           const DataConfig *config, Error *error) {
    if (given->count && given->count != count)
        return BAD_INPUT(error,
                         "data.classes has %d names, but the model has %d classes; give a "
                         "name for each, and nothing else",
                         given->count, count);
    if (config->anew.classes)
        TRY(refuse_moved_names(names, given, error));
    if (given->count || names->count != count)
        strings_free(names);
    class_names_append(names, given);
    class_names_pad(names, count);
    return STATUS_OK;
}

/* Names such as "0 cat" look like a table's rows. They `are_plain` if the classes are so called. */
static Status read_list(ClassList *list, const DataConfig *config, bool are_plain, Error *error) {
    if (!are_plain)
        return class_list_read(list, config, config->segments, error);
    class_names_append(&list->names, &config->classes);
    return STATUS_OK;
}

Status classes_name_outputs(Strings *names, int count, const DataConfig *config, Error *error) {
    SCOPED(class_list_free) ClassList list = {0};
    TRY(read_list(&list, config, class_names_equal(names, &config->classes), error));
    return name_outputs(names, count, &list.names, config, error);
}

void classes_take_values(Data *data, const Numbers *values) {
    bool are_indices = true;
    for (int c = 0; c < values->count; c++)
        are_indices &= values->values[c] == c;
    for (int c = 0; c < values->count && values->count == data->classes && !are_indices; c++)
        numbers_append(&data->class_values, values->values[c]);
}

bool classes_may_count_from_1(const Data *data, const ClassList *list, const KnownClasses *model) {
    return list->names.count && !list->ids.count && !list->colours.count &&
           !data->class_values.count && (!model->names.count || data->config->anew.classes);
}

void classes_count_from_1(Data *data) {
    for (int c = 0; c < data->classes; c++)
        numbers_append(&data->class_values, c + 1);
    notice("the labels go up to %d and none is 0, so the names in data.classes count from 1",
           data->classes);
}

/* Labels count from 1 if none is 0 and the highest is the number of names. */
static bool labels_count_from_1(Labels *labels, const Strings *names) {
    if (!labels_are_numbers(labels->source) || names_match(labels, names) ||
        !labels_read_as_indices(labels))
        return false;
    int highest = 0;
    for (int t = 0; t < labels->texts.count; t++)
        if (labels->uses[t] && (labels->classes[t] == 0 || label_index(names->items[0]) >= 0))
            return false;
        else if (labels->uses[t])
            highest = max_int(highest, labels->classes[t]);
    return highest == names->count;
}

/* From data.classes and the trained model, at least one of which there is. */
static Status settle_given(Data *data, Labels *labels, const DataRequest *request, Error *error) {
    const DataConfig *config = data->config;
    const KnownClasses *model = &request->model;
    Strings *names = &data->class_names;
    class_names_append(names, &model->names);
    bool are_plain =
        class_names_equal(names, &config->classes) ||
        (!labels_are_numbers(labels->source) && labels_read_as_names(labels, &config->classes));
    SCOPED(class_list_free) ClassList list = {0};
    TRY(read_list(&list, config, are_plain, error));
    data->classes = request->classes   ? request->classes
                    : list.names.count ? list.names.count
                                       : names->count;
    TRY(name_outputs(names, data->classes, &list.names, config, error));
    classes_take_values(data, list.ids.count ? &list.ids : &model->values);
    if (classes_may_count_from_1(data, &list, model) && labels_count_from_1(labels, names))
        classes_count_from_1(data);
    return STATUS_OK;
}

static Status settle_and_match(Data *data, DataConfig *config, Labels *labels,
                               const DataRequest *request, Error *error) {
    Strings *names = &data->class_names;
    const KnownClasses *model = &request->model;
    if (!data->classes && (config->classes.count || model->names.count))
        TRY(settle_given(data, labels, request, error));
    if (data->classes)
        return match_classes(labels, data, model->are_guessed && !config->classes.count, error);
    TRY(derive_classes(labels, names, error));
    data->classes = request->classes ? request->classes : names->count;
    while (names->count > data->classes)
        free(names->items[--names->count]);
    class_names_pad(names, data->classes);
    initial_classes_follow(labels, names, config, &request->initial);
    return STATUS_OK;
}

Status classes_match(Data *data, DataConfig *config, Source *source, const DataRequest *request,
                     Error *error) {
    SCOPED(labels_free) Labels labels = labels_create(source);
    TRY(settle_and_match(data, config, &labels, request, error));
    for (int i = 0; i < source->count; i++) {
        int label = source->labels[i] = labels.classes[source->labels[i]];
        if (label >= 0 && label < data->classes)
            continue;
        error_set(error,
                  "its label is %d, but the model's %d classes count from 0; mend the label, "
                  "raise model.classes, or list the classes in data.classes",
                  label, data->classes);
        return source_blame(source, i, error);
    }
    return STATUS_OK;
}
