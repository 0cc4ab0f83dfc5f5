#include "data/index/hold_out.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "core/random.h"
#include "data/index/units.h"
#include "data/labels/class_groups.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void move_to_val(Data *data, const bool *held) {
    Dataset *train = &data->train, *val = &data->val;
    int count = train->count;
    *val = (Dataset){.source = train->source,
                     .labels = allocate(count, sizeof(int)),
                     .members = allocate(count, sizeof(int))};
    train->count = 0;
    for (int i = 0; i < count; i++) {
        Dataset *set = held[i] ? val : train;
        set->members[set->count] = train->members[i];
        set->labels[set->count++] = train->labels[i];
    }
}

static Status refuse_single_examples(const Data *data, Error *error) {
    return BAD_INPUT(error,
                     "data.val_fraction has nothing to hold out, as no class of %s has two "
                     "examples; add examples or drop it",
                     data->train.source->path);
}

Status hold_out_by_position(Data *data, Error *error) {
    double fraction = data->config->val_fraction;
    bool *held = allocate(data->train.count, sizeof *held);
    ClassGroups groups = class_groups_create(data->train.labels, data->train.count);
    for (int c = 0; c < groups.classes; c++) {
        int *examples = groups.examples + groups.start[c];
        int size = groups.start[c + 1] - groups.start[c];
        Random random = random_stream(0, "hold out", c, 0);
        random_shuffle(&random, examples, size);
        for (int i = 0; i < min_int(max_int((int)round(fraction * size), 1), size - 1); i++)
            held[examples[i]] = true;
    }
    move_to_val(data, held);
    class_groups_free(&groups);
    free(held);
    return data->val.count ? STATUS_OK : refuse_single_examples(data, error);
}

/* An example in the queue, where those of one unit stand together. */
typedef struct {
    uint64_t unit;
    int example;
} Place;

static int compare_places(const void *a, const void *b) {
    uint64_t first = ((const Place *)a)->unit, second = ((const Place *)b)->unit;
    return (first > second) - (first < second);
}

/* A unit's hash is the least of its images', mixed again so that large units do not come first. */
static Place *queue_units(const Dataset *set, const Units *units) {
    uint64_t *least = allocate(set->count, sizeof *least);
    for (int i = 0; i < set->count; i++)
        if (units->first[i] == i || hash_at(set, i) < least[units->first[i]])
            least[units->first[i]] = hash_at(set, i);
    Place *queue = allocate(set->count, sizeof *queue);
    for (int i = 0; i < set->count; i++)
        queue[i] = (Place){hash_mix(least[units->first[i]]), i};
    free(least);
    qsort(queue, set->count, sizeof *queue, compare_places);
    return queue;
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
        ClassShare *class = &choice->classes[set->labels[unit[i].example]];
        class->in_unit = 0;
        class->held += takes;
        choice->held[unit[i].example] = takes;
        choice->count += takes;
    }
}

/* With more seen images the choice stays the same, as long as none of them was chosen. So a
 * checkpoint's own hashes draw its split again, without model.init. */
static Choice choose(const Dataset *set, const Place *queue, double fraction, const Hashes *seen) {
    Choice choice = {.held = allocate(set->count, sizeof(bool)),
                     .classes =
                         allocate(count_classes(set->labels, set->count), sizeof(ClassShare))};
    for (int i = 0; i < set->count; i++)
        choice.classes[set->labels[i]].size++;
    for (int first = 0, end = 0; first < set->count; first = end) {
        bool is_seen = false;
        for (; end < set->count && queue[end].unit == queue[first].unit; end++)
            is_seen |= hashes_contain(seen, hash_at(set, queue[end].example));
        if (!is_seen)
            offer_unit(&choice, set, queue + first, end - first, fraction);
    }
    return choice;
}

static void choice_free(Choice *choice) {
    free(choice->held);
    free(choice->classes);
}

/* `wanted` is the choice for a model that has seen nothing. */
static Status check_enough_unseen(const Data *data, const Choice *choice, const Choice *wanted,
                                  Error *error) {
    const Dataset *set = &data->train;
    int lacking = -1;
    for (int c = count_classes(set->labels, set->count) - 1; c >= 0; c--)
        if (wanted->classes[c].held && !choice->classes[c].held)
            lacking = c;
    if (2 * choice->count < wanted->count)
        return BAD_INPUT(error,
                         "data.val_fraction asks for %d images of %s, but model.init has trained "
                         "on all but %d that could be held out; name unseen images with "
                         "data.val=PATH",
                         wanted->count, set->source->path, choice->count);
    if (lacking >= 0)
        return BAD_INPUT(error,
                         "data.val_fraction can hold out no image of the class \"%s\" in %s that "
                         "model.init has not trained on; name unseen images with data.val=PATH",
                         data->class_names.items[lacking], set->source->path);
    if (choice->count < 0.9 * wanted->count)
        notice("data.val_fraction holds out %d images instead of %d, as model.init has trained on "
               "the others",
               choice->count, wanted->count);
    return STATUS_OK;
}

static Status refuse_single_units(const Data *data, const Groups *groups, const Units *units,
                                  Error *error) {
    if (!groups->names.count && !units->copies)
        return refuse_single_examples(data, error);
    return BAD_INPUT(error,
                     "data.val_fraction has nothing to hold out of %s, as copies%s%s stay on one "
                     "side and every class needs some for training; add images, name others with "
                     "data.val=PATH, or change data.group_by",
                     data->train.source->path, groups->names.count ? " and groups by " : "",
                     groups->names.count ? groups->basis : "");
}

static void tell_of_units(const Dataset *set, const Groups *groups, const Units *units) {
    const char *path = set->source->path;
    int grouped = 0;
    while (grouped < groups->names.count && !*groups->names.items[grouped])
        grouped++;
    if (grouped < groups->names.count)
        notice("%s: whole groups are held out, by %s, such as \"%s\"; data.group_by changes that",
               path, groups->basis, groups->names.items[grouped]);
    if (units->look_alikes)
        notice("%s: %d images form clusters too large to be near-copies, so those are taken apart, "
               "and only copies stay on one side of the split; if they show the same things, "
               "group them with data.group_by",
               path, units->look_alikes);
}

static void note_groups(const Dataset *set, const Strings *names) {
    for (int i = 0; i < names->count; i++) {
        size_t length = strlen(names->items[i]);
        set->source->identities[set->members[i]].group =
            length ? hash_bytes(names->items[i], length, 0) : 0;
    }
}

Status hold_out_units(Data *data, const DataRequest *request, Error *error) {
    const Dataset *set = &data->train;
    const DataConfig *config = data->config;
    SCOPED(groups_free) Groups groups = {0};
    TRY(groups_find(&groups, data, set, error));
    note_groups(set, &groups.names);
    Units units = units_find(set, !config->group_by || strcmp(config->group_by, "none") != 0);
    Place *queue = queue_units(set, &units);
    SCOPED(choice_free) Choice wanted = choose(set, queue, config->val_fraction, &(Hashes){0});
    SCOPED(choice_free)
    Choice choice = choose(set, queue, config->val_fraction, &request->trained_on);
    free(queue);
    free(units.first);
    if (!wanted.count)
        return refuse_single_units(data, &groups, &units, error);
    if (request->audit == AUDIT_TO_TRAIN)
        TRY(check_enough_unseen(data, &choice, &wanted, error));
    if (request->audit != AUDIT_TO_SCORE && !config->audited)
        tell_of_units(set, &groups, &units);
    move_to_val(data, choice.held);
    return STATUS_OK;
}
