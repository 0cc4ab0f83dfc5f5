#include "data/masks/class_list.h"

#include "core/memory.h"
#include "data/class_names.h"
#include "io/text.h"

#include <fnmatch.h>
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

/* A table with a header, such as "id,name,r,g,b". */
typedef struct {
    char delimiter[2];
    int count, name, colour[3]; /* of the columns, and which ones have the name and R, G and B */
} Columns;

static Strings split_cells(const char *line, const Columns *columns) {
    Strings cells = {0};
    for (const char *end; *line; line = end + (*end != '\0')) {
        end = line + strcspn(line, columns->delimiter);
        char *cell = trimmed(line, end);
        if (*cell || *columns->delimiter != ' ')
            strings_append(&cells, cell);
        free(cell);
    }
    return cells;
}

static int find_heading(const Strings *cells, const char *pattern) {
    for (int i = 0; i < cells->count; i++)
        if (fnmatch(pattern, cells->items[i], FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            return i;
    return -1;
}

/* Returns whether the line is a header. */
static bool read_header(Columns *columns, const char *line) {
    static const char *const COLOURS[] = {"@(r|red)", "@(g|green)", "@(b|blue)"};
    const char *delimiter = strpbrk(line, ",;\t|");
    *columns = (Columns){.delimiter = " "};
    if (delimiter)
        columns->delimiter[0] = *delimiter;
    Strings cells = split_cells(line, columns);
    columns->count = cells.count;
    columns->name = find_heading(&cells, "*name*");
    if (columns->name < 0)
        columns->name = find_heading(&cells, "!(|r|g|b|red|green|blue|?(*[ _])id|index)");
    bool is_header = columns->name >= 0;
    for (int c = 0; c < 3; c++)
        is_header &= (columns->colour[c] = find_heading(&cells, COLOURS[c])) >= 0;
    strings_free(&cells);
    return is_header;
}

/* As split_line. A row with more cells than the header has the delimiter in its name. */
static char *split_row(const char *line, const Columns *columns, int *colour) {
    Strings cells = split_cells(line, columns);
    int surplus = max_int(cells.count - columns->count, 0);
    bool is_whole = cells.items && columns->name < cells.count && *cells.items[columns->name];
    *colour = 0;
    for (int c = 0; c < 3 && is_whole; c++) {
        int at = columns->colour[c] + (columns->colour[c] > columns->name ? surplus : 0);
        double value;
        is_whole = at < cells.count && label_number(cells.items[at], &value) && value >= 0 &&
                   value <= UINT8_MAX && value == (int)value;
        *colour = *colour << 8 | (is_whole ? (int)value : 0);
    }
    char *name = NULL;
    for (int i = 0; i <= surplus && is_whole; i++)
        text_append(&name, "%s%s", i ? columns->delimiter : "", cells.items[columns->name + i]);
    strings_free(&cells);
    return name;
}

static bool has_colour(const Numbers *colours, int colour) {
    for (int i = 0; i < colours->count; i++)
        if (colours->values[i] == colour)
            return true;
    return false;
}

/* `columns` is NULL if there is no header. */
static Status add_line(ClassList *list, const char *line, const Columns *columns, Error *error) {
    int colour;
    char *name = columns ? split_row(line, columns, &colour) : split_line(line, &colour);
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

Status class_list_parse(ClassList *list, const Strings *lines, Error *error) {
    *list = (ClassList){0};
    Columns columns;
    bool has_header = lines->count && read_header(&columns, lines->items[0]);
    bool has_colours = has_header;
    for (int i = 0; i < lines->count; i++) {
        int colour;
        char *name = split_line(lines->items[i], &colour);
        has_colours |= name != NULL;
        free(name);
    }
    for (int i = has_header; i < lines->count; i++)
        if (!has_colours)
            strings_append(&list->names, lines->items[i]);
        else
            TRY(add_line(list, lines->items[i], has_header ? &columns : NULL, error));
    if (has_colours && list->names.count < 2)
        return BAD_INPUT(error, "data.classes has the colours of fewer than two classes; give each "
                                "a line, the background too");
    return STATUS_OK;
}

void class_list_free(ClassList *list) {
    strings_free(&list->names);
    numbers_free(&list->colours);
    numbers_free(&list->ignored_colours);
}
