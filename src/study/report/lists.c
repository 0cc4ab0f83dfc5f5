#include "study/report/lists.h"

#include <string.h>

void *list_with_room(void *items, int count, size_t size) {
    if (count & (count - 1)) /* it is full at 0 and at each power of two */
        return items;
    void *larger = arena_allocate(count ? 2 * (size_t)count : 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

int list_gather(void *items, int count, size_t size, bool alike(const void *a, const void *b)) {
    char *bytes = items, *moved = arena_allocate(1, size);
    size_t gathered = 1;
    for (size_t i = 1; i < (size_t)count; i++) {
        if (!alike(bytes, bytes + i * size))
            continue;
        memcpy(moved, bytes + i * size, size);
        memmove(bytes + (gathered + 1) * size, bytes + gathered * size, (i - gathered) * size);
        memcpy(bytes + gathered++ * size, moved, size);
    }
    return (int)gathered;
}

bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

void texts_append(Texts *texts, const char *text) {
    texts->items = list_with_room(texts->items, texts->count, sizeof text);
    texts->items[texts->count++] = text;
}

static int place_of(Texts texts, const char *text) {
    int index = 0;
    while (index < texts.count && !same_text(texts.items[index], text))
        index++;
    return index;
}

bool texts_have(Texts texts, const char *text) {
    return place_of(texts, text) < texts.count;
}

int texts_add(Texts *texts, const char *text) {
    int index = place_of(*texts, text);
    if (index == texts->count)
        texts_append(texts, text);
    return index;
}

const char *setting_of(Settings settings, const char *key) {
    for (int i = 0; i < settings.count; i++)
        if (same_text(settings.items[i].key, key))
            return settings.items[i].value;
    return NULL;
}

bool setting_is(Settings settings, const char *key, const char *value) {
    return same_text(setting_of(settings, key), value);
}

Settings settings_with(Settings settings, const char *key, const char *value) {
    if (setting_is(settings, key, value))
        return settings;
    Settings changed = {arena_allocate(settings.count + 1, sizeof(KeyValue)), 0};
    for (int i = 0; i < settings.count; i++)
        if (!same_text(settings.items[i].key, key))
            changed.items[changed.count++] = settings.items[i];
    if (value)
        changed.items[changed.count++] = (KeyValue){key, value};
    return changed;
}

Settings settings_with_keys(Settings settings, Settings from, Texts keys) {
    for (int i = 0; i < keys.count; i++)
        settings = settings_with(settings, keys.items[i], setting_of(from, keys.items[i]));
    return settings;
}

bool settings_equal(Settings a, Settings b) {
    bool equal = a.count == b.count;
    for (int i = 0; equal && i < a.count; i++)
        equal = setting_is(b, a.items[i].key, a.items[i].value);
    return equal;
}
