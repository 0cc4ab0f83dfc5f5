#include "data/masks/class_list.h"

#include "core/memory.h"

#include <stdlib.h>
#include <string.h>

static const char SEPARATORS[] = " \t,;:()[]\"";

/* Reads exactly three numbers up to 255, and returns where they end; or NULL. */
static const char *read_colour(const char *at, int *colour) {
    *colour = 0;
    for (int i = 0; i < 3; i++) {
        at += strspn(at, SEPARATORS);
        size_t digits = strspn(at, "0123456789");
        if (digits == 0 || digits > 3 || strtol(at, NULL, 10) > UINT8_MAX ||
            (at[digits] && !strchr(SEPARATORS, at[digits])))
            return NULL;
        *colour = *colour << 8 | (int)strtol(at, NULL, 10);
        at += digits;
    }
    return at + strspn(at, SEPARATORS);
}

static char *trimmed(const char *start, const char *end) {
    while (start < end && strchr(SEPARATORS, *start) && !strchr("([", *start))
        start++;
    while (end > start && strchr(SEPARATORS, end[-1]) && !strchr(")]", end[-1]))
        end--;
    return format_text("%.*s", (int)(end - start), start);
}

/* The name that stands before or after a colour; NULL if the line has none. */
static char *split_line(const char *line, int *colour) {
    for (const char *at = line + 1; *at; at++) {
        const char *rest = strchr(SEPARATORS, *at) ? read_colour(at, colour) : NULL;
        if (rest && !*rest)
            return trimmed(line, at);
    }
    const char *rest = read_colour(line, colour);
    return rest && *rest ? trimmed(rest, rest + strlen(rest)) : NULL;
}

static bool has_colour(const Numbers *colours, int colour) {
    for (int i = 0; i < colours->count; i++)
        if (colours->values[i] == colour)
            return true;
    return false;
}

static Status add_line(ClassList *list, const char *line, Error *error) {
    int colour;
    char *name = split_line(line, &colour);
    if (!name)
        return BAD_INPUT(error,
                         "data.classes gives colours, but none for \"%.60s\"; write each line as a "
                         "name with R, G and B from 0 to 255",
                         line);
    bool is_taken =
        has_colour(&list->colours, colour) || has_colour(&list->ignored_colours, colour);
    bool is_ignored = strcasecmp(name, "ignore") == 0;
    numbers_append(is_ignored ? &list->ignored_colours : &list->colours, colour);
    if (!is_ignored)
        strings_append(&list->names, name);
    free(name);
    return is_taken ? BAD_INPUT(
                          error,
                          "data.classes has the colour of \"%.60s\" twice; give each class its own",
                          line)
                    : STATUS_OK;
}

/* Such as "name,r,g,b". */
static bool is_header(const char *line) {
    const char *last = line + strlen(line);
    while (last > line && !strchr(SEPARATORS, last[-1]))
        last--;
    return last > line && (strcasecmp(last, "b") == 0 || strcasecmp(last, "blue") == 0 ||
                           strcasecmp(last, "name") == 0);
}

Status class_list_parse(ClassList *list, const Strings *lines, Error *error) {
    *list = (ClassList){0};
    bool has_colours = false;
    for (int i = 0; i < lines->count; i++) {
        int colour;
        char *name = split_line(lines->items[i], &colour);
        has_colours |= name != NULL;
        free(name);
    }
    for (int i = 0; i < lines->count; i++)
        if (!has_colours)
            strings_append(&list->names, lines->items[i]);
        else if (i > 0 || !is_header(lines->items[0]))
            TRY(add_line(list, lines->items[i], error));
    return STATUS_OK;
}

void class_list_free(ClassList *list) {
    strings_free(&list->names);
    numbers_free(&list->colours);
    numbers_free(&list->ignored_colours);
}
