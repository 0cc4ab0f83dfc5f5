#include "data/labels/masks/class_list.h"

#include "base/arena.h"
#include "base/memory.h"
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
    double id; /* NAN: none */
} Row;

/* A table's header, such as "id,name,r,g,b". */
typedef struct {
    bool as_stored; /* releases before 0.3 knew only a name, R, G and B */
    char delimiter[2];
    Strings headings;
    int name, colour, channels[3]; /* columns, or −1 */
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
static const char *end_of_cell(const char *cell, const Header *header) {
    const char *start = cell + (*header->delimiter == ' ' ? 0 : strspn(cell, " "));
    int closer = *start == '"' ? '"' : *start == '(' ? ')' : *start == '[' ? ']' : 0;
    const char *closed = closer && !header->as_stored ? strchr(start + 1, closer) : NULL;
    cell = closed ? closed : cell;
    return cell + strcspn(cell, header->delimiter);
}

static Strings split_cells(const char *line, const Header *header) {
    Strings cells = {0};
    for (const char *end; *line; line = end + (*end != '\0')) {
        end = end_of_cell(line, header);
        char *cell = trimmed(line, end);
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

static bool is_id_column(const Header *header, int column) {
    return !header->as_stored && column != header->name &&
           matches(header->headings.items[column], ID_HEADING);
}

/* Finds the columns by their headings and by the first row. Returns whether the line is a header.
 */
static bool read_header(Header *header, const char *line, const char *below, bool as_stored) {
    static const char *const CHANNELS[] = {"@(r|red)", "@(g|green)", "@(b|blue)"};
    const char *delimiter = strpbrk(line, ",;\t|");
    delimiter = delimiter || as_stored ? delimiter : strchr(line, ':');
    *header = (Header){as_stored, .delimiter = " ", .colour = -1};
    if (delimiter)
        header->delimiter[0] = *delimiter;
    header->headings = split_cells(line, header);
    header->name = find_heading(header, "*name*");
    bool has_channels = true;
    for (int c = 0; c < 3; c++)
        has_channels &= (header->channels[c] = find_heading(header, CHANNELS[c])) >= 0;
    if (as_stored) {
        if (header->name < 0)
            header->name = find_heading(header, "!(|r|g|b|red|green|blue|?(*[ _])id|index)");
        return has_channels && header->name >= 0;
    }
    Strings cells = split_cells(below, header);
    bool is_table = has_channels || (delimiter && header->headings.count > 1 &&
                                     find_heading(header, "?(class?([ _]))name") >= 0);
    bool has_number = false;
    int blank = -1;
    for (int i = 0; i < header->headings.count; i++) {
        const char *heading = header->headings.items[i], *cell = cell_of(&cells, i);
        bool is_number = label_number(cell, &(double){0});
        has_number |= label_number(heading, &(double){0});
        if (matches(heading, "*@(colo?(u)r|rgb|hex)*") && colour_of_cell(cell) != NO_COLOUR)
            header->colour = i;
        else if (header->name < 0 && *cell && !is_number)
            header->name = i;
        else if (!*cell && matches(heading, "@(class|label|category)"))
            blank = i;
        is_table |= header->colour == i || (is_number && is_id_column(header, i));
    }
    header->channels[0] = has_channels ? header->channels[0] : -1;
    header->name = header->name < 0 ? blank : header->name;
    return is_table && !has_number && (header->name >= 0 || has_channels || header->colour >= 0);
}

bool class_list_is_header(const char *line, const char *below) {
    return read_header(&(Header){0}, line, below, false);
}

/* A row with more cells than the header has the delimiter in its name. */
static const char *cell_beside_name(const Strings *cells, const Header *header, int column) {
    int surplus = max_int(cells->count - header->headings.count, 0);
    return cell_of(cells, column + (column > header->name ? surplus : 0));
}

static int colour_of_row(const Strings *cells, const Header *header) {
    if (header->channels[0] < 0)
        return header->colour < 0 ? NO_COLOUR
                                  : colour_of_cell(cell_beside_name(cells, header, header->colour));
    int colour = 0;
    for (int c = 0; c < 3; c++) {
        double value = whole_number(cell_beside_name(cells, header, header->channels[c]));
        if (!(value >= 0 && value <= UINT8_MAX))
            return NO_COLOUR;
        colour = colour << 8 | (int)value;
    }
    return colour;
}

static Status read_row(Row *row, const Header *header, Error *error) {
    Strings cells = split_cells(row->line, header);
    int surplus = max_int(cells.count - header->headings.count, 0), id_column = -1;
    for (int i = 0; i <= surplus && *cell_of(&cells, header->name); i++)
        arena_append(&row->name, "%s%s", i ? header->delimiter : "",
                     cell_of(&cells, header->name + i));
    row->colour = colour_of_row(&cells, header);
    for (int i = 0; i < header->headings.count; i++) {
        double id = whole_number(cell_beside_name(&cells, header, i));
        if (isnan(id) || !is_id_column(header, i))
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

/* Under any heading, a column of different whole numbers that start at 0 or 1 holds ids. */
static void find_unnamed_ids(Row *rows, int count, const Header *header) {
    for (int column = header->headings.count - 1; column >= 0 && isnan(rows->id); column--) {
        bool are_ids =
            column != header->name && !matches(header->headings.items[column],
                                               "@(r|g|b|a|red|green|blue|alpha|*count*|*weight*)");
        SCOPED(numbers_free) Numbers ids = {0};
        for (int i = 0; i < count && are_ids; i++) {
            Strings cells = split_cells(rows[i].line, header);
            double id = whole_number(cell_beside_name(&cells, header, column));
            are_ids = !isnan(id) && numbers_find(&ids, id) < 0;
            numbers_append(&ids, id);
        }
        are_ids = are_ids && (numbers_find(&ids, 0) >= 0 || numbers_find(&ids, 1) >= 0);
        for (int i = 0; i < count && are_ids; i++)
            rows[i].id = ids.values[i];
    }
}

/* Without a header, the name stands before or after the colour. */
static void split_off_colour(Row *row) {
    const char *line = row->line, *rest = NULL;
    int colour;
    for (const char *at = line + 1; *line && *at && !row->name; at++)
        if (strchr(SEPARATORS, *at) && (rest = read_colour(at, &colour)) && !*rest)
            row->name = trimmed(line, at);
    if (!row->name && (rest = read_colour(line, &colour)) && *rest)
        row->name = trimmed(rest, rest + strlen(rest));
    row->colour = row->name ? colour : NO_COLOUR;
    row->name = row->name ? row->name : arena_text("%s", line);
}

/* A row's text, taken apart. */
typedef struct {
    char *name; /* NULL: there is no id beside a name */
    double id;
    bool is_certain; /* more than a space parts the two, which no name would have */
} Numbered;

/* Reads "7,road", or "road,7" if `is_last`. */
static Numbered split_off_id(const char *text, bool is_last) {
    const char *end = text + strlen(text), *gap, *after = end;
    text += *text == '"';
    if (is_last) {
        while (after > text && (after == end || !strchr(ID_SEPARATORS, after[-1])))
            after--;
        for (gap = after; gap > text && strchr(ID_SEPARATORS, gap[-1]);)
            gap--;
    } else {
        gap = text + strcspn(text, ID_SEPARATORS);
        after = gap + strspn(gap, ID_SEPARATORS);
        size_t arrow = strspn(after, "->"); /* "7 - road", "7 -> road" */
        after += after[arrow] == ' ' ? arrow : 0;
    }
    char *left = trimmed(text, gap), *right = trimmed(after, end), *name = is_last ? left : right;
    double id = whole_number(is_last ? right : left);
    if (isnan(id) || !*name || label_number(name, &(double){0}))
        return (Numbered){0};
    return (Numbered){name, id,
                      !is_last && gap + strspn(gap, " ") < after && !strchr("0123456789", *name)};
}

/* A line of words above a table. */
static bool is_title(const char *line) {
    Row row = {.line = line};
    split_off_colour(&row);
    return !split_off_id(line, false).name && row.colour == NO_COLOUR;
}

/* Takes the ids out of the names if the rows have any. "1 euro" and "2 euro" have none, and nor
 * have "Boeing 747" and "Airbus 320". */
static void split_off_ids(Row *rows, int count, bool is_last) {
    Numbered *parts = arena_allocate(count, sizeof *parts);
    bool are_certain = true, differ = true, start_low = false;
    for (int i = 0; i < count; i++) {
        parts[i] = split_off_id(rows[i].name, is_last);
        if (!parts[i].name)
            return;
        are_certain &= parts[i].is_certain;
        for (int k = 0; k < i && !are_certain && differ; k++)
            differ = parts[k].id != parts[i].id && strcmp(parts[k].name, parts[i].name) != 0;
        start_low |= parts[i].id == 0 || parts[i].id == 1;
    }
    for (int i = 0; i < count && (are_certain || (differ && start_low)); i++) {
        rows[i].name = parts[i].name;
        rows[i].id = parts[i].id;
    }
}

static bool starts_with_id(const Row *row) {
    return split_off_id(row->name, false).is_certain;
}

/* Returns the first row, which a title may precede. */
static int read_bare_rows(Row *rows, int count, bool for_masks, bool as_stored) {
    int tabular = 0, first = 0;
    for (int i = 0; i < count; i++) {
        if (for_masks)
            split_off_colour(&rows[i]);
        else
            rows[i].name = arena_text("%s", rows[i].line);
        tabular += rows[i].colour != NO_COLOUR || starts_with_id(&rows[i]);
    }
    if (as_stored)
        return 0;
    while (2 * tabular >= count && tabular > 1 && is_title(rows[first].line))
        first++;
    split_off_ids(rows + first, count - first, false);
    if (first < count && isnan(rows[first].id))
        split_off_ids(rows + first, count - first, true);
    /* A header in other words, above "road,7". */
    const char *top = count > 2 ? rows->line : "", *delimiter = strpbrk(top, ",;\t");
    if (!first && delimiter && isnan(rows->id) && !strpbrk(top, "0123456789") &&
        strchr(rows[1].line, *delimiter)) {
        split_off_ids(rows + 1, count - 1, true);
        first = !isnan(rows[1].id);
    }
    /* Among rows with ids, one that has none is refused. */
    for (int i = first; i < count && 2 * tabular > count; i++)
        if (isnan(rows[i].id) && starts_with_id(&rows[i]))
            rows[i].id = strtod(rows[i].name, NULL);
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
    if (has_colour && (numbers_find(&list->colours, row->colour) >= 0 ||
                       numbers_find(&list->ignored_colours, row->colour) >= 0))
        return BAD_INPUT(error,
                         "data.classes has the colour of \"%.60s\" twice; give each class its own",
                         row->line);
    if (list->ids.count && list->ids.values[list->ids.count - 1] == row->id)
        return BAD_INPUT(error,
                         "data.classes has the id of \"%.60s\" twice; give each class its own",
                         row->line);
    if (for_masks && (row->id < LEAST_MASK_VALUE || row->id > UINT16_MAX))
        return BAD_INPUT(error, "data.classes has \"%.60s\", but no mask can hold that id; mend it",
                         row->line);
    if (has_colour)
        numbers_append(ignored ? &list->ignored_colours : &list->colours, row->colour);
    if (has_id)
        numbers_append(ignored ? &list->ignored_ids : &list->ids, row->id);
    if (!ignored)
        strings_append(&list->names, row->name);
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
    for (int i = 0; i + 1 < lines->count && i <= (as_stored ? 0 : MOST_TITLE_LINES); i++) {
        const char *rows[] = {lines->items[i + 1], lines->items[lines->count - 1]};
        for (int r = 0; r < COUNT_OF(rows); r++)
            if (read_header(header, lines->items[i], rows[r], as_stored))
                return i + 1;
    }
    return 0;
}

Status class_list_read(ClassList *list, const DataConfig *config, bool for_masks, Error *error) {
    const Strings *lines = &config->classes;
    bool as_stored = legacy(config->began_with)->plain_class_lists && !config->anew.classes;
    *list = (ClassList){0};
    Header header = {0};
    int count = lines->count;
    int first = as_stored && !for_masks ? 0 : find_header(&header, lines, as_stored);
    Row *rows = arena_allocate(count, sizeof *rows);
    for (int i = 0; i < count; i++) {
        rows[i] = (Row){lines->items[i], NULL, NO_COLOUR, NAN};
        if (first && i >= first)
            TRY(read_row(&rows[i], &header, error));
    }
    if (first && !as_stored)
        find_unnamed_ids(rows + first, count - first, &header);
    if (!first)
        first = read_bare_rows(rows, count, for_masks, as_stored);
    return add_rows(list, rows + first, count - first, for_masks, error);
}

void class_list_free(ClassList *list) {
    strings_free(&list->names);
    numbers_free(&list->ids);
    numbers_free(&list->colours);
    numbers_free(&list->ignored_ids);
    numbers_free(&list->ignored_colours);
}
