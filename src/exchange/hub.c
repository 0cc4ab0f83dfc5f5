#include "exchange/hub.h"

#include "config/config.h"
#include "core/log.h"
#include "core/memory.h"
#include "io/files.h"
#include "io/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_JSON_BYTES = 64 << 20, MAX_HUB_SIDE = 16384 };

/* One JSON file on its way into the results. */
typedef struct {
    const char *path;
    CheckpointInfo *info;
    HubSizes *sizes;
    Error *error;
} Reader;

/* A key that is null counts as absent. */
static const json_t *get(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static const char *text_or(const json_t *object, const char *key, const char *fallback) {
    return json_is_string(get(object, key)) ? json_string_value(get(object, key)) : fallback;
}

static Status refuse_value(const Reader *reader, const char *key, const char *expected) {
    return BAD_INPUT(reader->error, "%s: %s must be %s; correct it, or download the file again",
                     reader->path, key, expected);
}

static Status refuse_variant(const Reader *reader, const char *key, const json_t *value) {
    char *text = json_dumps(value, JSON_ENCODE_ANY);
    error_set(reader->error,
              "%s has %s %.200s, which makes a network that Cohort does not have; choose a plain "
              "ResNet, Wide ResNet, ResNeXt or ResNet-D",
              reader->path, key, text);
    free(text);
    return STATUS_BAD_INPUT;
}

/* Fails if the key is there, and is not a text that matches the shell pattern. */
static Status require_text(const Reader *reader, const json_t *object, const char *key,
                           const char *pattern) {
    if (!get(object, key) || key_matches(text_or(object, key, ""), pattern))
        return STATUS_OK;
    return refuse_variant(reader, key, get(object, key));
}

/* Leaves `number` as it is if the key is absent. */
static Status read_positive(const Reader *reader, const json_t *object, const char *key,
                            double *number) {
    if (get(object, key))
        *number = json_number_value(get(object, key));
    return *number > 0 ? STATUS_OK : refuse_value(reader, key, "a number above 0");
}

static Status read_numbers(const Reader *reader, const json_t *object, const char *key,
                           Numbers *numbers) {
    const json_t *list = get(object, key);
    size_t count = json_is_array(list) ? json_array_size(list) : list != NULL;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_is_array(list) ? json_array_get(list, i) : list;
        if (!json_is_number(item) || count > MAX_CHANNELS)
            return refuse_value(reader, key, "a number for each channel");
        numbers_append(numbers, json_number_value(item));
    }
    return STATUS_OK;
}

static Status set_size(const Reader *reader, const char *key, Size *size, double height,
                       double width, bool as_rectangle) {
    if (!(fmin(height, width) >= 1 && fmax(height, width) <= MAX_HUB_SIDE))
        return refuse_value(reader, key, "a size from 1 to 16384 pixels");
    *size = as_rectangle || height != width ? (Size){.height = (int)height, .width = (int)width}
                                            : (Size){.side = (int)height};
    return STATUS_OK;
}

/* Scales to ⌊size / crop_pct⌋, and cuts the size from the centre. */
static Status set_crop(const Reader *reader, const char *key, double height, double width,
                       double crop_pct, bool stretches) {
    if (crop_pct > 1)
        return refuse_value(reader, "crop_pct", "at most 1");
    TRY(set_size(reader, key, &reader->sizes->size, height, width, false));
    return set_size(reader, key, &reader->sizes->resize, floor(height / crop_pct),
                    floor(width / crop_pct), stretches);
}

static void set_interpolation(const Reader *reader, bool bilinear, bool bicubic) {
    reader->sizes->interpolation = bilinear ? INTERPOLATION_BILINEAR : INTERPOLATION_BICUBIC;
    if (!bilinear && !bicubic)
        warning("%s scales images with a filter that Cohort does not have, so the logits will "
                "differ a little from its own library's",
                reader->path);
}

/* Class names are a list, or an object with the keys "0", "1" and so on. */
static Status read_labels(const Reader *reader, const json_t *config, const char *key) {
    const json_t *labels = get(config, key);
    Strings *names = &reader->info->class_names;
    if (names->count)
        return STATUS_OK;
    bool placeholders = true; /* Transformers writes LABEL_0, LABEL_1… when it is given no names */
    for (size_t i = 0; i < json_array_size(labels) + json_object_size(labels); i++) {
        char number[32];
        snprintf(number, sizeof number, "%zu", i);
        const char *name = json_string_value(json_is_array(labels) ? json_array_get(labels, i)
                                                                   : get(labels, number));
        if (!name)
            return refuse_value(reader, key, "a name for each class, counted from 0");
        placeholders = placeholders && key_matches(name, "LABEL_+([0-9])");
        strings_append(names, name);
    }
    if (placeholders)
        strings_free(names);
    return STATUS_OK;
}

static Status read_timm_sizes(const Reader *reader, const json_t *settings) {
    const json_t *size = get(settings, "input_size"); /* channels, height, width */
    if (!size)
        return STATUS_OK;
    double height = json_number_value(json_array_get(size, 1));
    double width = json_number_value(json_array_get(size, 2)), crop_pct = 0.875;
    const char *mode = text_or(settings, "crop_mode", "center");
    const char *filter = text_or(settings, "interpolation", "bicubic");
    bool stretches = strcmp(mode, "squash") == 0;
    TRY(read_positive(reader, settings, "crop_pct", &crop_pct));
    TRY(set_crop(reader, "input_size", height, width, crop_pct, stretches));
    set_interpolation(reader, strcmp(filter, "bilinear") == 0, strcmp(filter, "bicubic") == 0);
    if (!stretches && (height != width || strcmp(mode, "center") != 0))
        warning("%s: Cohort has no exact equal of crop_mode %.40s at %g×%g, so images of other "
                "proportions will be framed otherwise than in timm",
                reader->path, mode, height, width);
    return STATUS_OK;
}

static Status read_timm(const Reader *reader, const json_t *config) {
    /* This leaves out such as resnetaa50 and resnetblur50, whose extra pooling has no tensors. */
    TRY(require_text(reader, config, "architecture", "?(*_)resne?(x)t[0-9]*"));
    TRY(require_text(reader, config, "global_pool", "@(avg|fast|fastavg)"));
    const json_t *arguments = get(config, "model_args"), *stride = get(arguments, "output_stride");
    TRY(require_text(reader, arguments, "global_pool", "@(avg|fast|fastavg)"));
    TRY(require_text(reader, arguments, "act_layer", "relu"));
    TRY(require_text(reader, arguments, "norm_layer", "*@(batch|group)norm*"));
    if (get(arguments, "aa_layer"))
        return refuse_variant(reader, "aa_layer", get(arguments, "aa_layer"));
    if (stride && json_number_value(stride) != 32)
        return refuse_variant(reader, "output_stride", stride);

    /* Older versions of timm wrote these at the top. */
    const json_t *settings = get(config, "pretrained_cfg") ? get(config, "pretrained_cfg") : config;
    TRY(read_labels(reader, config, "label_names"));
    TRY(read_labels(reader, settings, "label_names"));
    TRY(read_labels(reader, config, "labels"));
    TRY(read_numbers(reader, settings, "mean", &reader->info->mean));
    TRY(read_numbers(reader, settings, "std", &reader->info->std));
    return read_timm_sizes(reader, settings);
}

static Status read_transformers(const Reader *reader, const json_t *config) {
    TRY(require_text(reader, config, "model_type", "resnet"));
    TRY(require_text(reader, config, "hidden_act", "relu"));
    bool has_bottlenecks = strcmp(text_or(config, "layer_type", "bottleneck"), "basic") != 0;
    if (has_bottlenecks && json_is_true(get(config, "downsample_in_bottleneck")))
        return refuse_variant(reader, "downsample_in_bottleneck", json_true());
    if (json_is_true(get(config, "downsample_in_first_stage")))
        return refuse_variant(reader, "downsample_in_first_stage", json_true());
    TRY(require_text(reader, config, "problem_type", "*classification"));
    if (strcmp(text_or(config, "problem_type", ""), "multi_label_classification") == 0)
        warning("%s: the model gives several labels to one image, but Cohort's probabilities and "
                "scores assume one; use `predict --logits`",
                reader->path);
    return STATUS_OK;
}

static Status read_model_config(const Reader *reader, const json_t *config) {
    if (get(config, "architecture"))
        TRY(read_timm(reader, config));
    else if (get(config, "model_type"))
        TRY(read_transformers(reader, config));
    else
        notice("%s is neither timm's nor Transformers' form, so only the weights are read",
               reader->path);
    return read_labels(reader, config, "id2label");
}

/* A size is a number, {"shortest_edge": N} or {"height": H, "width": W}. */
static void get_size(const json_t *value, double *height, double *width) {
    const json_t *side = json_is_number(value) ? value : get(value, "shortest_edge");
    *height = json_number_value(side ? side : get(value, "height"));
    *width = json_number_value(side ? side : get(value, "width"));
}

static Status read_processor_sizes(const Reader *reader, const json_t *processor) {
    enum { PILLOW_BILINEAR = 2, PILLOW_BICUBIC = 3, STRETCHED_FROM = 384 };
    const json_t *size = get(processor, "size"), *filter = get(processor, "resample");
    if (!size || json_is_false(get(processor, "do_resize")))
        return STATUS_OK;
    set_interpolation(reader, json_number_value(filter) == PILLOW_BILINEAR,
                      !filter || json_number_value(filter) == PILLOW_BICUBIC);
    reader->sizes->crop_rounding = ROUND_DOWN;
    double height, width, crop_pct = 0.875;
    get_size(size, &height, &width);
    /* ResNets use ConvNeXt's processor, which stretches large inputs and does not crop them. */
    const char *type = text_or(processor, "feature_extractor_type", "ConvNext");
    if (key_matches(text_or(processor, "image_processor_type", type), "ConvNext*")) {
        TRY(read_positive(reader, processor, "crop_pct", &crop_pct));
        bool stretches = height >= STRETCHED_FROM;
        return set_crop(reader, "size", height, width, stretches ? 1 : crop_pct, stretches);
    }
    bool crops = json_is_true(get(processor, "do_center_crop"));
    bool stretches = get(size, "height") || (json_is_number(size) && !crops);
    TRY(set_size(reader, "size", &reader->sizes->resize, height, width, stretches));
    if (crops)
        get_size(get(processor, "crop_size"), &height, &width);
    return crops || stretches
               ? set_size(reader, "crop_size", &reader->sizes->size, height, width, false)
               : STATUS_OK;
}

static Status read_processor(const Reader *reader, const json_t *processor) {
    Numbers *mean = &reader->info->mean, *std = &reader->info->std;
    if (mean->count) /* timm's config.json has said it all */
        return STATUS_OK;
    if (json_is_false(get(processor, "do_normalize"))) {
        numbers_append(mean, 0);
        numbers_append(std, 1);
    } else {
        TRY(read_numbers(reader, processor, "image_mean", mean));
        TRY(read_numbers(reader, processor, "image_std", std));
    }
    /* Its mean and std are for pixels from 0 to `white`, and ours for pixels from 0 to 1. */
    double factor = 1.0 / 255;
    TRY(read_positive(reader, processor, "rescale_factor", &factor));
    double white = json_is_false(get(processor, "do_rescale")) ? 255 : 255 * factor;
    for (int c = 0; c < mean->count; c++)
        mean->values[c] /= white;
    for (int c = 0; c < std->count; c++)
        std->values[c] /= white;
    return read_processor_sizes(reader, processor);
}

static Status load_json(json_t **object, const char *path, Error *error) {
    char *bytes = NULL;
    size_t size;
    TRY(file_read(path, MAX_JSON_BYTES, &bytes, &size, error));
    size_t mark = strncmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; /* as Windows editors write it */
    json_error_t problem;
    *object = json_loadb(bytes + mark, size - mark, 0, &problem);
    free(bytes);
    if (!*object)
        return BAD_INPUT(error, "%s:%d: %s; correct the JSON, or download the file again", path,
                         problem.line, problem.text);
    return STATUS_OK;
}

static Status read_file(Reader reader, const char *folder, const char *name,
                        Status read(const Reader *, const json_t *)) {
    char *path = format_text("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
    reader.path = path;
    json_t *object = NULL;
    Status status = access(path, F_OK) == 0 ? load_json(&object, path, reader.error) : STATUS_OK;
    if (object)
        status = read(&reader, object);
    else if (status == STATUS_OK && read == read_model_config)
        notice("%s is missing, so only the weights are read", path);
    json_decref(object);
    free(path);
    return status;
}

Status hub_read(const char *folder, CheckpointInfo *info, HubSizes *sizes, Error *error) {
    Reader reader = {.info = info, .sizes = sizes, .error = error};
    TRY(read_file(reader, folder, "config.json", read_model_config));
    return read_file(reader, folder, "preprocessor_config.json", read_processor);
}
