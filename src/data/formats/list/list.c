/* A list of images and labels, as people, spreadsheets, Kaggle and Caffe write it. */
#include "data/formats/list/list.h"

#include <math.h>
#include <regex.h>

static bool recognises(const Probe *probe) {
    return probe->is_text || (probe->size && (text_ends_with(probe->path, ".csv") ||
                                              text_ends_with(probe->path, ".txt")));
}

static Status check_text(const char *text, Error *error) {
    TRY(refuse_control_bytes(text, error));
    if (!text_is_utf8(text))
        return BAD_INPUT(error, "the row is not UTF-8; save the list as \"CSV UTF-8\"");
    return STATUS_OK;
}

/* One-hot classes keep the order of their columns, as an argmax does. */
static Status read_headings(const List *list, Error *error) {
    Strings *names = &list->source->class_names;
    for (int i = 0; list->has_values && list->has_header && i < list->label_count; i++) {
        const char *name = list_heading(list, list->label_columns[i]);
        TRY(within("the header", check_text(name, error), error));
        if (strings_find(names, name) >= 0)
            return BAD_INPUT(error,
                             "line %d: two label columns have the heading \"%.40s\"; the line "
                             "above the first image must name each class",
                             list->table->lines[list->first_row - 1], name);
        strings_append(names, name);
    }
    return STATUS_OK;
}

/* As 1,250 is. */
static bool may_have_thousands(const char *text, char mark) {
    return strchr(text, mark) &&
           label_matches(text, "?([-+])[1-9]?([0-9])?([0-9])[,.][0-9][0-9][0-9]");
}

/* A comma is decimal only if some number shows that, and a point only if none does. */
static Status refuse_thousands(const List *list, Error *error) {
    char mark = ',';
    for (int round = 0; round < 2; round++)
        for (int row = list->first_row; row < list->table->count; row++)
            for (int c = 0; c < list->label_count; c++) {
                const char *text = cell(list, row, list->label_columns[c]);
                if (strchr(text, ',') && !may_have_thousands(text, ','))
                    mark = '.';
                if (round && may_have_thousands(text, mark))
                    return BAD_INPUT(error,
                                     "line %d: %s may be in the thousands; save all numbers with a "
                                     "decimal point, and with no mark for thousands",
                                     list->table->lines[row], text);
            }
    return STATUS_OK;
}

static Status read_values(const List *list, int row, int example, Error *error) {
    TEMPORARY double *values = allocate(list->label_count, sizeof *values);
    for (int c = 0; c < list->label_count; c++) {
        const char *text = cell(list, row, list->label_columns[c]);
        if (list->source->config->task != TASK_REGRESS)
            values[c] = binary_value(text);
        else if (!label_number(text, &values[c]))
            values[c] = NAN;
    }
    return source_set_values(list->source, example, values, list->label_count, error);
}

/* Adds the row's file, group and label, if its split is taken. */
static Status add_row(const List *list, int row, char **labels, Error *error) {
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
    int example = source->files.count;
    strings_adopt(&source->files, list_image_path(list, name));
    if (source->group_column)
        strings_append(&source->groups, cell(list, row, list->group_column));
    /* A file's name may be any bytes, but then the file is there. */
    if (check_text(name, error) && !is_file(source->files.items[example]))
        return STATUS_BAD_INPUT;
    if (!source_needs_labels(source))
        return STATUS_OK;
    labels[example] = cell(list, row, list->label_columns[0]);
    TRY(check_text(labels[example], error));
    if (list->has_values)
        return read_values(list, row, example, error);
    if (!*labels[example] && !task_has_targets(source->config->task))
        return BAD_INPUT(error, "the row has no label; add it, or remove the row, or for tags set "
                                "model.task=multilabel");
    return STATUS_OK;
}

static Status read_rows(const List *list, char **labels, Error *error) {
    const Source *source = list->source;
    TRY(read_headings(list, error));
    for (int row = list->first_row; row < list->table->count; row++)
        if (add_row(list, row, labels, error))
            return within(arena_text("line %d", list->table->lines[row]), STATUS_BAD_INPUT, error);
    if (source->config->task == TASK_REGRESS && source_needs_labels(source))
        TRY(refuse_thousands(list, error));
    for (int i = 0; i < source->count; i++)
        if (list->has_images || is_file(source->files.items[i]))
            return STATUS_OK;
    return BAD_INPUT(error,
                     "none of its images is there, starting with %s; name their folder with "
                     "%simage_folder=FOLDER, or their column with %simages=HEADING",
                     source->files.items[0], source->keys.prefix, source->keys.prefix);
}

static Status set_masks(const List *list, char **names, Error *error) {
    Source *source = list->source;
    Strings *masks = &source_add_masks(source, NULL)->files;
    bool has_any = false;
    for (int i = 0; i < source->count; i++) {
        char *mask = list_mask_path(list, names[i]);
        strings_adopt(masks, mask);
        has_any = has_any || (is_file(mask) && strcmp(mask, source->files.items[i]) != 0);
    }
    if (has_any)
        return STATUS_OK;
    return BAD_INPUT(error,
                     "%s names no masks that are there, starting with \"%.200s\"; segmentation "
                     "needs their paths in the column mask, or in the one that %slabels names",
                     source->path, names[0] ? names[0] : "", source->keys.prefix);
}

/* Works out how to read the table, and counts the examples in it. */
static Status understand(List *list, const char *text, int *examples, Error *error) {
    TRY(list_find_table(list, text, error));
    if (list->first_row == list->table->count)
        return STATUS_OK;
    TRY(list_find_images(list, error));
    TRY(list_refuse_rival_ids(list, error));
    TRY(list_choose_splits(list, error));
    list->source->group_column = list_name_groups(list);
    for (int row = list->first_row; row < list->table->count; row++)
        *examples += list_takes_row(list, row);
    return STATUS_OK;
}

static Status read_list(Source *source, const Probe *probe, const char *text, Error *error) {
    SCOPED(table_free) Table table = {0};
    List list = {source, &table, .own_folder = folder_above(probe->path)};
    int examples = 0;
    TRY(within(probe->path, understand(&list, text, &examples, error), error));
    TRY(source_set_count(source, examples, error));
    TEMPORARY char **labels = allocate(examples, sizeof *labels);
    TRY(within(probe->path, read_rows(&list, labels, error), error));
    if (source_needs_labels(source) && list.has_masks)
        return set_masks(&list, labels, error);
    if (source_needs_labels(source) && !list.has_values)
        source_set_texts(source, &(Strings){labels, examples});
    if (!source_needs_labels(source) && source->config->task == TASK_MULTILABEL)
        source_drop_repeats(source);
    return STATUS_OK;
}

/* A list with run lengths in place of masks may fail at any step. */
static Status open_list(Source *source, const Probe *probe, Error *error) {
    TEMPORARY char *text = NULL;
    TRY(table_read_text(probe->path, &text, error));
    Status status = read_list(source, probe, text, error);
    if (status == STATUS_OK || !probe->wants_masks)
        return status;
    SCOPED(regfree) regex_t runs = {0};
    if (regcomp(&runs, "[,;\t\"][0-9]+( [0-9]+){3}", REG_EXTENDED | REG_NOSUB) ||
        regexec(&runs, text, 0, NULL, 0))
        return status;
    return BAD_INPUT(error, "%s holds run lengths; draw them into a PNG mask for each image",
                     source->path);
}

const Format list_format = {recognises, open_list, NULL, NULL};
