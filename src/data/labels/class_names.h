/* The names of classes, as text. */
#pragma once

#include "base/error.h"
#include "base/types.h"

#include <jansson.h>

/* Appends the lines of a text file, but for empty ones and comments. See masks/class_list.h. */
Status class_names_read(Strings *names, const char *path, Error *error);

/* A config file must have room for the names twice, as its `derived` section may repeat them. */
enum { MAX_CONFIG_NAMES = 24000, MAX_CONFIG_NAME_BYTES = 400000 };
bool class_names_fit_config(const Strings *names);

void class_names_append(Strings *names, const Strings *more);
void class_names_set(Strings *names, const Strings *others); /* in place of the old ones */
/* Sorts them, and drops repeats. */
void texts_make_set(Strings *texts);
int compare_by_number(const void *a, const void *b); /* for qsort: "2" comes before "10" */
bool class_names_equal(const Strings *a, const Strings *b);
/* Appends "0", "1" and so on, each at its own index, until there are `count` names. */
void class_names_pad(Strings *names, int count);
bool class_names_are_indices(const Strings *names);
/* Folders sort as text, which puts class10 before class2. Unnamed weights may have either order. */
bool class_names_sort_in_two_ways(const Strings *names);
/* "cat, dog, …" for a message, in the arena; and the same with each name in quotes. */
const char *class_names_text(const Strings *names, int most);
const char *quoted_names(const Strings *names, int most);

/* Takes "3", "3.0", "3,0" and "3e+00" alike. */
bool label_number(const char *text, double *number);
double label_whole_number(const char *text); /* NAN if it is anything else */
/* Whether it fits a shell pattern such as "@(name|class)?(es)", in either case. */
bool label_matches(const char *text, const char *pattern);

/* In Unicode's form NFC if `composed`, else NFD; a plain copy if it is not UTF-8. The caller frees
 * it. macOS writes "é" as two code points, and other systems as one. */
char *unicode_normalised(const char *text, bool composed);

/* For finding a name among many. A new reference. */
json_t *name_index_create(const Strings *names);
/* Gives a new name this position. Returns the position that the name then has. */
int name_index_add(json_t *index, const char *name, int position);
/* The position of the name with these bytes, or else of the same name in another Unicode form. */
int name_index_find(const json_t *index, const char *name);
enum { NAME_UNKNOWN = -1, NAME_TWICE = -2 };
