#include "data/labels/masks/class_list.h"

#include "base/arena.h"
#include "data/labels/class_names.h"

#include <ctype.h>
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
    double id;      /* NAN: none */
    bool is_marked; /* more than a space parts the id from the name, as no name would have it */
    Strings cells;  /* under a header */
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
    Strings cells = {arena_allocate(strlen(line), sizeof(char *)), 0};
    for (const char *end; *line; line = end + (*end != '\0')) {
        const char *start = line + (*header->delimiter == ' ' ? 0 : strspn(line, " "));
        int closer = *start == '"' ? '"' : *start == '(' ? ')' : *start == '[' ? ']' : 0;
        const char *closed = closer && !header->as_stored ? strchr(start + 1, closer) : NULL;
        end = closed ? closed : line;
        char *cell = trimmed(line, end += strcspn(end, header->delimiter));
        if (*cell || *header->delimiter != ' ')
            cells.items[cells.count++] = cell;
    }
    return cells;
}

static const char *cell_of(const Strings *cells, int column) {
    return column >= 0 && column < cells->count ? cells->items[column] : "";
}

static int find_heading(const Header *header, const char *pattern) {
    for (int i = 0; i < header->headings.count; i++)
        if (label_matches(header->headings.items[i], pattern))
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
        if (label_matches(heading, "*@(colo?(u)r|rgb|hex)*") && colour_of_cell(cell) != NO_COLOUR)
            header->colour = i;
        else if (header->name < 0 && !is_number &&
                 (*cell || label_matches(heading, "@(class|label|category)")))
            header->name = i;
        is_table |= is_number && i != header->name && label_matches(heading, ID_HEADING);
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
    const char *rgb =
        arena_text("%.0f %.0f %.0f", label_whole_number(cell_in(row, header, header->red)),
                   label_whole_number(cell_in(row, header, header->green)),
                   label_whole_number(cell_in(row, header, header->blue)));
    row->colour = colour_of_cell(header->red < 0 ? cell_in(row, header, header->colour) : rgb);
    for (int i = 0; i < header->headings.count && !header->as_stored; i++) {
        double id = label_whole_number(cell_in(row, header, i));
        if (isnan(id) || i == header->name || !label_matches(header->headings.items[i], ID_HEADING))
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

/* Numbers that nothing marks as ids are such only if they differ and start at 0 or 1. */
static bool look_like_ids(const Row *rows, int count) {
    bool has_start = false;
    for (int i = 0; i < count; i++) {
        for (int j = 0; j <= i; j++)
            if ((rows[i].id == rows[j].id) != (i == j)) /* NAN does not equal itself */
                return false;
        has_start |= rows[i].id == 0 || rows[i].id == 1;
    }
    return has_start;
}

static void find_unnamed_ids(Row *rows, int count, const Header *header) {
    static const char NO_IDS[] = "@(r|g|b|a|red|green|blue|alpha|*count*|*weight*)";
    Row *trial = memcpy(arena_allocate(count, sizeof *rows), rows, count * sizeof *rows);
    for (int column = header->headings.count - 1; column >= 0 && isnan(rows->id); column--) {
        for (int i = 0; i < count; i++)
            trial[i].id = label_whole_number(cell_in(&rows[i], header, column));
        if (column != header->name && !label_matches(header->headings.items[column], NO_IDS) &&
            look_like_ids(trial, count))
            memcpy(rows, trial, count * sizeof *rows);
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

/* Reads a name as "7,road", or as "road,7" if `is_last`. A row with no such id stays as it is. */
static Row split_off_id(Row row, bool is_last) {
    const char *text = row.name + (*row.name == '"'), *gap = text + strcspn(text, ID_SEPARATORS);
    const char *after = gap + strspn(gap, ID_SEPARATORS);
    for (const char *at = after; is_last && *at; at++)
        if (at >= after && strchr(ID_SEPARATORS, *at) && at[strspn(at, ID_SEPARATORS)])
            after = (gap = at) + strspn(at, ID_SEPARATORS);
    size_t arrow = strspn(after, "->"); /* "7 - road", "7 -> road" */
    after += after[arrow] == ' ' ? arrow : 0;
    char *left = trimmed(text, gap), *right = trimmed(after, after + strlen(after));
    Row split = {row.line, is_last ? left : right, row.colour,
                 .id = label_whole_number(is_last ? right : left)};
    if (isnan(split.id) || !*split.name || label_number(split.name, &(double){0}))
        return row;
    bool is_in_number = isdigit((uint8_t)gap[-1]) && isdigit((uint8_t)*after); /* "1,000 yen" */
    split.is_marked = gap + strspn(gap, " ") < after && !is_in_number;
    return split;
}

/* Takes the ids out of the names if the rows have any, and says so. "1 euro" and "2 euro" have
 * none, and nor have "Boeing 747" and "Airbus 320", or "grade: 1" and "grade: 2". */
static bool split_off_ids(Row *rows, int count, bool is_last) {
    Row *split = arena_allocate(count, sizeof *split);
    json_auto_t *names = json_object(); /* a set */
    int marked = 0;
    for (int i = 0; i < count; i++) {
        split[i] = split_off_id(rows[i], is_last);
        marked += split[i].is_marked;
        json_object_set_nocheck(names, split[i].name, json_true());
    }
    bool names_differ = (int)json_object_size(names) == count;
    bool are_ids = marked > 1 && 2 * marked >= count ? names_differ || !is_last
                                                     : names_differ && look_like_ids(split, count);
    if (are_ids)
        memcpy(rows, split, count * sizeof *rows);
    return are_ids;
}

/* The lines above the first colour or id, where at least half of the lines have one. */
static int count_title_lines(const Row *rows, int count) {
    int tabular = 0, first = 0;
    for (int i = count - 1; i >= 0; i--) {
        bool is_row = rows[i].colour != NO_COLOUR || !isnan(rows[i].id);
        tabular += is_row;
        first = is_row || !isnan(split_off_id(rows[i], false).id) ? i : first;
    }
    return tabular > 1 && 2 * tabular >= count ? first : 0;
}

/* Returns the first row, which a title may precede. */
static int read_bare_rows(Row *rows, int count, bool for_masks, bool as_stored) {
    for (int i = 0; i < count; i++) {
        rows[i].name = arena_text("%s", rows[i].line);
        if (for_masks)
            split_off_colour(&rows[i]);
    }
    if (as_stored)
        return 0;
    int first = count_title_lines(rows, count);
    if (!split_off_ids(rows + first, count - first, false))
        split_off_ids(rows + first, count - first, true);
    return count_title_lines(rows, count);
}

static int compare_ids(const void *first, const void *second) {
    const Row *a = first, *b = second;
    return (a->id > b->id) - (a->id < b->id);
}

static bool is_ignored(const Row *row) {
    return strcasecmp(row->name, "ignore") == 0 ||
           ((row->id == UINT8_MAX || row->id == -1) &&
            label_matches(row->name, "@(void|ignore*|unlabel?(l)ed|undefined|no?([ _])data)"));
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
