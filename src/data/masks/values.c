/* What the values in the masks mean. As with any label, they match the model's classes by name if
 * they all name one, and are otherwise class numbers. */
#include "core/log.h"
#include "core/memory.h"
#include "data/class_names.h"
#include "data/classes.h"
#include "data/initial_classes.h"
#include "data/masks/masks.h"
#include "data/scan.h"

#include <stdlib.h>

enum { WHITE = UINT8_MAX, SKIMMED_MASKS = 32, MANY_VALUES = 32, SHADE_SPACING = 16 };

/* How many pixels of a set's masks have each value. */
typedef struct {
    Dataset *set;
    double *pixels; /* [MASK_VALUES] */
    double masks_with_1_and_255;
} Tally;

static bool has_masks(const Dataset *set) {
    return set->count && set->source->masks;
}

static Status count_values(Tally *tally, const Data *data, const DataRequest *request,
                           Error *error) {
    const Dataset *set = tally->set;
    Source *masks = set->source->masks;
    /* A few masks may lack a class, so they will do only if the classes are known. */
    bool few_will_do = request->skim && (request->classes || data->config->classes.count);
    int first = 0, end = set->count, stride = few_will_do ? divide_up(end, SKIMMED_MASKS) : 1;
    if (!request->skim)
        peers_share(request->peers, set->count, &first, &end);
    for (int i = first; i < end; i += stride) {
        Image mask = {0};
        void *owned = NULL;
        if (!request->skim)
            TRY(cache_fetch(data->cache, masks, set->members[i], &mask, &owned, error));
        else if (source_read(masks, set->members[i], &mask, error) == STATUS_OK)
            owned = mask.samples;
        double ones = tally->pixels[1], whites = tally->pixels[WHITE];
        for (size_t p = 0; p < shape_size(mask.shape); p++)
            tally->pixels[mask_value_at(&mask, p)]++;
        tally->masks_with_1_and_255 += tally->pixels[1] > ones && tally->pixels[WHITE] > whites;
        free(owned);
    }
    if (request->skim)
        return STATUS_OK;
    TRY(peers_sum(request->peers, &tally->masks_with_1_and_255, 1, error));
    return peers_sum(request->peers, tally->pixels, MASK_VALUES, error);
}

static bool is_ignored(const Source *masks, int value) {
    OptionalLabel ignored = masks->config->ignore_label;
    return (ignored.exists && value == (uint16_t)ignored.value) ||
           (value == IGNORED && masks->class_list.colours.count);
}

static bool is_label(Tally tally, int value) {
    return tally.pixels[value] && !is_ignored(tally.set->source->masks, value);
}

/* What the labels of a set come to. */
typedef struct {
    int values, highest;
    bool is_binary;         /* only 0 and 255 */
    double black_and_white; /* the share of the pixels that have those two */
} Summary;

static Summary summarise(Tally tally) {
    Summary summary = {0};
    double all = 0;
    for (int value = 0; value < MASK_VALUES; value++) {
        all += tally.pixels[value];
        summary.values += is_label(tally, value);
        summary.highest = is_label(tally, value) ? value : summary.highest;
    }
    summary.is_binary = summary.highest == WHITE && summary.values == 1 + is_label(tally, 0);
    summary.black_and_white = (tally.pixels[0] + tally.pixels[WHITE]) / all;
    return summary;
}

static void decide_ignored(DataConfig *config, Tally tally, int classes) {
    if (config->ignore_label.is_decided)
        return;
    const Source *masks = tally.set->source->masks;
    bool is_binary = summarise(tally).is_binary && (!classes || classes == 2);
    if (masks->class_list.colours.count > WHITE) { /* a colour has the number 255 */
        config->ignore_label = (OptionalLabel){.is_decided = true};
        return;
    }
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

Status masks_blame_value(const Data *data, const Dataset *set, int value, Error *error) {
    Source *masks = set->source->masks;
    for (int i = 0; i < masks->count && masks->cached; i++) {
        Image mask = {0};
        void *owned = NULL;
        bool holds = false;
        if (masks->facts[i].shape.channels &&
            cache_fetch(data->cache, masks, i, &mask, &owned, &(Error){0}) == STATUS_OK)
            for (size_t p = 0; p < shape_size(mask.shape) && !holds; p++)
                holds = mask_value_at(&mask, p) == value;
        free(owned);
        if (holds)
            return source_blame(masks, i, error);
    }
    error_prefix(error, "a mask of %s", masks->path);
    return STATUS_BAD_INPUT;
}

static Status refuse_value(const Data *data, Tally tally, int value, int classes, Error *error) {
    int others = summarise(tally).values - classes,
        shown = value > INT16_MAX ? (int16_t)value : value;
    char number[32];
    snprintf(number, sizeof number, shown == value ? "%d" : "%d (or %d)", value, shown);
    if (others >= MANY_VALUES)
        error_set(
            error,
            "it holds %s, one of %d values that are no class, as when masks are scaled with a "
            "filter or were once JPEG; make them anew, and scale them by the nearest pixel",
            number, others);
    else if (summarise(tally).values == 2 && is_label(tally, 0))
        error_set(error,
                  "it holds %s, which is no class; set 'data.classes=[0,%d]' if that is the "
                  "foreground, or data.ignore_label=%d if it marks pixels without a label",
                  number, value, shown);
    else
        error_set(error,
                  "it holds %s, which is no class, as those count from 0 to %d; set "
                  "data.ignore_label=%d if it marks pixels without a label, or else mend the mask "
                  "or data.classes",
                  number, classes - 1, shown);
    return masks_blame_value(data, tally.set, value, error);
}

static Status derive_classes(int *classes, const Data *data, Tally tally, Error *error) {
    Summary summary = summarise(tally);
    *classes = summary.is_binary ? 2 : summary.highest + 1;
    if (*classes > MAX_MASK_CLASSES)
        return refuse_value(data, tally, summary.highest, MAX_MASK_CLASSES, error);
    /* Black and white, with every shade of grey along the edges. */
    if (summary.values >= 2 + MANY_VALUES && summary.highest > 200 &&
        summary.black_and_white > 0.8 && tally.pixels[WHITE])
        return refuse_value(data, tally, summary.highest - (summary.highest == WHITE), 2, error);
    return STATUS_OK;
}

static Status settle_classes(Data *data, DataConfig *config, Tally tally,
                             const DataRequest *request, Error *error) {
    const Source *source = tally.set->source;
    const Strings *listed = &source->masks->class_list.names;
    Strings *names = &data->class_names;
    class_names_append(names,
                       request->model.names.count ? &request->model.names : &source->class_names);
    data->classes = request->classes ? request->classes
                    : listed->count  ? listed->count
                                     : names->count;
    decide_ignored(config, tally, data->classes);
    if (!data->classes)
        TRY(derive_classes(&data->classes, data, tally, error));
    if (data->classes > MAX_MASK_CLASSES)
        return BAD_INPUT(error, "masks may have %d classes, not %d; lower model.classes",
                         MAX_MASK_CLASSES, data->classes);
    TRY(classes_name_outputs(names, data->classes, config, error));
    initial_classes_check(names, &request->initial);
    return STATUS_OK;
}

static bool read_as_names(uint16_t *value_class, const Data *data, Tally tally) {
    const Strings *own = &tally.set->source->class_names;
    NameIndex index = name_index_create(&data->class_names);
    bool all_match = true;
    for (int value = 0; value < MASK_VALUES && all_match; value++) {
        if (!is_label(tally, value))
            continue;
        char number[16];
        snprintf(number, sizeof number, "%d", value);
        int class = name_index_find(&index, value < own->count ? own->items[value] : number);
        all_match = class >= 0;
        value_class[value] = class;
    }
    name_index_free(&index);
    return all_match;
}

static Status match_values(const Data *data, Tally tally, Error *error) {
    Source *masks = tally.set->source->masks;
    uint16_t *value_class = masks->value_class = allocate(MASK_VALUES, sizeof *value_class);
    bool by_name = !masks->class_list.colours.count && read_as_names(value_class, data, tally);
    bool is_binary = data->classes == 2 && summarise(tally).is_binary;
    for (int value = MASK_VALUES - 1; value >= 0; value--)
        if (!is_label(tally, value))
            value_class[value] = IGNORED;
        else if (!by_name && !is_binary && value >= data->classes)
            return refuse_value(data, tally, value, data->classes, error);
        else if (!by_name)
            value_class[value] = is_binary ? value == WHITE : value;
    return STATUS_OK;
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

/* 255 marks pixels without a label, but it is also the white in which people draw a class. */
static void warn_if_class_is_ignored(Tally tally) {
    if (!tally.pixels[WHITE] || is_label(tally, WHITE))
        return;
    Summary summary = summarise(tally);
    const char *path = tally.set->source->path;
    if (summary.highest == 1 && !tally.masks_with_1_and_255)
        warning("some masks of %s hold 1 and others 255, but none holds both, and 255 is ignored; "
                "if they mean one class, save all the masks with the same value for it",
                path);
    else if (summary.highest == 0 || summary.highest > SHADE_SPACING * summary.values)
        warning("the masks of %s hold %s 255, and 255 is ignored; if it is a class, set "
                "data.ignore_label=none",
                path, summary.highest ? "shades of grey up to" : "only 0 and");
}

static Status settle(Data *data, DataConfig *config, const DataRequest *request, double *memory,
                     Error *error) {
    Tally tallies[] = {{&data->train, memory, 0}, {&data->val, memory + MASK_VALUES, 0}};
    Tally *first = tallies + !has_masks(&data->train), *end = tallies + 1 + has_masks(&data->val);
    for (Tally *tally = first; tally < end; tally++)
        TRY(count_values(tally, data, request, error));
    /* A held-out part is read together with the rest of its source. */
    bool is_one_source = end - first == 2 && data->train.source == data->val.source;
    Tally both = {&data->train, memory + 2 * (size_t)MASK_VALUES,
                  tallies[0].masks_with_1_and_255 + tallies[1].masks_with_1_and_255};
    for (int value = 0; value < MASK_VALUES; value++)
        both.pixels[value] = tallies[0].pixels[value] + tallies[1].pixels[value];
    if (first < end)
        TRY(settle_classes(data, config, is_one_source ? both : *first, request, error));
    for (Tally *tally = first; tally < end; tally++) {
        if (!tally->set->source->masks->value_class) {
            Tally whole = is_one_source ? both : *tally;
            TRY(match_values(data, whole, error));
            warn_if_class_is_ignored(whole);
        }
        TRY(count_classes_of(data, *tally, error));
    }
    return STATUS_OK;
}

Status masks_settle(Data *data, DataConfig *config, const DataRequest *request, Error *error) {
    double *memory = allocate(3 * (size_t)MASK_VALUES, sizeof *memory);
    Status status = settle(data, config, request, memory, error);
    free(memory);
    return status;
}

Status mask_labels(Image *labels, const Data *data, const Dataset *set, int example, Error *error) {
    Source *masks = set->source->masks;
    Image mask;
    void *owned;
    TRY(cache_fetch(data->cache, masks, set->members[example], &mask, &owned, error));
    *labels = image_create(mask.shape, SAMPLE_U16);
    for (size_t p = 0; p < shape_size(mask.shape); p++)
        ((uint16_t *)labels->samples)[p] = masks->value_class[mask_value_at(&mask, p)];
    free(owned);
    return STATUS_OK;
}
