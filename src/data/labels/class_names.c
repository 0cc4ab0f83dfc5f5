#include "data/labels/class_names.h"

#include "base/temporary.h"
#include "base/text.h"

#include <fnmatch.h>
#include <math.h>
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

void class_names_set(Strings *names, const Strings *others) {
    strings_free(names);
    class_names_append(names, others);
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
    TEMPORARY char *number = format_text("%d", index);
    return strcmp(name, number) == 0;
}

void class_names_pad(Strings *names, int count) {
    while (names->count < count)
        strings_adopt(names, format_text("%d", names->count));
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

double label_whole_number(const char *text) {
    double number;
    return label_number(text, &number) && number == floor(number) ? number : NAN;
}

bool label_matches(const char *text, const char *pattern) {
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

char *unicode_normalised(const char *text, bool composed) {
    char *normal = (char *)(composed ? utf8proc_NFC : utf8proc_NFD)((const uint8_t *)text);
    return normal ? normal : format_text("%s", text);
}

int name_index_add(json_t *index, const char *name, int position) {
    if (!json_object_get(index, name))
        json_object_set_new_nocheck(index, name, json_integer(position));
    return (int)json_integer_value(json_object_get(index, name));
}

json_t *name_index_create(const Strings *names) {
    json_t *index = json_object();
    for (int i = 0; i < names->count; i++) /* a spare output is named by its index */
        if (name_index_add(index, names->items[i], i) != i && !is_index(names->items[i], i))
            json_integer_set(json_object_get(index, names->items[i]), NAME_TWICE);
    for (int i = 0; i < names->count; i++) {
        TEMPORARY char *composed = unicode_normalised(names->items[i], true);
        name_index_add(index, composed, name_index_add(index, names->items[i], i));
    }
    return index;
}

int name_index_find(const json_t *index, const char *name) {
    TEMPORARY char *composed = unicode_normalised(name, true);
    json_t *found = json_object_get(index, json_object_get(index, name) ? name : composed);
    return found ? (int)json_integer_value(found) : NAME_UNKNOWN;
}

bool class_names_sort_in_two_ways(const Strings *names) {
    for (int c = 1; c < names->count; c++)
        if (strcmp(names->items[c - 1], names->items[c]) < 0 &&
            strverscmp(names->items[c - 1], names->items[c]) > 0)
            return true;
    return false;
}
