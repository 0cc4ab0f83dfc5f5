/* Labels that people have typed. */
#pragma once

#include "data/formats/format.h"

/* Sets a source's count, labels and class names from a text for each of its files. Texts that are
 * all numbers are the classes' numbers; any others are their names. */
Status labels_from_text(Source *source, const Strings *texts, Error *error);
