#include "exchange/stem.h"

#include "base/arena.h"
#include "base/log.h"

static Array *stem_weight(const Spec *spec, const Arrays *tensors) {
    if (spec->kind != KIND_CONV || spec->groups != 1)
        return NULL;
    const Spec *source = spec->inputs[0];
    while (source->kind >= KIND_NORMALIZE && source->kind <= KIND_PAD) /* which keep the channels */
        source = source->inputs[0];
    Array *weight =
        source->index ? NULL : arrays_find(tensors, arena_text("%s.weight", spec->name));
    return weight && weight->rank == 4 && array_size(weight) ? weight : NULL;
}

const Array *stem_find(const Blueprint *blueprint, const Arrays *tensors) {
    const Array *weight = NULL;
    for (int i = 1; i < blueprint->count && !weight; i++)
        weight = stem_weight(blueprint->specs[i], tensors);
    return weight;
}

/* One channel gets the sum of the filters. More get them in turn, scaled to keep the sum's size. */
static Array adapted(const Array *weight, int channels) {
    size_t had = weight->shape[1], taps = (size_t)weight->shape[2] * weight->shape[3];
    Array result =
        array_create(weight->name, ELEMENT_F64, 4,
                     (int[]){weight->shape[0], channels, weight->shape[2], weight->shape[3]});
    for (size_t i = 0; i < array_size(&result); i++) {
        size_t first = i / taps / channels * had * taps + i % taps;
        double sum = 0;
        for (size_t c = 0; c < had; c++)
            if (channels == 1 || c == i / taps % channels % had)
                sum += array_get(weight, first + c * taps);
        array_set(&result, i, channels == 1 ? sum : sum * had / channels);
    }
    return result;
}

void stem_adapt(Arrays *tensors, const Model *model, const char *path) {
    int channels = model->input.channels;
    for (int i = 1; i < model->blueprint->count; i++) {
        Array *weight = stem_weight(model->blueprint->specs[i], tensors);
        if (!weight || weight->shape[1] == channels ||
            name_has_any_prefix(weight->name, &model->config->reset))
            continue;
        notice("%s: adapted %s from %d channel%s to %d, by %s its filters", path, weight->name,
               weight->shape[1], plural(weight->shape[1]), channels,
               channels == 1 ? "summing" : "repeating and scaling");
        Array result = adapted(weight, channels);
        array_free(weight);
        *weight = result;
    }
}
