/* data.val_fraction and data.folds: which training examples are held out. */
#include "core/random.h"
#include "data/index/index.h"

#include <math.h>

/* `groups` is the value of data.group_by, or NULL if there are none. */
static Status refuse_empty(const Source *source, const char *groups, Error *error) {
    return BAD_INPUT(error,
                     "%s has nothing to hold out of %s, as each class keeps an "
                     "image for training, with its copies%s%s; add images, name others with "
                     "data.val=PATH, or change data.group_by",
                     hold_out_key(source->config), source->path, groups ? " and its group by " : "",
                     groups ? groups : "");
}

Status hold_out_by_position(Data *data, Error *error) {
    double fraction = data->config->val_fraction;
    TEMPORARY bool *held = allocate(data->train.count, sizeof *held);
    SCOPED(class_groups_free)
    ClassGroups groups = class_groups_create(data->train.labels, data->train.count);
    for (int c = 0; c < groups.classes; c++) {
        int *examples = groups.examples + groups.start[c];
        int size = groups.start[c + 1] - groups.start[c];
        Random random = random_stream(0, "hold out", c, 0);
        random_shuffle(&random, examples, size);
        for (int i = 0; i < min_int(max_int((int)round(fraction * size), 1), size - 1); i++)
            held[examples[i]] = true;
    }
    dataset_remove(&data->train, held, &data->val);
    return data->val.count ? STATUS_OK : refuse_empty(data->train.source, NULL, error);
}

typedef struct {
    int size, held, in_unit;
    bool has_enough;
} ClassShare;

typedef struct {
    bool *held;          /* [set->count] */
    ClassShare *classes; /* [count_classes] */
    int count;
} Choice;

static void take_example(Choice *choice, const Dataset *set, int example, bool takes) {
    choice->classes[set->labels[example]].held += takes;
    choice->held[example] = takes;
    choice->count += takes;
}

/* A unit is taken if it brings some class nearer to its share, and is the last of none. */
static void offer_unit(Choice *choice, const Dataset *set, const Place *unit, int size,
                       double fraction) {
    bool is_wanted = false, is_last = false;
    for (int i = 0; i < size; i++)
        choice->classes[set->labels[unit[i].example]].in_unit++;
    for (int i = 0; i < size; i++) {
        ClassShare *class = &choice->classes[set->labels[unit[i].example]];
        class->has_enough |=
            class->held && class->held + class->in_unit / 2.0 > fraction * class->size;
        is_wanted |= !class->has_enough;
        is_last |= class->held + class->in_unit == class->size;
    }
    bool takes = is_wanted && !is_last;
    for (int i = 0; i < size; i++) {
        choice->classes[set->labels[unit[i].example]].in_unit = 0;
        take_example(choice, set, unit[i].example, takes);
    }
}

/* With more seen images the choice stays the same, as long as none of them was chosen. So a
 * checkpoint's own hashes draw its split again, without model.init. */
static Choice choose(const Data *data, const Place *queue, const int *fold_of, const Hashes *seen) {
    const Dataset *set = &data->train;
    Choice choice = {.held = allocate(set->count, sizeof(bool)),
                     .classes =
                         allocate(count_classes(set->labels, set->count), sizeof(ClassShare))};
    for (int i = 0; i < set->count; i++)
        choice.classes[set->labels[i]].size++;
    for (int first = 0, end = 0; first < set->count; first = end) {
        bool is_seen = false;
        for (; end < set->count && queue[end].key == queue[first].key; end++)
            is_seen |= hashes_contain(seen, identity_at(set, queue[end].example)->hash);
        if (!is_seen && !fold_of)
            offer_unit(&choice, set, queue + first, end - first, data->config->val_fraction);
        for (int i = first; i < end && !is_seen && fold_of; i++)
            take_example(&choice, set, queue[i].example,
                         fold_of[queue[i].example] == data->config->fold);
    }
    return choice;
}

static void choice_free(Choice *choice) {
    free(choice->held);
    free(choice->classes);
}

/* Compares the choice with that for a model that has seen nothing. */
static Status check_enough_unseen(const Data *data, const Place *queue, const int *fold_of,
                                  const Choice *choice, Error *error) {
    const Dataset *set = &data->train;
    const char *key = hold_out_key(data->config);
    SCOPED(choice_free)
    Choice wanted = choose(data, queue, fold_of, &(Hashes){0});
    if (2 * choice->count < wanted.count)
        return BAD_INPUT(error,
                         "%s asks for %d images of %s, but model.init has trained "
                         "on all but %d that could be held out; name unseen images with "
                         "data.val=PATH",
                         key, wanted.count, set->source->path, choice->count);
    for (int c = 0, classes = count_classes(set->labels, set->count); c < classes; c++)
        if (wanted.classes[c].held && !choice->classes[c].held)
            return BAD_INPUT(error,
                             "%s can hold out no image of the class \"%s\" in %s that "
                             "model.init has not trained on; name unseen images with data.val=PATH",
                             key, data->class_names.items[c], set->source->path);
    if (choice->count < 0.9 * wanted.count)
        notice("%s holds out %d images instead of %d, as model.init has trained on "
               "the others",
               key, choice->count, wanted.count);
    return STATUS_OK;
}

static Status check_folds(const Data *data, const int *fold_of, bool tells, Error *error) {
    const Dataset *set = &data->train;
    int filled = 0, kept = 0; /* the folds fill up in order */
    for (int i = 0; i < set->count; i++) {
        filled = max_int(filled, fold_of[i] + 1);
        kept += fold_of[i] == NO_FOLD;
    }
    if (filled < data->config->folds)
        return BAD_INPUT(
            error,
            "data.folds is %d, but %s fills only %d, as a group stays whole with its copies, and "
            "each class keeps one for training; lower data.folds, or change data.group_by",
            data->config->folds, set->source->path, filled);
    if (tells && kept)
        notice("%s: every fold trains on %d image%s, without which a class would have none",
               set->source->path, kept, plural(kept));
    return STATUS_OK;
}

Status hold_out_units(Data *data, const DataRequest *request, Error *error) {
    Dataset *set = &data->train;
    const DataConfig *config = data->config;
    SCOPED(strings_free) Strings groups = {0};
    TRY(groups_find(&groups, data, error));
    const char *some_group = NULL;
    for (int i = groups.count - 1; i >= 0; i--)
        if (*groups.items[i]) {
            some_group = groups.items[i];
            identity_at(set, i)->group = hash_bytes(some_group, strlen(some_group), 0);
        }
    Units units = units_find(set, !config->group_by || strcmp(config->group_by, "none") != 0);
    TEMPORARY Place *queue = units.queue;
    bool tells = request->audit != AUDIT_TO_SCORE && !config->audited;
    TEMPORARY int *fold_of = config->folds ? folds_deal(set, queue, config->folds) : NULL;
    if (fold_of && !request->skim)
        TRY(check_folds(data, fold_of, tells, error));
    SCOPED(choice_free)
    Choice choice = choose(data, queue, fold_of, &request->trained_on);
    bool trains = request->audit == AUDIT_TO_TRAIN;
    if (trains && request->trained_on.count)
        TRY(check_enough_unseen(data, queue, fold_of, &choice, error));
    /* Outside training, a model may have seen every unit. Then there is only nothing to score. */
    if (!choice.count && (trains || !dataset_count_among(set, &request->trained_on)))
        return refuse_empty(set->source, some_group ? set->source->group_column : NULL, error);
    if (tells && some_group)
        notice("%s: whole groups are held out, by %s, such as \"%s\"; data.group_by changes that",
               set->source->path, set->source->group_column, some_group);
    if (tells && units.look_alikes)
        notice("%s: %d images form clusters too large to be near-copies, so those are taken apart, "
               "and only copies stay on one side of the split; if they show the same things, "
               "group them with data.group_by",
               set->source->path, units.look_alikes);
    dataset_remove(set, choice.held, &data->val);
    return STATUS_OK;
}
