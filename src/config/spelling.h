/* Names as people type them: in any letter case, with or without `-` and `_`, or misspelt. */
#pragma once

#include "base/types.h"

/* Whether `text` is one of the space-separated `spellings`, which may be NULL. */
bool spelt_as(const char *text, const char *spellings);

/* The index of the choice that `text` spells, or -1. */
int choice_find(ChoiceNames *names, const char *text);
/* The index of the choice that `text` is a likely slip for, or -1. */
int choice_nearest(ChoiceNames *names, const char *text);
/* Every choice's first spelling with `separator` between, for the caller to free. */
char *choice_list(ChoiceNames *names, const char *separator);
