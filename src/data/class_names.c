#include "data/class_names.h"

#include "core/memory.h"
#include "data/formats/table.h"
#include "io/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

/* A spreadsheet pads a column with separators, and quotes a name that holds one. */
static void append_cell(Strings *names, char *line) {
    size_t length = strlen(line);
    while (length && strchr(",;\t ", line[length - 1]))
        line[--length] = '\0';
    char *name = trim_spaces(line), *unquoted = NULL;
    length = strlen(name);
    if (length >= 2 && name[0] == '"' && name[length - 1] == '"') {
        name[length - 1] = '\0';
        name = trim_spaces(unquoted = text_replace(name + 1, "\"\"", "\""));
    }
    strings_append(names, name);
    free(unquoted);
}

/* Such as "2,fox". The "128,0,0,fox" of a colour mask has more numbers. */
static bool is_number_and_name(const char *line) {
    size_t digits = strspn(line, "0123456789"), separators = strspn(line + digits, ",;:\t ");
    return digits && separators && line[digits] != ' ' &&
           !strchr("0123456789", line[digits + separators]);
}

static Status check_names(const Strings *names, Error *error) {
    const char *first = names->count ? names->items[0] : "",
               *last = names->count ? names->items[names->count - 1] : "";
    bool is_json = (*first == '{' && text_ends_with(last, "}")) ||
                   (*first == '[' && !strchr(first, ']') && text_ends_with(last, "]"));
    if (is_json ||
        (names->count > 1 && is_number_and_name(names->items[1]) && is_number_and_name(last)))
        return BAD_INPUT(error, "it is a table or JSON; write only the names, one on each line, in "
                                "the order of their numbers");
    for (int i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        if (!*name)
            error_set(error, "it is empty, and a line's place is its class's number; remove it");
        else if (!text_is_utf8(name))
            error_set(error, "it is not UTF-8; save the file in UTF-8");
        else if (strncmp(name, "sep=", 4) == 0 || *name == '#')
            error_set(error, "\"%.40s\" is no class; leave only the names, one on each line", name);
        else if (refuse_control_bytes(name, error) == STATUS_OK)
            continue;
        error_prefix(error, "line %d", i + 1);
        return STATUS_BAD_INPUT;
    }
    return names->count > 1 ? STATUS_OK
                            : BAD_INPUT(error, "it has %d line%s; write one name on each line",
                                        names->count, plural(names->count));
}

Status class_names_read(Strings *names, const char *path, Error *error) {
    char *text = NULL;
    Status status = table_read_text(path, &text, error);
    for (char *line = text, *next; status == STATUS_OK && *line; line = next) {
        char *end = line + strcspn(line, "\r\n");
        size_t returns = strspn(end, "\r");
        next = end + (end[returns] == '\n' ? returns + 1 : *end != '\0');
        *end = '\0';
        append_cell(names, line);
    }
    free(text);
    while (names->count && !*names->items[names->count - 1])
        free(names->items[--names->count]);
    if (status == STATUS_OK && (status = check_names(names, error)) != STATUS_OK)
        error_prefix(error, "%s", path);
    return status;
}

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

char *class_names_text(const Strings *names, int most) {
    char *text = format_text("%s", "");
    for (int i = 0; i < min_int(names->count, most); i++)
        text_append(&text, "%s%.60s", i ? ", " : "", names->items[i]);
    text_append(&text, "%s", names->count > most ? ", …" : "");
    return text;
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

/* Sorted by the composed form. Among equals, a name that is written in that form comes first. */
typedef struct NameEntry {
    char *composed;
    bool is_respelt;
    int position;
} NameEntry;

static int compare_entries(const void *first, const void *second) {
    const NameEntry *a = first, *b = second;
    int order = strcmp(a->composed, b->composed);
    return order                            ? order
           : a->is_respelt != b->is_respelt ? a->is_respelt - b->is_respelt
                                            : a->position - b->position;
}

NameIndex name_index_create(const Strings *names) {
    NameEntry *entries = allocate(names->count, sizeof *entries);
    for (int i = 0; i < names->count; i++) {
        char *composed = unicode_normalised(names->items[i], true);
        entries[i] = (NameEntry){composed, strcmp(composed, names->items[i]) != 0, i};
    }
    qsort(entries, names->count, sizeof *entries, compare_entries);
    return (NameIndex){names, entries};
}

void name_index_free(NameIndex *index) {
    for (int i = 0; i < index->names->count; i++)
        free(index->entries[i].composed);
    free(index->entries);
}

/* The first of the entries for all forms of a name, or NULL. */
static const NameEntry *first_entry(const NameIndex *index, const char *name) {
    char *composed = unicode_normalised(name, true);
    int low = 0, count = index->names->count;
    for (int high = count; low < high;) {
        int middle = (low + high) / 2;
        if (strcmp(index->entries[middle].composed, composed) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    bool found = low < count && strcmp(index->entries[low].composed, composed) == 0;
    free(composed);
    return found ? &index->entries[low] : NULL;
}

int name_index_find(const NameIndex *index, const char *name) {
    const NameEntry *first = first_entry(index, name), *end = index->entries + index->names->count;
    if (!first)
        return NAME_UNKNOWN;
    int exact = NAME_UNKNOWN;
    for (const NameEntry *at = first; at < end && strcmp(at->composed, first->composed) == 0;
         at++) {
        if (strcmp(index->names->items[at->position], name) != 0)
            continue;
        if (exact < 0)
            exact = at->position;
        else if (!is_index(name, at->position)) /* a spare output is named by its index */
            return NAME_TWICE;
    }
    return exact >= 0 ? exact : name_index_find(index, index->names->items[first->position]);
}

bool name_index_is_respelling(const NameIndex *index, int position) {
    char *const *names = index->names->items;
    return strcmp(names[first_entry(index, names[position])->position], names[position]) != 0;
}
