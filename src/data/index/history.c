#include "data/index/history.h"
#include "data/formats/hdf5.h"

enum { MAX_SIDE = 1 << 20 };

static json_t *size_as_json(Size size) {
    if (size.height)
        return json_pack("[ii]", size.height, size.width);
    return size.side ? json_integer(size.side) : json_null();
}

json_t *fit_as_json(Fit fit) {
    const char *filter = interpolation_names(fit.interpolation);
    return json_pack("{s:o, s:o, s:s#, s:s}", "resize", size_as_json(fit.resize), "size",
                     size_as_json(fit.size), "interpolation", filter, (int)strcspn(filter, " "),
                     "crop_rounding", crop_rounding_names(fit.crop_rounding));
}

char *history_as_text(const History *history) {
    const Packing *packing = &history->packing;
    const ValueRange *range = &history->range;
    json_auto_t *json = json_object(), *steps = json_array(), *palette = json_array();
    for (int i = 0; i < packing->count; i++)
        json_array_append_new(steps, fit_as_json(packing->fits[i]));
    if (packing->count || packing->background || packing->ignores_exif)
        json_object_set_new(json, "pack",
                            json_pack("{s:O, s:s, s:b}", "steps", steps, "background",
                                      background_names(packing->background), "exif_orientation",
                                      !packing->ignores_exif));
    if (range->depths)
        json_object_set_new(json, "values",
                            json_pack("{s:i, s:f, s:f, s:f}", "depths", range->depths, "low",
                                      range->low, "high", range->high, "dimmest", range->dimmest));
    const int *colours = history->palette.colours; /* as [index, 0xRRGGBB] */
    for (int i = 0; i < PALETTE_INDICES; i++)
        if (colours[i])
            json_array_append_new(palette, json_pack("[ii]", i, colours[i] - HAS_COLOUR));
    if (json_array_size(palette))
        json_object_set(json, "palette", palette);
    return json_object_size(json) ? json_dumps(json, 0) : NULL;
}

static bool parse_size(Size *size, json_t *json) {
    if (json_unpack(json, "i", &size->side) == 0)
        return size->side > 0 && size->side <= MAX_SIDE;
    if (json_unpack(json, "[ii!]", &size->height, &size->width) == 0)
        return min_int(size->height, size->width) > 0 &&
               max_int(size->height, size->width) <= MAX_SIDE;
    return json_is_null(json);
}

/* By its first spelling; −1 if there is none such. */
static int find_choice(ChoiceNames *names, json_t *json, const char *key) {
    const char *name = json_string_value(json_object_get(json, key));
    for (int i = 0; name && names(i); i++)
        if (strcspn(names(i), " ") == strlen(name) && strncmp(names(i), name, strlen(name)) == 0)
            return i;
    return -1;
}

static bool parse_packing(Packing *packing, json_t *json) {
    json_t *steps, *step;
    int turns, background = find_choice(background_names, json, "background");
    if (json_unpack(json, "{s:o, s:b}", "steps", &steps, "exif_orientation", &turns) != 0 ||
        background < 0 || json_array_size(steps) > MAX_PACKINGS)
        return false;
    *packing = (Packing){.background = background, .ignores_exif = !turns};
    while ((step = json_array_get(steps, packing->count))) {
        int filter = find_choice(interpolation_names, step, "interpolation");
        int rounding = find_choice(crop_rounding_names, step, "crop_rounding");
        Fit *fit = &packing->fits[packing->count++];
        *fit = (Fit){.interpolation = filter, .crop_rounding = rounding};
        if (filter < 0 || rounding < 0 ||
            !parse_size(&fit->resize, json_object_get(step, "resize")) ||
            !parse_size(&fit->size, json_object_get(step, "size")))
            return false;
    }
    return true;
}

static bool parse_palette(MaskPalette *palette, json_t *pairs) {
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        int index, colour;
        if (json_unpack(json_array_get(pairs, i), "[ii!]", &index, &colour) != 0 || index < 0 ||
            index >= PALETTE_INDICES)
            return false;
        palette->colours[index] = colour | HAS_COLOUR;
    }
    return true;
}

Status history_parse(History *history, const char *text, const char *path, Error *error) {
    *history = (History){0};
    ValueRange *range = &history->range;
    json_t *json = arena_keep_json(json_loads(text ? text : "{}", 0, NULL));
    json_t *pack = NULL, *palette = NULL;
    if (json_unpack(json, "{s?o, s?o, s?{s:i, s:F, s:F, s:F}}", "pack", &pack, "palette", &palette,
                    "values", "depths", &range->depths, "low", &range->low, "high", &range->high,
                    "dimmest", &range->dimmest) != 0 ||
        !parse_palette(&history->palette, palette) ||
        (pack && !parse_packing(&history->packing, pack)))
        return BAD_INPUT(error, "%s: its record of the preprocessing is damaged; use another copy",
                         path);
    return STATUS_OK;
}

Status packed_texts(Strings *texts, const char *path, const char *name, Error *error) {
    hid_t opened;
    if (!path || !folder_has_file(".", path) || !hdf5_recognise(path) ||
        hdf5_open(path, &opened, error))
        return STATUS_OK; /* opening it as a data set says what is wrong */
    SCOPED(hdf5_release) hid_t file = opened;
    bool has = hdf5_has(file, PACKED_MARK) && hdf5_has(file, name);
    return has ? hdf5_read_strings(file, name, texts, error) : STATUS_OK;
}

Status packing_read(Packing *packing, const char *path, Error *error) {
    SCOPED(strings_free) Strings texts = {0};
    History history;
    TRY(packed_texts(&texts, path, PACKED_HISTORY, error));
    TRY(history_parse(&history, texts.count ? texts.items[0] : NULL, path, error));
    *packing = history.packing;
    return STATUS_OK;
}

Status packing_hand_on(DataConfig *config, Error *error) {
    if (!config->classes.count)
        TRY(packed_texts(&config->classes, config->train, PACKED_CLASSES, error));
    return packing_read(&config->history.packing, config->train, error);
}

Status packing_check_val(const Data *data, Error *error) {
    const Source *source = data->val.source;
    const Packing *packing = &data->config->history.packing;
    if (!data->val.count || source->files.count || source->is_fitted || data->config->segments ||
        source->format == &synthetic_format)
        return STATUS_OK;
    Shape shape = packing_shape(packing, source->example.shape);
    if (same_size(shape, source->example.shape))
        return STATUS_OK;
    return BAD_INPUT(error,
                     "%s has images %d high and %d wide, which pack brought to %d and %d for "
                     "training; pack it with the same data.resize and data.size",
                     source->path, source->example.shape.height, source->example.shape.width,
                     shape.height, shape.width);
}
