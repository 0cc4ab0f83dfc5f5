#include "exchange/pretrained.h"

#include "config/values.h"
#include "core/log.h"
#include "core/memory.h"
#include "exchange/names.h"
#include "exchange/recognise.h"
#include "exchange/state.h"
#include "exchange/unet.h"
#include "io/text.h"

#include <stdlib.h>
#include <string.h>

static const Arrays *tensors_of(const Pretrained *pretrained) {
    return &pretrained->weights.sections[SECTION_PARAMETERS];
}

/* Evens out harmless differences in how the tensors were saved. */
static void tidy(Arrays *tensors) {
    for (Array *array = tensors->items; array < tensors->items + tensors->count; array++)
        if (text_ends_with(array->name, ".num_batches_tracked") && array_size(array) == 1)
            array->rank = 0;
    for (const Array *array = tensors->items; array < tensors->items + tensors->count; array++)
        if (array->type == ELEMENT_I64 && array->rank >= 2) {
            warning("%s holds integers, which are taken as they are; if the model is quantised, "
                    "save it in floating point",
                    array->name);
            break;
        }
    const Array *weight = arrays_find(tensors, "fc.weight");
    if (weight && weight->rank == 2 && !arrays_find(tensors, "fc.bias")) {
        notice("the classifier has no bias, so it gets one of zeros");
        arrays_append(tensors, array_create("fc.bias", ELEMENT_F32, 1, weight->shape));
    }
}

Status pretrained_read(Pretrained *pretrained, const char *path, Error *error) {
    *pretrained = (Pretrained){.path = path, .head = "fc"};
    Checkpoint *weights = &pretrained->weights;
    TRY(weights_read(weights, path, error));
    pretrained->fingerprint = weights_fingerprint(weights);
    Arrays *tensors = &weights->sections[SECTION_PARAMETERS],
           *buffers = &weights->sections[SECTION_BUFFERS];
    for (int i = 0; i < buffers->count; i++)
        arrays_append(tensors, buffers->items[i]);
    buffers->count = 0;

    /* What Cohort stored in the file is newer than the folder that the file was put in. */
    if (weights_are_a_folder(path) && !weights->info.config && !weights->info.mean.count) {
        strings_free(&weights->info.class_names);
        TRY(hub_read(path, &weights->info, &pretrained->sizes, error));
    }
    unet_split(tensors, &pretrained->decoder);
    TRY(names_translate(tensors, &pretrained->left_out, path, error));
    tidy(tensors);
    tidy(&pretrained->decoder);
    return STATUS_OK;
}

void pretrained_free(Pretrained *pretrained) {
    checkpoint_free(&pretrained->weights);
    arrays_free(&pretrained->decoder);
    strings_free(&pretrained->left_out);
}

static void report_left_out(const Pretrained *pretrained, Use use) {
    const Strings *names = &pretrained->left_out;
    if (!names->count)
        return;
    bool harmless = true;
    for (int i = 0; i < names->count; i++)
        harmless &=
            key_matches(
                names->items[i],
                "*@(criteri|loss|metric|acc|class_weight|pos_weight|step|epoch|n_averaged)*") &&
            !key_matches(names->items[i], "*@(fc|head|classifier)*");
    char *list = names_summary(names);
    if (harmless || use != USE_AS_IS)
        notice("%s: left out %s, which the network does not use", pretrained->path, list);
    else
        warning("%s: left out %s, as no part of a ResNet; if your model's forward pass uses that, "
                "the results here will differ from its own",
                pretrained->path, list);
    free(list);
}

/* The config that a file from Cohort carries. Returns false for any other file. */
static bool read_stored_config(Config *stored, const Pretrained *pretrained) {
    *stored = (Config){0};
    Error unused; /* the tensors can still speak for themselves */
    const char *text = pretrained->weights.info.config;
    return text && config_parse_trained(stored, text, pretrained->path, NULL, &unused) == STATUS_OK;
}

static void take_open_keys(Config *config, const Config *stored, const char *pattern) {
    for (int i = 0; option_at(i); i++)
        if (key_matches(option_at(i)->key, pattern) &&
            config_leaves_to_weights(config, option_at(i)->key)) {
            value_clear(config, option_at(i));
            value_copy(config, stored, option_at(i));
        }
}

/* `stored`, which may be NULL, knows what tensors cannot tell, such as LayerNorm from GroupNorm. */
static void recognise(Config *config, const Config *stored, const Evidence *evidence) {
    if (stored)
        take_open_keys(config, stored, "model.standardize_weights");
    if (model_fits(config, evidence))
        return;
    if (stored && config_leaves_to_weights(config, "model.arch"))
        take_open_keys(config, stored, "model.*");
    /* How BatchNorm's statistics are gathered is the choice of each run, and not of the weights. */
    if (stored && config_leaves_to_weights(config, "norm.type") &&
        !norm_kind(stored->norm.type)->has_buffers)
        take_open_keys(config, stored, "norm.*");
    model_recognise(config, evidence);
}

static void warn_about_norm(const Config *config, const Config *stored,
                            const Pretrained *pretrained) {
    const char *path = pretrained->path;
    const NormConfig *norm = &config->norm;
    bool has_statistics = weights_have_statistics(tensors_of(pretrained));
    bool guessed_groups =
        norm->type == NORM_GROUP && config_leaves_to_weights(config, "norm.groups");
    if (has_statistics && !norm_kind(norm->type)->has_buffers)
        warning(
            "%s was trained with BatchNorm, and norm.type=%s keeps no statistics, so its running "
            "means and variances are left out and the pretrained function is lost: the net has "
            "to learn again what its features mean. norm.type=frozen or sync keeps it",
            path, choice_name(norm_type_names, norm->type).text);
    else if (guessed_groups && !stored)
        warning(
            "%s cannot tell how many groups its norms had, so this assumes norm.groups=auto: 32 "
            "groups, and fewer in a layer of under 64 channels. Set norm.groups to the number "
            "that it was trained with%s",
            path,
            config_leaves_to_weights(config, "norm.type")
                ? ". It has no running statistics, so it was taken for GroupNorm: for "
                  "InstanceNorm set norm.type=instance, and for BatchNorm save the whole "
                  "state_dict(), with its buffers, or measure them by `cohort recalibrate` with "
                  "norm.type=batch"
                : "");
    else if (guessed_groups && stored->norm.type == NORM_GROUP &&
             stored->norm.groups != norm->groups)
        warning("%s was trained with norm.groups=%d, but this run has norm.groups=auto; set it to "
                "keep the pretrained function",
                path, stored->norm.groups);
}

static void notice_keys(const char *path, const char *what, const Config *config,
                        const char *pattern) {
    char *keys = NULL;
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (!key_matches(option->key, pattern) || !config_leaves_to_weights(config, option->key) ||
            value_is_default(config, option))
            continue;
        char *value = value_format(config, option), *word = text_replace(value, " ", "");
        text_append(&keys, " %s=%s", option->key, word);
        free(word);
        free(value);
    }
    if (keys)
        notice("%s: %s%s", path, what, keys);
    free(keys);
}

static void take_sizes(Config *config, const HubSizes *sizes, Use use) {
    bool resize_is_open = config_leaves_to_weights(config, "data.resize");
    bool size_is_open = config_leaves_to_weights(config, "data.size");
    if (config->model.decoder || (use != USE_AS_IS && !(resize_is_open && size_is_open)))
        return;
    if (resize_is_open)
        config->data.resize = sizes->resize;
    if (size_is_open)
        config->data.size = sizes->size;
    if (use == USE_AS_IS && config_origin(config, "data.interpolation") == ORIGIN_DEFAULT)
        config->data.interpolation = sizes->interpolation;
    if (use == USE_AS_IS && config_origin(config, "data.crop_rounding") == ORIGIN_DEFAULT)
        config->data.crop_rounding = sizes->crop_rounding;
}

static void notice_sizes_not_taken(const Config *config, const Config *stored, const char *path) {
    const DataConfig *data = &config->data;
    if (stored && (size_is_set(stored->data.resize) || size_is_set(stored->data.size)) &&
        !size_is_set(data->resize) && !size_is_set(data->size) &&
        config_leaves_to_weights(config, "data.size"))
        notice("%s was trained with data.resize or data.size, but this run takes images at their "
               "own size; set those keys to keep its scale",
               path);
}

static void take_numbers(Numbers *numbers, const Numbers *stored, int channels) {
    if (numbers->count || (channels && stored->count > 1 && stored->count != channels))
        return;
    for (int i = 0; i < stored->count; i++)
        numbers_append(numbers, stored->values[i]);
}

/* Returns false if the user has to give data.mean and data.std. */
static bool take_input(Config *config, const Pretrained *pretrained, const Strings *reset) {
    DataConfig *data = &config->data;
    const Checkpoint *weights = &pretrained->weights;
    const Array *stem = arrays_find(tensors_of(pretrained), "conv1.weight");
    if (!stem)
        stem = arrays_find(tensors_of(pretrained), "conv1.0.weight"); /* ResNet-D's */
    /* If conv1 is reinitialised, the stored channels, mean and std do not apply. */
    if (stem && reset && name_has_any_prefix(stem->name, reset))
        return true;
    if (!data->channels)
        data->channels = stem && stem->rank == 4 ? stem->shape[1] : weights->info.input.channels;
    take_numbers(&data->mean, &weights->info.mean, data->channels);
    take_numbers(&data->std, &weights->info.std, data->channels);
    /* Training from plain HDF5 weights measures them on the training set. */
    return (data->mean.count && data->std.count) || (reset && !weights->is_safetensors);
}

/* Adds to the message of an earlier failure, so that the user learns of both at once. */
static Status ask_for_preprocessing(Status earlier, const Config *config, const char *path,
                                    Error *error) {
    char *before = format_text("%s%s", earlier ? error->message : "", earlier ? "\n  Also, " : "");
    bool has_size =
        size_is_set(config->data.resize) || size_is_set(config->data.size) || config->model.decoder;
    error_set(
        error,
        "%s%s does not say how its input was normalised; set data.mean and data.std. ImageNet's "
        "are 'data.mean=[0.485,0.456,0.406]' 'data.std=[0.229,0.224,0.225]'%s%s",
        before, path,
        has_size ? "" : ". For photos of mixed sizes, also set data.resize=256 data.size=224",
        weights_are_a_folder(path) ? ""
                                   : ". A model's whole folder from the hub needs none of these");
    free(before);
    return STATUS_BAD_INPUT;
}

static void choose_decoder_norm(Config *config, const Config *stored,
                                const Pretrained *pretrained) {
    NormConfig *norm = &config->norm;
    if (!config->model.decoder || norm->decoder)
        return;
    if (!pretrained->decoder.count || name_has_any_prefix("decoder", &config->model.reset)) {
        config_choose_decoder_norm(config);
        return;
    }
    NormType type =
        unet_recognise_norm(config, stored, tensors_of(pretrained), &pretrained->decoder);
    norm->decoder = 1 + (int)type;
    if (stored && type == NORM_GROUP)
        take_open_keys(config, stored, "norm.groups");
    if (type != norm->type)
        notice("%s: recognised norm.decoder=%s", pretrained->path,
               choice_name(norm_type_names, type).text);
}

/* Gives the tensors the names that the model has for them. */
static void assemble(Pretrained *pretrained, const Config *config) {
    if (config->model.decoder && !pretrained->decoder.count)
        notice("%s fills the encoder; the decoder starts fresh", pretrained->path);
    if (!config->model.decoder && pretrained->decoder.count)
        notice("%s: left out its decoder, as model.decoder is none", pretrained->path);
    if (!config->model.decoder != !pretrained->decoder.count)
        strings_free(&pretrained->weights.info.class_names);
    if (!config->model.decoder)
        return;
    pretrained->head = "segmentation_head.0";
    unet_join(&pretrained->weights.sections[SECTION_PARAMETERS], &pretrained->decoder);
}

Status pretrained_configure(Config *config, Pretrained *pretrained, Use use, Error *error) {
    const char *path = pretrained->path;
    if (pretrained->decoder.count && config_leaves_to_weights(config, "model.decoder"))
        config->model.decoder = DECODER_UNET;
    if (config->model.decoder && !pretrained->decoder.count && use == USE_AS_IS)
        return BAD_INPUT(error,
                         "%s has no decoder with the names of segmentation_models_pytorch's Unet; "
                         "to train one on it, name it in model.init",
                         path);
    Strings reset = unet_encoder_prefixes(&config->model);
    Evidence evidence = {tensors_of(pretrained), use == USE_AS_IS ? NULL : &reset,
                         .is_encoder = config->model.decoder != DECODER_NONE};
    Config stored;
    const Config *known = read_stored_config(&stored, pretrained) ? &stored : NULL;
    report_left_out(pretrained, use);
    recognise(config, known, &evidence);
    Status status = model_check_fit(config, &evidence, path, error);
    if (status == STATUS_OK) {
        /* `import` prints the architecture as its result. */
        notice_keys(path, "recognised", config,
                    use == USE_AS_IS ? "@(model.!(arch)|norm.*)" : "@(model|norm).*");
        warn_about_norm(config, known, pretrained);
    }
    choose_decoder_norm(config, known, pretrained);
    if (use != USE_AS_IS)
        notice_sizes_not_taken(config, known, path);
    config_free(&stored);
    if (status != STATUS_OK && use == USE_TO_PLAN) {
        warning("%s", error->message);
        status = STATUS_OK;
    }
    take_sizes(config, &pretrained->sizes, use);
    bool has_input = take_input(config, pretrained, evidence.reset);
    strings_free(&reset);
    if (!has_input)
        return ask_for_preprocessing(status, config, path, error);
    TRY(status);
    notice_keys(path, "took the folder's", config, "data.@(resize|size)");
    config_settle(config);
    assemble(pretrained, config);
    return STATUS_OK;
}

static void add_statistic(Arrays *tensors, const char *gamma, const char *ending, int channels,
                          double value) {
    char *name = format_text("%.*s%s", (int)(strlen(gamma) - strlen("weight")), gamma, ending);
    if (!arrays_find(tensors, name)) {
        Array array = array_create(name, ELEMENT_F32, 1, &channels);
        for (int c = 0; c < channels; c++)
            array_set(&array, c, value);
        arrays_append(tensors, array);
    }
    free(name);
}

static void add_statistics(Arrays *tensors) {
    for (int i = 0, count = tensors->count; i < count; i++) {
        Array gamma = tensors->items[i]; /* a copy, since appending moves the items */
        if (gamma.rank != 1 || !text_ends_with(gamma.name, ".weight"))
            continue;
        add_statistic(tensors, gamma.name, "running_mean", gamma.shape[0], 0);
        add_statistic(tensors, gamma.name, "running_var", gamma.shape[0], 1);
    }
}

void pretrained_supply_statistics(Pretrained *pretrained) {
    Arrays *tensors = &pretrained->weights.sections[SECTION_PARAMETERS];
    int before = tensors->count;
    bool has_some = weights_have_statistics(tensors);
    add_statistics(tensors);
    if (!has_some) /* or else the decoder may well have another norm */
        add_statistics(&pretrained->decoder);
    if (tensors->count > before)
        notice("%s has no running statistics%s, so they start at mean 0 and variance 1",
               pretrained->path, has_some ? " for some layers" : "");
}

static Array *head_tensor(const Pretrained *pretrained, const char *part) {
    char name[64];
    snprintf(name, sizeof name, "%s.%s", pretrained->head, part);
    return arrays_find(tensors_of(pretrained), name);
}

int pretrained_outputs(const Pretrained *pretrained) {
    const Array *weight = head_tensor(pretrained, "weight");
    return weight && weight->rank >= 2 ? weight->shape[0] : 0;
}

static void put_zeros_before(Array *array) {
    if (!array || array->rank == 0 || array->shape[0] != 1)
        return; /* for loading to refuse */
    array->shape[0] = 2;
    Array doubled = array_create(array->name, array->type, array->rank, array->shape);
    size_t half = array_bytes(&doubled) / 2;
    memcpy((char *)doubled.data + half, array->data, half);
    array_free(array);
    *array = doubled;
}

void pretrained_make_binary(Pretrained *pretrained) {
    notice("%s: its classifier has one output, z, so it becomes two classes with the logits 0 and "
           "z; the probability of class 1 is sigmoid(z)",
           pretrained->path);
    put_zeros_before(head_tensor(pretrained, "weight"));
    put_zeros_before(head_tensor(pretrained, "bias"));
    strings_free(&pretrained->weights.info.class_names);
}

static void fit_classifier(const Model *model, Config *config, Pretrained *pretrained) {
    const Registry *registry = &model->registry;
    const Tensor *needed = registry->tensors[registry->count - 2]; /* the bias comes last */
    const char *head = model_head_name(&config->model);
    if (name_has_any_prefix(needed->name, &config->model.reset))
        return;
    const Array *given = head_tensor(pretrained, "weight");
    bool same_inputs = given && given->rank == needed->rank && given->shape[1] == needed->shape[1];
    if (same_inputs && pretrained_outputs(pretrained) == 1 && model->classes == 2)
        pretrained_make_binary(pretrained);
    if (same_inputs && pretrained_outputs(pretrained) == model->classes)
        return;
    if (same_inputs)
        notice("%s has a classifier for %d classes, and this model has %d, so %s starts fresh",
               pretrained->path, pretrained_outputs(pretrained), model->classes, head);
    else
        notice("%s has no classifier that fits, so %s starts fresh", pretrained->path, head);
    config_reset_classifier(config);
}

Status pretrained_load(Model *model, Config *config, Pretrained *pretrained, Use use,
                       Error *error) {
    Strings fresh = {0};
    if (config->model.decoder && !arrays_find(tensors_of(pretrained), UNET_LANDMARK)) {
        strings_append(&fresh, "decoder");
        strings_append(&fresh, model_head_name(&config->model));
    } else {
        fit_classifier(model, config, pretrained);
    }
    for (int i = 0; i < config->model.reset.count; i++)
        strings_append(&fresh, config->model.reset.items[i]);
    Status status = use == USE_TO_PLAN
                        ? STATUS_OK
                        : state_load(&model->registry, &pretrained->weights, pretrained->path,
                                     &fresh, config->train.seed, error);
    strings_free(&fresh);
    return status;
}
