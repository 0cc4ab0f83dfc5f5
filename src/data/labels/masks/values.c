/* What the values in the masks mean. As with any label, they match the model's classes by name if
 * they all name one, and are otherwise the classes' ids. */
#include "data/index/index.h"
#include "data/labels/class_names.h"
#include "data/labels/classes.h"
#include "data/labels/masks/masks.h"

static void decide_ignored(DataConfig *config, Tally tally, int classes) {
    if (config->ignore_label.is_decided)
        return;
    const Source *masks = tally.masks;
    bool is_binary = tally_summary(tally).is_binary && (!classes || classes == 2);
    const ClassList *list = &masks->class_list;
    bool is_listed = list->ids.count
                         ? numbers_find(&list->ids, WHITE) >= 0
                         : list->colours.count > WHITE || (strings_find(&list->names, "255") >= 0 &&
                                                           !source_is_as_stored(masks));
    config->ignore_label = (OptionalLabel){.is_decided = true};
    if (is_listed)
        return;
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

/* Gives each value its class: by its name if there is an index of `names`, else by its place among
 * the `ids`, or else its own number. Returns the highest value that has no class, or −1. */
static int read_values(Tally tally, const json_t *names, const Numbers *ids) {
    const Source *source = tally.set->source;
    for (int value = MASK_VALUES - 1; value >= 0; value--) {
        if (!tally_is_label(tally, value))
            continue;
        int class = ids && ids->count ? mask_value_find(ids, value) : value;
        if (names)
            class = name_index_find(names, value < source->class_names.count
                                               ? source->class_names.items[value]
                                               : arena_text("%d", value));
        if (class < 0 || class >= tally.data->classes)
            return value;
        source->masks->value_class[value] = class;
    }
    return -1;
}

/* Masks of indices suit a model with other ids, unless a value could be read both ways. */
static bool may_be_indices(const Data *data, Tally tally) {
    for (int c = 0; c < data->class_values.count && !source_is_as_stored(tally.masks); c++) {
        int value = (uint16_t)(int)data->class_values.values[c];
        if (tally.masks->class_list.ids.count || (value != c && tally_is_label(tally, value)))
            return false;
    }
    return true;
}

/* If `decides`, the reading that fits also gives the classes their values. */
static Status match_values(Data *data, Tally tally, bool decides, Error *error) {
    const Source *source = tally.set->source;
    const ClassList *list = &source->masks->class_list;
    const Numbers *ids = &data->class_values, binary = {(double[]){0, WHITE}, 2};
    json_auto_t *names = name_index_create(&data->class_names);
    SCOPED(numbers_free) Numbers named = {0}; /* the values that the names spell */
    for (int c = 0; c < data->classes; c++) {
        int value = label_index(data->class_names.items[c]);
        numbers_append(&named, value < 0 ? c : value);
    }
    const struct {
        bool applies;
        const json_t *names;
        const Numbers *ids, *gives;
    } readings[] = {
        {source->class_names.count && !list->colours.count, names, NULL, NULL},
        {ids->count || list->ids.count || list->colours.count, NULL, ids, NULL},
        {!list->colours.count, names, NULL, &named},
        {data->classes == 2 && tally_summary(tally).is_binary, NULL, &binary, &binary},
        {may_be_indices(data, tally), NULL, NULL, NULL},
    };
    for (int i = 0; i < COUNT_OF(readings); i++)
        if (readings[i].applies && read_values(tally, readings[i].names, readings[i].ids) < 0) {
            if (decides && readings[i].gives && !ids->count && !list->ids.count)
                classes_take_values(data, readings[i].gives);
            return STATUS_OK;
        }
    return masks_refuse_value(tally, read_values(tally, NULL, ids), data->classes, error);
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
    bool assumes_here = !config->ignore_label.is_decided;
    decide_ignored(config, tally, data->classes);
    TRY(masks_check_white(tally, error));
    if (!data->classes)
        TRY(masks_derive_classes(&data->classes, tally, request->audit, error));
    if (data->classes > MAX_MASK_CLASSES)
        return BAD_INPUT(error, "masks may have %d classes, not %d; lower model.classes",
                         MAX_MASK_CLASSES, data->classes);
    TRY(classes_name_outputs(names, data->classes, config, error));
    bool count_from_1 = !source->class_names.count && !tally_is_label(whole, 0);
    classes_take_ids(data, list, &request->model, count_from_1 ? tally_summary(whole).highest : 0);
    TRY(match_values(data, tally, !request->model.names.count, error));
    return assumes_here ? masks_check_spacing(tally, error) : STATUS_OK;
}

/* With data.foreground, the keys alone say what each value means. Only 255 may be in doubt. */
static Status settle_foreground(DataConfig *config, Tally whole, const DataRequest *request,
                                Error *error) {
    Data *data = whole.data;
    const Foreground *foreground = &config->foreground;
    int named = whole.masks->class_list.names.count;
    if ((request->classes && request->classes != 2) || (named && named != 2))
        return BAD_INPUT(error, "data.foreground makes two classes, but the model or data.classes "
                                "has another number; leave one of them out");
    Strings usual = {(char *[]){"background", "foreground"}, named ? 0 : 2};
    class_names_set(&data->class_names,
                    request->model.names.count ? &request->model.names : &usual);
    TRY(classes_name_outputs(&data->class_names, data->classes = 2, config, error));
    bool white_is_foreground =
        !config->ignore_label.is_decided && !whole.masks->ignored.is_decided &&
        (foreground->is_nonzero || numbers_find(&foreground->values, WHITE) >= 0);
    if (white_is_foreground && foreground->is_nonzero && whole.pixels[WHITE] &&
        !tally_summary(whole).is_binary)
        return BAD_INPUT(error,
                         "%s: it holds 255, and the masks have other values above 0 too; set "
                         "data.ignore_label=none if 255 is foreground, or data.ignore_label=255 if "
                         "it marks pixels without a label",
                         mask_with_value(data, whole.set, WHITE));
    if (white_is_foreground)
        config->ignore_label = (OptionalLabel){.is_decided = true};
    decide_ignored(config, whole, 2);
    return STATUS_OK;
}

static bool has_foreground(const DataConfig *config) {
    return config->foreground.is_nonzero || config->foreground.values.count;
}

/* Counts each class's pixels. Here the values get their classes if data.foreground gives them. */
static Status count_classes_of(Tally tally, Error *error) {
    const DataConfig *config = tally.data->config;
    Dataset *set = tally.set;
    bool trains = set == &tally.data->train;
    uint16_t *classes = tally.masks->value_class;
    double counted = 0;
    set->class_sizes = allocate(tally.data->classes, sizeof(double));
    for (int value = 0; value < MASK_VALUES; value++) {
        if (!tally_is_label(tally, value))
            continue;
        if (has_foreground(config))
            classes[value] = config->foreground.is_nonzero
                                 ? value != 0
                                 : mask_value_find(&config->foreground.values, value) >= 0;
        set->class_sizes[classes[value]] += tally.pixels[value];
        counted += tally.pixels[value];
    }
    if (has_foreground(config) && trains && !tally.is_sample && !set->class_sizes[1])
        return BAD_INPUT(error,
                         "no training mask of %s holds a value of data.foreground that is not "
                         "ignored; check that key, and data.ignore_label",
                         set->source->path);
    if (!counted && tally.masks->cached)
        return BAD_INPUT(
            error,
            "every pixel in the %s masks of %s is ignored; check them, and data.ignore_label",
            trains ? "training" : "validation", set->source->path);
    return STATUS_OK;
}

Status masks_settle(Data *data, DataConfig *config, const DataRequest *request, Error *error) {
    Dataset *sets[] = {&data->train, &data->val};
    Tally tallies[2], *end = tallies;
    TRY(index_read_census(data, request, error));
    for (int s = 0; s < 2; s++)
        if (sets[s]->count && sets[s]->source->masks)
            *end++ = (Tally){data, sets[s], sets[s]->source->masks,
                             .pixels = data->census->found.pixels[s]};
    if (end == tallies)
        return STATUS_OK;
    double *both = arena_allocate(TALLY_SIZE, sizeof *both);
    for (Tally *tally = tallies; tally < end; tally++) {
        TRY(tally_count(tally, request, error));
        for (int i = 0; i < TALLY_SIZE; i++)
            both[i] += tally->pixels[i];
        tally->masks->value_class =
            reallocate(tally->masks->value_class, MASK_VALUES, sizeof(uint16_t));
        for (int value = 0; value < MASK_VALUES; value++)
            tally->masks->value_class[value] = IGNORED;
    }
    Tally whole = {data, tallies->set, tallies->masks, both, tallies->is_sample};
    if (!request->skim)
        TRY(masks_check_palettes(whole, request->peers, error));
    if (has_foreground(config)) {
        TRY(settle_foreground(config, whole, request, error));
    } else { /* a held-out part is read together with the rest of its source */
        bool has_other = end[-1].masks != whole.masks;
        TRY(settle_classes(data, config, has_other ? *tallies : whole, whole, request, error));
        if (has_other) {
            TRY(masks_check_white(end[-1], error));
            TRY(match_values(data, end[-1], false, error));
        }
    }
    for (Tally *tally = tallies; tally < end; tally++)
        TRY(count_classes_of(*tally, error));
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
