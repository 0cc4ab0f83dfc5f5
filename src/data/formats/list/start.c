/* What separates a list's cells, where its table starts, and whether it has a header. */
#include "data/formats/list/list.h"

#define DIGITS "0123456789"

/* Then a row may end after its image. */
static bool may_lack_tags(const List *list) {
    return list->source->config->task == TASK_MULTILABEL && source_needs_labels(list->source);
}

static Status start_at(List *list, int row, bool is_header, int image_column) {
    list->has_header = is_header;
    list->first_row = row + is_header;
    list->width = max_int(list->table->rows[row].count, may_lack_tags(list) ? 2 : 0);
    list->image_column = image_column;
    return STATUS_OK;
}

/* The next byte of a name, with a run of digits counting as one 0. */
static char next_in_pattern(const char **at) {
    size_t digits = strspn(*at, DIGITS);
    *at += digits ? digits : 1;
    return (char)(digits ? '0' : (*at)[-1]);
}

/* Whether two paths both have folders, have one ending, are hashes of one length, or differ only in
 * their numbers. */
static bool look_alike(const char *a, const char *b) {
    const char *a_ending = strrchr(a, '.'), *b_ending = strrchr(b, '.');
    bool is_hash = strlen(a) >= 8 && !a[strspn(a, DIGITS "abcdefABCDEF-")];
    if ((strchr(a, '/') && strchr(b, '/')) || (is_hash && strlen(a) == strlen(b)) ||
        (a_ending && b_ending && strcmp(a_ending, b_ending) == 0))
        return true;
    while (*a && *b)
        if (next_in_pattern(&a) != next_in_pattern(&b))
            return false;
    return !*a && !*b;
}

/* A row above the first image that is there is a header, unless it is like the rows below it. */
static bool is_example(const List *list, int row, int image) {
    const Strings *cells = &list->table->rows[row];
    const char *path = cell(list, row, image), *label = cell(list, row, !image);
    if (cells->count != cells[1].count)
        return cells->count == 1 && may_lack_tags(list) && has_image_ending(path);
    if (*path && look_alike(path, cell(list, row + 1, image)))
        return true;
    if (cells->count == 2 && !label[strspn(label, DIGITS)]) /* pandas heads a column 0 or 1 */
        return !has_image_ending(cell(list, row + 1, image)) && strlen(path) > 1 &&
               find_word(cells, PATH_HEADINGS) < 0 && find_word(cells, ID_HEADINGS) < 0;
    for (int below = row + 1; below < list->table->count && cells->count == 2; below++)
        if (strcmp(label, cell(list, below, !image)) == 0)
            return true;
    return false;
}

static Status start_at_example(List *list, int row, int image_column) {
    while (row > 0 && is_example(list, row - 1, image_column))
        row--;
    bool has_header = row > 0 && list->table->rows[row - 1].count >= list->table->rows[row].count;
    return start_at(list, row - has_header, has_header, image_column);
}

static bool names_image(const List *list, const char *name) {
    TEMPORARY char *path = path_join(*name == '/' ? "" : list->own_folder, name);
    TEMPORARY char *with_slashes = text_replace(path, "\\", "/");
    return *name && (is_image_file(path) || is_image_file(with_slashes));
}

/* `predict` needs no labels. But "cat;1.png" is a path only if there is such a file. */
static bool may_stand_alone(const List *list, const char *name) {
    return !source_needs_labels(list->source) &&
           (!strpbrk(name, ",;\t| ") || folder_has_file(list->own_folder, name) || is_file(name));
}

/* The table starts after a header with known headings, or else at the first row that names an
 * image. Whatever stands above it is a title. */
static Status find_start_by_names(List *list, Error *error) {
    const char *key = list->source->keys.images;
    for (int row = 0; row < list->table->count; row++) {
        const Strings *cells = &list->table->rows[row];
        int column = key && cells->count > 1 ? strings_find(cells, key) : -1;
        if (column < 0 &&
            (find_word(cells, LABEL_HEADINGS) >= 0 || find_word(cells, MASK_HEADINGS) >= 0))
            column = find_word(cells, PATH_HEADINGS);
        if (column >= 0)
            return start_at(list, row, true, column);
        int images = 0, filled = 0;
        for (int i = 0; i < cells->count; i++) {
            filled += *cells->items[i] != '\0';
            if (names_image(list, cells->items[i]) && !images++)
                column = i;
        }
        if (!images || (filled < 2 && may_lack_tags(list)))
            continue;
        if (filled < 2 && !may_stand_alone(list, cells->items[column]))
            return strchr(cells->items[column], ' ')
                       ? STATUS_STOPPED /* the space may be the separator, as in "0 a/1.png" */
                       : BAD_INPUT(error,
                                   "line %d: the image has no label beside it; add one, or for "
                                   "tags set model.task=multilabel",
                                   list->table->lines[row]);
        start_at_example(list, row, column);
        if (images > 1 && cells->count > 2)
            list->image_column = find_word(list_header(list), PATH_HEADINGS);
        return STATUS_OK;
    }
    return STATUS_STOPPED;
}

/* Ids, such as 7 for 7.png, need a known heading, or else must be the first of two columns. */
static Status find_start_by_ids(List *list, Error *error) {
    const Table *table = list->table;
    int narrowest = source_needs_labels(list->source) ? 2 : 1, row;
    for (row = 0; row < table->count; row++) {
        const Strings *cells = &table->rows[row];
        int column = find_word(cells, PATH_HEADINGS), label = find_word(cells, LABEL_HEADINGS);
        column = column >= 0 ? column : find_word(cells, ID_HEADINGS);
        if (cells->count >= narrowest && (column >= 0 || label >= 0))
            return start_at(list, row, true, column >= 0 || cells->count > 2 ? column : !label);
    }
    for (row = 0; row < table->count; row++)
        if (table->rows[row].count >= narrowest && table->rows[row].count <= 2)
            break;
    list->first_row = row;
    TRY(list_find_images(list, error));
    for (; list->has_images && row < table->count; row++)
        if (is_file(arena_keep(list_image_path(list, cell(list, row, 0)))))
            return start_at_example(list, row, 0);
    return STATUS_STOPPED;
}

/* STATUS_STOPPED: the text is no table with this delimiter. */
static Status try_delimiter(List *list, const char *text, char delimiter, bool by_ids,
                            Error *error) {
    *list = (List){list->source, list->table, .own_folder = list->own_folder};
    Status parsed = table_parse(list->table, text, delimiter, HEAD_LINES, error);
    Status found = by_ids ? find_start_by_ids(list, error) : find_start_by_names(list, error);
    if (found == STATUS_STOPPED && delimiter == ',')
        TRY(parsed);
    TRY(found);
    TRY(table_parse(list->table, text, delimiter, INT_MAX, error));
    return list->first_row < list->table->count ? list_find_columns(list, error) : STATUS_OK;
}

/* A wrong delimiter may fail too, so a failure counts only if no other of the same round fits. */
Status list_find_table(List *list, const char *text, Error *error) {
    static const char *const ROUNDS[] = {",;\t|", " ", ",;\t| "}; /* the last looks for ids */
    for (int round = 0; round < COUNT_OF(ROUNDS); round++) {
        bool failed = false;
        for (const char *delimiter = ROUNDS[round]; *delimiter; delimiter++) {
            Error later;
            Status found = try_delimiter(list, text, *delimiter, round == COUNT_OF(ROUNDS) - 1,
                                         failed ? &later : error);
            if (found == STATUS_OK)
                return STATUS_OK;
            failed |= found == STATUS_BAD_INPUT;
        }
        if (failed)
            return STATUS_BAD_INPUT;
    }
    TRY(refuse_control_bytes(text, error));
    return BAD_INPUT(error,
                     "it is no list of images; write the header path,label and a row for "
                     "each image, or name its columns with %simages and %slabels",
                     list->source->keys.prefix, list->source->keys.prefix);
}
