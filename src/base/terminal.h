/* Users' text stays text: a terminal gets no control character from a name but tab and newline. */
#pragma once

#include <stdio.h>

/* Writes the others as JSON would, such as \u001b. */
void terminal_write(FILE *out, const char *text, size_t size);

/* From now on `stdout` does so itself, so that no command has to remember it. */
void terminal_guard_stdout(void);
/* The stream behind that guard, for Cohort's own controls; any other is returned as it is. */
FILE *terminal_unguarded(FILE *out);
