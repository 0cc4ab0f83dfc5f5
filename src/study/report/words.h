/* What a report calls norms and settings. New text is in the arena. */
#pragma once

#include "study/report/data.h"

/* Besides config keys, the settings that a label is made from may have these. */
#define OWN_NAME "name"    /* stands first, in place of the norm's */
#define STATISTICS "stats" /* their kind, which stands last */

/* "GroupNorm, 2 per device". It leaves out what is switched off
 * or left to Cohort, unless nothing else remains. A path is shortened as far as `runs` allow. */
char *settings_in_words(Settings settings, ReportRuns runs);
/* "Images per device", for an axis. */
char *key_in_words(const char *key);

char *capitalised(const char *text);
char *replaced(const char *text, const char *part, const char *replacement);
int count_characters(const char *text);
/* Without its middle if it is longer than that: paths differ at their ends. */
char *shortened(const char *text, int characters);
