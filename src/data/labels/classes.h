/* What a label means, in every format. A label is text. If every label of a set names one of the
 * model's classes, they match by name. Otherwise whole numbers are the classes' ids, which are
 * their indices unless data->class_values says otherwise, and anything else is an error. */
#pragma once

#include "data/formats/source.h"

/* Turns a source's labels into the model's class numbers. The first source settles data->classes
 * and data->class_names, as far as the request and data.classes leave them open. If it takes their
 * order from model.init, it records that in config->classes. */
Status classes_match(Data *data, DataConfig *config, Source *source, const DataRequest *request,
                     Error *error);

/* Weights that record no training set and have only indices for names were imported without any. */
KnownClasses known_classes(const Strings *names, uint32_t train_fingerprint);

/* Sets the `names` that came with trained weights, if any, to those of their `count` outputs:
 * data.classes, or else the names as they are, or else the indices. */
Status classes_name_outputs(Strings *names, int count, const DataConfig *config, Error *error);

/* These set data->class_values, for masks too. */
void classes_take_values(Data *data, const Numbers *values);
void classes_count_from_1(Data *data);
/* Whether data.classes has bare names, whose numbers no training has settled. */
bool classes_may_count_from_1(const Data *data, const ClassList *list, const KnownClasses *model);
