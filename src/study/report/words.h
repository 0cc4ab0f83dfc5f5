/* Settings, and what a report calls them. All is in the arena. */
#pragma once

#include "study/report/lists.h"

typedef struct {
    const char *key, *value;
} KeyValue;

/* Keys with values, as a config spells them. Copies share their items, so changes make new ones. */
typedef LIST(KeyValue) Settings;

/* Besides config keys, the settings that a label is made from may have these. */
#define OWN_NAME "name"    /* stands first, in place of the norm's */
#define STATISTICS "stats" /* their kind, which stands last */

const char *setting_of(Settings settings, const char *key); /* or NULL */
bool setting_is(Settings settings, const char *key, const char *value);
/* A NULL value removes the key. */
Settings settings_with(Settings settings, const char *key, const char *value);
Settings settings_among(Settings settings, Texts keys);
bool settings_equal(Settings a, Settings b); /* in any order */

/* "GroupNorm, 2 per device". It leaves out what is switched off or left to Cohort, unless nothing
 * else remains. */
char *settings_in_words(Settings settings);
/* "images per device" */
char *key_in_words(const char *key);
bool key_takes_path(const char *key);
/* A value without YAML's quotes and brackets, such as "crop + flip". */
char *unwrapped(const char *value, const char *joint);

char *capitalised(const char *text);
char *replaced(const char *text, const char *part, const char *replacement);
int count_characters(const char *text);
/* Users' text as valid UTF-8, without the characters that XML forbids. */
char *printable(const char *text);
/* The same, escaped for HTML and SVG. */
char *as_html(const char *text);
