/* Where a list's table starts, and what its columns hold. */
#include "core/memory.h"
#include "data/class_names.h"
#include "data/decode/decode.h"
#include "data/formats/list/list.h"
#include "data/formats/table.h"
#include "data/image_files.h"
#include "io/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char *const PATH_HEADINGS[] = {"path",  "filepath",  "imagepath", "file", "filename",
                                            "image", "imagename", "img",       NULL};
static const char *const ID_HEADINGS[] = {"imageid", "imgid", "imgname", "fileid", "id", NULL};
static const char *const LABEL_HEADINGS[] = {"label",    "labels", "class", "classname",
                                             "category", "target", NULL};
static const char *const MASK_HEADINGS[] = {"mask",     "masks",    "maskpath",
                                            "maskfile", "maskname", NULL};
static const char *const SPLIT_HEADINGS[] = {"split",   "subset", "partition", "isvalid",
                                             "istrain", "istest", NULL};
static const char *const TRAINING_WORDS[] = {"train", "training", NULL};
static const char *const HELD_OUT_WORDS[] = {"val",        "valid",       "validation", "test",
                                             "testing",    "dev",         "eval",       "holdout",
                                             "publictest", "privatetest", NULL};

/* Ignoring case, spaces, underscores and hyphens. */
static bool is_spelt(const char *cell, const char *word) {
    while (*cell && (strchr(" _-", *cell) || tolower((unsigned char)*cell) == *word))
        word += !strchr(" _-", *cell++);
    return !*cell && !*word;
}

/* The column with the earliest of these words, or −1. */
static int find_word(const Strings *row, const char *const *words) {
    for (; row && *words; words++)
        for (int i = 0; i < row->count; i++)
            if (is_spelt(row->items[i], *words))
                return i;
    return -1;
}

static int count_filled(const Strings *row) {
    int filled = 0;
    for (int i = 0; i < row->count; i++)
        filled += *row->items[i] != '\0';
    return filled;
}

/* A key names a column by its heading, or by its number from 1. −1 if there is none such. */
static int column_named(const List *list, const char *name) {
    int column = list->header ? strings_find(list->header, name) : -1;
    if (column >= 0)
        return column;
    char *end;
    long number = strtol(name, &end, 10);
    return !*end && number >= 1 && number <= list->width ? (int)number - 1 : -1;
}

/* Finishes a message that asks for `key`. */
static Status ask_for_column(const List *list, const char *prefix, const char *key, Error *error) {
    char *advice = format_text("%s; name it with %s%s=", error->message, prefix, key);
    text_append(&advice, list->header ? "HEADING, one of " : "NUMBER, counting from 1");
    for (int i = 0; list->header && i < min_int(list->header->count, 20); i++)
        text_append(&advice, "%s\"%.40s\"", i ? ", " : "", list->header->items[i]);
    error_set(error, "line %d: %s", list->head.lines[max_int(list->first_row - !!list->header, 0)],
              advice);
    free(advice);
    return STATUS_BAD_INPUT;
}

static Status keep_row(void *context, const Strings *cells, int line, Error *error) {
    (void)error;
    Head *head = context;
    for (int i = 0; i < cells->count; i++)
        strings_append(&head->rows[head->count], cells->items[i]);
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
    if (cells->count != head->rows[row + 1].count || !*cell_at(cells, image))
        return false;
    if (look_alike(cells->items[image], cell_at(&head->rows[row + 1], image)))
        return true;
    const char *label = cell_at(cells, !image);
    bool is_word = label[strspn(label, "0123456789")];
    if (cells->count == 2 && !is_word) /* pandas heads a column without a name 0 or 1 */
        return !has_image_ending(cell_at(&head->rows[row + 1], image)) &&
               strlen(cells->items[image]) > 1 && find_word(cells, PATH_HEADINGS) < 0 &&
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
    char *path = path_join(*cell == '/' ? "" : list->folder, cell);
    char *slashed = text_replace(path, "\\", "/");
    bool is_image = *cell && (is_image_file(path) || is_image_file(slashed));
    free(slashed);
    free(path);
    return is_image;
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
        if (count_filled(cells) < 2)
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
    for (int row = 0; row < list->head.count; row++) {
        const Strings *cells = &list->head.rows[row];
        int column = find_word(cells, PATH_HEADINGS);
        column = column >= 0 ? column : find_word(cells, ID_HEADINGS);
        if (cells->count > 1 && (column >= 0 || find_word(cells, LABEL_HEADINGS) >= 0)) {
            start_after_header(list, row,
                               column >= 0 || cells->count > 2 ? column
                                                               : !find_word(cells, LABEL_HEADINGS));
            return STATUS_OK;
        }
    }
    for (int row = 0; row < list->head.count; row++) {
        if (list->head.rows[row].count != 2)
            continue;
        list->first_row = row;
        list->image_column = 0;
        TRY(list_find_images(list, error));
        for (; row < list->head.count; row++) {
            char *path = list_image_path(list, list->head.rows[row].items[0]);
            bool exists = folder_has_file("", path);
            free(path);
            if (exists) {
                start_at_example(list, row, 0);
                return STATUS_OK;
            }
        }
    }
    return STATUS_STOPPED;
}

static Status settle_image_column(List *list, Error *error) {
    const Selection *keys = &list->source->keys;
    int named = keys->images ? column_named(list, keys->images) : -1;
    if (named >= 0)
        list->image_column = named;
    else if (keys->images && !keys->borrows_images)
        list->image_column = -1;
    if (list->image_column >= 0)
        return STATUS_OK;
    if (keys->images)
        error_set(error, "there is no column \"%s\" for the images", keys->images);
    else
        error_set(error, "it is unclear which column holds the images");
    return ask_for_column(list, keys->prefix, "images", error);
}

/* What all the rows of a column hold. */
typedef struct {
    bool has_text, is_not_binary, has_training_word, has_held_out_word;
} Content;

typedef struct {
    Content *columns;
    int width, first_line;
} Survey;

int list_binary_value(const char *cell) {
    if (strcasecmp(cell, "true") == 0 || strcasecmp(cell, "false") == 0)
        return tolower((unsigned char)*cell) == 't';
    double number = 0;
    return *cell && !(label_number(cell, &number) && (number == 0 || number == 1)) ? -1
                                                                                   : (int)number;
}

static Status survey_row(void *context, const Strings *cells, int line, Error *error) {
    (void)error;
    Survey *survey = context;
    for (int i = 0; line >= survey->first_line && i < min_int(cells->count, survey->width); i++) {
        Content *content = &survey->columns[i];
        Strings cell = {cells->items + i, 1};
        content->has_text |= *cells->items[i] != '\0';
        content->is_not_binary = content->is_not_binary || list_binary_value(cells->items[i]) < 0;
        content->has_training_word |= find_word(&cell, TRAINING_WORDS) == 0;
        content->has_held_out_word |= find_word(&cell, HELD_OUT_WORDS) == 0;
    }
    return STATUS_OK;
}

static Status find_named_labels(List *list, Error *error) {
    const Selection *keys = &list->source->keys;
    for (int i = 0; i < keys->labels.count; i++) {
        int column = column_named(list, keys->labels.items[i]);
        if (column >= 0) {
            numbers_append(&list->label_columns, column);
            continue;
        }
        numbers_free(&list->label_columns);
        if (keys->borrows_labels)
            break;
        error_set(error, "there is no column \"%s\" for the labels", keys->labels.items[i]);
        return ask_for_column(list, keys->prefix, "labels", error);
    }
    int usual = find_word(list->header, LABEL_HEADINGS),
        mask = find_word(list->header, MASK_HEADINGS);
    /* In a classifier's list, "mask" may say whether a face wears one. */
    bool names_files = list->first_row < list->head.count &&
                       has_image_ending(cell_at(&list->head.rows[list->first_row], mask));
    list->has_masks =
        list->source->config->segments || (names_files && usual < 0 && !list->label_columns.count);
    if (list->has_masks && mask >= 0)
        usual = mask;
    if (!list->label_columns.count && usual >= 0 && usual != list->image_column)
        numbers_append(&list->label_columns, usual);
    return STATUS_OK;
}

static Status find_split_column(List *list, const Content *columns, Error *error) {
    const Source *source = list->source;
    const char *key = source->config->split_column;
    int *split = &list->split_column;
    *split = key ? column_named(list, key) : find_word(list->header, SPLIT_HEADINGS);
    for (int i = 0; i < list->width && *split < 0 && !key && list->width > 2; i++)
        if (columns[i].has_training_word && columns[i].has_held_out_word &&
            !(list->label_columns.count && list->label_columns.values[0] == i))
            *split = i;
    if (*split >= 0 || (!source->keys.split.count && (!key || source->validation)))
        return STATUS_OK;
    if (source->validation && source->config->train &&
        strcmp(source->path, source->config->train) != 0)
        return STATUS_OK; /* a list of its own, perhaps given to `eval`: list.c gives a notice */
    error_set(error, "it is unclear which column says what set a row belongs to");
    return ask_for_column(list, "data.", "split_column", error);
}

/* Without a known heading, the label is the only other column, or all others are one-hot. */
static Status find_unnamed_labels(List *list, const Content *columns, Error *error) {
    const Strings *first = &list->head.rows[min_int(list->first_row, list->head.count - 1)];
    bool are_binary = list->header != NULL;
    int filled = 0, last_filled = -1;
    for (int i = 0; i < list->width; i++) {
        bool is_row_number = i == 0 && list->width > 2 && list->header && !*list->header->items[0];
        if (i == list->image_column || i == list->split_column || is_row_number ||
            !columns[i].has_text)
            continue;
        numbers_append(&list->label_columns, i);
        are_binary &= !columns[i].is_not_binary;
        filled += *cell_at(first, i) != '\0';
        last_filled = *cell_at(first, i) ? i : last_filled;
    }
    if (list->label_columns.count == 1 || (list->label_columns.count > 1 && are_binary))
        return STATUS_OK;
    numbers_free(&list->label_columns);
    numbers_append(&list->label_columns, last_filled);
    if (filled == 1 || list->first_row == list->head.count)
        return STATUS_OK;
    error_set(error, "it is unclear which column holds the label");
    return ask_for_column(list, list->source->keys.prefix, "labels", error);
}

static Status find_other_columns(List *list, Error *error) {
    TRY(find_named_labels(list, error));
    const Head *head = &list->head;
    Survey survey = {allocate(list->width, sizeof(Content)), list->width,
                     list->first_row ? head->lines[list->first_row - 1] + 1 : 0};
    Status status = STATUS_OK;
    if (list->width > 2 || !list->label_columns.count)
        status = table_visit(list->text, list->delimiter, survey_row, &survey, error);
    if (status == STATUS_OK)
        status = find_split_column(list, survey.columns, error);
    if (status == STATUS_OK && !list->label_columns.count)
        status = find_unnamed_labels(list, survey.columns, error);
    free(survey.columns);
    return status;
}

Status list_find_table(List *list, bool by_ids, Error *error) {
    const char *path = list->source->path;
    list->folder = format_text("%.*s", (int)(basename(path) - path), path);
    Error unparsed;
    bool is_broken = table_visit(list->text, list->delimiter, keep_row, &list->head, &unparsed) ==
                     STATUS_BAD_INPUT;
    Status status = by_ids ? find_start_by_ids(list, error) : find_start_by_names(list, error);
    if (is_broken && (status == STATUS_STOPPED || list->first_row == list->head.count) &&
        list->delimiter == ',') {
        *error = unparsed;
        return STATUS_BAD_INPUT;
    }
    TRY(status);
    TRY(settle_image_column(list, error));
    return find_other_columns(list, error);
}

void list_forget_table(List *list) {
    for (int row = 0; row < list->head.count; row++)
        strings_free(&list->head.rows[row]);
    numbers_free(&list->label_columns);
    free(list->folder);
    *list = (List){.source = list->source};
}
