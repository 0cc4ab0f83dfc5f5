/* The options table, for readers. For other forms, walk it with option_at() in options.h and use
 * value_describe() in values.h and choice_list() in spelling.h. */
#pragma once

#include "config/options.h"

#include <stdio.h>

/* Whether option `index` is the first of its section. */
bool reference_starts_section(int index);
/* Every key with its default, values and meaning, in a table for each section: docs/config.md. */
void reference_print_markdown(FILE *out);

/* A key's help, then when it applies and what it replaces, for the caller to free. */
char *reference_meaning(const Option *option);
