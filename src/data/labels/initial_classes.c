#include "data/labels/initial_classes.h"

#include "base/memory.h"
#include "data/labels/class_names.h"

#include <stdlib.h>
#include <string.h>

void initial_classes_follow(Labels *labels, Strings *names, DataConfig *config,
                            const KnownClasses *initial) {
    const Strings *trained = &initial->names;
    if (initial->are_guessed || trained->count != names->count || class_names_equal(names, trained))
        return;
    Labels trial = *labels;
    trial.classes = allocate(labels->texts.count, sizeof(int));
    bool are_numbers = labels_are_numbers(labels->source);
    bool matches = labels_read_as_names(&trial, trained) ||
                   (are_numbers && labels_read_as_respelt_numbers(&trial, trained));
    if (matches && class_names_fit_config(trained)) {
        memcpy(labels->classes, trial.classes, labels->texts.count * sizeof(int));
        strings_free(names);
        class_names_append(names, trained);
        class_names_append(&config->classes, trained);
    }
    free(trial.classes);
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
