/* A list of images and labels, as people, spreadsheets, Kaggle and Caffe write it. */
#include "data/formats/list/list.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/decode/decode.h"
#include "data/formats/list/headings.h"
#include "data/formats/table.h"
#include "data/labels/class_names.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The list, and what is held only while it is read. */
typedef struct {
    List *list;
    char *text, *tabbed; /* the file; and the same with tabs for its spaces, once that is needed */
    Strings labels;
    Numbers hot_columns;
} Rows;

static void rows_free(Rows *rows) {
    numbers_free(&rows->list->label_columns);
    strings_free(&rows->list->splits);
    free(rows->text);
    free(rows->tabbed);
    strings_free(&rows->labels);
    numbers_free(&rows->hot_columns);
}

static bool recognises(const Probe *probe) {
    bool is_nearly_text = (uint64_t)probe->controls * 20 < probe->size && probe->controls < 10;
    return probe->is_text || is_nearly_text ||
           (probe->size &&
            (text_ends_with(probe->path, ".csv") || text_ends_with(probe->path, ".txt")));
}

/* Where a line's first word with an image's ending stops, or 0. */
static size_t path_length(const char *line, size_t length) {
    for (size_t end = 1; end < length; end++) {
        if (line[end] != ' ')
            continue;
        char tail[8];
        size_t start = end < sizeof tail ? 0 : end + 1 - sizeof tail;
        snprintf(tail, sizeof tail, "%.*s", (int)(end - start), line + start);
        if (has_image_ending(tail))
            return end;
    }
    return 0;
}

/* Caffe's lists have lines like "my cats/1.png 0". Spaces after the path become one tab. */
static char *spaces_as_tabs(const char *text) {
    char *tabbed = allocate(strlen(text) + 1, 1), *to = tabbed;
    while (*text) {
        text += strspn(text, " ");
        size_t length = strcspn(text, "\r\n"), path = path_length(text, length);
        bool is_quoted = false;
        for (size_t i = 0; i < length; i++) {
            is_quoted ^= text[i] == '"';
            if (text[i] != ' ' || i < path || is_quoted)
                *to++ = text[i];
            else if (text[i + 1] != ' ')
                *to++ = '\t';
        }
        text += length;
        if (*text)
            *to++ = *text++;
    }
    return tabbed;
}

static Status try_delimiter(Rows *rows, char delimiter, bool by_ids, Error *error) {
    List *list = rows->list;
    if (delimiter == ' ' && !rows->tabbed)
        rows->tabbed = spaces_as_tabs(rows->text);
    numbers_free(&list->label_columns);
    *list = (List){list->source, .text = delimiter == ' ' ? rows->tabbed : rows->text,
                   .delimiter = (char)(delimiter == ' ' ? '\t' : delimiter),
                   .own_folder = list->own_folder, .folder = list->own_folder};
    TRY(list_find_start(list, by_ids, error));
    return list_find_columns(list, error);
}

/* A wrong delimiter may fail too, so a failure counts only if no other of the same round fits. */
static Status find_table(Rows *rows, Error *error) {
    const char *prefix = rows->list->source->keys.prefix;
    static const struct {
        const char *delimiters;
        bool by_ids;
    } rounds[] = {{",;\t|", false}, {" ", false}, {",;\t| ", true}};
    Status status = STATUS_STOPPED;
    for (int round = 0; round < COUNT_OF(rounds) && status == STATUS_STOPPED; round++)
        for (const char *delimiter = rounds[round].delimiters; *delimiter; delimiter++) {
            Error tried;
            Status found = try_delimiter(rows, *delimiter, rounds[round].by_ids, &tried);
            if (found == STATUS_OK)
                return STATUS_OK;
            if (found == STATUS_BAD_INPUT && status == STATUS_STOPPED)
                status = BAD_INPUT(error, "%s", tried.message);
        }
    if (status != STATUS_STOPPED)
        return status;
    TRY(refuse_control_bytes(rows->text, error));
    return BAD_INPUT(error,
                     "it is no list of images; write the header path,label and a row for "
                     "each image, or name its columns with %simages and %slabels",
                     prefix, prefix);
}

static Status add_one_hot_label(Rows *rows, const Strings *cells, Error *error) {
    const Numbers *columns = &rows->list->label_columns;
    int ones = 0, others = 0;
    for (int i = 0; i < columns->count; i++) {
        int value = list_binary_value(cell_at(cells, (int)columns->values[i]));
        if (value == 1)
            numbers_append(&rows->hot_columns, i);
        ones += value == 1;
        others += value < 0;
    }
    if (ones == 1 && others == 0)
        return STATUS_OK;
    return BAD_INPUT(error,
                     "the row's %d label columns are not one 1 among zeros; give each image "
                     "one class, or name the right columns with %slabels=[A,B]",
                     columns->count, rows->list->source->keys.prefix);
}

static Status add_label(Rows *rows, const Strings *cells, Error *error) {
    if (!source_needs_labels(rows->list->source))
        return STATUS_OK;
    if (rows->list->label_columns.count > 1)
        return add_one_hot_label(rows, cells, error);
    const char *label = cell_at(cells, (int)rows->list->label_columns.values[0]);
    if (!*label)
        return BAD_INPUT(error, "the row has no label; add it, or remove the row");
    strings_append(&rows->labels, label);
    return refuse_control_bytes(label, error);
}

static Status add_row(void *context, const Strings *cells, int line, Error *error) {
    (void)line;
    Rows *rows = context;
    const List *list = rows->list;
    if (cells->count > list->width)
        return BAD_INPUT(error,
                         "the row has %d cells, and the table's first has %d; put a cell "
                         "that holds the separator in quotes",
                         cells->count, list->width);
    if (!list_takes_row(list, cells))
        return STATUS_OK;
    const char *cell = cell_at(cells, list->image_column);
    if (!*cell)
        return BAD_INPUT(error, "the row has no path; add it, or remove the row");
    Strings *files = &list->source->files;
    char *path = list_image_path(list, cell);
    strings_append(files, path);
    free(path);
    if (list->group_column >= 0)
        strings_append(&list->source->groups, cell_at(cells, list->group_column));
    /* A file's name may be any bytes, but then the file is there. */
    bool is_odd = !text_is_utf8(cell) || refuse_control_bytes(cell, error);
    bool is_garbled = is_odd && access(files->items[files->count - 1], F_OK) != 0;
    if (is_garbled)
        TRY(refuse_control_bytes(cell, error));
    TRY(add_label(rows, cells, error));
    if (is_garbled || !text_is_utf8(cell_at(&rows->labels, rows->labels.count - 1)))
        return BAD_INPUT(error, "the row is not UTF-8; save the list as \"CSV UTF-8\"");
    return STATUS_OK;
}

static Status set_masks(const Rows *rows, Error *error) {
    Source *source = rows->list->source, *masks = source_add_masks(source, NULL);
    bool any_is_there = false;
    for (int i = 0; i < rows->labels.count; i++) {
        char *path = list_mask_path(rows->list, rows->labels.items[i]);
        strings_append(&masks->files, path);
        any_is_there =
            any_is_there || (access(path, F_OK) == 0 && strcmp(path, source->files.items[i]) != 0);
        free(path);
    }
    if (any_is_there)
        return STATUS_OK;
    return BAD_INPUT(
        error,
        "%s names no masks that are there, starting with \"%.200s\"; segmentation needs "
        "their paths in the column mask, or in the one that %slabels names",
        source->path, cell_at(&rows->labels, 0), source->keys.prefix);
}

/* One-hot classes keep the order of their columns, as an argmax does. */
static Status set_labels(const Rows *rows, Error *error) {
    const List *list = rows->list;
    Source *source = list->source;
    TRY(source_set_count(source, source->files.count, error));
    if (!source_needs_labels(source))
        return STATUS_OK;
    if (list->has_masks)
        return set_masks(rows, error);
    if (list->label_columns.count == 1) {
        source_set_texts(source, &rows->labels);
        return STATUS_OK;
    }
    for (int i = 0; list->header && i < list->label_columns.count; i++) {
        const char *name = list->header->items[(int)list->label_columns.values[i]];
        if (!text_is_utf8(name))
            return BAD_INPUT(error, "%s: the header is not UTF-8; save the list as \"CSV UTF-8\"",
                             source->path);
        if (strings_find(&source->class_names, name) >= 0)
            return BAD_INPUT(error,
                             "%s: line %d: two label columns have the heading \"%.40s\"; the line "
                             "above the first image must name each class",
                             source->path, list->head.lines[list->first_row - 1], name);
        strings_append(&source->class_names, name);
    }
    for (int i = 0; i < source->count; i++)
        source->labels[i] = (int)rows->hot_columns.values[i];
    return STATUS_OK;
}

/* Under a vague heading such as "group", a few values are kinds of images and no groups. */
static void name_groups(const List *list) {
    enum { FEWEST_GROUPS = 5 };
    Source *source = list->source;
    if (list->group_column < 0)
        return;
    const char *heading = list->header ? list->header->items[list->group_column] : NULL;
    SCOPED(strings_free) Strings groups = {0};
    class_names_append(&groups, &source->groups);
    texts_make_set(&groups);
    if (!source->config->group_by && groups.count < FEWEST_GROUPS &&
        is_any_word(heading, VAGUE_GROUP_HEADINGS))
        strings_free(&source->groups);
    else
        source->group_column =
            heading ? format_text("%s", heading) : format_text("%d", list->group_column + 1);
}

static Status read_rows(Rows *rows, Error *error) {
    List *list = rows->list;
    TRY(find_table(rows, error));
    Status found = list_find_images(list, error);
    if (found != STATUS_STOPPED)
        TRY(found);
    TRY(list_refuse_rival_ids(list, error));
    TRY(list_choose_splits(list, error));
    TRY(list_visit_rows(list, add_row, rows, error));
    name_groups(list);
    const Source *source = list->source;
    for (int i = 0; i < source->files.count && found == STATUS_STOPPED; i++)
        if (access(source->files.items[i], F_OK) == 0)
            found = STATUS_OK;
    if (found == STATUS_OK || !source->files.count)
        return STATUS_OK;
    return BAD_INPUT(error,
                     "none of its images is there, starting with %s; name their folder with "
                     "%simage_folder=FOLDER, or their column with %simages=HEADING",
                     source->files.items[0], source->keys.prefix, source->keys.prefix);
}

static Status open_list(Source *source, const Probe *probe, Error *error) {
    const char *path = probe->path;
    List list = {source, .own_folder = arena_text("%.*s", (int)(basename(path) - path), path)};
    SCOPED(rows_free) Rows rows = {.list = &list};
    TRY(table_read_text(path, &rows.text, error));
    Status status = read_rows(&rows, error);
    if (status == STATUS_OK)
        return set_labels(&rows, error);
    error_prefix(error, "%s", path);
    return status;
}

const Format list_format = {recognises, open_list, NULL, NULL};
