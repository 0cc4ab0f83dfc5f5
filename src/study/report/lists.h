/* The small lists that a report is made of. They live in the arena, start zeroed, and point to
 * their texts without copying them. */
#pragma once

#include "base/arena.h"

/* The items, with room for one more. Only this function may have grown the list. */
void *list_with_room(void *items, int count, size_t size) __attribute__((returns_nonnull));

/* Moves the items that are like the first to the front, keeping their order, and counts them. */
int list_gather(void *items, int count, size_t size, bool alike(const void *a, const void *b));

bool same_text(const char *a, const char *b); /* NULL is the same only as NULL */

typedef struct {
    const char **items;
    int count;
} Texts;

void texts_append(Texts *texts, const char *text);
bool texts_have(Texts texts, const char *text);
/* Appends the text unless the list has it, and returns its index. */
int texts_add(Texts *texts, const char *text);

typedef struct {
    const char *key, *value;
} KeyValue;

/* Keys with values, as a config spells them. Copies share their items, so changes make new ones. */
typedef struct {
    KeyValue *items;
    int count;
} Settings;

const char *setting_of(Settings settings, const char *key); /* or NULL */
bool setting_is(Settings settings, const char *key, const char *value);
/* A NULL value removes the key. */
Settings settings_with(Settings settings, const char *key, const char *value);
/* With the values that `from` has for those keys. */
Settings settings_with_keys(Settings settings, Settings from, Texts keys);
bool settings_equal(Settings a, Settings b); /* in any order */
