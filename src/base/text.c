#include "base/text.h"

#include "base/temporary.h"

#include <string.h>

void text_append(char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    *text = text_with(*text, format, arguments);
    va_end(arguments);
}

int strings_find(const Strings *strings, const char *text) {
    for (int i = 0; i < strings->count; i++)
        if (strcmp(strings->items[i], text) == 0)
            return i;
    return -1;
}

bool text_ends_with(const char *text, const char *ending) {
    size_t length = strlen(text);
    return length >= strlen(ending) && strcmp(text + length - strlen(ending), ending) == 0;
}

int compare_texts(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Jansson is the judge. */
static bool is_utf8(const char *text, size_t length) {
    json_t *string = json_stringn(text, length);
    bool valid = string != NULL;
    json_decref(string);
    return valid;
}

bool text_is_utf8(const char *text) {
    return is_utf8(text, strlen(text));
}

/* Of the valid character that starts the text, or 0. */
static size_t character_length(const char *text) {
    for (size_t length = 1; length <= strnlen(text, 4); length++)
        if (is_utf8(text, length))
            return length;
    return 0;
}

char *text_as_utf8(const char *text) {
    static const char REPLACEMENT[] = "\xef\xbf\xbd";
    char *valid = allocate(strlen(text) + 1, strlen(REPLACEMENT)), *end = valid;
    while (*text) {
        size_t length = character_length(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, REPLACEMENT);
        text += length ? length : 1;
    }
    return valid;
}

json_t *text_as_json(const char *text) {
    TEMPORARY char *valid = text_as_utf8(text);
    return json_string(valid);
}

json_t *strings_as_json(const Strings *strings) {
    json_t *list = json_array();
    for (int i = 0; i < strings->count; i++)
        json_array_append_new(list, text_as_json(strings->items[i]));
    return list;
}

json_t *numbers_as_json(const Numbers *numbers) {
    json_t *list = json_array();
    for (int i = 0; i < numbers->count; i++)
        json_array_append_new(list, json_real(numbers->values[i]));
    return list;
}

char *text_replace(const char *text, const char *part, const char *replacement) {
    char *result = allocate(strlen(text) + 1, strlen(replacement) + 1), *end = result;
    for (const char *found; (found = strstr(text, part)); text = found + strlen(part))
        end = stpcpy(mempcpy(end, text, found - text), replacement);
    memcpy(end, text, strlen(text) + 1);
    return result;
}

char *text_for_shell(const char *text) {
    TEMPORARY char *inside = text_replace(text, "'", "'\\''");
    return format_text("'%s'", inside);
}

size_t shared_start(const Strings *paths) {
    const char *first = paths->items[0];
    size_t length = basename(first) - first;
    for (int i = 1; i < paths->count; i++)
        while (length && (strncmp(first, paths->items[i], length) != 0 || first[length - 1] != '/'))
            length--;
    return length;
}
