/* What the values in the masks mean. As with any label, they match the model's classes by name if
 * they all name one, and are otherwise the classes' ids. */
#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/index/scan.h"
#include "data/labels/class_names.h"
#include "data/labels/classes.h"
#include "data/labels/labels.h"
#include "data/labels/masks/masks.h"

#include <math.h>
#include <stdlib.h>

enum { WHITE = UINT8_MAX, SKIMMED_MASKS = 32, MANY_VALUES = 32, SHADE_SPACING = 16 };

/* How many masks have other values than 0 and 255, or only those; and how many of each have 255. */
enum { LABELLED, LABELLED_WITH_WHITE, BARE, BARE_WITH_WHITE, MASK_KINDS };
enum { TALLY_SIZE = MASK_VALUES + MASK_KINDS };

/* How many pixels of a set's masks have each value. */
typedef struct {
    Dataset *set;
    double *pixels; /* [MASK_VALUES], and then the [MASK_KINDS] */
    bool is_sample; /* of a few masks only */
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
    double *kinds = tally->pixels + MASK_VALUES;
    tally->is_sample = stride > 1;
    if (!request->skim)
        peers_share(request->peers, set->count, &first, &end);
    for (int i = first; i < end; i += stride) {
        Image mask = {0};
        void *owned = NULL;
        if (!request->skim)
            TRY(cache_fetch(data->cache, masks, set->members[i], &mask, &owned, error));
        else if (source_read(masks, set->members[i], &mask, error) == STATUS_OK)
            owned = mask.samples;
        double blacks = -tally->pixels[0], whites = -tally->pixels[WHITE];
        for (size_t p = 0; p < shape_size(mask.shape); p++)
            tally->pixels[mask_value_at(&mask, p)]++;
        blacks += tally->pixels[0];
        whites += tally->pixels[WHITE];
        int kind = blacks + whites < (double)shape_size(mask.shape) ? LABELLED : BARE;
        kinds[kind]++;
        kinds[kind + 1] += whites && (blacks || kind == LABELLED);
        free(owned);
    }
    return request->skim ? STATUS_OK : peers_sum(request->peers, tally->pixels, TALLY_SIZE, error);
}

/* The position of a mask's value among ids, which may be negative; or −1. */
static int find_value(const Numbers *ids, int value) {
    int position = numbers_find(ids, value);
    return position >= 0 ? position : numbers_find(ids, (int16_t)value);
}

static bool is_ignored(const Source *masks, int value) {
    OptionalLabel ignored = masks->config->ignore_label;
    return (ignored.exists && value == (uint16_t)ignored.value) ||
           (value == IGNORED && masks->class_list.colours.count) ||
           find_value(&masks->class_list.ignored_ids, value) >= 0;
}

static bool is_label(Tally tally, int value) {
    return tally.pixels[value] && !is_ignored(tally.set->source->masks, value);
}

/* What the labels of a set come to. */
typedef struct {
    int values, highest;
    bool is_binary;     /* only 0 and 255 */
    double all, others; /* pixels; and those with another label than these two */
} Summary;

static Summary summarise(Tally tally) {
    Summary summary = {0};
    for (int value = 0; value < MASK_VALUES; value++) {
        summary.all += tally.pixels[value];
        summary.others +=
            value && value != WHITE && is_label(tally, value) ? tally.pixels[value] : 0;
        summary.values += is_label(tally, value);
        summary.highest = is_label(tally, value) ? value : summary.highest;
    }
    summary.is_binary = summary.highest == WHITE && summary.values == 1 + is_label(tally, 0);
    return summary;
}

static void decide_ignored(DataConfig *config, Tally tally, int classes) {
    if (config->ignore_label.is_decided)
        return;
    const Source *masks = tally.set->source->masks;
    bool is_binary = summarise(tally).is_binary && (!classes || classes == 2);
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

/* Such as "0,128,255". */
static const char *values_text(Tally tally, bool with_white) {
    char *text = arena_text("%s", "");
    for (int value = 0, shown = 0; value < MASK_VALUES && shown <= MANY_VALUES; value++)
        if (is_label(tally, value) || (with_white && value == WHITE)) {
            arena_append(&text, shown < MANY_VALUES ? "%s%d" : "%s…", shown ? "," : "", value);
            shown++;
        }
    return text;
}

static Status refuse_value(const Data *data, Tally tally, int value, int classes, Error *error) {
    Summary summary = summarise(tally);
    int others = summary.values - classes, shown = value > INT16_MAX ? (int16_t)value : value;
    const char *number = arena_text(shown == value ? "%d" : "%d (or %d)", value, shown);
    if (others >= MANY_VALUES)
        error_set(
            error,
            "it holds %s, one of %d values that are no class, as when masks are scaled with a "
            "filter or were once JPEG; make them anew, and scale them by the nearest pixel",
            number, others);
    else if (data->class_values.count)
        error_set(error,
                  "it holds %s, which is the id of no class; set data.ignore_label=%d if it marks "
                  "pixels without a label, or else mend the mask or data.classes",
                  number, shown);
    else if (summary.values == 2 && is_label(tally, 0))
        error_set(error,
                  "it holds %s, which is no class; set 'data.classes=[0,%d]' if that is the "
                  "foreground, or data.ignore_label=%d if it marks pixels without a label",
                  number, value, shown);
    else if (others == 1 && value == classes)
        error_set(
            error,
            "it holds %d, so the masks have %d values for %d classes; set data.ignore_label=0 "
            "if 0 marks pixels without a label, or data.ignore_label=%d if that does, or else "
            "add a name to data.classes",
            value, summary.values, classes, value);
    else
        error_set(error,
                  "it holds %s, which is no class, as those count from 0 to %d; set "
                  "data.ignore_label=%d if it marks pixels without a label, or else mend the mask, "
                  "or give data.classes a line such as \"%d,NAME\" for each of the values %s",
                  number, classes - 1, shown, shown, values_text(tally, false));
    return masks_blame_value(data, tally.set, value, error);
}

/* Whether 255 is ignored only because that is usual. It is also the white that people draw in. */
static bool white_is_in_doubt(Tally tally) {
    const Source *masks = tally.set->source->masks;
    return tally.pixels[WHITE] && !is_label(tally, WHITE) && masks->config->ignore_is_assumed &&
           numbers_find(&masks->class_list.ignored_ids, WHITE) < 0 && !tally.is_sample &&
           !source_is_as_stored(masks);
}

#define OR_WHITE_IS_VOID "or data.ignore_label=255 if 255 marks pixels without a label"

static Status check_white(const Data *data, Tally tally, Error *error) {
    enum { FAR_MORE = 10, FAR_FEWER = 50 };
    if (!white_is_in_doubt(tally) || !tally.pixels[0])
        return STATUS_OK;
    Summary summary = summarise(tally);
    const double *kinds = tally.pixels + MASK_VALUES;
    if (!summary.others) {
        error_set(error,
                  "like the other masks of %s it holds only 0 and 255, and 255 would be "
                  "ignored; set data.ignore_label=none if it is a class, " OR_WHITE_IS_VOID,
                  tally.set->source->path);
        return masks_blame_value(data, tally.set, WHITE, error);
    }
    if (summary.highest == 1 && kinds[BARE_WITH_WHITE] * kinds[LABELLED] >
                                    FAR_MORE * kinds[LABELLED_WITH_WHITE] * kinds[BARE]) {
        error_set(error,
                  "it holds 1, while %.0f other mask%s only 0 and 255, and 255 would be "
                  "ignored; save all the masks with one value for the class, " OR_WHITE_IS_VOID,
                  kinds[BARE_WITH_WHITE], kinds[BARE_WITH_WHITE] == 1 ? " holds" : "s hold");
        return masks_blame_value(data, tally.set, 1, error);
    }
    if (summary.values < MANY_VALUES &&
        FAR_FEWER * summary.others < fmin(tally.pixels[0], tally.pixels[WHITE])) {
        error_set(error,
                  "it holds %d, though all but %.0f pixel%s of the masks are 0 or 255; mend "
                  "them, or set data.ignore_label=%d to leave them out, " OR_WHITE_IS_VOID,
                  summary.highest, summary.others, plural(summary.others), summary.highest);
        return masks_blame_value(data, tally.set, summary.highest, error);
    }
    return STATUS_OK;
}

/* Shades of grey are no class numbers, and white may be one of them. */
static Status refuse_shades(const Data *data, Tally tally, Error *error) {
    bool with_white = white_is_in_doubt(tally);
    error_set(error,
              "it holds %d, and the masks' values do not count from 0 on; set 'data.classes=[%s]' "
              "if each is a class%s, or else mend the masks",
              summarise(tally).highest, values_text(tally, with_white),
              with_white ? ", or leave 255 out of that and set data.ignore_label=255 if it marks "
                           "pixels without a label"
                         : "");
    return masks_blame_value(data, tally.set, summarise(tally).highest, error);
}

static Status derive_classes(int *classes, const Data *data, Tally tally, AuditPurpose purpose,
                             Error *error) {
    Summary summary = summarise(tally);
    *classes = summary.is_binary ? 2 : summary.highest + 1;
    if (*classes > MAX_MASK_CLASSES)
        return refuse_value(data, tally, summary.highest, MAX_MASK_CLASSES, error);
    /* Black and white, with every shade of grey along the edges. */
    if (summary.values >= 2 + MANY_VALUES && summary.highest > 200 &&
        tally.pixels[0] + tally.pixels[WHITE] > 0.8 * summary.all && tally.pixels[WHITE])
        return refuse_value(data, tally, summary.highest - (summary.highest == WHITE), 2, error);
    /* `pack` keeps the values, so they can be named later. */
    bool has_gaps = white_is_in_doubt(tally)
                        ? *classes > 2 * summary.values
                        : *classes > 4 * summary.values && purpose != AUDIT_TO_PACK &&
                              !source_is_as_stored(tally.set->source);
    return has_gaps && summary.values > 1 ? refuse_shades(data, tally, error) : STATUS_OK;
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
    TRY(check_white(data, tally, error));
    if (!data->classes)
        TRY(derive_classes(&data->classes, data, tally, request->audit, error));
    if (data->classes > MAX_MASK_CLASSES)
        return BAD_INPUT(error, "masks may have %d classes, not %d; lower model.classes",
                         MAX_MASK_CLASSES, data->classes);
    TRY(classes_name_outputs(names, data->classes, config, error));
    classes_take_values(data, list->ids.count ? &list->ids : &request->model.values);
    /* Values count from 1 if none is 0 and the highest is the number of names. */
    if (classes_may_count_from_1(data, list, &request->model) && !source->class_names.count &&
        label_index(names->items[0]) < 0 && !is_label(whole, 0) &&
        summarise(whole).highest == data->classes)
        classes_count_from_1(data);
    return STATUS_OK;
}

/* Each reading fills in `value_class`, and returns the highest value that has no class, or −1. */
static int read_as_names(uint16_t *value_class, const Data *data, Tally tally) {
    const Strings *own = &tally.set->source->class_names;
    SCOPED(name_index_free) NameIndex index = name_index_create(&data->class_names);
    int value = MASK_VALUES - 1;
    for (; value >= 0; value--) {
        if (!is_label(tally, value))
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
        if (!is_label(tally, value))
            continue;
        int class = ids->count ? find_value(ids, value) : value;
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
        if (masks->class_list.ids.count || (value != c && is_label(tally, value)))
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
    if (data->classes == 2 && summarise(tally).is_binary) {
        read_as_ids(value_class, &binary, 2, tally);
        if (decides)
            classes_take_values(data, &binary);
        return STATUS_OK;
    }
    if (may_be_indices(data, tally) &&
        read_as_ids(value_class, &(Numbers){0}, data->classes, tally) < 0)
        return STATUS_OK;
    return refuse_value(data, tally, stray, data->classes, error);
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
    double *memory = arena_allocate(3 * (size_t)TALLY_SIZE, sizeof *memory);
    Tally tallies[] = {{&data->train, memory, false}, {&data->val, memory + TALLY_SIZE, false}};
    Tally *first = tallies + !has_masks(&data->train), *end = tallies + 1 + has_masks(&data->val);
    if (first >= end)
        return STATUS_OK;
    for (Tally *tally = first; tally < end; tally++)
        TRY(count_values(tally, data, request, error));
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
    Summary summary = summarise(deciding);
    if (assumes_here && white_is_in_doubt(deciding) && data->class_values.count &&
        summary.highest > SHADE_SPACING * summary.values)
        return refuse_shades(data, deciding, error);
    if (end - first == 2 && !is_one_source) {
        TRY(check_white(data, tallies[1], error));
        TRY(match_values(data, tallies[1], false, error));
    }
    for (Tally *tally = first; tally < end; tally++)
        TRY(count_classes_of(data, *tally, error));
    return STATUS_OK;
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
