/* The small lists of reports and sweeps: structs with `items` and `count`. They live in the arena,
 * start zeroed, and point to their texts without copying them. */
#pragma once

#include "base/arena.h"

/* typedef LIST(Point) Points; */
#define LIST(Item)               \
    struct {                     \
        __typeof__(Item) *items; \
        int count;               \
    }
#define LAST(list) ((list).items[(list).count - 1])

/* The items, with room for one more. Only this function may have grown the list. */
void *list_with_room(void *items, int count, size_t size) __attribute__((returns_nonnull));

/* The item must not be computed from the list, whose items may move. */
#define APPEND(list, ...)                                                                  \
    ((list)->items =                                                                       \
         list_with_room((list)->items, (list)->count, sizeof(__typeof__(*(list)->items))), \
     (list)->items[(list)->count++] = (__VA_ARGS__))

/* EACH (run, runs) points `run` at each item in turn. */
#define EACH(item, list)                                   \
    for (__typeof__(*(list).items) *(item) = (list).items; \
         (item) && (item) < (list).items + (list).count; (item)++)

bool same_text(const char *a, const char *b); /* NULL is the same only as NULL */

typedef LIST(const char *) Texts;

bool texts_have(Texts texts, const char *text);
/* Appends the text unless the list has it, and returns its index. */
int texts_add(Texts *texts, const char *text);

/* The paths of the folders in `dir` whose names match a shell pattern, in natural order. Links, and
 * entries of unknown type, may be among them. */
Texts folders_in(const char *dir, const char *pattern);
