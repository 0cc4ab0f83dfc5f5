/* Users' text, made fit for where it goes. Each result is for the caller to free. */
#pragma once

#include "core/types.h"

#include <jansson.h>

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
