/* Allocation. Everything here is released with free(), the lists with their own functions. */
#pragma once

#include "base/types.h"

#include <stdarg.h>

/* For sizes that have been checked against a limit: these end the process if memory runs out. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull)); /* zeroed */
void *reallocate(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
/* Reallocates `text`, which may be NULL, with more at its end. */
char *text_with(char *text, const char *format, va_list arguments) __attribute__((returns_nonnull));
/* Makes room for one more item in a list that only this has grown. It doubles at powers of two. */
void *with_room(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

/* For the large arrays that a config can make too large: NULL if memory runs out. Aligned for
 * vectors, on huge pages where the system has them, and not cleared. */
void *allocate_aligned(size_t count, size_t size);

/* The same, cleared, for sizes that have been checked. */
real *allocate_reals(size_t count) __attribute__((returns_nonnull));

void numbers_append(Numbers *numbers, double value);
void numbers_free(Numbers *numbers);
void strings_append(Strings *strings, const char *text); /* copies the text */
void strings_free(Strings *strings);
