/* What a report calls scores, norms and settings. New text is the caller's to free. */
#pragma once

#include "base/types.h"

#include <jansson.h>

typedef struct {
    const char *field;       /* in metrics.jsonl and result.json */
    const char *title;       /* "top-1 accuracy" */
    const char *error_title; /* of 100 minus the score, if a sweep's figures should show that */
    enum {
        SCORE_LOSS = 1,     /* lower is better, and it is no percentage */
        SCORE_OPTIONAL = 2, /* a report has its columns only if a run has it */
        SCORE_HEADLINE = 4, /* figures and differences show the first such score that it has */
    } traits;
} ScoreName;

enum { MAX_SCORES = 15 };

/* The scores of an evaluation, in the order of the tables' columns; NULL past the last. */
const ScoreName *score_at(int index, bool of_masks);
const ScoreName *score_named(const char *field, bool of_masks); /* or NULL */

/* Besides config keys, the settings that a label is made from may have these. */
#define OWN_NAME "name"    /* stands first, in place of the norm's */
#define STATISTICS "stats" /* their kind, which stands last */

/* "GroupNorm, 2 per device", for an object of keys and values. It leaves out what is switched off
 * or left to Cohort, unless nothing else remains. A path is shortened as far as `runs` allow. */
char *settings_in_words(json_t *settings, const json_t *runs);
/* "Images per device", for an axis. */
char *key_in_words(const char *key);
/* "Top-1 accuracy, precise statistics", for the heading of a table's column. */
char *column_in_words(const char *column, bool of_masks);

char *capitalised(char *text); /* returns `text` */
int count_characters(const char *text);
/* Without its middle if it is longer than that: paths differ at their ends. */
char *shortened(const char *text, int characters);
