/* The count of each value in a set's masks, and the mistakes that show in it: shades, smeared
 * edges, strays and two spellings. */
#include "data/index/cache.h"
#include "data/labels/masks/masks.h"

#include <math.h>

enum { SKIMMED_MASKS = 32, MANY_VALUES = 32, SHADE_SPACING = 16 };

Status tally_count(Tally *tally, const DataRequest *request, Error *error) {
    if (tally->data->census->is_recalled)
        return STATUS_OK;
    const Dataset *set = tally->set;
    /* A few masks may lack a class, so they will do only if the classes are known. */
    bool few_will_do = request->skim && (request->classes || tally->data->config->classes.count);
    int first = 0, end = set->count, stride = few_will_do ? divide_up(end, SKIMMED_MASKS) : 1;
    double *kinds = tally->pixels + MASK_VALUES;
    tally->is_sample = stride > 1;
    if (!request->skim)
        peers_share(request->peers, set->count, &first, &end);
    for (int i = first; i < end; i += stride) {
        SCOPED(fetched_free) Fetched mask = {0};
        if (!request->skim)
            TRY(cache_fetch(tally->data->cache, tally->masks, set->members[i], &mask, error));
        else if (source_read(tally->masks, set->members[i], &mask.image, error) == STATUS_OK)
            mask.owned = mask.image.samples;
        double blacks = tally->pixels[0], whites = tally->pixels[WHITE];
        for (size_t p = 0; p < shape_size(mask.image.shape); p++)
            tally->pixels[mask_value_at(&mask.image, p)]++;
        blacks = tally->pixels[0] - blacks;
        whites = tally->pixels[WHITE] - whites;
        int kind = blacks + whites < (double)shape_size(mask.image.shape) ? LABELLED : BARE;
        kinds[kind]++;
        kinds[kind + 1] += whites && (blacks || kind == LABELLED);
    }
    return request->skim ? STATUS_OK : peers_sum(request->peers, tally->pixels, TALLY_SIZE, error);
}

int mask_value_find(const Numbers *ids, int value) {
    int position = numbers_find(ids, value);
    return position >= 0 ? position : numbers_find(ids, (int16_t)value);
}

bool tally_is_label(Tally tally, int value) {
    const ClassList *list = &tally.masks->class_list;
    OptionalLabel ignored = tally.data->config->ignore_label;
    return tally.pixels[value] && !(ignored.exists && value == (uint16_t)ignored.value) &&
           !(value == IGNORED && list->colours.count) &&
           mask_value_find(&list->ignored_ids, value) < 0;
}

Summary tally_summary(Tally tally) {
    Summary summary = {0};
    for (int value = 0; value < MASK_VALUES; value++) {
        summary.all += tally.pixels[value];
        if (tally_is_label(tally, value)) {
            summary.others += value && value != WHITE ? tally.pixels[value] : 0;
            summary.values++;
            summary.highest = value;
        }
    }
    summary.is_binary = summary.highest == WHITE && summary.values == 1 + tally_is_label(tally, 0);
    return summary;
}

const char *mask_with_value(const Data *data, const Dataset *set, int value) {
    Source *masks = set->source->masks;
    for (int i = 0; i < masks->count && masks->cached; i++) {
        SCOPED(fetched_free) Fetched mask = {0};
        if (masks->facts[i].shape.channels &&
            !cache_fetch(data->cache, masks, i, &mask, &(Error){0}))
            for (size_t p = 0; p < shape_size(mask.image.shape); p++)
                if (mask_value_at(&mask.image, p) == value)
                    return masks->files.count
                               ? masks->files.items[i]
                               : arena_text("%s, the mask of example %d", masks->path, i);
    }
    return arena_text("a mask of %s", masks->path);
}

/* Blames the first mask with the value. */
#define BAD_MASK(tally, value, error, ...) \
    within(mask_with_value((tally).data, (tally).set, value), BAD_INPUT(error, __VA_ARGS__), error)

/* Such as "0,128,255". */
static const char *values_text(Tally tally, bool with_white) {
    char *text = arena_text("%s", "");
    for (int value = 0, shown = 0; value < MASK_VALUES && shown <= MANY_VALUES; value++)
        if (tally_is_label(tally, value) || (with_white && value == WHITE)) {
            arena_append(&text, shown < MANY_VALUES ? "%s%d" : "%s…", shown ? "," : "", value);
            shown++;
        }
    return text;
}

Status masks_refuse_value(Tally tally, int value, int classes, Error *error) {
    Summary summary = tally_summary(tally);
    int others = summary.values - classes, shown = value > INT16_MAX ? (int16_t)value : value;
    const char *number = arena_text(shown == value ? "%d" : "%d (or %d)", value, shown);
    const char *ignore =
        arena_text("data.ignore_label=%d if it marks pixels without a label", shown);
    if (others >= MANY_VALUES)
        return BAD_MASK(
            tally, value, error,
            "it holds %s, one of %d values that are no class, as when masks are scaled with a "
            "filter or were once JPEG; make them anew, and scale them by the nearest pixel",
            number, others);
    if (tally.data->class_values.count)
        return BAD_MASK(tally, value, error,
                        "it holds %s, which is the id of no class; set %s, or else mend the mask "
                        "or data.classes",
                        number, ignore);
    if (summary.values == 2 && tally_is_label(tally, 0))
        return BAD_MASK(tally, value, error,
                        "it holds %s, which is no class; set 'data.classes=[0,%d]' if that is the "
                        "foreground, or %s",
                        number, value, ignore);
    if (others == 1 && value == classes)
        return BAD_MASK(
            tally, value, error,
            "it holds %d, so the masks have %d values for %d classes; set data.ignore_label=0 "
            "if 0 marks pixels without a label, or data.ignore_label=%d if that does, or else "
            "add a name to data.classes",
            value, summary.values, classes, value);
    return BAD_MASK(
        tally, value, error,
        "it holds %s, which is no class, as those count from 0 to %d; set %s, or else mend the "
        "mask, or give data.classes a line such as \"%d,NAME\" for each of the values %s",
        number, classes - 1, ignore, shown, values_text(tally, false));
}

/* Whether 255 is ignored only by custom, though people also draw in white. */
static bool white_is_in_doubt(Tally tally) {
    return tally.pixels[WHITE] && !tally_is_label(tally, WHITE) && !tally.is_sample &&
           tally.masks->config->ignore_is_assumed && !source_is_as_stored(tally.masks) &&
           numbers_find(&tally.masks->class_list.ignored_ids, WHITE) < 0;
}

#define OR_WHITE_IS_VOID "or data.ignore_label=255 if 255 marks pixels without a label"

Status masks_check_white(Tally tally, Error *error) {
    enum { FAR_MORE = 10, FAR_FEWER = 50 };
    if (!white_is_in_doubt(tally) || !tally.pixels[0])
        return STATUS_OK;
    Summary summary = tally_summary(tally);
    const double *kinds = tally.pixels + MASK_VALUES;
    if (!summary.others)
        return BAD_MASK(tally, WHITE, error,
                        "like the other masks of %s it holds only 0 and 255, and 255 would be "
                        "ignored; set data.ignore_label=none if it is a class, " OR_WHITE_IS_VOID,
                        tally.set->source->path);
    if (summary.highest == 1 && kinds[BARE_WITH_WHITE] * kinds[LABELLED] >
                                    FAR_MORE * kinds[LABELLED_WITH_WHITE] * kinds[BARE])
        return BAD_MASK(
            tally, 1, error,
            "it holds 1, while %.0f other mask%s only 0 and 255, and 255 would be "
            "ignored; save all the masks with one value for the class, " OR_WHITE_IS_VOID,
            kinds[BARE_WITH_WHITE], kinds[BARE_WITH_WHITE] == 1 ? " holds" : "s hold");
    if (summary.values < MANY_VALUES &&
        FAR_FEWER * summary.others < fmin(tally.pixels[0], tally.pixels[WHITE]))
        return BAD_MASK(tally, summary.highest, error,
                        "it holds %d, though all but %.0f pixel%s of the masks are 0 or 255; mend "
                        "them, or set data.ignore_label=%d to leave them out, " OR_WHITE_IS_VOID,
                        summary.highest, summary.others, plural(summary.others), summary.highest);
    return STATUS_OK;
}

/* Shades of grey are no class numbers, and white may be one of them. */
static Status refuse_shades(Tally tally, Error *error) {
    bool with_white = white_is_in_doubt(tally);
    return BAD_MASK(
        tally, tally_summary(tally).highest, error,
        "it holds %d, and the masks' values do not count from 0 on; set 'data.classes=[%s]' "
        "if each is a class%s, or data.foreground=nonzero for two classes, or else mend the masks",
        tally_summary(tally).highest, values_text(tally, with_white),
        with_white ? ", or leave 255 out of that and set data.ignore_label=255 if it marks "
                     "pixels without a label"
                   : "");
}

Status masks_derive_classes(int *classes, Tally tally, AuditPurpose purpose, Error *error) {
    Summary summary = tally_summary(tally);
    *classes = summary.is_binary ? 2 : summary.highest + 1;
    if (*classes > MAX_MASK_CLASSES)
        return masks_refuse_value(tally, summary.highest, MAX_MASK_CLASSES, error);
    /* Black and white, with every shade of grey along the edges. */
    if (summary.values >= 2 + MANY_VALUES && summary.highest > 200 &&
        tally.pixels[0] + tally.pixels[WHITE] > 0.8 * summary.all && tally.pixels[WHITE])
        return masks_refuse_value(tally, summary.highest - (summary.highest == WHITE), 2, error);
    /* `pack` keeps the values, so they can be named later. */
    bool has_gaps = white_is_in_doubt(tally)
                        ? *classes > 2 * summary.values
                        : *classes > 4 * summary.values && purpose != AUDIT_TO_PACK &&
                              !source_is_as_stored(tally.set->source);
    return has_gaps && summary.values > 1 ? refuse_shades(tally, error) : STATUS_OK;
}

Status masks_check_spacing(Tally tally, Error *error) {
    Summary summary = tally_summary(tally);
    bool are_shades =
        tally.data->class_values.count && summary.highest > SHADE_SPACING * summary.values;
    return are_shades && white_is_in_doubt(tally) ? refuse_shades(tally, error) : STATUS_OK;
}
