#include "data/labels/masks/class_list.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/labels/class_names.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { NO_COLOUR = -1, MOST_TITLE_LINES = 8 };

static const char SEPARATORS[] = " \t,;:()[]\"", ID_SEPARATORS[] = " \t,;:=|\"";
static const char ID_HEADING[] =
    "@(?(*[ _]|train|class|label|category)@(id|idx|index|value|code|number|no|no.)|#|key|label|"
    "class|category|target|gr[ae]y*|pixel*)";

typedef struct {
    const char *line;
    char *name; /* NULL: the line is no row */
    int colour;
    double id;     /* NAN: none */
    Strings cells; /* under a header */
} Row;

/* A table's header, such as "id,name,r,g,b". */
typedef struct {
    bool as_stored; /* releases before 0.3 knew only a name, R, G and B */
    char delimiter[2];
    Strings headings;
    int name, colour, red, green, blue; /* columns, or −1 */
} Header;

int numbers_find(const Numbers *numbers, double number) {
    for (int i = 0; i < numbers->count; i++)
        if (numbers->values[i] == number)
            return i;
    return -1;
}

static bool matches(const char *text, const char *pattern) {
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* NAN if the text is anything else. */
static double whole_number(const char *text) {
    double number;
    return label_number(text, &number) && number == floor(number) ? number : NAN;
}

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

/* "128 64 128", "(128, 64, 128)" or "#804080" */
static int colour_of_cell(const char *cell) {
    const char *digits = cell + (*cell == '#');
    if (strlen(digits) == 6 && strspn(digits, "0123456789abcdefABCDEF") == 6)
        return (int)strtol(digits, NULL, 16);
    int colour;
    const char *rest = read_colour(cell, &colour);
    return rest && !*rest ? colour : NO_COLOUR;
}

static char *trimmed(const char *start, const char *end) {
    while (start < end && strchr(SEPARATORS, *start) && !strchr("([", *start))
        start++;
    while (end > start && strchr(SEPARATORS, end[-1]) && !strchr(")]", end[-1]))
        end--;
    return arena_text("%.*s", (int)(end - start), start);
}

/* A delimiter within quotes or brackets belongs to the cell. */
static Strings split_cells(const char *line, const Header *header) {
    Strings cells = {0};
    for (const char *end; *line; line = end + (*end != '\0')) {
        const char *start = line + (*header->delimiter == ' ' ? 0 : strspn(line, " "));
        int closer = *start == '"' ? '"' : *start == '(' ? ')' : *start == '[' ? ']' : 0;
        const char *closed = closer && !header->as_stored ? strchr(start + 1, closer) : NULL;
        end = closed ? closed : line;
        char *cell = trimmed(line, end += strcspn(end, header->delimiter));
        if (*cell || *header->delimiter != ' ')
            strings_append(&cells, cell);
    }
    return arena_keep_strings(cells);
}

static const char *cell_of(const Strings *cells, int column) {
    return column >= 0 && column < cells->count ? cells->items[column] : "";
}

static int find_heading(const Header *header, const char *pattern) {
    for (int i = 0; i < header->headings.count; i++)
        if (matches(header->headings.items[i], pattern))
            return i;
    return -1;
}

/* Finds the columns by their headings and by a row. Returns whether the line is a header. */
static bool read_header(Header *header, const char *line, const char *below, bool as_stored) {
    const char *delimiter = strpbrk(line, ",;\t|");
    delimiter = delimiter || as_stored ? delimiter : strchr(line, ':');
    *header = (Header){as_stored, {*(delimiter ? delimiter : " ")}, .colour = -1};
    header->headings = split_cells(line, header);
    header->name = find_heading(header, "*name*");
    header->green = find_heading(header, "@(g|green)");
    header->blue = find_heading(header, "@(b|blue)");
    header->red = header->green < 0 || header->blue < 0 ? -1 : find_heading(header, "@(r|red)");
    if (as_stored && header->name < 0)
        header->name = find_heading(header, "!(|r|g|b|red|green|blue|?(*[ _])id|index)");
    if (as_stored)
        return header->red >= 0 && header->name >= 0;
    Strings cells = split_cells(below, header);
    bool is_table =
        delimiter && header->headings.count > 1 && find_heading(header, "?(class?([ _]))name") >= 0;
    for (int i = 0; i < header->headings.count; i++) {
        const char *heading = header->headings.items[i], *cell = cell_of(&cells, i);
        bool is_number = label_number(cell, &(double){0});
        if (label_number(heading, &(double){0}))
            return false;
        if (matches(heading, "*@(colo?(u)r|rgb|hex)*") && colour_of_cell(cell) != NO_COLOUR)
            header->colour = i;
        else if (header->name < 0 && !is_number &&
                 (*cell || matches(heading, "@(class|label|category)")))
            header->name = i;
        is_table |= is_number && i != header->name && matches(heading, ID_HEADING);
    }
    return header->red >= 0 || header->colour >= 0 || (is_table && header->name >= 0);
}

bool class_list_is_header(const char *line, const char *below) {
    return read_header(&(Header){0}, line, below, false);
}

/* A row with more cells than the header has the delimiter in its name. */
static const char *cell_in(const Row *row, const Header *header, int column) {
    int surplus = max_int(row->cells.count - header->headings.count, 0);
    return cell_of(&row->cells, column + (column > header->name ? surplus : 0));
}

static Status read_row(Row *row, const Header *header, Error *error) {
    row->cells = split_cells(row->line, header);
    int surplus = max_int(row->cells.count - header->headings.count, 0), id_column = -1;
    for (int i = 0; i <= surplus && *cell_of(&row->cells, header->name); i++)
        arena_append(&row->name, "%s%s", i ? header->delimiter : "",
                     cell_of(&row->cells, header->name + i));
    row->colour = colour_of_cell(
        header->red < 0
            ? cell_in(row, header, header->colour)
            : arena_text("%.0f %.0f %.0f", whole_number(cell_in(row, header, header->red)),
                         whole_number(cell_in(row, header, header->green)),
                         whole_number(cell_in(row, header, header->blue))));
    for (int i = 0; i < header->headings.count && !header->as_stored; i++) {
        double id = whole_number(cell_in(row, header, i));
        if (isnan(id) || i == header->name || !matches(header->headings.items[i], ID_HEADING))
            continue;
        if (id_column >= 0 && id != row->id)
            return BAD_INPUT(error,
                             "data.classes has two columns of ids, \"%.40s\" and \"%.40s\", which "
                             "differ in \"%.60s\"; keep the one that the labels use",
                             header->headings.items[id_column], header->headings.items[i],
                             row->line);
        row->id = id;
        id_column = i;
    }
    if (header->name < 0 && id_column >= 0)
        row->name = arena_text("%.0f", row->id);
    return STATUS_OK;
}

/* Numbers that no heading calls ids are such only if they differ and start at 0 or 1. */
static bool look_like_ids(const double *ids, int count) {
    for (int i = 0; i < count; i++)
        if (isnan(ids[i]) || numbers_find(&(Numbers){(double *)ids, i}, ids[i]) >= 0)
            return false;
    Numbers all = {(double *)ids, count};
    return numbers_find(&all, 0) >= 0 || numbers_find(&all, 1) >= 0;
}

static void find_unnamed_ids(Row *rows, int count, const Header *header) {
    static const char NO_IDS[] = "@(r|g|b|a|red|green|blue|alpha|*count*|*weight*)";
    double *ids = arena_allocate(count, sizeof *ids);
    for (int column = header->headings.count - 1; column >= 0 && isnan(rows->id); column--) {
        for (int i = 0; i < count; i++)
            ids[i] = whole_number(cell_in(&rows[i], header, column));
        if (column != header->name && !matches(header->headings.items[column], NO_IDS) &&
            look_like_ids(ids, count))
            for (int i = 0; i < count; i++)
                rows[i].id = ids[i];
    }
}

/* Without a header, the name stands before or after the colour. */
static void split_off_colour(Row *row) {
    const char *line = row->line, *rest;
    int colour;
    for (const char *at = line + 1; *line && *at && row->colour == NO_COLOUR; at++)
        if (strchr(SEPARATORS, *at) && (rest = read_colour(at, &colour)) && !*rest)
            *row = (Row){line, trimmed(line, at), colour, .id = NAN};
    if (row->colour == NO_COLOUR && (rest = read_colour(line, &colour)) && *rest)
        *row = (Row){line, trimmed(rest, rest + strlen(rest)), colour, .id = NAN};
}

/* Reads a name as "7,road", or as "road,7" if `is_last`. Returns the id, or NAN. */
static double split_off_id(const char *text, bool is_last, char **name) {
    text += *text == '"';
    const char *end = text + strlen(text), *gap = text + strcspn(text, ID_SEPARATORS), *after = gap;
    for (const char *at = after += strspn(after, ID_SEPARATORS); is_last && *at; at++)
        if (strchr(ID_SEPARATORS, *at) && at[strspn(at, ID_SEPARATORS)] && at >= after)
            after = (gap = at) + strspn(at, ID_SEPARATORS);
    size_t arrow = is_last ? 0 : strspn(after, "->"); /* "7 - road", "7 -> road" */
    char *left = trimmed(text, gap),
         *right = trimmed(after + (after[arrow] == ' ' ? arrow : 0), end);
    *name = is_last ? left : right;
    return !**name || label_number(*name, &(double){0}) ? NAN
                                                        : whole_number(is_last ? right : left);
}

/* Whether more than a space parts a number from the words after it, as no name would have it. */
static bool starts_with_id(const char *text) {
    char *name;
    const char *gap = text + (*text == '"') + strcspn(text + (*text == '"'), ID_SEPARATORS);
    return !isnan(split_off_id(text, false, &name)) && !strchr("0123456789", *name) &&
           gap + strspn(gap, " ") != strstr(gap, name);
}

/* Takes the ids out of the names if the rows have any, and says so. "1 euro" and "2 euro" have
 * none, and nor have "Boeing 747" and "Airbus 320". */
static bool split_off_ids(Row *rows, int count, bool is_last) {
    double *ids = arena_allocate(count, sizeof *ids);
    char **names = arena_allocate(count, sizeof *names);
    bool are_certain = !is_last, names_differ = true;
    for (int i = 0; i < count; i++) {
        if (isnan(ids[i] = split_off_id(rows[i].name, is_last, &names[i])))
            return false;
        are_certain = are_certain && starts_with_id(rows[i].name);
        names_differ =
            names_differ && (are_certain || strings_find(&(Strings){names, i}, names[i]) < 0);
    }
    bool are_ids = are_certain || (names_differ && look_like_ids(ids, count));
    for (int i = 0; i < count && are_ids; i++)
        rows[i] = (Row){rows[i].line, names[i], rows[i].colour, .id = ids[i]};
    return are_ids;
}

/* Returns the first row, which a title may precede. */
static int read_bare_rows(Row *rows, int count, bool for_masks, bool as_stored) {
    int tabular = 0, first = 0;
    for (int i = 0; i < count; i++) {
        rows[i].name = arena_text("%s", rows[i].line);
        if (for_masks)
            split_off_colour(&rows[i]);
        tabular += rows[i].colour != NO_COLOUR || starts_with_id(rows[i].name);
    }
    while (!as_stored && 2 * tabular >= count && tabular > 1 && rows[first].colour == NO_COLOUR &&
           isnan(split_off_id(rows[first].line, false, &(char *){0})))
        first++;
    if (as_stored || split_off_ids(rows + first, count - first, false) ||
        split_off_ids(rows + first, count - first, true))
        return first;
    /* A header in other words, above "road,7". */
    const char *delimiter = !first && count > 2 ? strpbrk(rows->line, ",;\t") : NULL;
    if (delimiter && !strpbrk(rows->line, "0123456789") && strchr(rows[1].line, *delimiter) &&
        split_off_ids(rows + 1, count - 1, true))
        return 1;
    /* Among rows with ids, one that has none is refused. */
    for (int i = first; i < count && 2 * tabular > count; i++)
        rows[i].id = starts_with_id(rows[i].name) ? strtod(rows[i].name, NULL) : NAN;
    return first;
}

static int compare_ids(const void *first, const void *second) {
    const Row *a = first, *b = second;
    return (a->id > b->id) - (a->id < b->id);
}

static bool is_ignored(const Row *row) {
    return strcasecmp(row->name, "ignore") == 0 ||
           ((row->id == UINT8_MAX || row->id == -1) &&
            matches(row->name, "@(void|ignore*|unlabel?(l)ed|undefined|no?([ _])data)"));
}

static Status add_row(ClassList *list, const Row *row, bool for_masks, Error *error) {
    bool has_colour = row->colour != NO_COLOUR, has_id = !isnan(row->id);
    bool ignored = for_masks && (has_colour || has_id) && is_ignored(row);
    bool repeats_id = list->ids.count && list->ids.values[list->ids.count - 1] == row->id;
    if (repeats_id || numbers_find(&list->colours, row->colour) >= 0 ||
        numbers_find(&list->ignored_colours, row->colour) >= 0)
        return BAD_INPUT(error,
                         "data.classes has the %s of \"%.60s\" twice; give each class its own",
                         repeats_id ? "id" : "colour", row->line);
    if (for_masks && (row->id < LEAST_MASK_VALUE || row->id > UINT16_MAX))
        return BAD_INPUT(error, "data.classes has \"%.60s\", but no mask can hold that id; mend it",
                         row->line);
    Numbers *colours = ignored ? &list->ignored_colours : &list->colours;
    Numbers *ids = ignored ? &list->ignored_ids : &list->ids;
    if (has_colour)
        colours->values[colours->count++] = row->colour;
    if (has_id)
        ids->values[ids->count++] = row->id;
    if (!ignored)
        list->names.items[list->names.count++] = row->name;
    return STATUS_OK;
}

static Status add_rows(ClassList *list, Row *rows, int count, bool for_masks, Error *error) {
    bool has_colours = false, has_ids = false;
    for (int i = 0; i < count; i++) {
        rows[i].colour = for_masks ? rows[i].colour : NO_COLOUR;
        has_colours |= rows[i].colour != NO_COLOUR;
        has_ids |= !isnan(rows[i].id);
    }
    for (Row *row = rows; row < rows + count; row++) {
        if (has_colours && row->colour == NO_COLOUR)
            return BAD_INPUT(error,
                             "data.classes gives colours, but none for \"%.60s\"; write each line "
                             "as a name with R, G and B from 0 to 255",
                             row->line);
        if (row->name && has_ids && isnan(row->id) && has_colours && is_ignored(row))
            row->id = UINT16_MAX;
        if (!row->name || (has_ids && isnan(row->id)))
            return BAD_INPUT(error, "data.classes is a table, but \"%.60s\" has no %s; add it",
                             row->line, row->name ? "whole number as its id" : "name");
    }
    if (has_ids)
        qsort(rows, count, sizeof *rows, compare_ids);
    for (int i = 0; i < count; i++)
        TRY(add_row(list, &rows[i], for_masks, error));
    if ((has_colours || has_ids) && list->names.count < 2)
        return BAD_INPUT(error,
                         "data.classes has the %s of fewer than two classes; give each a "
                         "line, the background too",
                         has_colours ? "colours" : "ids");
    return STATUS_OK;
}

/* The line after the header, or 0 if there is none. The first row may be the faulty one. */
static int find_header(Header *header, const Strings *lines, bool as_stored) {
    for (int i = 0; i + 1 < lines->count && i <= (as_stored ? 0 : MOST_TITLE_LINES); i++)
        if (read_header(header, lines->items[i], lines->items[i + 1], as_stored) ||
            read_header(header, lines->items[i], lines->items[lines->count - 1], as_stored))
            return i + 1;
    return 0;
}

Status class_list_read(ClassList *list, const DataConfig *config, bool for_masks, Error *error) {
    const Strings *lines = &config->classes;
    bool as_stored = legacy(config->began_with)->plain_class_lists && !config->anew.classes;
    Header header = {0};
    int count = lines->count;
    *list = (ClassList){.names.items = arena_allocate(count, sizeof(char *))};
    Numbers *numbers[] = {&list->ids, &list->colours, &list->ignored_ids, &list->ignored_colours};
    for (int i = 0; i < COUNT_OF(numbers); i++)
        numbers[i]->values = arena_allocate(count, sizeof(double));
    int first = as_stored && !for_masks ? 0 : find_header(&header, lines, as_stored);
    Row *rows = arena_allocate(count, sizeof *rows);
    for (int i = 0; i < count; i++) {
        rows[i] = (Row){lines->items[i], NULL, NO_COLOUR, .id = NAN};
        if (first && i >= first)
            TRY(read_row(&rows[i], &header, error));
    }
    if (first && !as_stored)
        find_unnamed_ids(rows + first, count - first, &header);
    if (!first)
        first = read_bare_rows(rows, count, for_masks, as_stored);
    return add_rows(list, rows + first, count - first, for_masks, error);
}
