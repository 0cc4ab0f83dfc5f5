/* Building text, and making users' text fit for where it goes. New text is the caller's to free. */
#pragma once

#include "base/types.h"

#include <jansson.h>

/* Adds to a text that is NULL or came from format_text(). */
void text_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

int strings_find(const Strings *strings, const char *text); /* its index, or -1 */
bool text_ends_with(const char *text, const char *ending);
int compare_texts(const void *a, const void *b); /* for qsort and bsearch, over `char *` */

/* The length of the folders that all the paths start with. */
size_t shared_start(const Strings *paths);

bool text_is_utf8(const char *text);
/* File names may be any bytes. What is not UTF-8 becomes U+FFFD. */
char *text_as_utf8(const char *text);

/* New references. Strings are made valid in the same way. */
json_t *text_as_json(const char *text);
json_t *strings_as_json(const Strings *strings);
json_t *numbers_as_json(const Numbers *numbers);

/* With every `part` replaced. */
char *text_replace(const char *text, const char *part, const char *replacement);

/* As one word of a shell command. */
char *text_for_shell(const char *text);
