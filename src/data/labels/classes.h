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
/* From the ids of data.classes, or else the model's. Bare names that no training has numbered count
 * from 1 if the `highest` label is their count. It is 0 if any label is. */
void classes_take_ids(Data *data, const ClassList *list, const KnownClasses *model, int highest);

/* Whether as many outputs as the data has classes, trained for the `initial` ones, may now stand
 * for others. */
bool initial_classes_differ(const Data *data, const KnownClasses *initial);

/* Whether all of a source's labels are numbers that no list of names goes with. */
bool labels_are_numbers(const Source *source);
/* The whole number from 0 that a text spells, or −1. */
int label_index(const char *text);

/* The different labels or tags of a source, and the class that each is taken for. */
typedef struct {
    Source *source;
    Strings texts;
    bool are_numbers;
    int *uses, *examples; /* [texts.count] how many examples have each, and one of them */
    int *classes;         /* [texts.count], below 0 where a reading has found none */
    int unmatched;        /* the first such text that is in use, or −1 */
} Labels;

Labels labels_create(Source *source, Strings texts); /* in the arena, with no uses yet */

/* Puts an example with this text before the message. */
#define BAD_LABEL(labels, text, ...) \
    BAD_EXAMPLE((labels)->source, (labels)->examples[text], __VA_ARGS__)

/* label_slips.c. Before each typed label is made a class: refuses "nan", "Cat" beside "cat", a word
 * among numbers, and several tags for one image. */
Status labels_check_slips(const Labels *labels, Error *error);
