#include "exchange/unet.h"

#include "base/memory.h"
#include "base/text.h"
#include "exchange/names.h"
#include "exchange/state.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_UNIT "decoder.blocks.0.conv1."

static void rename_array(Array *array, char *name) {
    free(array->name);
    array->name = name;
}

/* What a wrapper has put before the model's names, such as "module."; NULL if there is no U-Net. */
static char *find_wrapper(const Arrays *tensors) {
    for (const Array *array = tensors->items; array < tensors->items + tensors->count; array++)
        if (text_ends_with(array->name, UNET_LANDMARK))
            return format_text("%.*s", (int)(strlen(array->name) - strlen(UNET_LANDMARK)),
                               array->name);
    return NULL;
}

void unet_split(Arrays *tensors, Arrays *decoder) {
    char *wrapper = find_wrapper(tensors);
    if (!wrapper)
        return;
    int kept = 0;
    size_t length = strlen(wrapper);
    for (int i = 0; i < tensors->count; i++) {
        Array array = tensors->items[i];
        const char *name = strncmp(array.name, wrapper, length) == 0 ? array.name + length : "";
        if (key_matches(name, "@(decoder|segmentation_head).*")) {
            rename_array(&array, format_text("%s", name));
            arrays_append(decoder, array);
            continue;
        }
        if (key_matches(name, "encoder.*"))
            rename_array(&array, format_text("%s", name + strlen("encoder.")));
        tensors->items[kept++] = array;
    }
    tensors->count = kept;
    free(wrapper);
}

void unet_join(Arrays *tensors, Arrays *decoder) {
    for (Array *array = tensors->items; array < tensors->items + tensors->count; array++)
        if (name_is_of_classifier(array->name)) {
            array_free(array);
        } else {
            rename_array(array, format_text("encoder.%s", array->name));
            arrays_append(decoder, *array);
        }
    free(tensors->items);
    *tensors = *decoder;
    *decoder = (Arrays){0};
}

Strings unet_encoder_prefixes(const ModelConfig *config) {
    Strings prefixes = {0};
    for (int i = 0; i < config->reset.count; i++) {
        const char *prefix = config->reset.items[i];
        strings_append(&prefixes,
                       prefix + (key_matches(prefix, "encoder.*") ? strlen("encoder.") : 0));
    }
    return prefixes;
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
