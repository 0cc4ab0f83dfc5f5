#include "config/config.h"

#include "data/index/history.h"

#include <stdlib.h>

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

static bool is_inherited(const Config *config, const char *key) {
    return config_origin(config, key) == ORIGIN_DERIVED;
}

static void take_fit(Config *config, Fit fit) {
    DataConfig *data = &config->data;
    data->resize = fit.resize;
    if (!data->segments)
        data->size = fit.size;
    if (is_inherited(config, "data.interpolation"))
        data->interpolation = fit.interpolation;
    if (is_inherited(config, "data.crop_rounding"))
        data->crop_rounding = fit.crop_rounding;
}

Status config_inherit_packing(Config *config, const char *history, Shape input, Error *error) {
    DataConfig *data = &config->data, weights = *data;
    Packing packed = {0};
    TRY(packing_read(&packed, data->train, error));
    TRY(history_parse(&weights.history, history, config->model.init, error));
    DataConfig decoding = packing_decoding(&weights);
    if (is_inherited(config, "data.background") && !packed.background)
        data->background = decoding.background;
    if (is_inherited(config, "data.exif_orientation"))
        data->exif_orientation = decoding.exif_orientation;
    if (!is_inherited(config, "data.resize") || !is_inherited(config, "data.size"))
        return STATUS_OK;
    Fit fits[MAX_PACKINGS + 1];
    if (!packed.count && weights.history.packing.count)
        take_fit(config, fits_merge(fits, model_steps(fits, &weights, input)));
    else if (packed.count && !weights.history.packing.count && !data->segments &&
             same_size(packing_shape(&packed, input), input))
        take_fit(config, (Fit){0});
    return STATUS_OK;
}
