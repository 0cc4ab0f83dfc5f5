/* What the parts of the list reader share: start.c finds the table, columns.c its columns,
 * splits.c its splits and files.c the images, and list.c reads the rows. */
#pragma once

#include "data/decode/decode.h"
#include "data/formats/list/words.h"
#include "data/formats/table.h"
#include "data/labels/targets.h"

enum { HEAD_LINES = 100 }; /* the table must start within these */

/* Its texts and arrays are in the arena. Columns count from 0, and −1 is none. */
typedef struct {
    Source *source;
    Table *table;
    bool has_header; /* just above the first example */
    int first_row;   /* of the first example; the table's count if there is none */
    int width;       /* the most cells that a row may have */
    int image_column, split_column, group_column;
    int *label_columns, label_count; /* one, or those of tags, numbers or a one-hot label */
    bool has_values;        /* they hold tags, numbers or a one-hot label, and not a text */
    bool has_masks;         /* the one column names files */
    Strings splits;         /* whose rows are taken; empty: all */
    const char *own_folder; /* the list's, with its slash; or "" */
    const char *folder;     /* where relative paths start */
    bool has_images;        /* one of the first few is there */
    const char *ending;     /* of the first image, if the list leaves endings out; or "" */
} List;

/* Empty outside the table. */
static inline char *cell(const List *list, int row, int column) {
    const Table *table = list->table;
    bool exists = row < table->count && column >= 0 && column < table->rows[row].count;
    return exists ? table->rows[row].items[column] : "";
}

static inline const Strings *list_header(const List *list) {
    static const Strings NONE = {0};
    return list->has_header ? &list->table->rows[list->first_row - 1] : &NONE;
}

static inline char *list_heading(const List *list, int column) {
    return list->has_header ? cell(list, list->first_row - 1, column) : "";
}

static inline bool is_training_list(const Source *source) {
    return source->config->train && strcmp(source->path, source->config->train) == 0;
}

/* Fills in the table, its start and its columns. */
Status list_find_table(List *list, const char *text, Error *error);
Status list_find_columns(List *list, Error *error);
bool list_is_label(const List *list, int column);
/* What names the groups, once the splits are chosen; or NULL. */
const char *list_name_groups(const List *list);

/* Sets `splits`, from the keys or else from the splits' names. */
Status list_choose_splits(List *list, Error *error);
bool list_takes_row(const List *list, int row);

/* Sets `folder`, `has_images` and `ending`, from the first examples. */
Status list_find_images(List *list, Error *error);
/* In a list of ids, the row numbers may name images too, and would pair them with wrong labels. */
Status list_refuse_rival_ids(const List *list, Error *error);
/* The file that a cell means, for the caller to free. */
char *list_image_path(const List *list, const char *name);
char *list_mask_path(const List *list, const char *name);
