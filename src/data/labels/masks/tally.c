/* The count of each value in a set's masks. */
#include "base/arena.h"
#include "data/index/cache.h"
#include "data/labels/masks/masks.h"

enum { SKIMMED_MASKS = 32 };

Status tally_count(Tally *tally, const DataRequest *request, Error *error) {
    const Data *data = tally->data;
    const Dataset *set = tally->set;
    Source *masks = set->source->masks;
    /* A few masks may lack a class, so they will do only if the classes are known. */
    bool few_will_do = request->skim && (request->classes || data->config->classes.count);
    int first = 0, end = set->count, stride = few_will_do ? divide_up(end, SKIMMED_MASKS) : 1;
    double *kinds = (tally->pixels = arena_allocate(TALLY_SIZE, sizeof(double))) + MASK_VALUES;
    tally->is_sample = stride > 1;
    if (!request->skim)
        peers_share(request->peers, set->count, &first, &end);
    for (int i = first; i < end; i += stride) {
        SCOPED(fetched_free) Fetched mask = {0};
        if (!request->skim)
            TRY(cache_fetch(data->cache, masks, set->members[i], &mask, error));
        else if (source_read(masks, set->members[i], &mask.image, error) == STATUS_OK)
            mask.owned = mask.image.samples;
        double blacks = -tally->pixels[0], whites = -tally->pixels[WHITE];
        for (size_t p = 0; p < shape_size(mask.image.shape); p++)
            tally->pixels[mask_value_at(&mask.image, p)]++;
        blacks += tally->pixels[0];
        whites += tally->pixels[WHITE];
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
    const ClassList *list = &tally.set->source->masks->class_list;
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
