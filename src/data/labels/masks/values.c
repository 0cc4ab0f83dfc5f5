/* What the values in the masks mean. As with any label, they match the model's classes by name if
 * they all name one, and are otherwise the classes' ids. */
#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/index/cache.h"
#include "data/labels/class_names.h"
#include "data/labels/classes.h"
#include "data/labels/labels.h"
#include "data/labels/masks/tally.h"

enum { SHADE_SPACING = 16 };

static bool has_masks(const Dataset *set) {
    return set->count && set->source->masks;
}

static void decide_ignored(DataConfig *config, Tally tally, int classes) {
    if (config->ignore_label.is_decided)
        return;
    const Source *masks = tally.set->source->masks;
    bool is_binary = tally_summary(tally).is_binary && (!classes || classes == 2);
    const ClassList *list = &masks->class_list;
    bool is_listed = list->ids.count
                         ? numbers_find(&list->ids, WHITE) >= 0
                         : list->colours.count > WHITE || (strings_find(&list->names, "255") >= 0 &&
                                                           !source_is_as_stored(masks));
    if (is_listed) {
        config->ignore_label = (OptionalLabel){.is_decided = true};
        return;
    }
    config->ignore_is_assumed = !masks->ignored.is_decided;
    OptionalLabel label = config->ignore_label =
        masks->ignored.is_decided ? masks->ignored : (OptionalLabel){true, !is_binary, WHITE};
    if (label.exists)
        notice("where the masks of %s hold %d, that counts in no loss and no score: "
               "data.ignore_label=%d",
               masks->path, label.value, label.value);
    else
        notice("the masks of %s %s: data.ignore_label=none", masks->path,
               is_binary ? "hold only 0 and 255, so those are two classes"
                         : "were packed with every value as a class");
}

/* The first set decides, but may be refused for what the `whole` of both shows. */
static Status settle_classes(Data *data, DataConfig *config, Tally tally, Tally whole,
                             const DataRequest *request, Error *error) {
    const Source *source = tally.set->source;
    const ClassList *list = &source->masks->class_list;
    Strings *names = &data->class_names;
    class_names_append(names,
                       request->model.names.count ? &request->model.names : &source->class_names);
    data->classes = request->classes    ? request->classes
                    : list->names.count ? list->names.count
                                        : names->count;
    decide_ignored(config, tally, data->classes);
    TRY(masks_check_white(data, tally, error));
    if (!data->classes)
        TRY(masks_derive_classes(&data->classes, data, tally, request->audit, error));
    if (data->classes > MAX_MASK_CLASSES)
        return BAD_INPUT(error, "masks may have %d classes, not %d; lower model.classes",
                         MAX_MASK_CLASSES, data->classes);
    TRY(classes_name_outputs(names, data->classes, config, error));
    classes_take_values(data, list->ids.count ? &list->ids : &request->model.values);
    /* Values count from 1 if none is 0 and the highest is the number of names. */
    if (classes_may_count_from_1(data, list, &request->model) && !source->class_names.count &&
        label_index(names->items[0]) < 0 && !tally_is_label(whole, 0) &&
        tally_summary(whole).highest == data->classes)
        classes_count_from_1(data);
    return STATUS_OK;
}

/* Each reading fills in `value_class`, and returns the highest value that has no class, or −1. */
static int read_as_names(uint16_t *value_class, const Data *data, Tally tally) {
    const Strings *own = &tally.set->source->class_names;
    SCOPED(name_index_free) NameIndex index = name_index_create(&data->class_names);
    int value = MASK_VALUES - 1;
    for (; value >= 0; value--) {
        if (!tally_is_label(tally, value))
            continue;
        char number[16];
        snprintf(number, sizeof number, "%d", value);
        int class = name_index_find(&index, value < own->count ? own->items[value] : number);
        if (class < 0)
            break;
        value_class[value] = class;
    }
    return value;
}

/* No `ids` at all stand for the indices. */
static int read_as_ids(uint16_t *value_class, const Numbers *ids, int classes, Tally tally) {
    for (int value = MASK_VALUES - 1; value >= 0; value--) {
        if (!tally_is_label(tally, value))
            continue;
        int class = ids->count ? mask_value_find(ids, value) : value;
        if (class < 0 || class >= classes)
            return value;
        value_class[value] = class;
    }
    return -1;
}

/* Masks of indices suit a model with other ids, unless a value could be read both ways. */
static bool may_be_indices(const Data *data, Tally tally) {
    const Source *masks = tally.set->source->masks;
    for (int c = 0; c < data->class_values.count && !source_is_as_stored(masks); c++) {
        int value = (uint16_t)(int)data->class_values.values[c];
        if (masks->class_list.ids.count || (value != c && tally_is_label(tally, value)))
            return false;
    }
    return true;
}

static void take_values_from_names(Data *data) {
    SCOPED(numbers_free) Numbers values = {0};
    for (int c = 0; c < data->classes; c++) {
        int value = label_index(data->class_names.items[c]);
        numbers_append(&values, value < 0 ? c : value);
    }
    classes_take_values(data, &values);
}

/* If `decides`, the reading that fits also gives the classes their values. */
static Status match_values(Data *data, Tally tally, bool decides, Error *error) {
    const Source *source = tally.set->source;
    const ClassList *list = &source->masks->class_list;
    const Numbers *ids = &data->class_values, binary = {(double[]){0, WHITE}, 2};
    uint16_t *value_class = source->masks->value_class = allocate(MASK_VALUES, sizeof *value_class);
    for (int value = 0; value < MASK_VALUES; value++)
        value_class[value] = IGNORED;
    decides &= !ids->count && !list->ids.count;
    bool has_own_names = source->class_names.count && !list->colours.count;
    if (has_own_names && read_as_names(value_class, data, tally) < 0)
        return STATUS_OK;
    int stray = read_as_ids(value_class, ids, data->classes, tally);
    if (stray < 0 && (ids->count || list->ids.count || list->colours.count))
        return STATUS_OK;
    if (!list->colours.count && read_as_names(value_class, data, tally) < 0) {
        if (decides)
            take_values_from_names(data);
        return STATUS_OK;
    }
    if (data->classes == 2 && tally_summary(tally).is_binary) {
        read_as_ids(value_class, &binary, 2, tally);
        if (decides)
            classes_take_values(data, &binary);
        return STATUS_OK;
    }
    if (may_be_indices(data, tally) &&
        read_as_ids(value_class, &(Numbers){0}, data->classes, tally) < 0)
        return STATUS_OK;
    return masks_refuse_value(data, tally, stray, data->classes, error);
}

static Status count_classes_of(const Data *data, Tally tally, Error *error) {
    Dataset *set = tally.set;
    const uint16_t *value_class = set->source->masks->value_class;
    double counted = 0;
    set->class_sizes = allocate(data->classes, sizeof(double));
    for (int value = 0; value < MASK_VALUES; value++)
        if (value_class[value] != IGNORED) {
            set->class_sizes[value_class[value]] += tally.pixels[value];
            counted += tally.pixels[value];
        }
    if (!counted && set->source->masks->cached)
        return BAD_INPUT(
            error,
            "every pixel in the %s masks of %s is ignored; check them, and data.ignore_label",
            set == &data->train ? "training" : "validation", set->source->path);
    return STATUS_OK;
}

Status masks_settle(Data *data, DataConfig *config, const DataRequest *request, Error *error) {
    SCOPED(numbers_free)
    Numbers counts = {allocate(3 * (size_t)TALLY_SIZE, sizeof(double)), 3 * TALLY_SIZE};
    double *memory = counts.values;
    Tally tallies[] = {{&data->train, memory, false}, {&data->val, memory + TALLY_SIZE, false}};
    Tally *first = tallies + !has_masks(&data->train), *end = tallies + 1 + has_masks(&data->val);
    if (first >= end)
        return STATUS_OK;
    for (Tally *tally = first; tally < end; tally++)
        TRY(tally_count(tally, data, request, error));
    if (!request->skim)
        TRY(masks_check_palettes(data, &first->set->source->masks->class_list, request->peers,
                                 error));
    Tally both = {first->set, memory + 2 * (size_t)TALLY_SIZE, first->is_sample};
    for (int i = 0; i < TALLY_SIZE; i++)
        both.pixels[i] = tallies[0].pixels[i] + tallies[1].pixels[i];
    /* A held-out part is read together with the rest of its source. */
    bool is_one_source = end - first == 2 && data->train.source == data->val.source;
    Tally deciding = is_one_source ? both : *first;
    bool assumes_here = !config->ignore_label.is_decided;
    TRY(settle_classes(data, config, deciding, both, request, error));
    TRY(match_values(data, deciding, !request->model.names.count, error));
    Summary summary = tally_summary(deciding);
    if (assumes_here && white_is_in_doubt(deciding) && data->class_values.count &&
        summary.highest > SHADE_SPACING * summary.values)
        return masks_refuse_shades(data, deciding, error);
    if (end - first == 2 && !is_one_source) {
        TRY(masks_check_white(data, tallies[1], error));
        TRY(match_values(data, tallies[1], false, error));
    }
    for (Tally *tally = first; tally < end; tally++)
        TRY(count_classes_of(data, *tally, error));
    return STATUS_OK;
}

Status mask_labels(Image *labels, const Data *data, const Dataset *set, int example, Error *error) {
    Source *masks = set->source->masks;
    SCOPED(fetched_free) Fetched mask = {0};
    TRY(cache_fetch(data->cache, masks, set->members[example], &mask, error));
    *labels = image_create(mask.image.shape, SAMPLE_U16);
    for (size_t p = 0; p < shape_size(mask.image.shape); p++)
        ((uint16_t *)labels->samples)[p] = masks->value_class[mask_value_at(&mask.image, p)];
    return STATUS_OK;
}
