/* When the classifier of model.init is kept, its outputs should keep their meaning. */
#pragma once

#include "data/labels/labels.h"

/* If the labels name the `initial` classes, puts `names` and the labels in their order, and records
 * it in config->classes, since a resumed run does not read model.init. */
void initial_classes_follow(Labels *labels, Strings *names, DataConfig *config,
                            const KnownClasses *initial);

/* Whether as many outputs as the data has classes, trained for the `initial` ones, may now stand
 * for others. */
bool initial_classes_differ(const Data *data, const KnownClasses *initial);
