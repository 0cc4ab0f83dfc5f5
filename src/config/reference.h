/* The options table, for readers. For other forms, walk it with option_at() in options.h and use
 * value_describe() in values.h and choice_list() in spelling.h. */
#pragma once

#include "config/options.h"

#include <stdio.h>

/* Every key with its default, meaning and values, wrapped for a terminal. */
void reference_print_text(FILE *out);
/* The same as a Markdown table for each section, as in docs/config.md. */
void reference_print_markdown(FILE *out);

/* A key's help, then when it applies and what it replaces, for the caller to free. */
char *reference_meaning(const Option *option);
