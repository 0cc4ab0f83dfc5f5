/* One numbering of the classes, for the model and for both sets. */
#pragma once

#include "data/source.h"

/* Numbers a source's labels as `data` does. The first source settles data->classes and
 * data->class_names, as far as the request leaves them open. */
Status classes_match(Data *data, Source *source, const DataRequest *request, Error *error);

/* Examples sorted by class, each class in its old order: class c has
 * examples[start[c]] to examples[start[c + 1] − 1]. */
typedef struct {
    int classes;
    int *start, *examples;
} ClassGroups;

ClassGroups class_groups_create(const int *labels, int count);
void class_groups_free(ClassGroups *groups);
