/* A list of images and labels, as people, spreadsheets, Kaggle and Caffe write it. */
#include "data/formats/list/list.h"

#include <math.h>

static bool recognises(const Probe *probe) {
    return probe->is_text || (probe->size && (text_ends_with(probe->path, ".csv") ||
                                              text_ends_with(probe->path, ".txt")));
}

/* Which of the label columns has the row's 1; −1 unless the others are zeros. */
static int hot_label(const List *list, int row) {
    int hot = -1;
    for (int i = 0; i < list->label_count; i++) {
        int value = list_binary_value(cell(list, row, list->label_columns[i]));
        if (value < 0 || (value && hot >= 0))
            return -1;
        hot = value ? i : hot;
    }
    return hot;
}

static Status check_text(const char *text, Error *error) {
    TRY(refuse_control_bytes(text, error));
    return text_is_utf8(text)
               ? STATUS_OK
               : BAD_INPUT(error, "the row is not UTF-8; save the list as \"CSV UTF-8\"");
}

static Status check_label(const List *list, int row, Error *error) {
    const char *label = cell(list, row, list->label_columns[0]);
    if (task_has_targets(list->source->config->task))
        return check_text(label, error);
    if (list->label_count > 1 && hot_label(list, row) < 0)
        return BAD_INPUT(error,
                         "the row's %d label columns are not one 1 among zeros; give each image "
                         "one class, name the right columns with %slabels=[A,B], or set "
                         "model.task=multilabel for tags or model.task=regress for numbers",
                         list->label_count, list->source->keys.prefix);
    if (list->label_count == 1 && !*label)
        return BAD_INPUT(error, "the row has no label; add it, or remove the row, or for tags set "
                                "model.task=multilabel");
    return check_text(label, error);
}

/* Adds the row's file and group, if its split is taken, and notes the row in `taken`. */
static Status add_row(const List *list, int row, int *taken, Error *error) {
    Source *source = list->source;
    if (list->table->rows[row].count > list->width)
        return BAD_INPUT(error,
                         "the row has %d cells, and the table's first has %d; put a cell "
                         "that holds the separator in quotes",
                         list->table->rows[row].count, list->width);
    if (!list_takes_row(list, row))
        return STATUS_OK;
    const char *name = cell(list, row, list->image_column);
    if (!*name)
        return BAD_INPUT(error, "the row has no path; add it, or remove the row");
    char *path = list_image_path(list, name);
    taken[source->files.count] = row;
    strings_adopt(&source->files, path);
    if (source->group_column)
        strings_append(&source->groups, cell(list, row, list->group_column));
    /* A file's name may be any bytes, but then the file is there. */
    if (check_text(name, error) && !folder_has_file("", path))
        return STATUS_BAD_INPUT;
    return source_needs_labels(source) ? check_label(list, row, error) : STATUS_OK;
}

/* Under a vague heading such as "group", a few values are kinds of images and no groups. */
static const char *name_groups(const List *list) {
    enum { FEWEST_GROUPS = 5 };
    int column = list->group_column;
    const char *heading = list_heading(list, column);
    bool is_vague = !list->source->config->group_by && is_any_word(heading, VAGUE_GROUP_HEADINGS);
    if (column < 0 || (is_vague && list_count_pairs(list, column, column) < FEWEST_GROUPS))
        return NULL;
    return *heading ? arena_text("%s", heading) : arena_text("%d", column + 1);
}

static Status read_rows(List *list, int *taken, Error *error) {
    Source *source = list->source;
    Status found = list_find_images(list, error);
    if (found != STATUS_STOPPED)
        TRY(found);
    TRY(list_refuse_rival_ids(list, error));
    TRY(list_choose_splits(list, error));
    source->group_column = name_groups(list);
    for (int row = list->first_row; row < list->table->count; row++)
        if (add_row(list, row, taken, error))
            return within(arena_text("line %d", list->table->lines[row]), STATUS_BAD_INPUT, error);
    for (int i = 0; i < source->files.count && found != STATUS_OK; i++)
        found = folder_has_file("", source->files.items[i]) ? STATUS_OK : found;
    if (found == STATUS_OK || !source->files.count)
        return STATUS_OK;
    return BAD_INPUT(error,
                     "none of its images is there, starting with %s; name their folder with "
                     "%simage_folder=FOLDER, or their column with %simages=HEADING",
                     source->files.items[0], source->keys.prefix, source->keys.prefix);
}

static Status set_masks(const List *list, const Strings *names, Error *error) {
    Source *source = list->source, *masks = source_add_masks(source, NULL);
    for (int i = 0; i < names->count; i++)
        strings_adopt(&masks->files, list_mask_path(list, names->items[i]));
    for (int i = 0; i < names->count; i++)
        if (folder_has_file("", masks->files.items[i]) &&
            strcmp(masks->files.items[i], source->files.items[i]) != 0)
            return STATUS_OK;
    const char *first = names->items[0];
    if (strchr(first, ' ') && !first[strspn(first, "0123456789 ")])
        return BAD_INPUT(error, "%s holds run lengths; draw them into a PNG mask for each image",
                         source->path);
    return BAD_INPUT(
        error,
        "%s names no masks that are there, starting with \"%.200s\"; segmentation needs "
        "their paths in the column mask, or in the one that %slabels names",
        source->path, first, source->keys.prefix);
}

static Status set_targets(const List *list, const int *taken, Error *error) {
    Source *source = list->source;
    source_add_targets(source, list->label_count);
    for (int i = 0; i < source->count; i++)
        for (int c = 0; c < list->label_count; c++) {
            const char *text = cell(list, taken[i], list->label_columns[c]);
            double number = list_binary_value(text);
            if (source->config->task == TASK_REGRESS && !label_number(text, &number))
                number = NAN;
            if (source_set_target(source, i, c, number, error))
                return within(arena_text("%s: line %d", source->path, list->table->lines[taken[i]]),
                              STATUS_BAD_INPUT, error);
        }
    return STATUS_OK;
}

/* One-hot classes keep the order of their columns, as an argmax does. */
static Status read_columns(const List *list, const int *taken, Error *error) {
    Source *source = list->source;
    for (int i = 0; list->has_header && i < list->label_count; i++) {
        const char *name = list_heading(list, list->label_columns[i]);
        TRY(within(arena_text("%s: the header", source->path), check_text(name, error), error));
        if (strings_find(&source->class_names, name) >= 0)
            return BAD_INPUT(error,
                             "%s: line %d: two label columns have the heading \"%.40s\"; the line "
                             "above the first image must name each class",
                             source->path, list->table->lines[list->first_row - 1], name);
        strings_append(&source->class_names, name);
    }
    if (task_has_targets(source->config->task))
        return set_targets(list, taken, error);
    for (int i = 0; i < source->count; i++)
        source->labels[i] = hot_label(list, taken[i]);
    return STATUS_OK;
}

static Status open_list(Source *source, const Probe *probe, Error *error) {
    const char *path = probe->path,
               *folder = arena_text("%.*s", (int)(basename(path) - path), path);
    SCOPED(table_free) Table table = {0};
    List list = {source, &table, .own_folder = folder};
    TEMPORARY char *text = NULL;
    TRY(table_read_text(path, &text, error));
    TRY(within(path, list_find_table(&list, text, error), error));
    TEMPORARY int *taken = allocate(table.count, sizeof *taken); /* each example's row */
    if (list.first_row < table.count)
        TRY(within(path, read_rows(&list, taken, error), error));
    TRY(source_set_count(source, source->files.count, error));
    TaskKind task = source->config->task;
    if (!source_needs_labels(source) && task == TASK_MULTILABEL)
        source_drop_repeats(source);
    if (!source_needs_labels(source))
        return STATUS_OK;
    bool is_one_tag = task == TASK_MULTILABEL &&
                      list_count_ones(&list, list.label_columns[0]) >= 0 &&
                      !is_any_word(list_heading(&list, list.label_columns[0]), TAG_HEADINGS);
    if ((list.label_count > 1 || is_one_tag || task == TASK_REGRESS) && !list.has_masks)
        return read_columns(&list, taken, error);
    TEMPORARY char **labels = allocate(source->count, sizeof *labels);
    for (int i = 0; i < source->count; i++)
        labels[i] = cell(&list, taken[i], list.label_columns[0]);
    if (list.has_masks)
        return set_masks(&list, &(Strings){labels, source->count}, error);
    source_set_texts(source, &(Strings){labels, source->count});
    return STATUS_OK;
}

const Format list_format = {recognises, open_list, NULL, NULL};
