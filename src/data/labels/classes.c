#include "data/labels/classes.h"

#include "data/labels/class_groups.h"
#include "data/labels/class_names.h"

#include <math.h>

enum { NAMES_SHOWN = 12 };

Labels labels_create(Source *source, Strings texts) {
    return (Labels){source,
                    texts,
                    labels_are_numbers(source),
                    .unmatched = -1,
                    .uses = arena_allocate(texts.count, sizeof(int)),
                    .examples = arena_allocate(texts.count, sizeof(int)),
                    .classes = arena_allocate(texts.count, sizeof(int))};
}

int label_index(const char *text) {
    double number = label_whole_number(text);
    return number >= 0 && number < MAX_LABELS ? (int)number : -1;
}

bool labels_are_numbers(const Source *source) {
    for (int t = 0; t < source->class_names.count; t++)
        if (!source->typed_labels || !label_number(source->class_names.items[t], &(double){0}))
            return false;
    return true;
}

typedef enum { IN_ORDER, AS_INDICES, AS_VALUES, AS_NAMES } Reading;

/* Fills in the labels' classes, and says whether every label in use has found one. */
static bool read_labels(Labels *labels, Reading reading, const Strings *names,
                        const Numbers *values) {
    json_auto_t *index = names ? name_index_create(names) : NULL;
    /* Version 0.1 took an array's numbers for indices, and "01" in a list for 1. */
    bool are_texts = !labels->are_numbers || !labels->source->config->as_version_0_1;
    labels->unmatched = -1;
    for (int t = labels->texts.count - 1; t >= 0; t--) {
        char *text = labels->texts.items[t], respelt[32];
        double parsed, number = label_number(text, &parsed) ? parsed : NAN;
        int class = reading == IN_ORDER     ? t
                    : reading == AS_INDICES ? label_index(text)
                    : reading == AS_VALUES  ? numbers_find(values, number)
                    : are_texts             ? name_index_find(index, text)
                                            : NAME_UNKNOWN;
        snprintf(respelt, sizeof respelt, "%.15g", number); /* pandas writes "3" as "3.0" */
        if (names && class == NAME_UNKNOWN && labels->are_numbers && labels->source->typed_labels)
            class = name_index_find(index, respelt);
        labels->classes[t] = class;
        labels->unmatched = labels->uses[t] && class < 0 ? t : labels->unmatched;
    }
    return labels->unmatched < 0;
}

static Status refuse_number(const Labels *labels, Error *error) {
    return BAD_LABEL(labels, labels->unmatched, error,
                     "its label is %s in %s; labels must be whole numbers from 0 to %d, or names "
                     "that data.classes lists. To predict a number, set model.task=regress",
                     labels->texts.items[labels->unmatched], labels->source->path, MAX_LABELS - 1);
}

/* The classes that a source makes by itself: its numbers from 0 on, or its names. */
static Status derive_classes(Labels *labels, Strings *names, Error *error) {
    const Strings *texts = &labels->texts;
    if (!read_labels(labels, labels->are_numbers ? AS_INDICES : IN_ORDER, NULL, NULL))
        return refuse_number(labels, error);
    TRY(labels_check_slips(labels, error));
    if (labels->are_numbers) {
        class_names_pad(names, count_classes(labels->classes, texts->count));
        return STATUS_OK;
    }
    /* Of a name's Unicode forms, only the one that the composed form finds is a class. */
    json_auto_t *index = name_index_create(texts);
    for (int t = 0; t < texts->count; t++) {
        int preferred =
            name_index_find(index, arena_keep(unicode_normalised(texts->items[t], true)));
        if (labels->source->config->as_version_0_1 || preferred < 0 ||
            strcmp(texts->items[preferred], texts->items[t]) == 0)
            strings_append(names, texts->items[t]);
    }
    if (names->count < texts->count)
        read_labels(labels, AS_NAMES, names, NULL);
    return STATUS_OK;
}

static Status refuse_two_orders(Labels *labels, Error *error) {
    const char *by_text = class_names_text(&labels->texts, NAMES_SHOWN);
    qsort(labels->texts.items, labels->texts.count, sizeof(char *), compare_by_number);
    return BAD_INPUT(error,
                     "the weights do not name their classes, and those of %s may be in the order "
                     "%s, or in the order %s of a model that was trained on such folders; give the "
                     "order with data.classes=[…], or in a file with a name on each line",
                     labels->source->path, class_names_text(&labels->texts, NAMES_SHOWN), by_text);
}

/* For named labels, and a model with as many classes that have only indices for names. */
static Status match_in_order(Labels *labels, Strings *names, Error *error) {
    const Source *source = labels->source;
    if (class_names_sort_in_two_ways(&labels->texts) && !source_is_as_stored(source))
        return refuse_two_orders(labels, error);
    notice("the model's classes have no names, so those of %s count from 0 in order; "
           "data.classes gives another order",
           source->path);
    read_labels(labels, IN_ORDER, NULL, NULL);
    if (!source->validation) /* so that the validation set is matched by name */
        class_names_set(names, &labels->texts);
    return STATUS_OK;
}

/* For labels that were read as names, of which at least one has found no class. */
static Status match_by_index(Labels *labels, Strings *names, Error *error) {
    const Source *source = labels->source;
    char *const *texts = labels->texts.items;
    int count = labels->texts.count, unmatched = labels->unmatched, matches = 0;
    int moved = -1; /* a text that names one class and is the index of another */
    for (int t = 0; t < count; t++) {
        int class = labels->classes[t];
        if (labels->uses[t] && class == NAME_TWICE) /* such as ImageNet's "crane" */
            return BAD_LABEL(labels, t, error,
                             "the model has two classes called \"%s\"; give them different names "
                             "in data.classes, or label the images by number",
                             texts[t]);
        matches += class >= 0;
        moved = labels->uses[t] && class >= 0 && class != label_index(texts[t]) ? t : moved;
    }
    if (!labels->are_numbers && !matches && count == names->count &&
        class_names_are_indices(names) && !source->config->classes.count)
        return match_in_order(labels, names, error);
    bool are_indices = read_labels(labels, AS_INDICES, NULL, NULL);
    if (labels->are_numbers && !are_indices)
        return refuse_number(labels, error);
    if (!labels->are_numbers &&
        (!are_indices || count_classes(labels->classes, count) > names->count))
        return BAD_LABEL(
            labels, unmatched, error,
            "its class \"%s\" is not one of the model's %d (\"%s\" to \"%s\"); rename or "
            "remove that class, or name the model's classes with data.classes",
            texts[unmatched], names->count, names->items[0], names->items[names->count - 1]);
    if (moved < 0 || unmatched < 0 || source_is_as_stored(source))
        return STATUS_OK;
    return BAD_LABEL(
        labels, unmatched, error,
        "its label %s in %s names none of the model's classes, though the label %s does; "
        "mend it, or if all the labels count from 0, number the classes so in data.classes",
        texts[unmatched], source->path, texts[moved]);
}

/* `guessed`: the names are only indices, since the weights had none. */
static Status match_classes(Labels *labels, Data *data, bool guessed, Error *error) {
    Strings *names = &data->class_names;
    const Numbers *values = &data->class_values;
    /* The order also tells two classes of one name apart. */
    if (!labels->are_numbers && class_names_equal(&labels->texts, names) &&
        read_labels(labels, IN_ORDER, NULL, NULL))
        return STATUS_OK;
    if (read_labels(labels, AS_NAMES, names, NULL)) /* from 10 on, text sorts unlike numbers */
        return guessed && !labels->are_numbers && names->count > 10 &&
                       !source_is_as_stored(labels->source)
                   ? refuse_two_orders(labels, error)
                   : STATUS_OK;
    if (!values->count)
        return match_by_index(labels, names, error);
    if (read_labels(labels, AS_VALUES, NULL, values))
        return STATUS_OK;
    return BAD_LABEL(
        labels, labels->unmatched, error,
        "its label \"%s\" in %s is neither the name nor the id of a class, as those go from "
        "%g to %g; mend it or data.classes",
        labels->texts.items[labels->unmatched], labels->source->path, values->values[0],
        values->values[values->count - 1]);
}

KnownClasses known_classes(const Strings *names, uint32_t train_fingerprint) {
    return (KnownClasses){.names = *names,
                          .are_guessed = !train_fingerprint && class_names_are_indices(names)};
}

static Status name_outputs(Strings *names, int count, const Strings *given,
                           const DataConfig *config, Error *error) {
    if (given->count && given->count != count)
        return BAD_INPUT(error,
                         "data.classes has %d names, but the model has %d classes; give a "
                         "name for each, and nothing else",
                         given->count, count);
    /* New names are fine, but the same names in another order swap the outputs' meanings. */
    bool renames =
        config->anew.classes && names->count == given->count && !class_names_are_indices(names);
    for (int c = 0; renames && c < given->count; c++) {
        int was =
            strcmp(names->items[c], given->items[c]) ? strings_find(names, given->items[c]) : -1;
        if (was >= 0)
            return BAD_INPUT(
                error,
                "the model's output %d is \"%s\", but data.classes gives that name to "
                "output %d, \"%s\"; keep the model's order or leave data.classes out. "
                "If the model's names are wrong, give the right ones to `cohort import`",
                was, given->items[c], c, names->items[c]);
    }
    if (given->count || names->count != count)
        class_names_set(names, given);
    class_names_pad(names, count);
    return STATUS_OK;
}

Status classes_name_outputs(Strings *names, int count, const DataConfig *config, Error *error) {
    /* Names such as "0 cat" look like a table's rows, but are none if the classes are so called. */
    ClassList list = {.names = config->classes};
    if (!class_names_equal(names, &config->classes))
        TRY(class_list_read(&list, config, config->segments, error));
    return name_outputs(names, count, &list.names, config, error);
}

void classes_take_values(Data *data, const Numbers *values) {
    bool are_indices = true;
    for (int c = 0; c < values->count; c++)
        are_indices &= values->values[c] == c;
    for (int c = 0; c < values->count && values->count == data->classes && !are_indices; c++)
        numbers_append(&data->class_values, values->values[c]);
}

void classes_take_ids(Data *data, const ClassList *list, const KnownClasses *model, int highest) {
    classes_take_values(data, list->ids.count ? &list->ids : &model->values);
    bool are_bare = list->names.count && !list->ids.count && !list->colours.count &&
                    label_index(data->class_names.items[0]) < 0;
    bool are_settled =
        data->class_values.count || (model->names.count && !data->config->anew.classes);
    if (!are_bare || are_settled || highest != data->classes)
        return;
    for (int c = 0; c < data->classes; c++)
        numbers_append(&data->class_values, c + 1);
    notice("the labels go up to %d and none is 0, so the names in data.classes count from 1",
           highest);
}

/* From data.classes and the trained model, at least one of which there is. */
static Status settle_given(Data *data, Labels *labels, const DataRequest *request, Error *error) {
    const DataConfig *config = data->config;
    const KnownClasses *model = &request->model;
    Strings *names = &data->class_names;
    class_names_append(names, &model->names);
    ClassList list = {.names = config->classes}; /* as it stands, if the classes are so called */
    if (!class_names_equal(names, &list.names) &&
        (labels->are_numbers || !read_labels(labels, AS_NAMES, &list.names, NULL)))
        TRY(class_list_read(&list, config, config->segments, error));
    data->classes = request->classes   ? request->classes
                    : list.names.count ? list.names.count
                                       : names->count;
    TRY(name_outputs(names, data->classes, &list.names, config, error));
    bool count_from_1 = labels->are_numbers && !read_labels(labels, AS_NAMES, names, NULL) &&
                        read_labels(labels, AS_INDICES, NULL, NULL);
    int highest = 0;
    for (int t = 0; t < labels->texts.count; t++) {
        count_from_1 &= !labels->uses[t] || labels->classes[t] > 0;
        highest = labels->uses[t] ? max_int(highest, labels->classes[t]) : highest;
    }
    classes_take_ids(data, &list, model, count_from_1 ? highest : 0);
    return STATUS_OK;
}

/* The kept classifier of model.init keeps its meaning: if the labels name its classes, they take
 * its order. config->classes records that, since a resumed run does not read model.init. */
static void follow_initial(Labels *labels, Strings *names, DataConfig *config,
                           const KnownClasses *initial) {
    const Strings *trained = &initial->names;
    Labels trial = *labels;
    trial.classes = arena_allocate(labels->texts.count, sizeof(int));
    if (!initial->are_guessed && trained->count == names->count &&
        !class_names_equal(names, trained) && class_names_fit_config(trained) &&
        read_labels(&trial, AS_NAMES, trained, NULL)) {
        *labels = trial;
        class_names_set(names, trained);
        class_names_set(&config->classes, trained);
    }
}

bool initial_classes_differ(const Data *data, const KnownClasses *initial) {
    const Strings *names = &data->class_names;
    if (!class_names_are_indices(&initial->names))
        return !class_names_equal(&initial->names, names);
    if (data->config->classes.count) /* which says what the indices stand for */
        return false;
    return initial->are_guessed ? class_names_sort_in_two_ways(names)
                                : !class_names_are_indices(names);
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
    follow_initial(labels, names, config, &request->initial);
    return STATUS_OK;
}

Status classes_match(Data *data, DataConfig *config, Source *source, const DataRequest *request,
                     Error *error) {
    SCOPED(strings_free) Strings texts = {0};
    class_names_append(&texts, &source->class_names);
    class_names_pad(&texts, count_classes(source->labels, source->count));
    Labels labels = labels_create(source, texts);
    for (int i = source->count - 1; i >= 0; i--) {
        labels.uses[source->labels[i]]++;
        labels.examples[source->labels[i]] = i;
    }
    TRY(settle_and_match(data, config, &labels, request, error));
    for (int i = 0; i < source->count; i++) {
        int label = source->labels[i] = labels.classes[source->labels[i]];
        if (label < 0 || label >= data->classes)
            return BAD_EXAMPLE(
                source, i, error,
                "its label is %d, but the model's %d classes count from 0; mend the label, "
                "raise model.classes, or list the classes in data.classes",
                label, data->classes);
    }
    return STATUS_OK;
}
