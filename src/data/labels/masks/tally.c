#include "data/labels/masks/tally.h"

#include "base/arena.h"
#include "data/index/cache.h"

enum { SKIMMED_MASKS = 32 };

Status tally_count(Tally *tally, const Data *data, const DataRequest *request, Error *error) {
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

static bool is_ignored(const Source *masks, int value) {
    OptionalLabel ignored = masks->config->ignore_label;
    return (ignored.exists && value == (uint16_t)ignored.value) ||
           (value == IGNORED && masks->class_list.colours.count) ||
           mask_value_find(&masks->class_list.ignored_ids, value) >= 0;
}

bool tally_is_label(Tally tally, int value) {
    return tally.pixels[value] && !is_ignored(tally.set->source->masks, value);
}

Summary tally_summary(Tally tally) {
    Summary summary = {0};
    for (int value = 0; value < MASK_VALUES; value++) {
        summary.all += tally.pixels[value];
        summary.others +=
            value && value != WHITE && tally_is_label(tally, value) ? tally.pixels[value] : 0;
        summary.values += tally_is_label(tally, value);
        summary.highest = tally_is_label(tally, value) ? value : summary.highest;
    }
    summary.is_binary = summary.highest == WHITE && summary.values == 1 + tally_is_label(tally, 0);
    return summary;
}
