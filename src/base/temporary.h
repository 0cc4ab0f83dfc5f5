/* Memory that is too large for the arena, or is taken for each example. */
#pragma once

#include "base/arena.h"
#include "base/memory.h"

#include <stdlib.h>

static inline void free_variable(const void *variable) {
    free(*(void *const *)variable);
}

/* A pointer that any return frees:  TEMPORARY int *counts = allocate(size, sizeof *counts); */
#define TEMPORARY SCOPED(free_variable)

/* As strings_append, but the list takes over the text. */
static inline void strings_adopt(Strings *strings, char *text) {
    strings->items = with_room(strings->items, strings->count, sizeof text);
    strings->items[strings->count++] = text;
}
