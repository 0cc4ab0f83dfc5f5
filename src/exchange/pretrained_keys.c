/* The keys that a config leaves to its weights: the architecture, the norm and the input. */
#include "exchange/pretrained.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/values.h"
#include "exchange/names.h"
#include "exchange/recognise.h"
#include "exchange/state.h"
#include "io/files.h"

static bool is_open(const Pretrained *pretrained, const char *key) {
    return config_leaves_to_weights(pretrained->config, key);
}

static bool takes_only_tensors(const Pretrained *pretrained) {
    return legacy(pretrained->config->began_with)->takes_only_tensors;
}

static bool has_buffers(const Config *config) {
    return norm_kind(config->norm.type)->has_buffers;
}

/* Copies the open keys that match the pattern from the stored config, if there is one. */
static void take_stored(Pretrained *pretrained, const char *pattern) {
    for (int i = 0; pretrained->stored && option_at(i); i++)
        if (key_matches(option_at(i)->key, pattern) && is_open(pretrained, option_at(i)->key))
            value_copy(pretrained->config, pretrained->stored, option_at(i));
}

/* A stored config knows what tensors cannot tell, such as LayerNorm from GroupNorm. */
static Status recognise(Pretrained *pretrained, const Evidence *evidence, Error *error) {
    if (model_fits(pretrained->config, evidence))
        return STATUS_OK;
    if (is_open(pretrained, "model.arch"))
        take_stored(pretrained, "model.!(net)");
    /* How BatchNorm's statistics are gathered is the choice of each run, and not of the weights. */
    if (pretrained->stored && is_open(pretrained, "norm.type") && !has_buffers(pretrained->stored))
        take_stored(pretrained, "norm.*");
    model_recognise(pretrained->config, evidence);
    return model_check_fit(pretrained->config, evidence, pretrained->path, error);
}

/* A net needs no recognising. What it leaves to the config is in the stored one. */
static void follow_net(Pretrained *pretrained) {
    Config *config = pretrained->config, *stored = pretrained->stored;
    const Blueprint *net = config->model.net;
    bool trains = pretrained->use != USE_AS_IS;
    if (!stored) {
        pretrained->has_other_norm =
            trains && !has_buffers(config) && weights_have_statistics(pretrained->tensors);
        return;
    }
    if (stored->model.net) { /* one output stands for two classes, but for one target */
        bool has_one = blueprint_head(stored->model.net)->out_channels == 1;
        pretrained->classes =
            has_one && task_has_targets(config->model.task) ? 1 : stored->model.classes;
    }
    if (is_open(pretrained, "norm.type") && !config->norm.decoder)
        config->norm.decoder = stored->norm.decoder;
    take_stored(pretrained,
                pretrained->facts.is_saved || !has_buffers(stored) ? "norm.*" : "norm.groups");
    pretrained->has_other_norm = trains && (config->norm.type != stored->norm.type ||
                                            config->norm.decoder != stored->norm.decoder);
    for (int i = 1; net == stored->model.net && stored->norm.eps && i < net->count; i++)
        if (net->specs[i]->kind == KIND_NORM)
            net->specs[i]->eps = stored->norm.eps;
}

static bool file_has_decoder(const Pretrained *pretrained) {
    const ModelConfig *model = &pretrained->config->model;
    return model->decoder && pretrained->decoder.count &&
           !name_has_any_prefix("decoder", &model->reset);
}

/* Of the norms that have the same tensors, the first. */
static NormType norm_by_tensors(bool has_gamma, const NormKind *kind) {
    return !has_gamma          ? NORM_NONE
           : kind->has_buffers ? NORM_BATCH
           : kind->has_tau     ? NORM_FRN
           : kind->lacks_beta  ? NORM_RMS
                               : NORM_GROUP;
}

static NormType recognise_decoder_norm(const Pretrained *pretrained) {
    if (pretrained->facts.decoder_has_instance_norm)
        return NORM_INSTANCE;
    const Arrays *decoder = &pretrained->decoder;
    NormKind seen = {.has_buffers = weights_have_statistics(decoder),
                     .lacks_beta = !arrays_find(decoder, FIRST_DECODER_UNIT "1.bias"),
                     .has_tau = arrays_find(decoder, FIRST_DECODER_UNIT "1.tau")};
    NormType found = norm_by_tensors(arrays_find(decoder, FIRST_DECODER_UNIT "1.weight"), &seen);
    NormType wanted = pretrained->config->norm.type;
    bool fits = norm_by_tensors(wanted != NORM_NONE, norm_kind(wanted)) == found;
    if (seen.has_buffers) /* BatchNorm's weights can start any other norm */
        return fits || weights_have_statistics(pretrained->tensors) ? wanted : found;
    if (pretrained->stored && (!fits || is_open(pretrained, "norm.type")))
        return norm_of_decoder(&pretrained->stored->norm);
    return fits ? wanted : found;
}

static void choose_decoder_norm(Pretrained *pretrained) {
    NormConfig *norm = &pretrained->config->norm;
    if (!norm->decoder && file_has_decoder(pretrained)) {
        NormType type = recognise_decoder_norm(pretrained);
        norm->decoder = 1 + (int)type;
        if (type != norm->type)
            notice("%s: recognised norm.decoder=%s", pretrained->path,
                   choice_name(norm_type_names, type).text);
    }
    config_choose_decoder_norm(pretrained->config);
}

/* GroupNorm of any groups, LayerNorm, InstanceNorm and a BatchNorm that has lost its buffers all
 * have the same tensors. */
static Status take_groups(Pretrained *pretrained, Error *error) {
    NormConfig *norm = &pretrained->config->norm;
    const HubFacts *facts = &pretrained->facts;
    bool has_statistics = weights_have_statistics(pretrained->tensors);
    bool decoder_has_statistics = weights_have_statistics(&pretrained->decoder);
    if ((facts->groups && has_statistics) ||
        (facts->decoder_has_instance_norm && decoder_has_statistics))
        return BAD_INPUT(error,
                         "%s: config.json names a norm without running statistics, but the "
                         "weights have them; download the model again",
                         pretrained->path);
    if (!is_open(pretrained, "norm.groups") || !norm_is_used(norm, NORM_GROUP) ||
        takes_only_tensors(pretrained))
        return STATUS_OK;
    norm->groups = pretrained->stored ? pretrained->stored->norm.groups : facts->groups;
    bool in_encoder = norm->type == NORM_GROUP && !has_statistics;
    bool in_decoder = file_has_decoder(pretrained) && !decoder_has_statistics &&
                      norm_of_decoder(norm) == NORM_GROUP;
    if (pretrained->stored || facts->groups || !(in_encoder || in_decoder))
        return STATUS_OK;
    pretrained->leaves_norm_open = true;
    const char *key = in_encoder ? "norm.type" : "norm.decoder";
    return BAD_INPUT(error,
                     "%s has no running statistics%s, so it cannot tell which norm it had, or how "
                     "many groups; set %s=group with norm.groups=N, or %s=instance or layer.%s",
                     pretrained->path, in_encoder ? "" : " in its decoder", key, key,
                     in_encoder ? " For BatchNorm, save the whole state_dict(), or measure them "
                                  "by `cohort recalibrate` with norm.type=batch"
                                : "");
}

/* A head for tags or numbers hands on its task, unless the data is a folder, which has classes. */
static void take_task(Pretrained *pretrained) {
    Config *config = pretrained->config;
    HubFacts *facts = &pretrained->facts;
    if (pretrained->stored)
        facts->task = pretrained->stored->model.task;
    if (!task_has_targets(facts->task))
        return;
    bool has_classes =
        pretrained->use != USE_AS_IS && config->data.train && path_is_folder(config->data.train);
    const char *task = arena_text("model.task=%s", choice_name(task_names, facts->task - 1).text);
    if (!config->model.task && !model_segments(&config->model) && !has_classes &&
        !takes_only_tensors(pretrained)) {
        config->model.task = facts->task;
        notice("%s: took its %s", pretrained->path, task);
    }
    if (config->model.task != facts->task)
        facts->other_head = arena_text("%s was trained with %s", pretrained->path, task);
}

static Status take_network(Pretrained *pretrained, const Evidence *evidence, Error *error) {
    take_stored(pretrained, "model.standardize_weights");
    if (pretrained->config->model.net) {
        follow_net(pretrained);
    } else {
        TRY(recognise(pretrained, evidence, error));
        choose_decoder_norm(pretrained);
        TRY(take_groups(pretrained, error));
    }
    take_task(pretrained);
    return pretrained_check_function(pretrained, error);
}

/* A size that the user has chosen for training replaces both. */
static bool leaves_both_sizes(const Pretrained *pretrained) {
    return is_open(pretrained, "data.resize") && is_open(pretrained, "data.size");
}

static Status take_hub_preprocessing(Pretrained *pretrained, Error *error) {
    DataConfig *data = &pretrained->config->data;
    const HubFacts *facts = &pretrained->facts;
    bool trains = pretrained->use != USE_AS_IS;
    if (model_segments(&pretrained->config->model) || (trains && !leaves_both_sizes(pretrained)))
        return STATUS_OK;
    if (facts->other_sizes && is_open(pretrained, "data.resize"))
        return BAD_INPUT(error,
                         "%s, so Cohort cannot frame images as its own library does; say how with "
                         "data.resize and data.size",
                         facts->other_sizes);
    if (is_open(pretrained, "data.resize"))
        data->resize = facts->resize;
    if (is_open(pretrained, "data.size"))
        data->size = facts->size;
    if (!trains && is_open(pretrained, "data.crop_rounding"))
        data->crop_rounding = facts->crop_rounding;
    if (trains ||
        !is_open(pretrained, "data.interpolation")) /* training soon makes up for a filter */
        return STATUS_OK;
    if (facts->other_filter && size_is_set(data->resize))
        return BAD_INPUT(error,
                         "%s, a filter that Cohort does not have; choose another with "
                         "data.interpolation, which changes the logits a little",
                         facts->other_filter);
    data->interpolation = facts->interpolation;
    return STATUS_OK;
}

static void take_numbers(Numbers *numbers, const Numbers *stored, int channels) {
    if (numbers->count || (channels > 1 && stored->count > 1 && stored->count != channels))
        return;
    double sum = 0;
    for (int i = 0; i < stored->count; i++) {
        sum += stored->values[i];
        if (channels != 1 || i + 1 == stored->count) /* a grey image gets their average */
            numbers_append(numbers, channels == 1 ? sum / stored->count : stored->values[i]);
    }
}

/* Returns false if the user has to give data.mean and data.std. */
static bool take_input(Pretrained *pretrained, const Strings *reset) {
    DataConfig *data = &pretrained->config->data;
    const Checkpoint *weights = &pretrained->weights;
    const Array *stem = pretrained_stem(pretrained);
    bool is_conv = stem && stem->rank == 4, may_adapt = is_conv && reset;
    /* If the stem is reinitialised, the stored channels, mean and std do not apply. */
    if (may_adapt && name_has_any_prefix(stem->name, reset))
        return true;
    int own = is_conv ? stem->shape[1] : weights->info.input.channels;
    pretrained->takes_more_bands =
        may_adapt && own == 3 && !data->channels && !data->mean.count && !data->std.count;
    if (!data->channels)
        data->channels = is_conv && data->mean.count > max_int(own, 3) ? data->mean.count : own;
    if (may_adapt && data->channels > 1 && data->channels != own)
        return true; /* other bands have other values, which training measures */
    take_numbers(&data->mean, &weights->info.mean, data->channels);
    take_numbers(&data->std, &weights->info.std, data->channels);
    /* Training from plain HDF5 weights measures them on the training set. */
    return (data->mean.count && data->std.count) || (reset && !weights->is_safetensors);
}

/* Adds to the message of an earlier failure, so that the user learns of both at once. */
static Status ask_for_preprocessing(Status earlier, const Config *config, const char *path,
                                    Error *error) {
    bool has_size = size_is_set(config->data.resize) || size_is_set(config->data.size) ||
                    model_segments(&config->model);
    return BAD_INPUT(
        error,
        "%s%s does not say how its input was normalised; set data.mean and data.std. ImageNet's "
        "are 'data.mean=[0.485,0.456,0.406]' 'data.std=[0.229,0.224,0.225]'%s%s",
        earlier ? arena_text("%s\n  Also, ", error->message) : "", path,
        has_size ? "" : ". For photos of mixed sizes, also set data.resize=256 data.size=224",
        config->model.net      ? ". cohort.save stores them if it is given mean= and std="
        : path_is_folder(path) ? ""
                               : ". A model's whole folder from the hub needs none of these");
}

/* Training makes up for another padding and eps, but a model that is used as it is cannot. */
static Status check_twins(const Pretrained *pretrained, Error *error) {
    const ModelConfig *model = &pretrained->config->model;
    if (pretrained->stored || model->net || pretrained->facts.names_architecture ||
        !is_open(pretrained, "model.arch") || model_is_resnet(model) ||
        !model_takes_any_size(&(Model){.config = model}))
        return STATUS_OK;
    ChoiceName name = choice_name(architecture_names, model->arch);
    error_set(error,
              "%s looks like timm's %s, but its tf_ variant has the same tensors and computes "
              "something else; confirm it with model.arch=%s, or use cohort.save",
              pretrained->path, name.text, name.text);
    if (pretrained->use != USE_AS_IS)
        warning("%s", error->message);
    return pretrained->use == USE_AS_IS ? STATUS_BAD_INPUT : STATUS_OK;
}

/* Says what was taken, and what the user's own keys lose. */
static void tell(const Pretrained *pretrained) {
    const Config *config = pretrained->config, *stored = pretrained->stored;
    const NormConfig *norm = &config->norm;
    const Blueprint *net = config->model.net;
    const char *path = pretrained->path, *keys;
    /* `import` prints the architecture as its result. */
    const char *pattern =
        pretrained->use == USE_AS_IS ? "@(model.!(arch)|norm.*)" : "@(model|norm).*";
    if (*(keys = keys_text(config, pattern, true)))
        notice("%s: %s%s", path, net ? "took its" : "recognised", keys);
    if (*(keys = keys_text(config, "data.*", true)))
        notice("%s: took its%s", path, keys);

    bool had_statistics =
        net && stored ? has_buffers(stored) : weights_have_statistics(pretrained->tensors);
    bool has_norms = !net || blueprint_has_norm(net, NULL);
    if (has_norms && had_statistics && !has_buffers(config))
        warning(
            "%s was trained with BatchNorm, and norm.type=%s keeps no statistics, so its running "
            "means and variances are left out and the pretrained function is lost: the net has "
            "to learn again what its features mean. norm.type=frozen or sync keeps it",
            path, choice_name(norm_type_names, norm->type).text);
    else if (has_norms && stored && !has_buffers(stored) &&
             (norm->type != stored->norm.type ||
              (norm->type == NORM_GROUP && norm->groups != stored->norm.groups)))
        warning("%s was trained with another norm.type or norm.groups, so the pretrained function "
                "is lost; leave those keys out to keep it",
                path);
    if (config->model.decoder && !pretrained->decoder.count)
        notice("%s fills the encoder; the decoder starts fresh", path);
    if (!config->model.decoder && pretrained->decoder.count)
        notice("%s: left out its decoder, as model.decoder is none", path);
}

Status pretrained_configure(Config *config, Pretrained *pretrained, Use use, Error *error) {
    const Config *stored = pretrained->stored;
    ModelConfig *model = &config->model;
    pretrained->config = config;
    pretrained->use = use;
    if (stored && is_open(pretrained, "model.arch") && is_open(pretrained, "model.net"))
        model->net = stored->model.net;
    if (model->net) /* which has no decoder to add */
        TRY(model_sketch(&(Model){0}, model, &config->norm, error));
    TRY(pretrained_name_tensors(pretrained, model->net, error));
    bool has_decoder = pretrained->decoder.count;
    if (has_decoder && is_open(pretrained, "model.decoder"))
        model->decoder = DECODER_UNET;
    if (model->decoder && !has_decoder && use == USE_AS_IS)
        return BAD_INPUT(error,
                         "%s has no decoder with the names of segmentation_models_pytorch's Unet; "
                         "to train one on it, name it in model.init",
                         pretrained->path);

    Strings reset = names_of_encoder(&model->reset);
    Evidence evidence = {pretrained->tensors, use == USE_AS_IS ? NULL : &reset, model->decoder};
    Status status = take_network(pretrained, &evidence, error);
    if (stored && !takes_only_tensors(pretrained)) {
        /* A classifier's sizes frame an image, and a U-Net's take crops from it. */
        bool takes_sizes = leaves_both_sizes(pretrained) &&
                           model_segments(model) == model_segments(&stored->model);
        take_stored(pretrained, takes_sizes ? "data.*" : "data.!(resize|size)");
    } else if (!stored && status == STATUS_OK) {
        status = take_hub_preprocessing(pretrained, error);
    }
    if (!take_input(pretrained, evidence.reset))
        return ask_for_preprocessing(status, config, pretrained->path, error);
    TRY(status);
    TRY(check_twins(pretrained, error));
    tell(pretrained);

    config_settle(config); /* which gives the norm its usual eps */
    if (stored && !takes_only_tensors(pretrained) && config_is_derived(config, "norm.eps") &&
        norm_default_eps(stored->norm.type) == config->norm.eps)
        config->norm.eps = stored->norm.eps;
    if (has_decoder != (model->decoder != DECODER_NONE))
        strings_free(&pretrained->weights.info.class_names);
    if (model->decoder)
        names_join_unet(pretrained->tensors, &pretrained->decoder, model);
    return STATUS_OK;
}
