/* What the parts of the list reader share: start.c finds the table, columns.c its columns,
 * splits.c its splits and files.c the images, and list.c reads the rows. */
#pragma once

#include "base/arena.h"
#include "data/formats/format.h"
#include "data/formats/table.h"

#include <string.h>

enum { HEAD_LINES = 100 }; /* the table must start within these */

/* A file's first rows, in the arena. */
typedef struct {
    Strings rows[HEAD_LINES];
    int lines[HEAD_LINES], count;
} Head;

typedef struct {
    Source *source;
    const char *text;
    char delimiter;
    Head head;
    const Strings *header; /* one of the head's rows, or NULL */
    int first_row;         /* of the head: the first example. The head's count if there is none */
    int width;             /* the most cells that a row may have */
    int image_column, split_column, group_column; /* from 0; −1: none */
    Numbers label_columns;                        /* one, or the columns of a one-hot label */
    bool has_masks;                               /* that one column names files */
    Strings splits;                               /* whose rows are taken; empty: all */
    const char *own_folder;                       /* the list's, with its slash; or "" */
    const char *folder;                           /* where relative paths start */
    char ending[8]; /* of the first image, if the list leaves endings out */
} List;

static inline const char *cell_at(const Strings *row, int column) {
    return column >= 0 && column < row->count ? row->items[column] : "";
}

static inline bool is_training_list(const Source *source) {
    return source->config->train && strcmp(source->path, source->config->train) == 0;
}

/* Visits the rows below the header. */
static inline Status list_visit_rows(const List *list, RowVisitor *visit, void *context,
                                     Error *error) {
    int above = list->first_row ? list->head.lines[list->first_row - 1] : 0;
    return table_visit(list->text, list->delimiter, above, visit, context, error);
}

/* Looks for a table in `text` with this `delimiter`, whose images have file names, or else ids
 * such as 7 for 7.png. STATUS_STOPPED: there is none. */
Status list_find_start(List *list, bool by_ids, Error *error);
Status list_find_columns(List *list, Error *error);

/* Sets `splits`, from the keys or else from the splits' names. */
Status list_choose_splits(List *list, Error *error);
bool list_takes_row(const List *list, const Strings *cells);

/* Sets `folder` and `ending`, from the first examples. STATUS_STOPPED: none of them is there. */
Status list_find_images(List *list, Error *error);
/* In a list of ids, the row numbers may name images too, and would pair them with wrong labels. */
Status list_refuse_rival_ids(const List *list, Error *error);
/* The file that a cell means, for the caller to free. */
char *list_image_path(const List *list, const char *cell);
char *list_mask_path(const List *list, const char *cell);
