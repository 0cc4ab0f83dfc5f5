#include "data/labels/labels.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/labels/class_groups.h"
#include "data/labels/class_names.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

Labels labels_create(Source *source) {
    Labels labels = {.source = source};
    class_names_append(&labels.texts, &source->class_names);
    class_names_pad(&labels.texts, count_classes(source->labels, source->count));
    labels.uses = allocate(labels.texts.count, sizeof(int));
    labels.classes = allocate(labels.texts.count, sizeof(int));
    for (int i = 0; i < source->count; i++)
        labels.uses[source->labels[i]]++;
    return labels;
}

void labels_free(Labels *labels) {
    strings_free(&labels->texts);
    free(labels->uses);
    free(labels->classes);
}

Status labels_blame(const Labels *labels, int text, Error *error) {
    int example = 0;
    while (labels->source->labels[example] != text)
        example++;
    return source_blame(labels->source, example, error);
}

int labels_first_unmatched(const Labels *labels) {
    for (int t = 0; t < labels->texts.count; t++)
        if (labels->uses[t] && labels->classes[t] < 0)
            return t;
    return -1;
}

int label_index(const char *text) {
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

void labels_read_in_order(Labels *labels) {
    for (int t = 0; t < labels->texts.count; t++)
        labels->classes[t] = t;
}

bool labels_read_as_indices(Labels *labels) {
    for (int t = 0; t < labels->texts.count; t++)
        labels->classes[t] = label_index(labels->texts.items[t]);
    return labels_first_unmatched(labels) < 0;
}

bool labels_read_as_values(Labels *labels, const Numbers *values) {
    for (int t = 0; t < labels->texts.count; t++) {
        double number;
        bool is_number = label_number(labels->texts.items[t], &number);
        labels->classes[t] = is_number ? numbers_find(values, number) : -1;
    }
    return labels_first_unmatched(labels) < 0;
}

bool labels_read_as_names(Labels *labels, const Strings *names) {
    SCOPED(name_index_free) NameIndex index = name_index_create(names);
    for (int t = 0; t < labels->texts.count; t++)
        labels->classes[t] = name_index_find(&index, labels->texts.items[t]);
    return labels_first_unmatched(labels) < 0;
}

bool labels_read_as_respelt_numbers(Labels *labels, const Strings *names) {
    SCOPED(name_index_free) NameIndex index = name_index_create(names);
    for (int t = 0; t < labels->texts.count; t++) {
        double number = NAN;
        char name[32];
        label_number(labels->texts.items[t], &number);
        snprintf(name, sizeof name, "%.15g", number);
        labels->classes[t] = name_index_find(&index, name);
    }
    return labels_first_unmatched(labels) < 0;
}

Status labels_refuse_number(const Labels *labels, Error *error) {
    int text = labels_first_unmatched(labels);
    error_set(error,
              "its label is %s in %s; labels must be whole numbers from 0 to %d, or names "
              "that data.classes lists",
              labels->texts.items[text], labels->source->path, MAX_LABELS - 1);
    return labels_blame(labels, text, error);
}
