/* Where a list's table starts, and whether it has a header. */
#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/decode/decode.h"
#include "data/formats/image_files.h"
#include "data/formats/list/headings.h"
#include "data/formats/list/list.h"
#include "data/formats/table.h"
#include "io/files.h"

#include <string.h>

static int count_filled(const Strings *row) {
    int filled = 0;
    for (int i = 0; i < row->count; i++)
        filled += *row->items[i] != '\0';
    return filled;
}

static Status keep_row(void *context, const Strings *cells, int line, Error *error) {
    (void)error;
    Head *head = context;
    for (int i = 0; i < cells->count; i++)
        strings_append(&head->rows[head->count], cells->items[i]);
    arena_keep_strings(head->rows[head->count]);
    head->lines[head->count++] = line;
    return line < HEAD_LINES ? STATUS_OK : STATUS_STOPPED;
}

static void start_after_header(List *list, int row, int image_column) {
    list->header = &list->head.rows[row];
    list->first_row = row + 1;
    list->width = list->header->count;
    list->image_column = image_column;
}

/* The next byte of a name, with a run of digits counting as one 0. */
static char next_in_pattern(const char **at) {
    size_t digits = strspn(*at, "0123456789");
    *at += digits ? digits : 1;
    return (char)(digits ? '0' : (*at)[-1]);
}

/* Whether two paths start in one folder, have one ending, are hashes of one length, or differ only
 * in their numbers. */
static bool look_alike(const char *a, const char *b) {
    const char *a_ending = strrchr(a, '.'), *b_ending = strrchr(b, '.');
    bool is_hash = strlen(a) >= 8 && !a[strspn(a, "0123456789abcdefABCDEF-")];
    if ((strchr(a, '/') && strchr(b, '/')) || (is_hash && strlen(a) == strlen(b)) ||
        (a_ending && b_ending && strcmp(a_ending, b_ending) == 0))
        return true;
    while (*a && *b)
        if (next_in_pattern(&a) != next_in_pattern(&b))
            return false;
    return !*a && !*b;
}

/* A row above the first image that is there is a header, unless it is like the rows below it. */
static bool is_example(const List *list, int row) {
    const Head *head = &list->head;
    const Strings *cells = &head->rows[row];
    int image = list->image_column;
    if (cells->count != head->rows[row + 1].count)
        return false;
    if (*cell_at(cells, image) &&
        look_alike(cell_at(cells, image), cell_at(&head->rows[row + 1], image)))
        return true;
    const char *label = cell_at(cells, !image);
    bool is_word = label[strspn(label, "0123456789")];
    if (cells->count == 2 && !is_word) /* pandas heads a column without a name 0 or 1 */
        return !has_image_ending(cell_at(&head->rows[row + 1], image)) &&
               strlen(cell_at(cells, image)) > 1 && find_word(cells, PATH_HEADINGS) < 0 &&
               find_word(cells, ID_HEADINGS) < 0;
    for (int below = row + 1; below < head->count && cells->count == 2; below++)
        if (strcmp(label, cell_at(&head->rows[below], !image)) == 0)
            return true;
    return false;
}

static void start_at_example(List *list, int row, int image_column) {
    list->image_column = image_column;
    while (row > 0 && is_example(list, row - 1))
        row--;
    list->first_row = row;
    list->width = list->head.rows[row].count;
    if (row > 0 && list->head.rows[row - 1].count >= list->width)
        start_after_header(list, row - 1, image_column);
}

static bool names_image(const List *list, const char *cell) {
    char *path = arena_keep(path_join(*cell == '/' ? "" : list->folder, cell));
    return *cell &&
           (is_image_file(path) || is_image_file(arena_keep(text_replace(path, "\\", "/"))));
}

/* `predict` needs no labels. But "cat;1.png" is a path only if there is such a file. */
static bool may_stand_alone(const List *list, const char *cell) {
    return !source_needs_labels(list->source) &&
           (!strpbrk(cell, ",;\t| ") || folder_has_file(list->folder, cell) ||
            folder_has_file("", cell));
}

/* The table starts after a header with known headings, or else at the first row that names an
 * image. Whatever stands above it is a title. */
static Status find_start_by_names(List *list, Error *error) {
    const char *key = list->source->keys.images;
    for (int row = 0; row < list->head.count; row++) {
        const Strings *cells = &list->head.rows[row];
        int column = key && cells->count > 1 ? strings_find(cells, key) : -1;
        if (column < 0 &&
            (find_word(cells, LABEL_HEADINGS) >= 0 || find_word(cells, MASK_HEADINGS) >= 0))
            column = find_word(cells, PATH_HEADINGS);
        if (column >= 0) {
            start_after_header(list, row, column);
            return STATUS_OK;
        }
        int images = 0;
        for (int i = cells->count - 1; i >= 0; i--)
            if (names_image(list, cells->items[i])) {
                column = i;
                images++;
            }
        if (!images)
            continue;
        bool lacks_label = count_filled(cells) < 2 && !may_stand_alone(list, cells->items[column]);
        if (lacks_label && strchr(cells->items[column], ' '))
            return STATUS_STOPPED; /* the space may be the separator, as in "0 a/1.png" */
        if (lacks_label)
            return BAD_INPUT(error, "line %d: the image has no label beside it; add one",
                             list->head.lines[row]);
        start_at_example(list, row, column);
        if (images > 1 && cells->count > 2)
            list->image_column = find_word(list->header, PATH_HEADINGS);
        return STATUS_OK;
    }
    return STATUS_STOPPED;
}

/* Ids need a known heading, or else must be the first of two columns. */
static Status find_start_by_ids(List *list, Error *error) {
    int narrowest = source_needs_labels(list->source) ? 2 : 1;
    for (int row = 0; row < list->head.count; row++) {
        const Strings *cells = &list->head.rows[row];
        int column = find_word(cells, PATH_HEADINGS);
        column = column >= 0 ? column : find_word(cells, ID_HEADINGS);
        if (cells->count >= narrowest && (column >= 0 || find_word(cells, LABEL_HEADINGS) >= 0)) {
            start_after_header(list, row,
                               column >= 0 || cells->count > 2 ? column
                                                               : !find_word(cells, LABEL_HEADINGS));
            return STATUS_OK;
        }
    }
    for (int row = 0; row < list->head.count; row++) {
        if (list->head.rows[row].count < narrowest || list->head.rows[row].count > 2)
            continue;
        list->first_row = row;
        list->image_column = 0;
        TRY(list_find_images(list, error));
        for (; row < list->head.count; row++)
            if (folder_has_file("",
                                arena_keep(list_image_path(list, list->head.rows[row].items[0])))) {
                start_at_example(list, row, 0);
                return STATUS_OK;
            }
    }
    return STATUS_STOPPED;
}

Status list_find_start(List *list, bool by_ids, Error *error) {
    Error unparsed;
    bool is_broken = table_visit(list->text, list->delimiter, 0, keep_row, &list->head,
                                 &unparsed) == STATUS_BAD_INPUT;
    Status status = by_ids ? find_start_by_ids(list, error) : find_start_by_names(list, error);
    if (is_broken && (status == STATUS_STOPPED || list->first_row == list->head.count) &&
        list->delimiter == ',') {
        *error = unparsed;
        return STATUS_BAD_INPUT;
    }
    return status;
}
