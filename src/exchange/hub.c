#include "exchange/hub.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/temporary.h"
#include "base/text.h"
#include "config/config.h"
#include "config/values.h"
#include "io/files.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

enum { MAX_JSON_BYTES = 64 << 20, MAX_HUB_SIDE = 16384, TIMM_GROUPS = 32 };

/* An object in a JSON file, on its way into the results. */
typedef struct {
    const char *path;
    json_t *object;
    CheckpointInfo *info;
    HubFacts *facts;
    Error *error;
} Reader;

/* A key that is null counts as absent. */
static json_t *get(Reader in, const char *key) {
    json_t *value = json_object_get(in.object, key);
    return json_is_null(value) ? NULL : value;
}

static Reader within(Reader in, const char *key) {
    in.object = get(in, key);
    return in;
}

static const char *json_of(Reader in, const char *key) {
    return arena_keep(json_dumps(json_object_get(in.object, key), JSON_ENCODE_ANY));
}

/* Whether the key is there and matches the shell pattern: a text as it is, and all else as JSON. */
static bool is(Reader in, const char *key, const char *pattern) {
    const char *text = json_string_value(get(in, key));
    return json_object_get(in.object, key) && key_matches(text ? text : json_of(in, key), pattern);
}

/* "FILE has KEY VALUE" */
static const char *setting_text(Reader in, const char *key) {
    const char *text = json_of(in, key);
    return text ? arena_text("%s has %.80s %.200s", in.path, key, text)
                : arena_text("%s has no %s", in.path, key);
}

/* Notes a setting that Cohort has no equal of. The first note stays. */
static Status note(const char **other, Reader in, const char *key) {
    *other = *other ? *other : setting_text(in, key);
    return STATUS_OK;
}

/* The same for a key that is set, and does not match the pattern. */
static void expect(const char **other, Reader in, const char *key, const char *pattern) {
    if (get(in, key) && !is(in, key, pattern))
        note(other, in, key);
}

static Status refuse_value(Reader in, const char *key, const char *expected) {
    return BAD_INPUT(in.error, "%s: %s must be %s; correct it, or download the file again", in.path,
                     key, expected);
}

static double number_or(Reader in, const char *key, double otherwise) {
    return get(in, key) ? json_number_value(get(in, key)) : otherwise;
}

/* Each is divided by `white`, so that it is for pixels from 0 to 1. */
static Status read_numbers(Reader in, const char *key, double white, Numbers *numbers) {
    const json_t *list = get(in, key);
    size_t count = json_is_array(list) ? json_array_size(list) : list != NULL;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_is_array(list) ? json_array_get(list, i) : list;
        if (!json_is_number(item) || count > MAX_CHANNELS)
            return refuse_value(in, key, "a number for each channel");
        numbers_append(numbers, json_number_value(item) / white);
    }
    return STATUS_OK;
}

/* Class names are a list, or an object with the keys "0", "1" and so on. The first found stay. */
static Status read_labels(Reader in, const char *key) {
    const json_t *labels = get(in, key);
    Strings *names = &in.info->class_names;
    size_t count = names->count ? 0 : json_array_size(labels) + json_object_size(labels);
    bool placeholders = count; /* Transformers writes LABEL_0, LABEL_1… when it is given no names */
    for (size_t i = 0; i < count; i++) {
        const char *name = json_string_value(json_is_array(labels)
                                                 ? json_array_get(labels, i)
                                                 : json_object_get(labels, arena_text("%zu", i)));
        if (!name)
            return refuse_value(in, key, "a name for each class, counted from 0");
        placeholders = placeholders && key_matches(name, "LABEL_+([0-9])");
        strings_append(names, name);
    }
    if (placeholders)
        strings_free(names);
    return STATUS_OK;
}

typedef struct {
    double height, width;
} Sides;

static Status set_size(Reader in, const char *key, Size *size, Sides sides, bool as_rectangle) {
    double height = sides.height, width = sides.width;
    if (!(fmin(height, width) >= 1 && fmax(height, width) <= MAX_HUB_SIDE))
        return refuse_value(in, key, "a size from 1 to 16384 pixels");
    *size = as_rectangle || height != width ? (Size){.height = (int)height, .width = (int)width}
                                            : (Size){.side = (int)height};
    return STATUS_OK;
}

/* Scales to ⌊size / crop_pct⌋, and takes a centre crop of that size. */
static Status set_crop(Reader in, const char *key, Sides size, bool stretches) {
    if (is(in, "crop_pct", "null"))
        return note(&in.facts->other_sizes, in, "crop_pct");
    double crop_pct = number_or(in, "crop_pct", 0.875);
    if (crop_pct <= 0 || crop_pct > 1)
        return refuse_value(in, "crop_pct", crop_pct > 1 ? "at most 1" : "a number above 0");
    TRY(set_size(in, key, &in.facts->size, size, false));
    Sides scaled = {floor(size.height / crop_pct), floor(size.width / crop_pct)};
    return set_size(in, key, &in.facts->resize, scaled, stretches);
}

/* Both libraries scale bicubically unless they are told otherwise. */
static void read_filter(Reader in, const char *key, const char *bilinear, const char *bicubic) {
    in.facts->interpolation =
        is(in, key, bilinear) ? INTERPOLATION_BILINEAR : INTERPOLATION_BICUBIC;
    expect(&in.facts->other_filter, in, key, arena_text("@(%s|%s)", bilinear, bicubic));
}

/* The pattern refuses resnetaa50 and resnetblur50, whose extra pooling has no tensors, and the
 * tf_ models, which pad otherwise. */
static void read_architecture(Reader in, const char *key) {
    in.facts->groups = is(in, key, "*_gn?(.*)") ? TIMM_GROUPS : 0;
    in.facts->names_architecture = true;
    in.facts->is_mobile =
        is(in, key, "?(tu-)@(mobilenetv3_@(small|large)_+([0-9])|efficientnet_b0)?(.*)");
    if (!in.facts->is_mobile)
        expect(&in.facts->other_network, in, key, "?(tu-)?(*_)resne?(x)t[0-9]*");
}

/* The arguments that a model was built with. One that is not known here may change the function. */
static void read_arguments(Reader in) {
    static const char *const SHOWN_BY_TENSORS_OR_READ_ELSEWHERE[] = {
        "@(num_classes|in_chans|block|layers|channels|cardinality|base_width|stem_width|stem_type)",
        "@(avg_down|down_kernel_size|block_reduce_first|replace_stem_pool|zero_init_last|drop_*)",
        "@(classes|in_channels|encoder_@(weights|depth|name)|aux_params|activation|pretrained*)",
        "decoder_@(channels|attention_type|use_norm|use_batchnorm)", NULL};
    const char *const usual[][2] = {{"global_pool", "@(avg|fast|fastavg)"},
                                    {"act_layer", in.facts->is_mobile ? "" : "relu"},
                                    {"norm_layer", "@(?(sync|frozen)batchnorm?(2d)|groupnorm?(1))"},
                                    {"output_stride", "32?(.0)"},
                                    {"_model_class", "Unet"},
                                    {"decoder_interpolation", "nearest"}};
    const char *key;
    json_t *value;
    json_object_foreach (in.object, key, value) {
        const char *pattern = key_matches_any(key, SHOWN_BY_TENSORS_OR_READ_ELSEWHERE) ? "*" : "";
        for (int i = 0; i < COUNT_OF(usual); i++)
            pattern = strcmp(key, usual[i][0]) == 0 ? usual[i][1] : pattern;
        expect(&in.facts->other_network, in, key, pattern);
    }
    if (is(in, "norm_layer", "groupnorm*"))
        in.facts->groups = is(in, "norm_layer", "*1") ? 1 : TIMM_GROUPS;
}

static Status read_timm(Reader config) {
    read_architecture(config, "architecture");
    expect(&config.facts->other_network, config, "global_pool", "@(avg|fast|fastavg)");
    read_arguments(within(config, "model_args"));

    /* Older versions of timm wrote these at the top. */
    Reader in = get(config, "pretrained_cfg") ? within(config, "pretrained_cfg") : config;
    TRY(read_labels(config, "label_names"));
    TRY(read_labels(in, "label_names"));
    TRY(read_labels(config, "labels"));
    TRY(read_numbers(in, "mean", 1, &in.info->mean));
    TRY(read_numbers(in, "std", 1, &in.info->std));
    const json_t *shape = get(in, "input_size"); /* channels, height, width */
    if (!shape)
        return STATUS_OK;
    read_filter(in, "interpolation", "bilinear", "bicubic");
    Sides size = {json_number_value(json_array_get(shape, 1)),
                  json_number_value(json_array_get(shape, 2))};
    bool stretches = is(in, "crop_mode", "squash");
    if (is(in, "crop_mode", "!(center|squash|null)"))
        return note(&in.facts->other_sizes, in, "crop_mode");
    if (!stretches && size.height != size.width) /* timm then scales by a rule of its own */
        return note(&in.facts->other_sizes, in, "input_size");
    return set_crop(in, "input_size", size, stretches);
}

static void read_transformers(Reader in) {
    const char **other = &in.facts->other_network;
    expect(other, in, "model_type", "resnet");
    expect(other, in, "hidden_act", "relu");
    expect(other, in, "downsample_in_bottleneck", is(in, "layer_type", "basic") ? "*" : "false");
    expect(other, in, "downsample_in_first_stage", "false");
}

/* A flag, a name, or an object with the name under "type" and the norm's own arguments. */
static void read_decoder_norm(Reader in, const char *key) {
    Reader norm = within(in, key);
    bool is_instance = is(norm, "type", "instancenorm") && is(norm, "affine", "true") &&
                       !is(norm, "track_running_stats", "true");
    bool is_batch =
        is(norm, "type", "@(batchnorm|identity)") && !is(norm, "track_running_stats", "false");
    double eps = norm_default_eps(NORM_BATCH);
    in.facts->decoder_has_instance_norm |= is_instance;
    if (!(is_instance || is_batch) || number_or(norm, "eps", eps) != eps)
        expect(&in.facts->other_network, in, key, "@(true|false|batchnorm|identity)");
}

static void read_smp(Reader in) {
    expect(&in.facts->other_network, in, "_model_class", "Unet");
    read_architecture(in, "encoder_name");
    read_decoder_norm(in, "decoder_use_norm");
    read_decoder_norm(in, "decoder_use_batchnorm");
    /* A sigmoid over several outputs gives a pixel several classes. */
    expect(&in.facts->other_head, in, "activation",
           number_or(in, "classes", 1) <= 1 ? "@(identity|sigmoid)"
                                            : "@(identity|?(log)softmax?(2d)|argmax*)");
    read_arguments(in);
}

static Status read_saved(Reader in, const char *folder) {
    static const char *const KEYS[][2] = {
        {"norm", "norm.type"}, {"resize", "data.resize"}, {"size", "data.size"}};
    if (json_integer_value(get(in, "cohort_format")) != 1)
        return BAD_INPUT(in.error, "%s, but this release reads format 1; update Cohort",
                         setting_text(in, "cohort_format"));
    text_append(&in.info->config, BEGAN_WITH_LINE "model.net: %s\n", COHORT_VERSION,
                text_as_yaml(path_in_folder(folder, "net.yaml")));
    for (int i = 0; i < COUNT_OF(KEYS); i++)
        if (get(in, KEYS[i][0])) /* JSON is YAML */
            text_append(&in.info->config, "%s: %s\n", KEYS[i][1], json_of(in, KEYS[i][0]));
    in.facts->is_saved = true;
    TRY(read_numbers(in, "mean", 1, &in.info->mean));
    TRY(read_numbers(in, "std", 1, &in.info->std));
    return read_labels(in, "classes");
}

static Status read_model_config(Reader in) {
    if (get(in, "architecture"))
        TRY(read_timm(in));
    else if (get(in, "model_type"))
        read_transformers(in);
    else if (get(in, "_model_class") || get(in, "encoder_name"))
        read_smp(in);
    else
        notice("%s is %s, so only the weights are read", in.path,
               in.object ? "in the form of no library that Cohort knows" : "missing");
    expect(&in.facts->other_head, in, "problem_type",
           "@(regression|@(single|multi)_label_classification)");
    if (is(in, "problem_type", "regression"))
        in.facts->task = TASK_REGRESS;
    if (is(in, "problem_type", "multi_label_classification") &&
        json_object_size(get(in, "id2label")) != 1)
        in.facts->task = TASK_MULTILABEL; /* with one output, it is binary classification */
    return read_labels(in, "id2label");
}

/* A size is a number, {"shortest_edge": N} or {"height": H, "width": W}. */
static Sides sides_of(Reader size) {
    double side = number_or(size, "shortest_edge", json_number_value(size.object));
    return side ? (Sides){side, side}
                : (Sides){number_or(size, "height", 0), number_or(size, "width", 0)};
}

/* ResNets use ConvNeXt's processor, which stretches large inputs and does not crop them. */
static Status read_processor_sizes(Reader in) {
    enum { STRETCHED_FROM = 384 };
    HubFacts *facts = in.facts;
    Reader size = within(in, "size");
    const char *type =
        get(in, "image_processor_type") ? "image_processor_type" : "feature_extractor_type";
    bool is_convnext = !get(in, type) || is(in, type, "ConvNext*");
    bool crops = is(in, "do_center_crop", "true"), stretches = false;
    facts->crop_rounding = ROUND_DOWN;
    if (is(in, "do_pad", "true"))
        return note(&facts->other_sizes, in, "do_pad");
    if (!is(in, "do_resize", "false")) {
        read_filter(in, "resample", "2", "3"); /* Pillow's numbers */
        if (!size.object || get(size, "longest_edge") || get(size, "max_height") ||
            (is_convnext && get(size, "height")))
            return note(&facts->other_sizes, in, "size");
        if (is_convnext && sides_of(size).height < STRETCHED_FROM)
            return set_crop(in, "size", sides_of(size), false);
        crops &= !is_convnext;
        stretches = is_convnext || get(size, "height") || (json_is_number(size.object) && !crops);
        TRY(set_size(in, "size", &facts->resize, sides_of(size), stretches));
    } else if (crops && is_convnext) { /* whether it crops depends on its backend */
        return note(&facts->other_sizes, in, "do_center_crop");
    }
    Sides last = sides_of(crops ? within(in, "crop_size") : size);
    return crops || stretches ? set_size(in, "crop_size", &facts->size, last, false) : STATUS_OK;
}

static Status read_processor(Reader in) {
    if (is(in, "do_flip_channel_order", "true"))
        return BAD_INPUT(in.error, "%s, but Cohort reads images as RGB; choose another model",
                         setting_text(in, "do_flip_channel_order"));
    double factor = number_or(in, "rescale_factor", 1.0 / 255);
    double white = is(in, "do_rescale", "false") ? 255 : 255 * factor;
    if (factor <= 0)
        return refuse_value(in, "rescale_factor", "a number above 0");
    if (is(in, "do_normalize", "false")) {
        numbers_append(&in.info->mean, 0);
        numbers_append(&in.info->std, 1 / white);
    } else {
        TRY(read_numbers(in, "image_mean", white, &in.info->mean));
        TRY(read_numbers(in, "image_std", white, &in.info->std));
    }
    return read_processor_sizes(in);
}

/* A missing file gives no object. */
static Status open_json(Reader *in, const char *folder, const char *name) {
    in->path = path_in_folder(folder, name);
    in->object = NULL;
    if (access(in->path, F_OK) != 0)
        return STATUS_OK;
    TEMPORARY char *bytes = NULL;
    size_t size;
    TRY(file_read(in->path, MAX_JSON_BYTES, &bytes, &size, in->error));
    size_t mark = strncmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; /* as Windows editors write it */
    json_error_t problem;
    in->object = arena_keep_json(json_loadb(bytes + mark, size - mark, 0, &problem));
    return in->object
               ? STATUS_OK
               : BAD_INPUT(in->error, "%s:%d: %s; correct the JSON, or download the file again",
                           in->path, problem.line, problem.text);
}

Status hub_read(const char *folder, CheckpointInfo *info, HubFacts *facts, Error *error) {
    Reader in = {.info = info, .facts = facts, .error = error};
    TRY(open_json(&in, folder, "config.json"));
    TRY(get(in, "cohort_format") ? read_saved(in, folder) : read_model_config(in));
    TRY(open_json(&in, folder, "preprocessor_config.json"));
    /* timm's config.json has said it all. */
    return in.object && !info->mean.count ? read_processor(in) : STATUS_OK;
}
