#pragma once

#include "base/types.h"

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
