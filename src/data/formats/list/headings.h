/* The words that lists usually have as headings, and as the names of splits. */
#pragma once

#include "core/types.h"

/* Each ends with NULL. A * in a word stands for any text. */
extern const char *const PATH_HEADINGS[],
    *const ID_HEADINGS[], *const LABEL_HEADINGS[], *const MASK_HEADINGS[],
                                                       *const SPLIT_HEADINGS[],
                                                           *const TRAINING_WORDS[],
                                                               *const HELD_OUT_WORDS[];

/* Ignoring case, spaces, underscores and hyphens. */
bool is_any_word(const char *cell, const char *const *words);
/* The column with the earliest of these words, or −1. `row` may be NULL. */
int find_word(const Strings *row, const char *const *words);
