#include "exchange/pretrained.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/values.h"
#include "data/labels/classes.h"
#include "data/labels/initial_classes.h"
#include "exchange/names.h"
#include "exchange/recognise.h"
#include "exchange/state.h"
#include "exchange/unet.h"
#include "io/outputs.h"

#include <string.h>

static const Arrays *tensors_of(const Pretrained *pretrained) {
    return &pretrained->weights.sections[SECTION_PARAMETERS];
}

/* Evens out harmless differences in how the tensors were saved. */
static void tidy(Arrays *tensors) {
    for (Array *array = tensors->items; array < tensors->items + tensors->count; array++)
        if (text_ends_with(array->name, ".num_batches_tracked") && array_size(array) == 1)
            array->rank = 0;
    const Array *weight = arrays_find(tensors, "fc.weight");
    if (weight && weight->rank == 2 && !arrays_find(tensors, "fc.bias")) {
        notice("the classifier has no bias, so it gets one of zeros");
        arrays_append(tensors, array_create("fc.bias", ELEMENT_F32, 1, weight->shape));
    }
}

Status pretrained_read(Pretrained *pretrained, const char *path, Error *error) {
    *pretrained = (Pretrained){.path = path};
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
        TRY(hub_read(path, &weights->info, &pretrained->facts, error));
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

static const char *find_integers(const Arrays *tensors) {
    for (const Array *array = tensors->items; array < tensors->items + tensors->count; array++)
        if (array->type == ELEMENT_I64 && array->rank > 0)
            return array->name;
    return NULL;
}

/* Training makes up for a lost layer, but not for a lost normalisation of the input. */
static bool may_be_in_forward_pass(const char *name, Use use) {
    if (use != USE_AS_IS)
        return strstr(name, "running_") ? key_matches(name, "*@(input|data|bn0.)*")
                                        : key_matches(name, "?(*[._])@(mean|std)");
    return !key_matches(
               name,
               "*@(criteri|loss|metric|acc|class_weight|pos_weight|step|epoch|n_averaged)*") ||
           key_matches(name, "*@(fc|head|classifier)*");
}

/* Why the weights may compute something else here, or NULL. */
static const char *find_doubt(const Pretrained *pretrained, Use use) {
    if (pretrained->weights.fails_checksum)
        return "fails its checksum, so it was edited or damaged; use another copy";
    const char *integers = find_integers(tensors_of(pretrained));
    if (integers || (integers = find_integers(&pretrained->decoder)))
        return arena_text("holds integers in %.200s, as a quantised model does; save it in "
                          "floating point",
                          integers);
    for (int i = 0; i < pretrained->left_out.count; i++)
        if (may_be_in_forward_pass(pretrained->left_out.items[i], use))
            return arena_text("has %.200s, which the model's forward pass may use and Cohort's "
                              "has no place for; if it is not needed, save the weights without it",
                              pretrained->left_out.items[i]);
    return NULL;
}

static Status check_function(const Pretrained *pretrained, Use use, Error *error) {
    const char *doubt = find_doubt(pretrained, use);
    if (doubt && !outputs_are_forced())
        return BAD_INPUT(error, "%s %s, or take it as it is with `cohort import --force`",
                         pretrained->path, doubt);
    if (pretrained->facts.other_head && use == USE_AS_IS)
        return BAD_INPUT(error,
                         "%s, so its outputs are not the scores of one class among several; to "
                         "train a classifier on it, name it in model.init",
                         pretrained->facts.other_head);
    if (pretrained->left_out.count)
        notice("%s: left out %s, which the network does not use", pretrained->path,
               names_summary(&pretrained->left_out));
    return STATUS_OK;
}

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
        take_open_keys(config, stored, "model.*");
    /* How BatchNorm's statistics are gathered is the choice of each run, and not of the weights. */
    if (stored && config_leaves_to_weights(config, "norm.type") &&
        !norm_kind(stored->norm.type)->has_buffers)
        take_open_keys(config, stored, "norm.*");
    model_recognise(config, evidence);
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
    bool has_statistics = weights_have_statistics(tensors_of(pretrained));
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
    if (weights_have_statistics(tensors_of(pretrained)) && !norm_kind(norm->type)->has_buffers)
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
    bool takes_sizes = leaves_both_sizes(config) && config->model.decoder == stored->model.decoder;
    take_open_keys(config, stored, takes_sizes ? "data.*" : "data.!(resize|size)");
}

static Status take_hub_preprocessing(Config *config, const HubFacts *facts, Use use, Error *error) {
    if (config->model.decoder || (use != USE_AS_IS && !leaves_both_sizes(config)))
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
    if (numbers->count || (channels && stored->count > 1 && stored->count != channels))
        return;
    for (int i = 0; i < stored->count; i++)
        numbers_append(numbers, stored->values[i]);
}

/* Returns false if the user has to give data.mean and data.std. */
static bool take_input(Config *config, const Pretrained *pretrained, const Strings *reset) {
    DataConfig *data = &config->data;
    const Checkpoint *weights = &pretrained->weights;
    const Array *stem = model_find_stem(config, tensors_of(pretrained));
    bool is_conv = stem && stem->rank == 4;
    /* If the stem is reinitialised, the stored channels, mean and std do not apply. */
    if (is_conv && reset && name_has_any_prefix(stem->name, reset))
        return true;
    if (!data->channels)
        data->channels = is_conv ? stem->shape[1] : weights->info.input.channels;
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
    bool has_size =
        size_is_set(config->data.resize) || size_is_set(config->data.size) || config->model.decoder;
    return BAD_INPUT(
        error,
        "%s%s does not say how its input was normalised; set data.mean and data.std. ImageNet's "
        "are 'data.mean=[0.485,0.456,0.406]' 'data.std=[0.229,0.224,0.225]'%s%s",
        before, path,
        has_size ? "" : ". For photos of mixed sizes, also set data.resize=256 data.size=224",
        weights_are_a_folder(path) ? ""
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
    NormType type =
        pretrained->facts.decoder_has_instance_norm
            ? NORM_INSTANCE
            : unet_recognise_norm(config, stored, tensors_of(pretrained), &pretrained->decoder);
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
        unet_join(&pretrained->weights.sections[SECTION_PARAMETERS], &pretrained->decoder);
}

static Status configure(Config *config, const Config *stored, Pretrained *pretrained,
                        const Evidence *evidence, Use use, Error *error) {
    const char *path = pretrained->path;
    recognise(config, stored, evidence);
    Status status = model_check_fit(config, evidence, path, error);
    choose_decoder_norm(config, stored, pretrained);
    if (status == STATUS_OK)
        status = take_groups(config, stored, pretrained, error);
    if (status == STATUS_OK)
        status = check_function(pretrained, use, error);
    if (stored)
        take_stored_preprocessing(config, stored);
    else if (status == STATUS_OK)
        status = take_hub_preprocessing(config, &pretrained->facts, use, error);
    if (!take_input(config, pretrained, evidence->reset))
        return ask_for_preprocessing(status, config, path, error);
    TRY(status);
    /* `import` prints the architecture as its result. */
    notice_keys(path, "recognised", config,
                use == USE_AS_IS ? "@(model.!(arch)|norm.*)" : "@(model|norm).*");
    notice_keys(path, "took its", config, "data.*");
    warn_of_another_norm(config, stored, pretrained);
    config_settle(config);
    take_eps(config, stored);
    assemble(pretrained, config);
    return STATUS_OK;
}

Status pretrained_configure(Config *config, Pretrained *pretrained, Use use, Error *error) {
    if (pretrained->decoder.count && config_leaves_to_weights(config, "model.decoder"))
        config->model.decoder = DECODER_UNET;
    if (config->model.decoder && !pretrained->decoder.count && use == USE_AS_IS)
        return BAD_INPUT(error,
                         "%s has no decoder with the names of segmentation_models_pytorch's Unet; "
                         "to train one on it, name it in model.init",
                         pretrained->path);
    Strings reset = unet_encoder_prefixes(&config->model);
    Evidence evidence = {tensors_of(pretrained), use == USE_AS_IS ? NULL : &reset,
                         .is_encoder = config->model.decoder != DECODER_NONE};
    SCOPED(config_free) Config stored = {0};
    const Config *known = read_stored_config(&stored, pretrained) ? &stored : NULL;
    return configure(config, known, pretrained, &evidence, use, error);
}

static void add_statistic(Arrays *tensors, const char *gamma, const char *ending, int channels,
                          double value) {
    const char *name = arena_text("%.*s%s", (int)(strlen(gamma) - strlen("weight")), gamma, ending);
    if (!arrays_find(tensors, name)) {
        Array array = array_create(name, ELEMENT_F32, 1, &channels);
        for (int c = 0; c < channels; c++)
            array_set(&array, c, value);
        arrays_append(tensors, array);
    }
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
    return arrays_find(tensors_of(pretrained), arena_text("%s.%s", pretrained->head, part));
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

bool pretrained_head_is_reset(const Pretrained *pretrained, const Config *config) {
    return name_has_any_prefix(arena_text("%s.weight", pretrained->head), &config->model.reset);
}

void pretrained_compare_classes(Pretrained *pretrained, const Data *data, Release began_with) {
    const CheckpointInfo *info = &pretrained->weights.info;
    KnownClasses known = known_classes(&info->class_names, info->train_fingerprint);
    pretrained->has_other_classes = !legacy(began_with)->takes_only_tensors &&
                                    pretrained_outputs(pretrained) == data->classes &&
                                    initial_classes_differ(data, &known);
}

static void fit_classifier(const Model *model, Config *config, Pretrained *pretrained) {
    const Registry *registry = &model->registry;
    const Tensor *needed = registry->tensors[registry->count - 2]; /* the bias comes last */
    const char *head = model_head_name(&config->model);
    if (pretrained_head_is_reset(pretrained, config))
        return;
    const Array *given = head_tensor(pretrained, "weight");
    bool same_inputs = given && given->rank == needed->rank && given->shape[1] == needed->shape[1];
    const char *other_head = pretrained->facts.other_head;
    bool may_keep = same_inputs && !other_head && !pretrained->has_other_classes;
    if (may_keep && pretrained_outputs(pretrained) == 1 && model->classes == 2)
        pretrained_make_binary(pretrained);
    if (may_keep && pretrained_outputs(pretrained) == model->classes)
        return;
    if (other_head)
        notice("%s, so %s starts fresh", other_head, head);
    else if (pretrained->has_other_classes)
        notice("%s has a classifier for other classes, or perhaps another order of them, so %s "
               "starts fresh",
               pretrained->path, head);
    else if (same_inputs)
        notice("%s has a classifier for %d classes, and this model has %d, so %s starts fresh",
               pretrained->path, pretrained_outputs(pretrained), model->classes, head);
    else
        notice("%s has no classifier that fits, so %s starts fresh", pretrained->path, head);
    config_reset_classifier(config);
}

Status pretrained_load(Model *model, Config *config, Pretrained *pretrained, Use use,
                       Error *error) {
    SCOPED(strings_free) Strings fresh = {0};
    if (config->model.decoder && !arrays_find(tensors_of(pretrained), UNET_LANDMARK)) {
        strings_append(&fresh, "decoder");
        strings_append(&fresh, model_head_name(&config->model));
    } else {
        fit_classifier(model, config, pretrained);
    }
    for (int i = 0; i < config->model.reset.count; i++)
        strings_append(&fresh, config->model.reset.items[i]);
    if (use == USE_TO_PLAN)
        return STATUS_OK;
    return state_load(&model->registry, &pretrained->weights, pretrained->path, &fresh,
                      config->train.seed, error);
}
