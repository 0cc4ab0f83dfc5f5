/* The words that lists usually have as headings, and as the names of splits. */
#pragma once

#include "base/types.h"

/* Each ends with NULL. A word is a pattern, as in the shell. */
extern const char *const PATH_HEADINGS[];
extern const char *const ID_HEADINGS[];
extern const char *const LABEL_HEADINGS[];
extern const char *const MASK_HEADINGS[];
extern const char *const SPLIT_HEADINGS[];
extern const char *const GROUP_HEADINGS[];
extern const char *const VAGUE_GROUP_HEADINGS[];
extern const char *const TRAINING_WORDS[];
extern const char *const HELD_OUT_WORDS[];

/* Ignoring case, spaces, underscores and hyphens. */
bool is_any_word(const char *cell, const char *const *words);
/* The column with the earliest of these words, or −1. `row` may be NULL. */
int find_word(const Strings *row, const char *const *words);

/* A one-hot cell as spreadsheets and pandas write it: 1 or 0, or −1 if it is something else. */
int list_binary_value(const char *cell);
