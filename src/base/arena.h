/* Memory for a command's text and small objects, which nobody frees one by one. It lasts until the
 * command ends, or the run of a sweep that took it. So take none for each example or each step. */
#pragma once

#include "base/types.h"

#include <jansson.h>

void *arena_allocate(size_t count, size_t size) __attribute__((returns_nonnull)); /* zeroed */
char *arena_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
/* Adds to a text that is NULL or in the arena. The text may move. */
void arena_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* These hand over what would have needed free(), json_decref() or strings_free(), and return it. */
void *arena_keep(void *memory);
json_t *arena_keep_json(json_t *json);
Strings arena_keep_strings(Strings strings);

/* Frees all that was taken since the mark. 0 is the mark at the start. */
size_t arena_mark(void);
void arena_release(size_t mark);

/* For a large object, which must not outlast its function. As with Python's `with`, any return
 * closes it, so TRY may be used after it:
 *
 *     SCOPED(checkpoint_free) Checkpoint checkpoint = {0};
 *     TRY(checkpoint_read(&checkpoint, path, error)); */
#define SCOPED(close) __attribute__((cleanup(close)))
