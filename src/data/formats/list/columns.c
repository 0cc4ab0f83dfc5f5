/* Which of a list's columns hold the images, the labels, the splits and the groups. */
#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/decode/decode.h"
#include "data/formats/list/headings.h"
#include "data/formats/list/list.h"
#include "data/formats/table.h"
#include "data/labels/class_names.h"

#include <stdlib.h>
#include <string.h>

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
    const char *choices = !list->header
                              ? "NUMBER, counting from 1"
                              : arena_text("HEADING, one of %s", quoted_names(list->header, 20));
    return BAD_INPUT(error, "line %d: %s; name it with %s%s=%s",
                     list->head.lines[max_int(list->first_row - !!list->header, 0)],
                     arena_text("%s", error->message), prefix, key, choices);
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
    int ones;
} Content;

typedef struct {
    Content *columns;
    int width, rows;
} Survey;

static Status survey_row(void *context, const Strings *cells, int line, Error *error) {
    (void)line, (void)error;
    Survey *survey = context;
    survey->rows++;
    for (int i = 0; i < min_int(cells->count, survey->width); i++) {
        Content *content = &survey->columns[i];
        const char *cell = cells->items[i];
        int binary = content->is_not_binary ? -1 : list_binary_value(cell);
        content->has_text |= *cell != '\0';
        content->is_not_binary = binary < 0;
        content->ones += binary == 1;
        content->has_training_word |= is_any_word(cell, TRAINING_WORDS);
        content->has_held_out_word |= is_any_word(cell, HELD_OUT_WORDS);
    }
    return STATUS_OK;
}

static Status find_named_labels(List *list, bool *by_key, Error *error) {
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
    *by_key = list->label_columns.count;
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
    if (key && *split < 0 && strcasecmp(key, "none") == 0 && !source->keys.split.count)
        return STATUS_OK;
    for (int i = 0; i < list->width && *split < 0 && !key && list->width > 2; i++)
        if (columns[i].has_training_word && columns[i].has_held_out_word &&
            !(list->label_columns.count && list->label_columns.values[0] == i))
            *split = i;
    if (*split >= 0 || (!source->keys.split.count && (!key || source->validation)))
        return STATUS_OK;
    if (source->validation && source->config->train && !is_training_list(source))
        return STATUS_OK; /* a list of its own, perhaps given to `eval`: splits.c gives a notice */
    error_set(error, "it is unclear which column says what set a row belongs to");
    return ask_for_column(list, "data.", "split_column", error);
}

static bool is_taken(const List *list, int column) {
    return column == list->image_column || column == list->split_column ||
           numbers_find(&list->label_columns, column) >= 0;
}

/* The column of the groups that a held-out part must keep together, or −1. */
static int find_group_column(const List *list) {
    const char *key = list->source->config->group_by;
    if (key)
        return column_named(list, key);
    for (const char *const *word = GROUP_HEADINGS; *word && list->header; word++)
        for (int i = 0; i < list->width; i++)
            if (!is_taken(list, i) &&
                is_any_word(list->header->items[i], (const char *[]){*word, NULL}))
                return i;
    return -1;
}

/* Without a known heading, the label is the only other column, or all others are one-hot. */
static Status find_unnamed_labels(List *list, const Content *columns, Error *error) {
    const Strings *first = &list->head.rows[min_int(list->first_row, list->head.count - 1)];
    bool are_binary = list->header != NULL;
    int filled = 0, last_filled = -1;
    bool has_spare = list->width > 2 + (list->split_column >= 0);
    int group = has_spare && !source_is_as_stored(list->source) ? find_group_column(list) : -1;
    group = group >= 0 && columns[group].is_not_binary ? group : -1;
    for (int i = 0; i < list->width; i++) {
        bool is_row_number = i == 0 && list->width > 2 && list->header && !*list->header->items[0];
        if (i == list->image_column || i == list->split_column || i == group || is_row_number ||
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
    error_set(error, "it is unclear which column holds the label (one-hot columns must be all 0 or "
                     "1, or be listed as [A,B,C])");
    return ask_for_column(list, list->source->keys.prefix, "labels", error);
}

/* The cells of two columns, apart and in pairs. */
typedef struct {
    int columns[2];
    Strings cells[3];
} Pairs;

static Status collect_pair(void *context, const Strings *cells, int line, Error *error) {
    (void)line, (void)error;
    Pairs *pairs = context;
    const char *a = cell_at(cells, pairs->columns[0]), *b = cell_at(cells, pairs->columns[1]);
    char *pair = format_text("%s\n%s", a, b);
    strings_append(&pairs->cells[0], a);
    strings_append(&pairs->cells[1], b);
    strings_append(&pairs->cells[2], pair);
    free(pair);
    return STATUS_OK;
}

/* Whether two columns group the rows alike, as a class's number and its name do. */
static bool make_the_same_classes(const List *list, int a, int b) {
    Pairs pairs = {.columns = {a, b}};
    list_visit_rows(list, collect_pair, &pairs, &(Error){0});
    int counts[3];
    for (int i = 0; i < 3; i++) {
        texts_make_set(&pairs.cells[i]);
        counts[i] = pairs.cells[i].count;
        strings_free(&pairs.cells[i]);
    }
    return counts[0] == counts[2] && counts[1] == counts[2];
}

/* The labels were chosen by their heading. Another column may be meant: one with such a heading
 * too, or one that makes a one-hot row together with them. */
static Status refuse_rival_labels(const List *list, const Survey *survey, Error *error) {
    int chosen = (int)list->label_columns.values[0], ones = 0, binary = 0, other_binary = -1;
    int rival = -1;
    for (int i = 0; i < list->width; i++) {
        const Content *content = &survey->columns[i];
        if (i == list->image_column || i == list->split_column || !content->has_text)
            continue;
        if (i != chosen && is_any_word(list->header->items[i], LABEL_HEADINGS) &&
            !make_the_same_classes(list, chosen, i))
            rival = i;
        if (!content->is_not_binary) {
            binary++;
            ones += content->ones;
            other_binary = i == chosen ? other_binary : i;
        }
    }
    if (binary > 2 && ones == survey->rows && !survey->columns[chosen].is_not_binary)
        rival = other_binary;
    if (rival < 0)
        return STATUS_OK;
    return BAD_INPUT(
        error,
        "both column %d, \"%.40s\", and column %d, \"%.40s\", may hold the labels; "
        "name the right one with %slabels=HEADING or NUMBER, or one-hot columns as [A,B,C]",
        chosen + 1, list->header->items[chosen], rival + 1, list->header->items[rival],
        list->source->keys.prefix);
}

Status list_find_columns(List *list, Error *error) {
    const Source *source = list->source;
    bool by_key = false;
    TRY(settle_image_column(list, error));
    TRY(find_named_labels(list, &by_key, error));
    Survey survey = {arena_allocate(list->width, sizeof(Content)), list->width, 0};
    if (list->width > 2 || !list->label_columns.count)
        TRY(list_visit_rows(list, survey_row, &survey, error));
    TRY(find_split_column(list, survey.columns, error));
    if (source_needs_labels(source) && !list->label_columns.count)
        TRY(find_unnamed_labels(list, survey.columns, error));
    else if (source_needs_labels(source) && !by_key && !list->has_masks &&
             !source_is_as_stored(source))
        TRY(refuse_rival_labels(list, &survey, error));
    list->group_column = source->validation ? -1 : find_group_column(list);
    return STATUS_OK;
}
