#include "exchange/hub.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/config.h"
#include "config/values.h"
#include "io/files.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_JSON_BYTES = 64 << 20, MAX_HUB_SIDE = 16384, TIMM_GROUPS = 32 };

/* One JSON file on its way into the results. */
typedef struct {
    const char *folder, *path;
    CheckpointInfo *info;
    HubFacts *facts;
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

/* "FILE has KEY VALUE" */
static const char *setting_text(const Reader *reader, const json_t *object, const char *key) {
    const char *text = arena_keep(json_dumps(json_object_get(object, key), JSON_ENCODE_ANY));
    return text ? arena_text("%s has %.80s %.200s", reader->path, key, text)
                : arena_text("%s has no %s", reader->path, key);
}

/* The first note stays. */
static void note_setting(const char **note, const Reader *reader, const json_t *object,
                         const char *key) {
    if (!*note)
        *note = setting_text(reader, object, key);
}

/* For a network that no built-in architecture is, though it may have the tensors of one. */
static void note_variant(const Reader *reader, const json_t *object, const char *key) {
    note_setting(&reader->facts->other_network, reader, object, key);
}

/* If the key is there, it must be a text that matches the shell pattern. */
static void expect_text(const Reader *reader, const json_t *object, const char *key,
                        const char *pattern) {
    if (get(object, key) && !key_matches(text_or(object, key, ""), pattern))
        note_variant(reader, object, key);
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

/* Scales to ⌊size / crop_pct⌋, and takes a centre crop of that size. */
static Status set_crop(const Reader *reader, const char *key, double height, double width,
                       double crop_pct, bool stretches) {
    if (crop_pct > 1)
        return refuse_value(reader, "crop_pct", "at most 1");
    TRY(set_size(reader, key, &reader->facts->size, height, width, false));
    return set_size(reader, key, &reader->facts->resize, floor(height / crop_pct),
                    floor(width / crop_pct), stretches);
}

static void set_interpolation(const Reader *reader, const json_t *object, const char *key,
                              bool bilinear, bool bicubic) {
    reader->facts->interpolation = bilinear ? INTERPOLATION_BILINEAR : INTERPOLATION_BICUBIC;
    if (!bilinear && !bicubic)
        note_setting(&reader->facts->other_filter, reader, object, key);
}

static Status note_other_sizes(const Reader *reader, const json_t *object, const char *key) {
    note_setting(&reader->facts->other_sizes, reader, object, key);
    return STATUS_OK;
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
    set_interpolation(reader, settings, "interpolation", strcmp(filter, "bilinear") == 0,
                      strcmp(filter, "bicubic") == 0);
    if (json_is_null(json_object_get(settings, "crop_pct")))
        return note_other_sizes(reader, settings, "crop_pct");
    if (!stretches && strcmp(mode, "center") != 0)
        return note_other_sizes(reader, settings, "crop_mode");
    if (!stretches && height != width) /* timm then scales by a rule of its own */
        return note_other_sizes(reader, settings, "input_size");
    TRY(read_positive(reader, settings, "crop_pct", &crop_pct));
    return set_crop(reader, "input_size", height, width, crop_pct, stretches);
}

/* The pattern refuses resnetaa50 and resnetblur50, whose extra pooling has no tensors, and the
 * tf_ models, which pad otherwise. */
static void read_architecture(const Reader *reader, const json_t *config, const char *key) {
    if (key_matches(text_or(config, key, ""), "*_gn?(.*)"))
        reader->facts->groups = TIMM_GROUPS;
    reader->facts->names_architecture = true;
    reader->facts->is_mobile =
        key_matches(text_or(config, key, ""),
                    "?(tu-)@(mobilenetv3_@(small|large)_+([0-9])|efficientnet_b0)?(.*)");
    if (!reader->facts->is_mobile)
        expect_text(reader, config, key, "?(tu-)?(*_)resne?(x)t[0-9]*");
}

/* The arguments that a model was built with. One that is not known here may change the function. */
static void read_arguments(const Reader *reader, const json_t *arguments) {
    static const char *const SHOWN_BY_TENSORS_OR_IDLE[] = {
        "@(num_classes|in_chans|block|layers|channels|cardinality|base_width|stem_width|stem_type)",
        "@(avg_down|down_kernel_size|block_reduce_first|replace_stem_pool|zero_init_last|drop_*)",
        "@(classes|in_channels|encoder_weights|encoder_depth|decoder_channels|aux_params)",
        "@(decoder_attention_type|pretrained*)", NULL};
    static const char *const READ_BY_SMP =
        "@(_model_class|encoder_name|activation|decoder_@(interpolation|use_norm|use_batchnorm))";
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)arguments, key, value) {
        const char *text = text_or(arguments, key, "");
        bool is_usual =
            strcmp(key, "global_pool") == 0 ? key_matches(text, "@(avg|fast|fastavg)")
            : strcmp(key, "act_layer") == 0 ? strcmp(text, "relu") == 0 && !reader->facts->is_mobile
            : strcmp(key, "norm_layer") == 0
                ? key_matches(text, "@(?(sync|frozen)batchnorm?(2d)|groupnorm?(1))")
            : strcmp(key, "output_stride") == 0
                ? json_number_value(value) == 32
                : key_matches_any(key, SHOWN_BY_TENSORS_OR_IDLE) || key_matches(key, READ_BY_SMP);
        if (!is_usual && !json_is_null(value))
            note_variant(reader, arguments, key);
    }
    const char *norm = text_or(arguments, "norm_layer", "");
    if (key_matches(norm, "groupnorm*"))
        reader->facts->groups = text_ends_with(norm, "1") ? 1 : TIMM_GROUPS;
}

static Status read_timm(const Reader *reader, const json_t *config) {
    read_architecture(reader, config, "architecture");
    expect_text(reader, config, "global_pool", "@(avg|fast|fastavg)");
    read_arguments(reader, get(config, "model_args"));

    /* Older versions of timm wrote these at the top. */
    const json_t *settings = get(config, "pretrained_cfg") ? get(config, "pretrained_cfg") : config;
    TRY(read_labels(reader, config, "label_names"));
    TRY(read_labels(reader, settings, "label_names"));
    TRY(read_labels(reader, config, "labels"));
    TRY(read_numbers(reader, settings, "mean", &reader->info->mean));
    TRY(read_numbers(reader, settings, "std", &reader->info->std));
    return read_timm_sizes(reader, settings);
}

static void read_transformers(const Reader *reader, const json_t *config) {
    expect_text(reader, config, "model_type", "resnet");
    expect_text(reader, config, "hidden_act", "relu");
    bool has_bottlenecks = strcmp(text_or(config, "layer_type", "bottleneck"), "basic") != 0;
    if (has_bottlenecks && json_is_true(get(config, "downsample_in_bottleneck")))
        note_variant(reader, config, "downsample_in_bottleneck");
    if (json_is_true(get(config, "downsample_in_first_stage")))
        note_variant(reader, config, "downsample_in_first_stage");
}

/* A flag, a name, or an object with the name under "type" and the norm's own arguments. */
static void read_decoder_norm(const Reader *reader, const json_t *config, const char *key) {
    const json_t *norm = get(config, key);
    if (!norm || json_is_boolean(norm))
        return;
    const char *type = text_or(norm, "type", text_or(config, key, ""));
    bool is_instance = strcmp(type, "instancenorm") == 0 && json_is_true(get(norm, "affine")) &&
                       !json_is_true(get(norm, "track_running_stats"));
    bool has_usual_eps =
        !get(norm, "eps") || json_number_value(get(norm, "eps")) == norm_default_eps(NORM_BATCH);
    bool is_usual = key_matches(type, "@(batchnorm|identity)") &&
                    !json_is_false(get(norm, "track_running_stats"));
    reader->facts->decoder_has_instance_norm |= is_instance;
    if (!(is_instance || is_usual) || !has_usual_eps)
        note_variant(reader, config, key);
}

static void read_smp(const Reader *reader, const json_t *config) {
    expect_text(reader, config, "_model_class", "Unet");
    read_architecture(reader, config, "encoder_name");
    expect_text(reader, config, "decoder_interpolation", "nearest");
    read_decoder_norm(reader, config, "decoder_use_norm");
    read_decoder_norm(reader, config, "decoder_use_batchnorm");
    /* A sigmoid over several outputs gives a pixel several classes. */
    bool is_binary = json_number_value(get(config, "classes")) <= 1;
    if (get(config, "activation") &&
        !key_matches(text_or(config, "activation", ""),
                     is_binary ? "@(identity|sigmoid)" : "@(identity|?(log)softmax?(2d)|argmax*)"))
        note_setting(&reader->facts->other_head, reader, config, "activation");
    read_arguments(reader, config);
}

static Status read_saved(const Reader *reader, const json_t *config) {
    static const char *const KEYS[][2] = {
        {"norm", "norm.type"}, {"resize", "data.resize"}, {"size", "data.size"}};
    if (json_integer_value(get(config, "cohort_format")) != 1)
        return BAD_INPUT(reader->error, "%s, but this release reads format 1; update Cohort",
                         setting_text(reader, config, "cohort_format"));
    char **text = &reader->info->config;
    text_append(text, BEGAN_WITH_LINE "model.net: %s\n", COHORT_VERSION,
                text_as_yaml(path_in_folder(reader->folder, "net.yaml")));
    for (int i = 0; i < COUNT_OF(KEYS); i++)
        if (get(config, KEYS[i][0])) /* JSON is YAML */
            text_append(text, "%s: %s\n", KEYS[i][1],
                        (char *)arena_keep(json_dumps(get(config, KEYS[i][0]), JSON_ENCODE_ANY)));
    reader->facts->is_saved = true;
    TRY(read_numbers(reader, config, "mean", &reader->info->mean));
    TRY(read_numbers(reader, config, "std", &reader->info->std));
    return read_labels(reader, config, "classes");
}

static Status read_model_config(const Reader *reader, const json_t *config) {
    if (get(config, "cohort_format"))
        return read_saved(reader, config);
    if (get(config, "architecture"))
        TRY(read_timm(reader, config));
    else if (get(config, "model_type"))
        read_transformers(reader, config);
    else if (get(config, "_model_class") || get(config, "encoder_name"))
        read_smp(reader, config);
    else
        notice("%s is in the form of no library that Cohort knows, so only the weights are read",
               reader->path);
    const char *problem = text_or(config, "problem_type", "single_label_classification");
    if (strcmp(problem, "regression") == 0)
        reader->facts->task = TASK_REGRESS;
    else if (!key_matches(problem, "@(single|multi)_label_classification"))
        note_setting(&reader->facts->other_head, reader, config, "problem_type");
    else if (*problem == 'm' && json_object_size(get(config, "id2label")) != 1)
        reader->facts->task = TASK_MULTILABEL; /* with one output, it is binary classification */
    return read_labels(reader, config, "id2label");
}

/* A size is a number, {"shortest_edge": N} or {"height": H, "width": W}. */
static void get_size(const json_t *value, double *height, double *width) {
    const json_t *side = json_is_number(value) ? value : get(value, "shortest_edge");
    *height = json_number_value(side ? side : get(value, "height"));
    *width = json_number_value(side ? side : get(value, "width"));
}

/* ResNets use ConvNeXt's processor, which stretches large inputs and does not crop them. */
static Status read_convnext_sizes(const Reader *reader, const json_t *processor, double side) {
    enum { STRETCHED_FROM = 384 };
    if (side >= STRETCHED_FROM)
        return set_crop(reader, "size", side, side, 1, true);
    if (json_is_null(json_object_get(processor, "crop_pct")))
        return note_other_sizes(reader, processor, "crop_pct");
    double crop_pct = 0.875;
    TRY(read_positive(reader, processor, "crop_pct", &crop_pct));
    return set_crop(reader, "size", side, side, crop_pct, false);
}

static Status read_processor_sizes(const Reader *reader, const json_t *processor) {
    enum { PILLOW_BILINEAR = 2, PILLOW_BICUBIC = 3 };
    const json_t *size = get(processor, "size"), *filter = get(processor, "resample");
    const char *type = text_or(processor, "feature_extractor_type", "ConvNext");
    bool is_convnext = key_matches(text_or(processor, "image_processor_type", type), "ConvNext*");
    bool crops = json_is_true(get(processor, "do_center_crop")), stretches = false;
    double height, width;
    reader->facts->crop_rounding = ROUND_DOWN;
    if (json_is_true(get(processor, "do_pad")))
        return note_other_sizes(reader, processor, "do_pad");
    if (!json_is_false(get(processor, "do_resize"))) {
        set_interpolation(reader, processor, "resample",
                          json_number_value(filter) == PILLOW_BILINEAR,
                          !filter || json_number_value(filter) == PILLOW_BICUBIC);
        get_size(size, &height, &width);
        if (!size || get(size, "longest_edge") || get(size, "max_height") ||
            (is_convnext && get(size, "height")))
            return note_other_sizes(reader, processor, "size");
        if (is_convnext)
            return read_convnext_sizes(reader, processor, height);
        stretches = get(size, "height") || (json_is_number(size) && !crops);
        TRY(set_size(reader, "size", &reader->facts->resize, height, width, stretches));
    } else if (crops && is_convnext) { /* whether it crops depends on its backend */
        return note_other_sizes(reader, processor, "do_center_crop");
    }
    get_size(crops ? get(processor, "crop_size") : size, &height, &width);
    return crops || stretches
               ? set_size(reader, "crop_size", &reader->facts->size, height, width, false)
               : STATUS_OK;
}

static Status read_processor(const Reader *reader, const json_t *processor) {
    Numbers *mean = &reader->info->mean, *std = &reader->info->std;
    if (mean->count) /* timm's config.json has said it all */
        return STATUS_OK;
    if (json_is_true(get(processor, "do_flip_channel_order")))
        return BAD_INPUT(reader->error, "%s, but Cohort reads images as RGB; choose another model",
                         setting_text(reader, processor, "do_flip_channel_order"));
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

static Status read_file(Reader reader, const char *folder, const char *name,
                        Status read(const Reader *, const json_t *)) {
    reader.path = path_in_folder(folder, name);
    if (access(reader.path, F_OK) != 0) {
        if (read == read_model_config)
            notice("%s is missing, so only the weights are read", reader.path);
        return STATUS_OK;
    }
    char *bytes;
    size_t size;
    TRY(file_read(reader.path, MAX_JSON_BYTES, &bytes, &size, reader.error));
    size_t mark = strncmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; /* as Windows editors write it */
    json_error_t problem;
    json_t *object = arena_keep_json(json_loadb(bytes + mark, size - mark, 0, &problem));
    free(bytes);
    if (!object)
        return BAD_INPUT(reader.error, "%s:%d: %s; correct the JSON, or download the file again",
                         reader.path, problem.line, problem.text);
    return read(&reader, object);
}

Status hub_read(const char *folder, CheckpointInfo *info, HubFacts *facts, Error *error) {
    Reader reader = {folder, .info = info, .facts = facts, .error = error};
    TRY(read_file(reader, folder, "config.json", read_model_config));
    return read_file(reader, folder, "preprocessor_config.json", read_processor);
}
