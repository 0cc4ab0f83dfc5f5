#include "data/labels/class_names.h"

#include "base/memory.h"
#include "base/text.h"
#include "data/formats/table.h"
#include "data/labels/masks/class_list.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

/* Whether a line is one cell in quotes, and not a row of several. */
static bool is_one_quoted_cell(const char *line) {
    if (*line != '"')
        return false;
    const char *at = strchr(line + 1, '"');
    while (at && at[1] == '"')
        at = strchr(at + 2, '"');
    return at && !at[1];
}

/* A spreadsheet pads a row with separators, and quotes a name that holds one. The caller frees it.
 */
static char *tidied(char *line) {
    for (size_t length = strlen(line); length;)
        if (strchr(",;\t ", line[length - 1]) || (line[length - 1] == '|' && length > 1))
            line[--length] = '\0';
        else if (length > 2 && strchr(",;\t", line[length - 3]) && text_ends_with(line, "\"\""))
            line[length -= 2] = '\0';
        else
            break;
    line = trim_spaces(line);
    if (!is_one_quoted_cell(line))
        return format_text("%s", line);
    line[strlen(line) - 1] = '\0';
    char *unquoted = text_replace(line + 1, "\"\"", "\"");
    char *name = format_text("%s", trim_spaces(unquoted));
    free(unquoted);
    return name;
}

static Status read_lines(Strings *lines, char *text, Error *error) {
    int number = 1;
    for (char *line = text, *next; *line; line = next, number++) {
        char *end = line + strcspn(line, "\r\n");
        size_t returns = strspn(end, "\r");
        next = end + (end[returns] == '\n' ? returns + 1 : *end != '\0');
        *end = '\0';
        Status status = text_is_utf8(line)
                            ? refuse_control_bytes(line, error)
                            : BAD_INPUT(error, "it is not UTF-8; save the file in UTF-8");
        if (status != STATUS_OK) {
            error_prefix(error, "line %d", number);
            return status;
        }
        char *tidy = tidied(line);
        if (*tidy && strncmp(tidy, "sep=", 4) != 0)
            strings_append(lines, tidy);
        free(tidy);
    }
    return STATUS_OK;
}

/* Leaves out comments, and the heading of a single column. In an alphabet, "#" is a class. */
static void keep_classes(Strings *names, const Strings *lines) {
    static const char HEADING[] = "@(@(class|label|category)?([ _])name?(s)|name?(s)|class?(es)|"
                                  "?(pixel?([ _]))value?(s)|label?(s)|categor@(y|ies))?(:)";
    int comments = 0, letters = 0;
    for (int i = 0; i < lines->count; i++) {
        comments += *lines->items[i] == '#';
        letters += *lines->items[i] != '#' && !lines->items[i][1];
    }
    bool is_first = true;
    for (int i = 0; i < lines->count; i++) {
        const char *line = lines->items[i],
                   *below = i + 1 < lines->count ? lines->items[i + 1] : "";
        if (*line == '#' && comments < lines->count && (line[1] || !letters)) {
            const char *header = line + (line[1] == ' ' ? 2 : strchr(",;\t", line[1]) ? 0 : 1);
            if (!names->count && *below != '#' && strpbrk(header, ",;:\t") &&
                class_list_is_header(header, below))
                strings_append(names, header);
            continue;
        }
        if (!is_first || fnmatch(HEADING, line, FNM_EXTMATCH | FNM_CASEFOLD) != 0)
            strings_append(names, line);
        is_first = false;
    }
}

static Status check_names(const Strings *names, Error *error) {
    const char *first = names->count ? names->items[0] : "",
               *last = names->count ? names->items[names->count - 1] : "";
    if ((*first == '{' && text_ends_with(last, "}")) ||
        (*first == '[' && !strchr(first, ']') && text_ends_with(last, "]")))
        return BAD_INPUT(error, "it is JSON; write only the names, one on each line, or a table of "
                                "ids and names");
    return names->count > 1 ? STATUS_OK
                            : BAD_INPUT(error, "it has %d name%s; write one on each line",
                                        names->count, plural(names->count));
}

Status class_names_read(Strings *names, const char *path, Error *error) {
    char *text = NULL;
    Strings lines = {0};
    Status status = table_read_text(path, &text, error);
    if (status == STATUS_OK) {
        status = read_lines(&lines, text, error);
        keep_classes(names, &lines);
        if (status != STATUS_OK || (status = check_names(names, error)) != STATUS_OK)
            error_prefix(error, "%s", path);
    }
    strings_free(&lines);
    free(text);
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
