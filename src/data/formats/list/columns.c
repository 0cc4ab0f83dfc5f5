/* Which of a list's columns hold the images, the labels, the splits and the groups. */
#include "data/formats/list/list.h"

/* A key names a column by its heading, or by its number from 1. −1 if there is none such. */
static int column_named(const List *list, const char *name) {
    char *end;
    long number = strtol(name, &end, 10);
    int column = strings_find(list_header(list), name);
    return column < 0 && !*end && number >= 1 && number <= list->width ? (int)number - 1 : column;
}

static Status ask_for_column(const List *list, const char *problem, const char *prefix,
                             const char *key, Error *error) {
    return BAD_INPUT(error, "line %d: %s; name it with %s%s=%s%s",
                     list->table->lines[list->first_row - list->has_header], problem, prefix, key,
                     list->has_header ? "HEADING, one of " : "NUMBER, counting from 1",
                     list->has_header ? quoted_names(list_header(list), 20) : "");
}

/* `words` NULL: any text. */
static bool column_has(const List *list, int column, const char *words) {
    for (int row = list->first_row; row < list->table->count; row++)
        if (*cell(list, row, column) && (!words || word_in(cell(list, row, column), words)))
            return true;
    return false;
}

/* −1 unless every cell is 0 or 1. */
static int count_ones(const List *list, int column) {
    int ones = 0;
    for (int row = list->first_row; row < list->table->count && ones >= 0; row++) {
        int value = binary_value(cell(list, row, column));
        ones = value < 0 ? -1 : ones + value;
    }
    return ones;
}

/* Whether most of its filled cells are numbers, or for tags 0 or 1. Any other is then a slip, and
 * is refused with its line. A one-hot column must have none. */
static bool holds_values(const List *list, int column) {
    TaskKind task = list->source->config->task;
    int lead = 0;
    for (int row = list->first_row; row < list->table->count; row++) {
        const char *text = cell(list, row, column);
        bool fits =
            task == TASK_REGRESS ? label_number(text, &(double){0}) : binary_value(text) >= 0;
        lead += *text ? 2 * fits - 1 : 0;
    }
    return list->has_header && (task_has_targets(task) ? lead > 0 : count_ones(list, column) >= 0);
}

/* The distinct pairs of cells in two columns. */
static int count_pairs(const List *list, int a, int b) {
    SCOPED(strings_free) Strings pairs = {0};
    for (int row = list->first_row; row < list->table->count; row++)
        if (list_takes_row(list, row))
            strings_adopt(&pairs, format_text("%s\n%s", cell(list, row, a), cell(list, row, b)));
    texts_make_set(&pairs);
    return pairs.count;
}

bool list_is_label(const List *list, int column) {
    for (int i = 0; i < list->label_count; i++)
        if (list->label_columns[i] == column)
            return true;
    return false;
}

static bool may_be_label(const List *list, int column) {
    return column != list->image_column && column != list->split_column &&
           column_has(list, column, NULL);
}

/* The columns that the keys name. A borrowed key that does not fit is passed over. */
static Status take_named_columns(List *list, Error *error) {
    const Selection *keys = &list->source->keys;
    if (keys->images && (column_named(list, keys->images) >= 0 || !keys->borrows_images))
        list->image_column = column_named(list, keys->images);
    if (list->image_column < 0)
        return ask_for_column(
            list,
            keys->images ? arena_text("there is no column \"%s\" for the images", keys->images)
                         : "it is unclear which column holds the images",
            keys->prefix, "images", error);
    list->label_columns = arena_allocate(list->width + keys->labels.count, sizeof(int));
    for (int i = 0; i < keys->labels.count; i++) {
        const char *name = keys->labels.items[i];
        list->label_columns[i] = column_named(list, name);
        if (list->label_columns[i] < 0 && keys->borrows_labels)
            return STATUS_OK;
        if (list->label_columns[i] < 0)
            return ask_for_column(list,
                                  arena_text("there is no column \"%s\" for the labels", name),
                                  keys->prefix, "labels", error);
    }
    list->label_count = keys->labels.count;
    return STATUS_OK;
}

static void find_labels_by_heading(List *list) {
    int usual = find_word(list_header(list), LABEL_HEADINGS);
    if (usual < 0 && list->source->config->task == TASK_MULTILABEL)
        usual = find_word(list_header(list), TAG_HEADINGS);
    int mask = find_word(list_header(list), MASK_HEADINGS);
    /* In a classifier's list, "mask" may say whether a face wears one. */
    list->has_masks |= usual < 0 && has_image_ending(cell(list, list->first_row, mask));
    usual = list->has_masks && mask >= 0 ? mask : usual;
    if (usual >= 0 && usual != list->image_column)
        list->label_columns[list->label_count++] = usual;
}

static Status find_split_column(List *list, Error *error) {
    const Source *source = list->source;
    const char *key = source->config->split_column;
    int *split = &list->split_column;
    *split = key ? column_named(list, key) : find_word(list_header(list), SPLIT_HEADINGS);
    for (int i = 0; i < list->width && *split < 0 && !key && list->width > 2; i++)
        if (!list_is_label(list, i) && column_has(list, i, TRAINING_WORDS) &&
            column_has(list, i, HELD_OUT_WORDS))
            *split = i;
    bool is_needed =
        names_splits(&source->keys) || (key && !source->validation && strcasecmp(key, "none") != 0);
    /* For a list of its own, perhaps given to `eval`, splits.c only gives a notice. */
    if (*split >= 0 || !is_needed ||
        (source->validation && source->config->train && !is_training_list(source)))
        return STATUS_OK;
    return ask_for_column(list, "it is unclear which column says what set a row belongs to",
                          "data.", "split_column", error);
}

/* The column of the groups that a held-out part must keep together, or −1. */
static int find_group_column(const List *list) {
    const char *key = list->source->config->group_by;
    Strings spare = {arena_allocate(list->width, sizeof(char *)), list->width};
    for (int i = 0; i < list->width; i++) {
        bool is_used = i == list->image_column || i == list->split_column || list_is_label(list, i);
        spare.items[i] = is_used ? "" : list_heading(list, i);
    }
    return key ? column_named(list, key) : find_word(&spare, GROUP_HEADINGS);
}

/* Under a vague heading such as "group", a few values are kinds of images and no groups. */
const char *list_name_groups(const List *list) {
    enum { FEWEST_GROUPS = 5 };
    int column = list->group_column;
    const char *heading = list_heading(list, column);
    bool is_vague = !list->source->config->group_by && word_in(heading, VAGUE_GROUP_HEADINGS);
    if (column < 0 || (is_vague && count_pairs(list, column, column) < FEWEST_GROUPS))
        return NULL;
    return *heading ? arena_text("%s", heading) : arena_text("%d", column + 1);
}

/* Without a known heading, the label is the only other column, or all others are one-hot,
 * tags or numbers. */
static Status find_unnamed_labels(List *list, Error *error) {
    bool are_values = true, has_spare = list->width > 2 + (list->split_column >= 0);
    int group = has_spare && !source_is_as_stored(list->source) ? find_group_column(list) : -1;
    bool has_row_numbers = list->width > 2 && list->has_header && !*list_heading(list, 0);
    TaskKind task = list->source->config->task;
    int values = 0;
    for (int i = has_row_numbers; i < list->width; i++)
        if (may_be_label(list, i) && (i != group || count_ones(list, i) >= 0) &&
            !(task_has_targets(task) && word_in(list_heading(list, i), ID_HEADINGS)))
            list->label_columns[list->label_count++] = i;
    /* A model finds its own columns by their headings, so other columns do no harm. */
    for (int i = 0; i < list->label_count && task_has_targets(task) && list->source->validation;
         i++)
        if (holds_values(list, list->label_columns[i]))
            list->label_columns[values++] = list->label_columns[i];
    list->label_count = values ? values : list->label_count;
    for (int i = 0; i < list->label_count; i++)
        are_values &= holds_values(list, list->label_columns[i]);
    if (list->label_count > 1 && task == TASK_REGRESS && are_values && !list->source->validation)
        notice("%s: all its %d other columns are targets; data.labels chooses among them",
               list->source->path, list->label_count);
    if (list->label_count == 1 || (list->label_count > 1 && are_values))
        return STATUS_OK;
    /* Runs of earlier releases took the only one that the first row fills. */
    int filled = 0;
    for (int i = 0; i < list->label_count && source_is_as_stored(list->source); i++)
        if (*cell(list, list->first_row, list->label_columns[i]))
            list->label_columns[filled++] = list->label_columns[i];
    list->label_count = filled;
    if (filled == 1)
        return STATUS_OK;
    return ask_for_column(
        list,
        task_has_targets(task)
            ? "it is unclear which column holds the label (list several as [A,B,C])"
            : "it is unclear which column holds the label (one-hot columns must be all "
              "0 or 1, or be listed as [A,B,C]; numbers need model.task=regress)",
        list->source->keys.prefix, "labels", error);
}

/* The labels were chosen by their heading. Another column may be meant: one with such a heading
 * too, or one that makes a one-hot row together with them. */
static Status refuse_rival_labels(const List *list, Error *error) {
    int chosen = list->label_columns[0], rival = -1, ones = 0, binary = 0, last_binary = -1;
    for (int i = 0; i < list->width; i++) {
        if (i == chosen || !may_be_label(list, i))
            continue;
        /* A class's number and its name group the rows alike, and so are no rivals. */
        if (word_in(list_heading(list, i), LABEL_HEADINGS) &&
            count_pairs(list, chosen, i) >
                min_int(count_pairs(list, chosen, chosen), count_pairs(list, i, i)))
            rival = i;
        if (count_ones(list, i) >= 0) {
            binary++;
            ones += count_ones(list, i);
            last_binary = i;
        }
    }
    bool is_one_hot =
        binary > 1 && ones + count_ones(list, chosen) == list->table->count - list->first_row;
    bool may_be_tags = binary && list->source->config->task == TASK_MULTILABEL;
    if (count_ones(list, chosen) >= 0 && (is_one_hot || may_be_tags))
        rival = last_binary;
    if (rival < 0)
        return STATUS_OK;
    return BAD_INPUT(
        error,
        "both column %d, \"%.40s\", and column %d, \"%.40s\", may hold the labels; "
        "name the right one with %slabels=HEADING or NUMBER, or one-hot columns as [A,B,C]",
        chosen + 1, list_heading(list, chosen), rival + 1, list_heading(list, rival),
        list->source->keys.prefix);
}

static Status settle_labels(List *list, bool by_key, Error *error) {
    if (!list->label_count)
        TRY(find_unnamed_labels(list, error));
    else if (!by_key && !list->has_masks && !source_is_as_stored(list->source))
        TRY(refuse_rival_labels(list, error));
    TaskKind task = list->source->config->task;
    bool is_one_tag = task == TASK_MULTILABEL && count_ones(list, *list->label_columns) >= 0 &&
                      !word_in(list_heading(list, *list->label_columns), TAG_HEADINGS);
    list->has_values =
        list->label_count > 1 || (!list->has_masks && (is_one_tag || task == TASK_REGRESS));
    return STATUS_OK;
}

Status list_find_columns(List *list, Error *error) {
    const Source *source = list->source;
    list->has_masks = source->config->segments;
    TRY(take_named_columns(list, error));
    bool by_key = list->label_count;
    if (!by_key)
        find_labels_by_heading(list);
    TRY(find_split_column(list, error));
    if (source_needs_labels(source))
        TRY(settle_labels(list, by_key, error));
    list->group_column = find_group_column(list);
    return STATUS_OK;
}
