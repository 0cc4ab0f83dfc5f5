/* The keys that a config leaves to its weights: the architecture, the norm and the input. */
#include "exchange/pretrained.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/values.h"
#include "exchange/recognise.h"
#include "exchange/state.h"
#include "exchange/stem.h"
#include "exchange/unet.h"
#include "io/files.h"

/* The config that a file from Cohort carries. Returns false for any other file. */
static bool read_stored_config(Config *stored, const Pretrained *pretrained) {
    Error unused; /* the tensors can still speak for themselves */
    const char *text = pretrained->weights.info.config;
    return text && config_parse_trained(stored, text, pretrained->path, NULL, &unused) == STATUS_OK;
}

static void take_open_keys(Config *config, const Config *stored, const char *pattern) {
    for (int i = 0; option_at(i); i++)
        if (key_matches(option_at(i)->key, pattern) &&
            config_leaves_to_weights(config, option_at(i)->key))
            value_copy(config, stored, option_at(i));
}

/* `stored`, which may be NULL, knows what tensors cannot tell, such as LayerNorm from GroupNorm. */
static void recognise(Config *config, const Config *stored, const Evidence *evidence) {
    if (stored)
        take_open_keys(config, stored, "model.standardize_weights");
    if (model_fits(config, evidence))
        return;
    if (stored && config_leaves_to_weights(config, "model.arch"))
        take_open_keys(config, stored, "model.!(net)");
    /* How BatchNorm's statistics are gathered is the choice of each run, and not of the weights. */
    if (stored && config_leaves_to_weights(config, "norm.type") &&
        !norm_kind(stored->norm.type)->has_buffers)
        take_open_keys(config, stored, "norm.*");
    model_recognise(config, evidence);
}

/* A net needs no recognising. What it leaves to the config is in `stored`, which may be NULL. */
static void follow_net(Config *config, const Config *stored, Pretrained *pretrained, Use use) {
    const Blueprint *net = config->model.net;
    pretrained->head_is_transposed = blueprint_head(net)->kind == KIND_CONV_TRANSPOSE;
    if (stored && stored->model.net) /* one output stands for two classes, but for one target */
        pretrained->classes = task_has_targets(config->model.task) &&
                                      blueprint_head(stored->model.net)->out_channels == 1
                                  ? 1
                                  : stored->model.classes;
    if (!stored) {
        pretrained->has_other_norm = use != USE_AS_IS &&
                                     !norm_kind(config->norm.type)->has_buffers &&
                                     weights_have_statistics(pretrained_tensors(pretrained));
        return;
    }
    if (config_leaves_to_weights(config, "norm.type") && !config->norm.decoder)
        config->norm.decoder = stored->norm.decoder;
    bool takes_type = pretrained->facts.is_saved || !norm_kind(stored->norm.type)->has_buffers;
    take_open_keys(config, stored, takes_type ? "norm.*" : "norm.groups");
    take_open_keys(config, stored, "model.standardize_weights");
    pretrained->has_other_norm = use != USE_AS_IS && (config->norm.type != stored->norm.type ||
                                                      config->norm.decoder != stored->norm.decoder);
    for (int i = 1; net == pretrained->net && stored->norm.eps && i < net->count; i++)
        if (net->specs[i]->kind == KIND_NORM)
            net->specs[i]->eps = stored->norm.eps;
}

static bool file_has_decoder(const Config *config, const Pretrained *pretrained) {
    return config->model.decoder && pretrained->decoder.count &&
           !name_has_any_prefix("decoder", &config->model.reset);
}

/* GroupNorm of any groups, LayerNorm, InstanceNorm and a BatchNorm that has lost its buffers all
 * have the same tensors. */
static Status take_groups(Config *config, const Config *stored, Pretrained *pretrained,
                          Error *error) {
    NormConfig *norm = &config->norm;
    const HubFacts *facts = &pretrained->facts;
    bool has_statistics = weights_have_statistics(pretrained_tensors(pretrained));
    bool decoder_has_statistics = weights_have_statistics(&pretrained->decoder);
    if ((facts->groups && has_statistics) ||
        (facts->decoder_has_instance_norm && decoder_has_statistics))
        return BAD_INPUT(error,
                         "%s: config.json names a norm without running statistics, but the "
                         "weights have them; download the model again",
                         pretrained->path);
    if (!config_leaves_to_weights(config, "norm.groups") || !norm_is_used(norm, NORM_GROUP) ||
        legacy(config->began_with)->takes_only_tensors)
        return STATUS_OK;
    norm->groups = stored ? stored->norm.groups : facts->groups;
    bool in_encoder = norm->type == NORM_GROUP && !has_statistics;
    bool in_decoder = file_has_decoder(config, pretrained) && !decoder_has_statistics &&
                      norm_of_decoder(norm) == NORM_GROUP;
    if (stored || facts->groups || !(in_encoder || in_decoder))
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

/* Only the user's own keys make a norm differ from that of the weights. */
static void warn_of_another_norm(const Config *config, const Config *stored,
                                 const Pretrained *pretrained) {
    const NormConfig *norm = &config->norm;
    bool had_statistics = config->model.net && stored
                              ? norm_kind(stored->norm.type)->has_buffers
                              : weights_have_statistics(pretrained_tensors(pretrained));
    if (config->model.net && !blueprint_has_norm(config->model.net, NULL))
        return;
    if (had_statistics && !norm_kind(norm->type)->has_buffers)
        warning(
            "%s was trained with BatchNorm, and norm.type=%s keeps no statistics, so its running "
            "means and variances are left out and the pretrained function is lost: the net has "
            "to learn again what its features mean. norm.type=frozen or sync keeps it",
            pretrained->path, choice_name(norm_type_names, norm->type).text);
    else if (stored && !norm_kind(stored->norm.type)->has_buffers &&
             (norm->type != stored->norm.type ||
              (norm->type == NORM_GROUP && norm->groups != stored->norm.groups)))
        warning("%s was trained with another norm.type or norm.groups, so the pretrained function "
                "is lost; leave those keys out to keep it",
                pretrained->path);
}

/* Training makes up for another padding and eps, but a model that is used as it is cannot. */
static Status check_twins(const Config *config, const Config *stored, const Pretrained *pretrained,
                          Use use, Error *error) {
    if (stored || config->model.net || pretrained->facts.names_architecture ||
        !config_leaves_to_weights(config, "model.arch") || model_is_resnet(&config->model) ||
        !model_takes_any_size(&(Model){.config = &config->model}))
        return STATUS_OK;
    ChoiceName name = choice_name(architecture_names, config->model.arch);
    error_set(error,
              "%s looks like timm's %s, but its tf_ variant has the same tensors and computes "
              "something else; confirm it with model.arch=%s, or use cohort.save",
              pretrained->path, name.text, name.text);
    if (use != USE_AS_IS)
        warning("%s", error->message);
    return use == USE_AS_IS ? STATUS_BAD_INPUT : STATUS_OK;
}

/* After config_settle, which gives the norm its usual eps. */
static void take_eps(Config *config, const Config *stored) {
    if (stored && !legacy(config->began_with)->takes_only_tensors &&
        config_origin(config, "norm.eps") == ORIGIN_DERIVED &&
        norm_default_eps(stored->norm.type) == config->norm.eps)
        config->norm.eps = stored->norm.eps;
}

static void notice_keys(const char *path, const char *what, const Config *config,
                        const char *pattern) {
    const char *keys = keys_text(config, pattern, true);
    if (*keys)
        notice("%s: %s%s", path, what, keys);
}

/* A size that the user has chosen for training replaces both. */
static bool leaves_both_sizes(const Config *config) {
    return config_leaves_to_weights(config, "data.resize") &&
           config_leaves_to_weights(config, "data.size");
}

static void take_stored_preprocessing(Config *config, const Config *stored) {
    if (legacy(config->began_with)->takes_only_tensors)
        return;
    /* A classifier's sizes frame an image, and a U-Net's take crops from it. */
    bool takes_sizes = leaves_both_sizes(config) &&
                       model_segments(&config->model) == model_segments(&stored->model);
    take_open_keys(config, stored, takes_sizes ? "data.*" : "data.!(resize|size)");
}

static Status take_hub_preprocessing(Config *config, const HubFacts *facts, Use use, Error *error) {
    if (model_segments(&config->model) || (use != USE_AS_IS && !leaves_both_sizes(config)))
        return STATUS_OK;
    if (facts->other_sizes && config_leaves_to_weights(config, "data.resize"))
        return BAD_INPUT(error,
                         "%s, so Cohort cannot frame images as its own library does; say how with "
                         "data.resize and data.size",
                         facts->other_sizes);
    if (config_leaves_to_weights(config, "data.resize"))
        config->data.resize = facts->resize;
    if (config_leaves_to_weights(config, "data.size"))
        config->data.size = facts->size;
    if (use != USE_AS_IS) /* training soon makes up for a filter */
        return STATUS_OK;
    if (config_leaves_to_weights(config, "data.crop_rounding"))
        config->data.crop_rounding = facts->crop_rounding;
    if (!config_leaves_to_weights(config, "data.interpolation"))
        return STATUS_OK;
    if (facts->other_filter && size_is_set(config->data.resize))
        return BAD_INPUT(error,
                         "%s, a filter that Cohort does not have; choose another with "
                         "data.interpolation, which changes the logits a little",
                         facts->other_filter);
    config->data.interpolation = facts->interpolation;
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
static bool take_input(Config *config, Pretrained *pretrained, const Strings *reset) {
    DataConfig *data = &config->data;
    const Checkpoint *weights = &pretrained->weights;
    const Array *stem = config->model.net
                            ? stem_find(config->model.net, pretrained_tensors(pretrained))
                            : model_find_stem(config, pretrained_tensors(pretrained));
    bool is_conv = stem && stem->rank == 4;
    /* If the stem is reinitialised, the stored channels, mean and std do not apply. */
    if (is_conv && reset && name_has_any_prefix(stem->name, reset))
        return true;
    int own = is_conv ? stem->shape[1] : weights->info.input.channels;
    pretrained->takes_more_bands =
        is_conv && own == 3 && !data->channels && !data->mean.count && !data->std.count && reset;
    if (!data->channels)
        data->channels = is_conv && data->mean.count > max_int(own, 3) ? data->mean.count : own;
    if (is_conv && reset && data->channels > 1 && data->channels != own)
        return true; /* other bands have other values, which training measures */
    take_numbers(&data->mean, &weights->info.mean, data->channels);
    take_numbers(&data->std, &weights->info.std, data->channels);
    /* Training from plain HDF5 weights measures them on the training set. */
    return (data->mean.count && data->std.count) || (reset && !weights->is_safetensors);
}

/* Adds to the message of an earlier failure, so that the user learns of both at once. */
static Status ask_for_preprocessing(Status earlier, const Config *config, const char *path,
                                    Error *error) {
    const char *before =
        arena_text("%s%s", earlier ? error->message : "", earlier ? "\n  Also, " : "");
    bool has_size = size_is_set(config->data.resize) || size_is_set(config->data.size) ||
                    model_segments(&config->model);
    return BAD_INPUT(
        error,
        "%s%s does not say how its input was normalised; set data.mean and data.std. ImageNet's "
        "are 'data.mean=[0.485,0.456,0.406]' 'data.std=[0.229,0.224,0.225]'%s%s",
        before, path,
        has_size ? "" : ". For photos of mixed sizes, also set data.resize=256 data.size=224",
        config->model.net      ? ". cohort.save stores them if it is given mean= and std="
        : path_is_folder(path) ? ""
                               : ". A model's whole folder from the hub needs none of these");
}

static void choose_decoder_norm(Config *config, const Config *stored,
                                const Pretrained *pretrained) {
    NormConfig *norm = &config->norm;
    if (!config->model.decoder || norm->decoder)
        return;
    if (!file_has_decoder(config, pretrained)) {
        config_choose_decoder_norm(config);
        return;
    }
    NormType type = pretrained->facts.decoder_has_instance_norm
                        ? NORM_INSTANCE
                        : unet_recognise_norm(config, stored, pretrained_tensors(pretrained),
                                              &pretrained->decoder);
    norm->decoder = 1 + (int)type;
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
    pretrained->head = model_head_layer(&config->model);
    if (config->model.decoder)
        unet_join(&pretrained->weights.sections[SECTION_PARAMETERS], &pretrained->decoder,
                  &config->model);
}

static Numbers in_arena(Numbers numbers) {
    return numbers.count ? numbers_in_arena(numbers.values, numbers.count) : (Numbers){0};
}

/* A head for tags or numbers hands on its task, unless the data is a folder, which has classes. */
static void take_task(Config *config, const Config *stored, Pretrained *pretrained, Use use) {
    HubFacts *facts = &pretrained->facts;
    if (stored) {
        facts->task = stored->model.task;
        pretrained->target_mean = in_arena(stored->data.target_mean);
        pretrained->target_std = in_arena(stored->data.target_std);
    }
    if (!task_has_targets(facts->task))
        return;
    bool has_classes = use != USE_AS_IS && config->data.train && path_is_folder(config->data.train);
    const char *task = arena_text("model.task=%s", choice_name(task_names, facts->task - 1).text);
    if (!config->model.task && !model_segments(&config->model) && !has_classes &&
        !legacy(config->began_with)->takes_only_tensors) {
        config->model.task = facts->task;
        notice("%s: took its %s", pretrained->path, task);
    }
    if (config->model.task != facts->task)
        facts->other_head = arena_text("%s was trained with %s", pretrained->path, task);
}

static Status configure(Config *config, const Config *stored, Pretrained *pretrained,
                        const Evidence *evidence, Use use, Error *error) {
    const char *path = pretrained->path;
    const Blueprint *net = config->model.net;
    if (net)
        follow_net(config, stored, pretrained, use);
    else
        recognise(config, stored, evidence);
    Status status = net ? STATUS_OK : model_check_fit(config, evidence, path, error);
    choose_decoder_norm(config, stored, pretrained);
    take_task(config, stored, pretrained, use);
    if (status == STATUS_OK && !net)
        status = take_groups(config, stored, pretrained, error);
    if (status == STATUS_OK)
        status = pretrained_check_function(pretrained, net, use, error);
    if (stored)
        take_stored_preprocessing(config, stored);
    else if (status == STATUS_OK)
        status = take_hub_preprocessing(config, &pretrained->facts, use, error);
    if (!take_input(config, pretrained, evidence->reset))
        return ask_for_preprocessing(status, config, path, error);
    TRY(status);
    TRY(check_twins(config, stored, pretrained, use, error));
    /* `import` prints the architecture as its result. */
    notice_keys(path, net ? "took its" : "recognised", config,
                use == USE_AS_IS ? "@(model.!(arch)|norm.*)" : "@(model|norm).*");
    notice_keys(path, "took its", config, "data.*");
    warn_of_another_norm(config, stored, pretrained);
    config_settle(config);
    take_eps(config, stored);
    assemble(pretrained, config);
    return STATUS_OK;
}

Status pretrained_configure(Config *config, Pretrained *pretrained, Use use, Error *error) {
    SCOPED(config_free) Config stored = {0};
    const Config *known = read_stored_config(&stored, pretrained) ? &stored : NULL;
    if (known && config_leaves_to_weights(config, "model.arch") &&
        config_leaves_to_weights(config, "model.net"))
        pretrained->net = config->model.net = stored.model.net;
    if (config->model.net) /* which has no decoder to add */
        TRY(model_sketch(&(Model){0}, &config->model, &config->norm, error));
    TRY(pretrained_name_tensors(pretrained, config->model.net, error));
    if (pretrained->decoder.count && config_leaves_to_weights(config, "model.decoder"))
        config->model.decoder = DECODER_UNET;
    if (config->model.decoder && !pretrained->decoder.count && use == USE_AS_IS)
        return BAD_INPUT(error,
                         "%s has no decoder with the names of segmentation_models_pytorch's Unet; "
                         "to train one on it, name it in model.init",
                         pretrained->path);
    Strings reset = unet_encoder_prefixes(&config->model);
    Evidence evidence = {pretrained_tensors(pretrained), use == USE_AS_IS ? NULL : &reset,
                         .is_encoder = config->model.decoder != DECODER_NONE};
    return configure(config, known, pretrained, &evidence, use, error);
}
