#include "exchange/unet.h"

#include "base/arena.h"
#include "base/memory.h"
#include "exchange/names.h"
#include "exchange/state.h"
#include "io/weights/checkpoint.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_UNIT "decoder.blocks.0.conv1."

void unet_split(Arrays *tensors, Arrays *decoder) {
    Strings wrappers = names_find_prefixes(tensors, UNET_LANDMARK);
    if (!wrappers.count)
        return;
    const char *wrapper = wrappers.items[0];
    int kept = 0;
    for (Array *array = tensors->items; array < tensors->items + tensors->count; array++)
        if (name_has_prefix(array->name, arena_text("%sdecoder", wrapper)) ||
            name_has_prefix(array->name, arena_text("%ssegmentation_head", wrapper)))
            arrays_append(decoder, *array);
        else
            tensors->items[kept++] = *array;
    tensors->count = kept;
    arrays_replace_prefix(decoder, wrapper, "");
    arrays_replace_prefix(tensors, arena_text("%sencoder.model.", wrapper), ""); /* from timm */
    arrays_replace_prefix(tensors, arena_text("%sencoder.", wrapper), "");
}

void unet_join(Arrays *tensors, Arrays *decoder, const ModelConfig *config) {
    for (const Array *array = tensors->items; array < tensors->items + tensors->count; array++) {
        if (name_is_of_classifier(array->name, tensors))
            continue;
        const char *name = arena_text("%s%s", model_encoder_prefix(config), array->name);
        Array copy = array_create(name, array->type, array->rank, array->shape);
        memcpy(copy.data, array->data, array_bytes(array));
        arrays_append(decoder, copy);
    }
    arrays_free(tensors);
    *tensors = *decoder;
    *decoder = (Arrays){0};
}

Strings unet_encoder_prefixes(const ModelConfig *config) {
    Strings prefixes = {0};
    for (int i = 0; i < config->reset.count; i++) {
        const char *prefix = config->reset.items[i];
        strings_append(&prefixes,
                       prefix + (key_matches(prefix, "encoder.model.*") ? strlen("encoder.model.")
                                 : key_matches(prefix, "encoder.*")     ? strlen("encoder.")
                                                                        : 0));
    }
    return arena_keep_strings(prefixes);
}

/* Of the norms that have the same tensors, the first. */
static NormType norm_by_tensors(bool has_gamma, const NormKind *kind) {
    return !has_gamma          ? NORM_NONE
           : kind->has_buffers ? NORM_BATCH
           : kind->has_tau     ? NORM_FRN
           : kind->lacks_beta  ? NORM_RMS
                               : NORM_GROUP;
}

NormType unet_recognise_norm(const Config *config, const Config *stored, const Arrays *encoder,
                             const Arrays *decoder) {
    NormKind seen = {.has_buffers = weights_have_statistics(decoder),
                     .lacks_beta = !arrays_find(decoder, FIRST_UNIT "1.bias"),
                     .has_tau = arrays_find(decoder, FIRST_UNIT "1.tau") != NULL};
    NormType found = norm_by_tensors(arrays_find(decoder, FIRST_UNIT "1.weight") != NULL, &seen);
    NormType wanted = config->norm.type;
    bool fits = norm_by_tensors(wanted != NORM_NONE, norm_kind(wanted)) == found;
    /* BatchNorm's weights can start any other norm. */
    if (seen.has_buffers)
        return fits || weights_have_statistics(encoder) ? wanted : found;
    if (stored && (!fits || config_leaves_to_weights(config, "norm.type")))
        return norm_of_decoder(&stored->norm);
    return fits ? wanted : found;
}
