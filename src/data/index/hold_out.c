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

enum { NO_FOLD = -1 };

typedef struct {
    const Place *first, *end;
    int fold;
} Unit;

typedef struct {
    const Dataset *set;
    const DataConfig *config;
    Unit *units, *end;
    int classes, *sizes; /* the examples of each class */
} Split;

/* Adds `step` to a class's count for each example that the unit has of it. */
static void count_unit(int *counts, const Split *split, const Unit *unit, int step) {
    for (const Place *at = unit->first; at < unit->end; at++)
        counts[split->set->labels[at->example]] += step;
}

static int largest_first(const void *a, const void *b) {
    const Unit *x = a, *y = b;
    ptrdiff_t larger = (y->end - y->first) - (x->end - x->first);
    return (int)(larger ? larger : x->first - y->first);
}

/* As in scikit-learn's StratifiedGroupKFold, a unit goes where it evens out its classes' shares the
 * most, and among equals to the smallest fold. No fold gets all of a class. */
static Status deal_folds(const Split *split, const DataRequest *request, bool tells, Error *error) {
    const char *path = split->set->source->path;
    int folds = split->config->folds, filled = 0, kept = split->set->count, *sizes = split->sizes;
    TEMPORARY int *totals = allocate(folds, sizeof(int));
    TEMPORARY int *held = allocate((size_t)folds * split->classes, sizeof(int));
    qsort(split->units, split->end - split->units, sizeof(Unit), largest_first);
    for (Unit *unit = split->units; unit < split->end; unit++) {
        double least = INFINITY;
        for (int fold = 0; fold < folds; fold++) {
            int *own = held + (size_t)fold * split->classes;
            double cost = 0;
            for (const Place *at = unit->first; at < unit->end; at++) {
                int label = split->set->labels[at->example], with = ++own[label];
                cost += with < sizes[label] ? (double)with / sizes[label] / sizes[label] : INFINITY;
            }
            count_unit(own, split, unit, -1);
            bool is_smaller = unit->fold != NO_FOLD && totals[fold] < totals[unit->fold];
            unit->fold = cost < least || (cost == least && is_smaller) ? fold : unit->fold;
            least = fmin(least, cost);
        }
        if (unit->fold == NO_FOLD)
            continue;
        count_unit(held + (size_t)unit->fold * split->classes, split, unit, 1);
        totals[unit->fold] += (int)(unit->end - unit->first);
        kept -= (int)(unit->end - unit->first);
        filled = max_int(filled, unit->fold + 1); /* the folds fill up in order */
    }
    if (filled < folds && !request->skim)
        return BAD_INPUT(
            error,
            "data.folds is %d, but %s fills only %d, as a group stays whole with its copies, and "
            "each class keeps one for training; lower data.folds, or change data.group_by",
            folds, path, filled);
    if (tells && kept && !request->skim)
        notice("%s: every fold trains on %d image%s, without which a class would have none", path,
               kept, plural(kept));
    return STATUS_OK;
}

typedef struct {
    int count, *held; /* the examples that are held out: in all, and of each class */
} Choice;

/* Marks the held-out examples: the unseen units of data.fold, or else each unseen unit that brings
 * some class nearer to its share, and is the last of none.
 * With more seen images the choice stays the same, as long as none of them was chosen. So a
 * checkpoint's own hashes draw its split again, without model.init. */
static Choice choose(bool *marks, const Split *split, const Hashes *seen) {
    const DataConfig *config = split->config;
    int count = 0, *held = arena_allocate(split->classes, sizeof *held);
    TEMPORARY int *in_unit = allocate(split->classes, sizeof *in_unit);
    TEMPORARY bool *has_enough = allocate(split->classes, sizeof *has_enough);
    for (const Unit *unit = split->units; unit < split->end; unit++) {
        bool is_seen = false, is_wanted = false, is_last = false;
        for (const Place *at = unit->first; at < unit->end; at++)
            is_seen |= hashes_contain(seen, identity_at(split->set, at->example)->hash);
        count_unit(in_unit, split, unit, 1);
        for (const Place *at = unit->first; at < unit->end && !is_seen; at++) {
            int c = split->set->labels[at->example];
            has_enough[c] |=
                held[c] && held[c] + in_unit[c] / 2.0 > config->val_fraction * split->sizes[c];
            is_wanted |= !has_enough[c];
            is_last |= held[c] + in_unit[c] == split->sizes[c];
        }
        count_unit(in_unit, split, unit, -1);
        bool takes = config->folds ? !is_seen && unit->fold == config->fold : is_wanted && !is_last;
        count_unit(held, split, unit, takes);
        for (const Place *at = unit->first; at < unit->end; at++)
            count += marks[at->example] = takes;
    }
    return (Choice){count, held};
}

/* Compares the choice with that for a model that has seen nothing. */
static Status check_enough_unseen(const Data *data, const Split *split, Choice got, Error *error) {
    const char *key = hold_out_key(data->config), *path = data->train.source->path;
    TEMPORARY bool *marks = allocate(data->train.count, sizeof *marks);
    Choice wanted = choose(marks, split, &(Hashes){0});
    if (2 * got.count < wanted.count)
        return BAD_INPUT(error,
                         "%s asks for %d images of %s, but model.init has trained on all but %d "
                         "that could be held out; name unseen images with data.val=PATH",
                         key, wanted.count, path, got.count);
    for (int c = 0; c < split->classes; c++)
        if (wanted.held[c] && !got.held[c])
            return BAD_INPUT(error,
                             "%s can hold out no image of the class \"%s\" in %s that "
                             "model.init has not trained on; name unseen images with data.val=PATH",
                             key, data->class_names.items[c], path);
    if (got.count < 0.9 * wanted.count)
        notice("%s holds out %d images instead of %d, as model.init has trained on the others", key,
               got.count, wanted.count);
    return STATUS_OK;
}

Status hold_out_units(Data *data, const DataRequest *request, Error *error) {
    Dataset *set = &data->train;
    const DataConfig *config = data->config;
    const char *some_group = NULL;
    TRY(groups_mark(data, set, &some_group, error));
    Units found = units_find(set, !config->group_by || strcmp(config->group_by, "none") != 0);
    TEMPORARY Place *queue = found.queue;
    TEMPORARY Unit *units = allocate(set->count, sizeof *units);
    Split split = {
        set, config, units, units, count_classes(set->labels, set->count), class_counts(set)};
    for (const Place *at = queue; at < queue + set->count; at++) {
        if (at == queue || at->key != at[-1].key)
            *split.end++ = (Unit){at, .fold = NO_FOLD};
        split.end[-1].end = at + 1;
    }
    bool trains = request->audit == AUDIT_TO_TRAIN;
    bool tells = request->audit != AUDIT_TO_SCORE && !config->audited;
    if (config->folds)
        TRY(deal_folds(&split, request, tells, error));
    TEMPORARY bool *marks = allocate(set->count, sizeof *marks);
    Choice choice = choose(marks, &split, &request->trained_on);
    if (trains && request->trained_on.count)
        TRY(check_enough_unseen(data, &split, choice, error));
    /* Outside training, a model may have seen every unit. Then there is only nothing to score. */
    if (!choice.count && (trains || !dataset_count_among(set, &request->trained_on)))
        return refuse_empty(set->source, some_group ? set->source->group_column : NULL, error);
    if (tells && some_group)
        notice("%s: whole groups are held out, by %s, such as \"%s\"; data.group_by changes that",
               set->source->path, set->source->group_column, some_group);
    if (tells && found.look_alikes)
        notice("%s: %d images form clusters too large to be near-copies, so those are taken apart, "
               "and only copies stay on one side of the split; if they show the same things, "
               "group them with data.group_by",
               set->source->path, found.look_alikes);
    dataset_remove(set, marks, &data->val);
    return STATUS_OK;
}
