/* Labels that are a row of values: 0 or 1 for each tag, or a number for each target. Tags and
 * targets take the place of the classes, and every example's `label` is 0. */
#pragma once

#include "data/labels/classes.h"

/* For a format's reader, once the count is set. Any class_names are those of the columns. */
void source_add_targets(Source *source, int columns);
/* Fails unless the value fits the task. The caller names the example. */
Status source_set_target(Source *source, int index, int column, double value, Error *error);

/* For a list whose tags are not read: keeps each image once. */
void source_drop_repeats(Source *source);

/* As classes_match. A source with one text for each example gets its targets from those. */
Status targets_match(Data *data, DataConfig *config, Source *source, const DataRequest *request,
                     Error *error);
/* For training: measures data.target_mean and data.target_std, and refuses labels that never vary.
 */
Status targets_settle(Data *data, DataConfig *config, const DataRequest *request, Error *error);

static inline size_t targets_row_bytes(const Source *source) {
    return source->targets.shape.channels * sample_bytes(source->targets.type);
}

/* As Target.values. */
static inline void *targets_of(const Source *source, int index) {
    char *rows = source->targets.samples;
    return rows ? rows + index * targets_row_bytes(source) : NULL;
}

/* Whether the example is of the class, or has the tag. Every example has every number. */
bool example_has_class(const Dataset *set, int example, int class);

/* What the tags in these texts are separated by. `may_be_spaces` unless they come a row each. */
const char *tag_separators(const Strings *texts, bool may_be_spaces);
/* The tags of "rust scab", "rust|scab" or "['rust', 'scab']": a set, in the arena. */
Strings tags_split(const char *text, const char *separators);
