#include "data/labels/class_names.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

bool class_names_fit_config(const Strings *names) {
    size_t bytes = 0;
    for (int i = 0; i < names->count; i++)
        bytes += strlen(names->items[i]);
    return names->count <= MAX_CONFIG_NAMES && bytes <= MAX_CONFIG_NAME_BYTES;
}

void class_names_append(Strings *names, const Strings *more) {
    for (int i = 0; i < more->count; i++)
        strings_append(names, more->items[i]);
}

void texts_make_set(Strings *texts) {
    if (!texts->count)
        return;
    qsort((void *)texts->items, texts->count, sizeof(char *), compare_texts);
    int kept = 1;
    for (int i = 1; i < texts->count; i++)
        if (strcmp(texts->items[i], texts->items[kept - 1]) == 0)
            free(texts->items[i]);
        else
            texts->items[kept++] = texts->items[i];
    texts->count = kept;
}

int compare_by_number(const void *a, const void *b) {
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

bool class_names_equal(const Strings *a, const Strings *b) {
    for (int i = 0; i < a->count && a->count == b->count; i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return a->count == b->count;
}

static bool is_index(const char *name, int index) {
    char number[16];
    snprintf(number, sizeof number, "%d", index);
    return strcmp(name, number) == 0;
}

void class_names_pad(Strings *names, int count) {
    while (names->count < count) {
        char number[16];
        snprintf(number, sizeof number, "%d", names->count);
        strings_append(names, number);
    }
}

bool class_names_are_indices(const Strings *names) {
    for (int i = 0; i < names->count; i++)
        if (!is_index(names->items[i], i))
            return false;
    return true;
}

static const char *join(const Strings *names, int most, const char *quote) {
    char *text = NULL;
    for (int i = 0; i < min_int(names->count, most); i++)
        arena_append(&text, "%s%s%.60s%s", i ? ", " : "", quote, names->items[i], quote);
    arena_append(&text, "%s", names->count > most ? ", …" : "");
    return text;
}

const char *class_names_text(const Strings *names, int most) {
    return join(names, most, "");
}

const char *quoted_names(const Strings *names, int most) {
    return join(names, most, "\"");
}

bool label_number(const char *text, double *number) {
    char copy[32], *end, *comma;
    size_t length = strlen(text);
    if (!length || length >= sizeof copy || text[strspn(text, "+-0123456789.,eE")])
        return false;
    memcpy(copy, text, length + 1);
    if ((comma = strchr(copy, ',')))
        *comma = '.';
    *number = strtod(copy, &end);
    return !*end;
}

char *unicode_normalised(const char *text, bool composed) {
    char *normal = (char *)(composed ? utf8proc_NFC : utf8proc_NFD)((const uint8_t *)text);
    return normal ? normal : format_text("%s", text);
}

json_t *name_index_create(const Strings *names) {
    json_t *index = json_object();
    for (int i = 0; i < names->count; i++) {
        bool is_taken = json_object_get(index, names->items[i]);
        if (!is_taken || !is_index(names->items[i], i)) /* a spare output is named by its index */
            json_object_set_new_nocheck(index, names->items[i],
                                        json_integer(is_taken ? NAME_TWICE : i));
    }
    for (int i = 0; i < names->count; i++) {
        char *composed = unicode_normalised(names->items[i], true);
        if (!json_object_get(index, composed))
            json_object_set_nocheck(index, composed, json_object_get(index, names->items[i]));
        free(composed);
    }
    return index;
}

int name_index_find(const json_t *index, const char *name) {
    char *composed = unicode_normalised(name, true);
    json_t *found = json_object_get(index, json_object_get(index, name) ? name : composed);
    free(composed);
    return found ? (int)json_integer_value(found) : NAME_UNKNOWN;
}

bool class_names_sort_in_two_ways(const Strings *names) {
    for (int c = 1; c < names->count; c++)
        if (strcmp(names->items[c - 1], names->items[c]) < 0 &&
            strverscmp(names->items[c - 1], names->items[c]) > 0)
            return true;
    return false;
}
