/* When the classifier of model.init is kept, its outputs should keep their meaning. */
#pragma once

#include "data/labels.h"

/* Warns if the outputs that were trained for the `initial` classes now stand for other ones. */
void initial_classes_check(const Strings *names, const KnownClasses *initial);

/* If the labels name the `initial` classes, puts `names` and the labels in their order, and records
 * it in config->classes, since a resumed run does not read model.init. Otherwise it checks. */
void initial_classes_follow(Labels *labels, Strings *names, DataConfig *config,
                            const KnownClasses *initial);
