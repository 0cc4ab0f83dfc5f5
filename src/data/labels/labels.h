/* A source's labels as texts, and the ways in which those can be read as classes. */
#pragma once

#include "data/formats/source.h"

/* The different labels of a source, and the class that each is taken for. */
typedef struct {
    Source *source;
    Strings texts; /* which source->labels index */
    int *uses;     /* [texts.count] */
    int *classes;  /* [texts.count], below 0 where a reading has found none */
} Labels;

Labels labels_create(Source *source);
void labels_free(Labels *labels);

/* Whether all of a source's labels are numbers that no list of names goes with. */
bool labels_are_numbers(const Source *source);
/* The whole number from 0 that a text spells, or −1. */
int label_index(const char *text);

/* Each reading fills in `classes`, and says whether every label in use has found one. */
void labels_read_in_order(Labels *labels);
bool labels_read_as_indices(Labels *labels);
bool labels_read_as_values(Labels *labels, const Numbers *values);
bool labels_read_as_names(Labels *labels, const Strings *names);
/* pandas writes the label 3 as "3.0", which still means the class named "3". */
bool labels_read_as_respelt_numbers(Labels *labels, const Strings *names);

/* The first text in use for which the last reading found no class, or −1. */
int labels_first_unmatched(const Labels *labels);
/* Puts the first example with this text before the message, and returns STATUS_BAD_INPUT. */
Status labels_blame(const Labels *labels, int text, Error *error);
/* The error for labels that labels_read_as_indices could not read. */
Status labels_refuse_number(const Labels *labels, Error *error);
/* label_slips.c. Before each typed label is made a class: refuses "nan", "Cat" beside "cat", a word
 * among numbers, and several tags for one image. */
Status labels_check_slips(const Labels *labels, Error *error);
