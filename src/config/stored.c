/* What a config takes from a stored run that it resumes, and from a stored model's history. */
#include "base/arena.h"
#include "base/text.h"
#include "config/settings.h"
#include "config/values.h"
#include "data/index/history.h"

#include <stdlib.h>

void config_keep(Config *config, const Config *stored, const char *pattern) {
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (key_matches(option->key, pattern) && config->origins[i] == ORIGIN_DEFAULT &&
            option_applies(option, config) && !value_equals(config, stored, option)) {
            value_copy(config, stored, option);
            config->origins[i] = ORIGIN_FILE;
        }
    }
}

char *config_differences(const Config *stored, const Config *config) {
    char *lines = NULL;
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        /* Where a key applies to one alone, the key that decides this is the difference. */
        if (key_matches(option->key, "@(run|eval).*") || !option_applies(option, stored) ||
            !option_applies(option, config) || value_equals(stored, config, option) ||
            (value_is_file(stored, option) && value_is_file(config, option)))
            continue;
        text_append(&lines, "%s  %s: stored %s, now %s", lines ? "\n" : "", option->key,
                    value_text(stored, option), value_text(config, option));
    }
    return lines;
}

Status config_resume(Config *config, const Config *stored, Error *error) {
    migrate_to_resume(config, stored);
    config_inherit(config, stored);
    config_keep(config, stored, "eval.*");
    const char *differences = arena_keep(config_differences(stored, config));
    if (!differences)
        return STATUS_OK;
    return BAD_INPUT(
        error,
        "%s holds a different experiment; choose another run.dir, or undo these changes:\n%s",
        config->run.dir, differences);
}

Status config_take_history(Config *config, char **history, const char *path, Error *error) {
    History *own = &config->data.history;
    Packing *packing = &own->packing;
    TRY(history_parse(own, *history, path, error));
    if (config_is_override(config, "data.resize"))
        packing->count = 0;
    if (config_is_override(config, "data.size") && packing->count &&
        !size_is_set(config->data.resize))
        packing->fits[packing->count - 1].size = (Size){0};
    for (int i = 0; i < packing->count; i++) {
        if (config_is_override(config, "data.interpolation"))
            packing->fits[i].interpolation = config->data.interpolation;
        if (config_is_override(config, "data.crop_rounding"))
            packing->fits[i].crop_rounding = config->data.crop_rounding;
    }
    if (config_is_override(config, "data.background"))
        packing->background = BACKGROUND_NONE;
    if (config_is_override(config, "data.exif_orientation"))
        packing->ignores_exif = false;
    if (config_is_override(config, "data.mean") || config_is_override(config, "data.std"))
        own->range = (ValueRange){0};
    free(*history);
    *history = history_as_text(own);
    return STATUS_OK;
}

/* `scored` is for evaluation. */
static void take_fit(Config *config, Fit fit, Fit scored) {
    DataConfig *data = &config->data;
    if (config_is_derived(config, "data.val_resize") &&
        config_is_derived(config, "data.val_size") &&
        (size_is_set(data->val_resize) || size_is_set(data->val_size))) {
        data->val_resize = scored.resize;
        data->val_size = scored.size;
    }
    data->resize = fit.resize;
    if (!model_segments(&config->model))
        data->size = fit.size;
    if (config_is_derived(config, "data.interpolation"))
        data->interpolation = fit.interpolation;
    if (config_is_derived(config, "data.crop_rounding"))
        data->crop_rounding = fit.crop_rounding;
}

Status config_inherit_packing(Config *config, const char *history, Shape input, Error *error) {
    DataConfig *data = &config->data, weights = *data;
    Packing packed = {0};
    TRY(packing_read(&packed, data->train, error));
    TRY(history_parse(&weights.history, history, config->model.init, error));
    DataConfig decoding = packing_decoding(&weights);
    if (config_is_derived(config, "data.background") && !packed.background)
        data->background = decoding.background;
    if (config_is_derived(config, "data.exif_orientation"))
        data->exif_orientation = decoding.exif_orientation;
    if (!config_is_derived(config, "data.resize") || !config_is_derived(config, "data.size"))
        return STATUS_OK;
    Fit fits[MAX_PACKINGS + 1];
    Fit scored = fits_merge(fits, model_steps(fits, &weights, input));
    weights.val_resize = weights.val_size = (Size){0};
    if (!packed.count && weights.history.packing.count)
        take_fit(config, fits_merge(fits, model_steps(fits, &weights, input)), scored);
    else if (packed.count && !weights.history.packing.count && !model_segments(&config->model) &&
             same_size(packing_shape(&packed, input), input))
        take_fit(config, (Fit){0}, (Fit){0});
    return STATUS_OK;
}
