#include "data/classes.h"

#include "core/log.h"
#include "core/memory.h"
#include "data/class_groups.h"
#include "data/class_names.h"
#include "io/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double MOSTLY = 0.8;
enum { NAMES_SHOWN = 12 };

/* A source's different labels, and the class that each is taken for. */
typedef struct {
    Source *source;
    Strings texts; /* which source->labels index */
    int *uses;     /* [texts.count] */
    int *classes;  /* [texts.count] */
} Labels;

static void append_all(Strings *to, const Strings *from) {
    for (int i = 0; i < from->count; i++)
        strings_append(to, from->items[i]);
}

static bool same_names(const Strings *a, const Strings *b, int count) {
    for (int i = 0; i < count; i++)
        if (i >= a->count || i >= b->count || strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return true;
}

static Labels labels_create(Source *source) {
    Labels labels = {.source = source};
    append_all(&labels.texts, &source->class_names);
    class_names_pad(&labels.texts, count_classes(source->labels, source->count));
    labels.uses = allocate(labels.texts.count, sizeof(int));
    labels.classes = allocate(labels.texts.count, sizeof(int));
    for (int i = 0; i < source->count; i++)
        labels.uses[source->labels[i]]++;
    return labels;
}

/* Puts the first example with this label before the message. */
static Status blame_label(const Labels *labels, int text, Error *error) {
    int example = 0;
    while (labels->source->labels[example] != text)
        example++;
    return source_blame(labels->source, example, error);
}

/* The first label in use that has no class, or −1. */
static int first_unmatched(const Labels *labels) {
    for (int t = 0; t < labels->texts.count; t++)
        if (labels->uses[t] && labels->classes[t] < 0)
            return t;
    return -1;
}

static int index_in(const char *text) {
    double number;
    bool is_index = label_number(text, &number) && number >= 0 && number < MAX_LABELS &&
                    number == floor(number);
    return is_index ? (int)number : -1;
}

bool labels_are_numbers(const Source *source) {
    double number;
    for (int t = 0; t < source->class_names.count; t++)
        if (!source->typed_labels || !label_number(source->class_names.items[t], &number))
            return false;
    return true;
}

/* These four each try one reading of the labels. */

static void read_in_order(Labels *labels) {
    for (int t = 0; t < labels->texts.count; t++)
        labels->classes[t] = t;
}

static bool read_as_indices(Labels *labels) {
    for (int t = 0; t < labels->texts.count; t++)
        labels->classes[t] = index_in(labels->texts.items[t]);
    return first_unmatched(labels) < 0;
}

static bool read_as_names(Labels *labels, const Strings *names) {
    NameIndex index = name_index_create(names);
    for (int t = 0; t < labels->texts.count; t++)
        labels->classes[t] = name_index_find(&index, labels->texts.items[t]);
    name_index_free(&index);
    return first_unmatched(labels) < 0;
}

/* pandas writes the label 3 as "3.0". */
static bool read_as_respelt_numbers(Labels *labels, const Strings *names) {
    NameIndex index = name_index_create(names);
    for (int t = 0; t < labels->texts.count; t++) {
        double number = NAN;
        char name[32];
        label_number(labels->texts.items[t], &number);
        snprintf(name, sizeof name, "%.15g", number);
        labels->classes[t] = name_index_find(&index, name);
    }
    name_index_free(&index);
    return first_unmatched(labels) < 0;
}

static int compare_caseless(const void *a, const void *b) {
    return strcasecmp(*(char *const *)a, *(char *const *)b);
}

/* A slip of the hand makes a class of its own, which shows as a twin or as a class of one. */
static void notice_slips(const Labels *labels) {
    int count = labels->texts.count;
    char **sorted = allocate(count, sizeof *sorted);
    const char *twin = NULL, *single = NULL;
    memcpy(sorted, labels->texts.items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_caseless);
    for (int t = 0; t < count; t++) {
        twin = t && strcasecmp(sorted[t - 1], sorted[t]) == 0 ? sorted[t] : twin;
        single = labels->uses[t] == 1 ? labels->texts.items[t] : single;
    }
    if (twin || single)
        notice("%s: the label \"%s\" %s; check its spelling", labels->source->path,
               twin ? twin : single,
               twin ? "differs from another class's only in letter case" : "has only one image");
    free(sorted);
}

/* A word among numbers is more likely "n/a" or "#REF!" than a class. */
static Status check_typed_words(const Labels *labels, Error *error) {
    int numbers = 0, word = 0;
    for (int t = 0; t < labels->texts.count; t++)
        if (label_number(labels->texts.items[t], &(double){0}))
            numbers += labels->uses[t];
        else
            word = t;
    if (numbers < MOSTLY * labels->source->count) {
        notice_slips(labels);
        return STATUS_OK;
    }
    error_set(error,
              "its label is \"%s\" in %s, where most are numbers; mend it, or list the "
              "classes in data.classes",
              labels->texts.items[word], labels->source->path);
    return blame_label(labels, word, error);
}

static Status refuse_number(const Labels *labels, Error *error) {
    int text = first_unmatched(labels);
    error_set(error,
              "its label is %s in %s; labels must be whole numbers from 0 to %d, or names "
              "that data.classes lists",
              labels->texts.items[text], labels->source->path, MAX_LABELS - 1);
    return blame_label(labels, text, error);
}

/* The classes that a source makes by itself: its numbers from 0 on, or its names. */
static Status derive_classes(Labels *labels, Strings *names, Error *error) {
    Source *source = labels->source;
    if (labels_are_numbers(source)) {
        if (!read_as_indices(labels))
            return refuse_number(labels, error);
        class_names_pad(names, count_classes(labels->classes, labels->texts.count));
        return STATUS_OK;
    }
    if (source->typed_labels)
        TRY(check_typed_words(labels, error));
    NameIndex index = name_index_create(&labels->texts);
    for (int t = 0; t < labels->texts.count; t++)
        if (source->config->as_version_0_1 || !name_index_is_respelling(&index, t))
            strings_append(names, labels->texts.items[t]);
    name_index_free(&index);
    read_in_order(labels);
    source->numbered_otherwise_by_0_1 |= names->count < labels->texts.count;
    if (names->count < labels->texts.count)
        read_as_names(labels, names);
    return STATUS_OK;
}

static void check_initial_classes(const Strings *names, const KnownClasses *initial) {
    if (initial->names.count != names->count || class_names_are_indices(&initial->names))
        return;
    NameIndex index = name_index_create(&initial->names);
    bool keep_their_meaning = true;
    for (int c = 0; c < names->count; c++)
        keep_their_meaning &= strcmp(names->items[c], initial->names.items[c]) == 0 ||
                              name_index_find(&index, names->items[c]) == c;
    name_index_free(&index);
    char *was = class_names_text(&initial->names, NAMES_SHOWN),
         *is = class_names_text(names, NAMES_SHOWN);
    if (!keep_their_meaning)
        warning("the classifier of model.init was trained for the classes %s, and its outputs now "
                "stand for %s; start it afresh with 'model.reset=[fc]'",
                was, is);
    free(was);
    free(is);
}

/* With the classifier of model.init kept, its outputs should keep their meaning. */
static void follow_initial_classes(Labels *labels, Strings *names, DataConfig *config,
                                   const KnownClasses *known) {
    const Strings *initial = &known->names;
    if (initial->count != names->count || same_names(names, initial, names->count))
        return;
    Labels trial = *labels;
    trial.classes = allocate(labels->texts.count, sizeof(int));
    bool are_numbers = labels_are_numbers(labels->source);
    bool matches =
        read_as_names(&trial, initial) || (are_numbers && read_as_respelt_numbers(&trial, initial));
    if (matches && class_names_fit_config(initial)) {
        memcpy(labels->classes, trial.classes, labels->texts.count * sizeof(int));
        strings_free(names);
        append_all(names, initial);
        append_all(&config->classes, initial);
    } else if (matches || !are_numbers) {
        check_initial_classes(names, known);
    }
    free(trial.classes);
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
        return read_as_names(labels, names);
    /* Version 0.1 took an array's numbers for indices, and "01" in a list for 1. */
    bool matches = (!source->config->as_version_0_1 && read_as_names(labels, names)) ||
                   (source->typed_labels && read_as_respelt_numbers(labels, names));
    source->numbered_otherwise_by_0_1 |= matches && !class_names_are_indices(names);
    return matches;
}

/* `guessed`: the names are only indices, since the weights had none. */
static Status match_classes(Labels *labels, const Strings *names, bool guessed, Error *error) {
    const Source *source = labels->source;
    const Strings *texts = &labels->texts;
    bool is_named = !labels_are_numbers(source);
    if (is_named && texts->count == names->count && same_names(texts, names, names->count)) {
        read_in_order(labels); /* which also tells two classes of one name apart */
        return STATUS_OK;
    }
    if (names_match(labels, names)) {
        if (guessed && is_named && names->count > 10) /* from 10 on, text sorts unlike numbers */
            warn_of_two_orders(labels, names);
        return STATUS_OK;
    }
    read_as_names(labels, names);
    int unmatched = first_unmatched(labels), matches = 0, moved = -1;
    for (int t = 0; t < texts->count; t++) {
        if (labels->uses[t] && labels->classes[t] == NAME_TWICE) {
            error_set(error,
                      "the model has two classes called \"%s\"; give them different names "
                      "in data.classes, or label the images by number",
                      texts->items[t]);
            return blame_label(labels, t, error);
        }
        matches += labels->classes[t] >= 0;
        if (labels->uses[t] && labels->classes[t] >= 0 &&
            labels->classes[t] != index_in(texts->items[t]))
            moved = t;
    }
    if (is_named && !matches && texts->count == names->count && class_names_are_indices(names) &&
        !source->config->classes.count) {
        notice("the model's classes have no names, so those of %s count from 0 in order; "
               "data.classes gives another order",
               source->path);
        read_in_order(labels);
        return STATUS_OK;
    }
    bool are_indices = read_as_indices(labels);
    if (are_indices &&
        (!is_named || count_classes(labels->classes, texts->count) <= names->count)) {
        if (moved >= 0 && unmatched >= 0)
            warning("the label %s in %s names none of the model's classes, so all its labels count "
                    "as indices, even %s, which does name one; check the labels and data.classes",
                    texts->items[unmatched], source->path, texts->items[moved]);
        return STATUS_OK;
    }
    if (!is_named)
        return refuse_number(labels, error);
    error_set(error,
              "its class \"%s\" is not one of the model's %d (\"%s\" to \"%s\"); rename or "
              "remove that class, or name the model's classes with data.classes",
              texts->items[unmatched], names->count, names->items[0],
              names->items[names->count - 1]);
    return blame_label(labels, unmatched, error);
}

KnownClasses known_classes(const Strings *names, uint32_t train_fingerprint) {
    return (KnownClasses){*names, !train_fingerprint && class_names_are_indices(names)};
}

Status classes_name_outputs(Strings *names, int count, const DataConfig *config, Error *error) {
    const Strings *given = &config->classes;
    if (given->count && given->count != count)
        return BAD_INPUT(error,
                         "data.classes has %d names, but the model has %d classes; give a "
                         "name for each, and nothing else",
                         given->count, count);
    if (given->count || names->count != count)
        strings_free(names);
    append_all(names, given);
    class_names_pad(names, count);
    return STATUS_OK;
}

static Status settle_and_match(Data *data, DataConfig *config, Labels *labels,
                               const DataRequest *request, Error *error) {
    Strings *names = &data->class_names;
    const KnownClasses *model = &request->model;
    if (!data->classes && (config->classes.count || model->names.count)) {
        append_all(names, &model->names);
        data->classes = request->classes        ? request->classes
                        : config->classes.count ? config->classes.count
                                                : names->count;
        TRY(classes_name_outputs(names, data->classes, config, error));
        check_initial_classes(names, &request->initial);
    }
    if (data->classes)
        return match_classes(labels, names, model->are_guessed && !config->classes.count, error);
    TRY(derive_classes(labels, names, error));
    data->classes = request->classes ? request->classes : names->count;
    while (names->count > data->classes)
        free(names->items[--names->count]);
    class_names_pad(names, data->classes);
    if (!request->initial.are_guessed)
        follow_initial_classes(labels, names, config, &request->initial);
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
    strings_free(&labels.texts);
    free(labels.uses);
    free(labels.classes);
    return status;
}
