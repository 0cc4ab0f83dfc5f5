#include "data/classes.h"

#include "core/log.h"
#include "core/memory.h"
#include "data/class_groups.h"
#include "data/class_names.h"
#include "data/initial_classes.h"
#include "io/text.h"

#include <stdlib.h>
#include <string.h>

enum { NAMES_SHOWN = 12 };

/* The classes that a source makes by itself: its numbers from 0 on, or its names. */
static Status derive_classes(Labels *labels, Strings *names, AuditPurpose purpose, Error *error) {
    Source *source = labels->source;
    bool are_numbers = labels_are_numbers(source);
    if (are_numbers && labels_read_as_indices(labels)) {
        class_names_pad(names, count_classes(labels->classes, labels->texts.count));
        return STATUS_OK;
    }
    Status status = are_numbers            ? labels_refuse_number(labels, error)
                    : source->typed_labels ? labels_check_words(labels, error)
                                           : STATUS_OK;
    if (status == STATUS_OK)
        labels_notice_slips(labels);
    else if (purpose == AUDIT_TO_PACK) /* they may still name a model's classes */
        warning("%s. The labels are packed as names", error->message);
    else
        return status;
    NameIndex index = name_index_create(&labels->texts);
    for (int t = 0; t < labels->texts.count; t++)
        if (source->config->as_version_0_1 || !name_index_is_respelling(&index, t))
            strings_append(names, labels->texts.items[t]);
    name_index_free(&index);
    labels_read_in_order(labels);
    source->numbered_otherwise_by_0_1 |= names->count < labels->texts.count;
    if (names->count < labels->texts.count)
        labels_read_as_names(labels, names);
    return STATUS_OK;
}

static void warn_of_two_orders(const Labels *labels, const Strings *names) {
    char *sorted = class_names_text(&labels->texts, NAMES_SHOWN);
    char *counted = class_names_text(names, NAMES_SHOWN);
    warning("the weights do not name their classes, so those of %s are taken in the order %s. A "
            "model that was trained on such folders has them in the order %s; give its order with "
            "data.classes=[…], or in a file with a name on each line",
            labels->source->path, counted, sorted);
    free(sorted);
    free(counted);
}

static bool names_match(Labels *labels, const Strings *names) {
    Source *source = labels->source;
    if (!labels_are_numbers(source))
        return labels_read_as_names(labels, names);
    /* Version 0.1 took an array's numbers for indices, and "01" in a list for 1. */
    bool matches = (!source->config->as_version_0_1 && labels_read_as_names(labels, names)) ||
                   (source->typed_labels && labels_read_as_respelt_numbers(labels, names));
    source->numbered_otherwise_by_0_1 |= matches && !class_names_are_indices(names);
    return matches;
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
        if (moved >= 0 && unmatched >= 0)
            warning("the label %s in %s names none of the model's classes, so all its labels count "
                    "as indices, even %s, which does name one; check the labels and data.classes",
                    texts->items[unmatched], source->path, texts->items[moved]);
        return STATUS_OK;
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

/* `guessed`: the names are only indices, since the weights had none. */
static Status match_classes(Labels *labels, Strings *names, bool guessed, Error *error) {
    bool is_named = !labels_are_numbers(labels->source);
    if (is_named && class_names_equal(&labels->texts, names)) {
        labels_read_in_order(labels); /* which also tells two classes of one name apart */
        return STATUS_OK;
    }
    if (!names_match(labels, names))
        return match_by_index(labels, names, error);
    if (guessed && is_named && names->count > 10) /* from 10 on, text sorts unlike numbers */
        warn_of_two_orders(labels, names);
    return STATUS_OK;
}

KnownClasses known_classes(const Strings *names, uint32_t train_fingerprint) {
    return (KnownClasses){*names,
                          .are_guessed = !train_fingerprint && class_names_are_indices(names)};
}

/* New names for the outputs are fine, but the same names in another order swap their meanings. */
static void warn_of_moved_names(const Strings *stored, const Strings *given) {
    if (stored->count != given->count || class_names_are_indices(stored))
        return;
    for (int c = 0; c < given->count; c++) {
        int was =
            strcmp(stored->items[c], given->items[c]) ? strings_find(stored, given->items[c]) : -1;
        if (was >= 0) {
            warning("the model's output %d is \"%s\", but data.classes gives that name to output "
                    "%d, \"%s\"; keep the model's order, or leave data.classes out",
                    was, given->items[c], c, stored->items[c]);
            return;
        }
    }
}

static Status name_outputs(Strings *names, int count, const Strings *given, Error *error) {
    if (given->count && given->count != count)
        return BAD_INPUT(error,
                         "data.classes has %d names, but the model has %d classes; give a "
                         "name for each, and nothing else",
                         given->count, count);
    warn_of_moved_names(names, given);
    if (given->count || names->count != count)
        strings_free(names);
    class_names_append(names, given);
    class_names_pad(names, count);
    return STATUS_OK;
}

Status classes_name_outputs(Strings *names, int count, const DataConfig *config, Error *error) {
    if (!config->segments)
        return name_outputs(names, count, &config->classes, error);
    ClassList list;
    Status status = class_list_parse(&list, &config->classes, error);
    if (status == STATUS_OK)
        status = name_outputs(names, count, &list.names, error);
    class_list_free(&list);
    return status;
}

static Status settle_and_match(Data *data, DataConfig *config, Labels *labels,
                               const DataRequest *request, Error *error) {
    Strings *names = &data->class_names;
    const KnownClasses *model = &request->model;
    if (!data->classes && (config->classes.count || model->names.count)) {
        class_names_append(names, &model->names);
        data->classes = request->classes        ? request->classes
                        : config->classes.count ? config->classes.count
                                                : names->count;
        TRY(classes_name_outputs(names, data->classes, config, error));
        initial_classes_check(names, &request->initial);
    }
    if (data->classes)
        return match_classes(labels, names, model->are_guessed && !config->classes.count, error);
    TRY(derive_classes(labels, names, request->audit, error));
    data->classes = request->classes ? request->classes : names->count;
    while (names->count > data->classes)
        free(names->items[--names->count]);
    class_names_pad(names, data->classes);
    initial_classes_follow(labels, names, config, &request->initial);
    return STATUS_OK;
}

Status classes_match(Data *data, DataConfig *config, Source *source, const DataRequest *request,
                     Error *error) {
    Labels labels = labels_create(source);
    Status status = settle_and_match(data, config, &labels, request, error);
    for (int i = 0; i < source->count && status == STATUS_OK; i++) {
        int label = source->labels[i] = labels.classes[source->labels[i]];
        if (label >= 0 && label < data->classes)
            continue;
        error_set(error,
                  "its label is %d, but the model's %d classes count from 0; mend the label, "
                  "raise model.classes, or list the classes in data.classes",
                  label, data->classes);
        status = source_blame(source, i, error);
    }
    labels_free(&labels);
    return status;
}
