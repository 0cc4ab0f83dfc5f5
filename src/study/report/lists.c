#include "study/report/lists.h"

#include "config/config.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

void *list_with_room(void *items, int count, size_t size) {
    if (count & (count - 1)) /* it is full at 0 and at each power of two */
        return items;
    void *larger = arena_allocate(count ? 2 * (size_t)count : 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool texts_have(Texts texts, const char *text) {
    EACH (own, texts)
        if (same_text(*own, text))
            return true;
    return false;
}

int texts_add(Texts *texts, const char *text) {
    for (int i = 0; i < texts->count; i++)
        if (same_text(texts->items[i], text))
            return i;
    APPEND(texts, text);
    return texts->count - 1;
}

Texts folders_in(const char *dir, const char *pattern) {
    Texts paths = {0};
    struct dirent **entries = NULL;
    int count = scandir(dir, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_type != DT_REG && key_matches(entries[i]->d_name, pattern))
            APPEND(&paths, arena_text("%s/%s", dir, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return paths;
}
