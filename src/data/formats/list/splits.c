/* Which of a list's splits a set takes. */
#include "data/formats/list/list.h"

enum { MOST_SPLITS = 256, SPLITS_SHOWN = 8 };

typedef enum { FOR_TRAINING, HELD_OUT, UNKNOWN_USE } SplitUse;

typedef struct {
    Strings names; /* of the table's cells */
    int sizes[MOST_SPLITS], first_lines[MOST_SPLITS];
} Splits;

static int find_split(const Strings *splits, const char *split) {
    for (int i = 0; i < splits->count; i++)
        if (strcasecmp(splits->items[i], split) == 0)
            return i;
    return -1;
}

bool list_takes_row(const List *list, int row) {
    return !list->splits.count ||
           find_split(&list->splits, cell(list, row, list->split_column)) >= 0;
}

static Splits count_splits(const List *list) {
    Splits splits = {.names.items = arena_allocate(MOST_SPLITS, sizeof(char *))};
    for (int row = list->first_row; row < list->table->count; row++) {
        int known = find_split(&splits.names, cell(list, row, list->split_column));
        if (known < 0 && splits.names.count < MOST_SPLITS) {
            known = splits.names.count++;
            splits.names.items[known] = cell(list, row, list->split_column);
            splits.first_lines[known] = list->table->lines[row];
        }
        if (known >= 0)
            splits.sizes[known]++;
    }
    return splits;
}

/* By its name, or by yes and no under a heading such as is_valid. */
static SplitUse use_of(const List *list, const char *split) {
    const char *heading = list_heading(list, list->split_column);
    int yes = *split ? binary_value(split) : -1;
    if (yes >= 0 && word_in(heading, "istrain*"))
        return yes ? FOR_TRAINING : HELD_OUT;
    if (yes >= 0 && word_in(heading, "isval* istest*"))
        return yes ? HELD_OUT : FOR_TRAINING;
    return word_in(split, TRAINING_WORDS)   ? FOR_TRAINING
           : word_in(split, HELD_OUT_WORDS) ? HELD_OUT
                                            : UNKNOWN_USE;
}

/* A misspelt or empty cell makes a split of its own, whose rows would be lost without a word. */
static void notice_unused(const List *list, const Splits *splits) {
    const DataConfig *config = list->source->config;
    char *unused = NULL;
    for (int i = 0, shown = 0; i < splits->names.count && shown < SPLITS_SHOWN; i++) {
        const char *split = splits->names.items[i];
        if (find_split(&config->split, split) < 0 && find_split(&config->val_split, split) < 0 &&
            use_of(list, split) == UNKNOWN_USE && !label_number(split, &(double){0}))
            arena_append(&unused, "%s%d in \"%.40s\"", shown++ ? ", " : "", splits->sizes[i],
                         split);
    }
    if (unused)
        notice("%s: data.split leaves out the rows of other splits: %s", list->source->path,
               unused);
}

/* Training takes the rows for training, and validation the one held-out split. */
static Status take_usual(List *list, const Splits *splits, const char *all, Error *error) {
    const Source *source = list->source;
    const DataConfig *config = source->config;
    bool is_both = config->train && config->val && file_is_same(config->train, config->val);
    const Strings *others = source->validation ? &config->split : &config->val_split;
    SplitUse wanted = source->validation ? HELD_OUT : FOR_TRAINING;
    int unknown = -1, rows = 0;
    list->splits.items = arena_allocate(splits->names.count, sizeof(char *));
    for (int i = 0; i < splits->names.count; i++) {
        const char *split = splits->names.items[i];
        if (is_both && find_split(others, split) >= 0)
            continue;
        unknown = use_of(list, split) == UNKNOWN_USE ? i : unknown;
        if (use_of(list, split) == wanted) {
            list->splits.items[list->splits.count++] = splits->names.items[i];
            rows += splits->sizes[i];
        }
    }
    if (list->splits.count == splits->names.count)
        return STATUS_OK;
    const char *problem =
        unknown < 0 ? ""
                    : arena_text("line %d: the row's split is \"%.40s\", which is not known to be "
                                 "for training or held out; ",
                                 splits->first_lines[unknown], splits->names.items[unknown]);
    if (*problem || !list->splits.count || (source->validation && list->splits.count > 1))
        return BAD_INPUT(error,
                         "%sit divides its rows into %s; choose those to %s with %ssplit=NAME or "
                         "[A,B], or set data.split_column=none if those are no splits",
                         problem, all, source->validation ? "score" : "train on",
                         source->keys.prefix);
    notice("%s divides its rows into %s, so the %d in %s %s %s; %ssplit chooses others",
           source->path, all, rows, quoted_names(&list->splits, SPLITS_SHOWN),
           rows == 1 ? "is" : "are", source->validation ? "scored" : "taken", source->keys.prefix);
    return STATUS_OK;
}

Status list_choose_splits(List *list, Error *error) {
    const Source *source = list->source;
    const Selection *keys = &source->keys;
    if (list->split_column < 0 && names_splits(keys))
        notice("%s has no column of splits, so %ssplit has no effect", source->path, keys->prefix);
    if (list->split_column < 0 || splits_are_all(&keys->split))
        return STATUS_OK;
    Splits splits = count_splits(list);
    const char *all = quoted_names(&splits.names, SPLITS_SHOWN);
    if (!keys->split.count && splits.names.count > 1 && source_needs_labels(source) &&
        !source_is_as_stored(source))
        return take_usual(list, &splits, all, error);
    for (int i = 0; i < keys->split.count && splits.names.count < MOST_SPLITS; i++)
        if (find_split(&splits.names, keys->split.items[i]) < 0)
            return BAD_INPUT(error, "no row belongs to the split \"%s\"; set %ssplit to one of %s",
                             keys->split.items[i], keys->prefix, all);
    list->splits = keys->split;
    if (keys->split.count && !source->validation)
        notice_unused(list, &splits);
    return STATUS_OK;
}
