#include "models/builders.h"

/* Far above any real net, and low enough for a wrong size to be refused before it is allocated. */
static const double MAX_ELEMENTS = 2e9;

static const Architecture ARCHITECTURES[] = {
    {"resnet8", build_resnet, .blocks = {1, 1, 1}},
    {"resnet14", build_resnet, .blocks = {2, 2, 2}},
    {"resnet20", build_resnet, .blocks = {3, 3, 3}},
    {"resnet32", build_resnet, .blocks = {5, 5, 5}},
    {"resnet44", build_resnet, .blocks = {7, 7, 7}},
    {"resnet56", build_resnet, .blocks = {9, 9, 9}},
    {"resnet110", build_resnet, .blocks = {18, 18, 18}},
    {"resnet18", build_resnet, .blocks = {2, 2, 2, 2}},
    {"resnet34", build_resnet, .blocks = {3, 4, 6, 3}},
    {"resnet50", build_resnet, .blocks = {3, 4, 6, 3}, .block = BOTTLENECK},
    {"resnet101", build_resnet, .blocks = {3, 4, 23, 3}, .block = BOTTLENECK},
    {"resnet152", build_resnet, .blocks = {3, 8, 36, 3}, .block = BOTTLENECK},
    {"wide_resnet50_2", build_resnet, {3, 4, 6, 3}, BOTTLENECK, .group_width = 128},
    {"wide_resnet101_2", build_resnet, {3, 4, 23, 3}, BOTTLENECK, .group_width = 128},
    {"resnext50_32x4d", build_resnet, {3, 4, 6, 3}, BOTTLENECK, .groups = 32, .group_width = 4},
    {"resnext101_32x8d", build_resnet, {3, 4, 23, 3}, BOTTLENECK, .groups = 32, .group_width = 8},
    {"resnext101_64x4d", build_resnet, {3, 4, 23, 3}, BOTTLENECK, .groups = 64, .group_width = 4},
    {"resnet18d", build_resnet, {2, 2, 2, 2}, .variant_d = true},
    {"resnet34d", build_resnet, {3, 4, 6, 3}, .variant_d = true},
    {"resnet50d", build_resnet, {3, 4, 6, 3}, BOTTLENECK, .variant_d = true},
    {"mobilenetv3_small_100", build_mobile, .mobile = &MOBILENET_V3_SMALL},
    {"mobilenetv3_large_100", build_mobile, .mobile = &MOBILENET_V3_LARGE},
    {"efficientnet_b0", build_mobile, .mobile = &EFFICIENTNET_B0},
    {"mlp", .build = build_mlp},
};

const char *architecture_names(int index) {
    return index < COUNT_OF(ARCHITECTURES) ? ARCHITECTURES[index].name : NULL;
}

const char *decoder_names(int index) {
    static const char *const NAMES[] = {"none", "unet", NULL};
    return NAMES[index];
}

bool model_is_resnet(const ModelConfig *config) {
    return !config->net && ARCHITECTURES[config->arch].build == build_resnet;
}

bool model_segments(const ModelConfig *config) {
    return config->net ? !blueprint_output(config->net)->is_vector : config->decoder;
}

const char *model_encoder_prefix(const ModelConfig *config) {
    return ARCHITECTURES[config->arch].mobile ? "encoder.model." : "encoder.";
}

const char *model_head_name(const ModelConfig *config) {
    return config->decoder ? "segmentation_head" : model_head_layer(config);
}

const char *model_head_layer(const ModelConfig *config) {
    return config->net                          ? blueprint_head(config->net)->name
           : config->decoder                    ? "segmentation_head.0"
           : ARCHITECTURES[config->arch].mobile ? "classifier"
                                                : "fc";
}

bool model_ends_linearly(const ModelConfig *config) {
    if (!config->net)
        return true;
    const Spec *head = blueprint_head(config->net);
    bool does = head->bias && (head->kind == KIND_LINEAR ||
                               (head->kind == KIND_CONV && !config->standardize_weights));
    for (int i = head->index + 1; i < config->net->count; i++) {
        SpecKind kind = config->net->specs[i]->kind;
        does &= kind == KIND_FLATTEN || kind == KIND_ADAPTIVE_AVG_POOL ||
                kind == KIND_ADAPTIVE_MAX_POOL;
    }
    return does;
}

const Blueprint *model_blueprint(const ModelConfig *config, const NormConfig *norm) {
    if (config->net)
        return config->net;
    Design design = {config, norm, &ARCHITECTURES[config->arch],
                     .prefix = config->decoder ? model_encoder_prefix(config) : ""};
    Spec *images = blueprint_begin(model_title(config), NULL);
    design.architecture->build(images, &design);
    if (config->decoder)
        build_unet_decoder(images, &design);
    return blueprint_finish(images->blueprint);
}

bool model_takes_any_size(const Model *model) {
    const ModelConfig *config = model->config;
    return config->net ? blueprint_takes_any_size(config->net)
                       : ARCHITECTURES[config->arch].build != build_mlp;
}

double model_momentum(const ModelConfig *config, const NormConfig *norm) {
    double least = norm->momentum;
    for (int i = 0; config->net && i < config->net->count; i++)
        if (config->net->specs[i]->kind == KIND_NORM)
            least = fmin(least, norm_settings(norm, config->net->specs[i]).momentum);
    return isnan(least) ? DEFAULT_MOMENTUM : least;
}

size_t model_parameter_count(const Model *model) {
    size_t count = 0;
    for (int i = 0; i < model->registry.count; i++)
        if (model->registry.tensors[i]->role == ROLE_PARAMETER)
            count += model->registry.tensors[i]->size;
    return count;
}

static Status check_prefixes(const Model *model, const char *key, const Strings *prefixes,
                             Error *error) {
    const Registry *registry = &model->registry;
    for (int p = 0; p < prefixes->count; p++) {
        bool matches = false;
        for (int i = 0; i < registry->count; i++)
            matches = matches || name_has_prefix(registry->tensors[i]->name, prefixes->items[p]);
        if (!matches)
            return BAD_INPUT(error,
                             "%s: no tensor's name starts with %s; use whole parts of a name, such "
                             "as %s",
                             key, prefixes->items[p],
                             model->config->decoder ? "encoder or decoder"
                             : model_is_resnet(model->config)
                                 ? "conv1, layer3.0 or fc"
                                 : arena_text("%s or %s", registry->tensors[0]->name,
                                              model_head_name(model->config)));
    }
    return STATUS_OK;
}

static Status check_tensors(const Model *model, Error *error) {
    double parameters = (double)model_parameter_count(model);
    if (parameters > MAX_ELEMENTS)
        return BAD_INPUT(error,
                         "the model's parameters would hold %.3g numbers, "
                         "over the limit of %.0g; lower model.width, model.classes or data.size",
                         parameters, MAX_ELEMENTS);
    Tensor **tensors = model->registry.tensors;
    for (int i = 0; i < model->registry.count; i++) {
        if (tensors[i]->size > MAX_TENSOR_SIZE) /* its checkpoint could not be read */
            return BAD_INPUT(error,
                             "%s would hold %zu numbers, over the limit of %d; lower model.width "
                             "or model.classes",
                             tensors[i]->name, tensors[i]->size, MAX_TENSOR_SIZE);
        /* A norm uses its stored statistics or updates them: it cannot do that for one alone. */
        if (tensors[i]->role == ROLE_VARIANCE && tensors[i]->frozen != tensors[i - 1]->frozen)
            return BAD_INPUT(error, "model.freeze names one of %s and %s; name both, or the layer",
                             tensors[i - 1]->name, tensors[i]->name);
    }
    return STATUS_OK;
}

static Status check_decoder(const ModelConfig *config, Error *error) {
    const Architecture *architecture = &ARCHITECTURES[config->arch];
    if (config->decoder && config->net)
        return BAD_INPUT(error,
                         "model.decoder=unet needs a built-in encoder, and model.net is set; "
                         "write the decoder into the net file, or use model.arch");
    if (config->decoder && stage_count(architecture) != MAX_STAGES && !architecture->mobile)
        return BAD_INPUT(error,
                         "model.decoder=unet needs an encoder with four stages, which %s is not; "
                         "set model.arch=resnet18, or another of ImageNet's nets",
                         architecture->name);
    for (int stage = 0; config->decoder && stage < config->blocks.count; stage++)
        if (config->blocks.values[stage] == 0)
            return BAD_INPUT(error, "model.decoder=unet reads every stage of the encoder; give "
                                    "each at least one block in model.blocks");
    return STATUS_OK;
}

Status model_declare(Model *model, const ModelConfig *config, const NormConfig *norm, Shape input,
                     int classes, Error *error) {
    *model = (Model){config, norm, input, classes, .registry.freeze = config->freeze};
    TRY(check_decoder(config, error));
    const Architecture *architecture = &ARCHITECTURES[config->arch];
    if (!config->net && config->blocks.count && config->blocks.count != stage_count(architecture))
        return BAD_INPUT(error, "model.blocks lists %d stages, but %s has %d; give one number each",
                         config->blocks.count, architecture->name, stage_count(architecture));
    model->blueprint = model_blueprint(config, norm);
    SCOPED(net_free) Net net = {0};
    TRY(model_build(model, &net, &(NetSettings){.mode = NET_TRAIN}, error));
    TRY(check_tensors(model, error));
    registry_lay_out(&model->registry);
    TRY(check_prefixes(model, "model.freeze", &config->freeze, error));
    return check_prefixes(model, "model.reset", &config->reset, error);
}

Status model_sketch(Model *model, const ModelConfig *config, const NormConfig *norm, Error *error) {
    const Shape large_enough = {64, 64, 1}; /* that no layer shrinks it to one pixel */
    *model = (Model){config, .norm = norm};
    if (config->net)
        return check_decoder(config, error);
    size_t mark = arena_mark(); /* recognising weights takes hundreds of sketches */
    Status status = model_declare(model, config, norm, large_enough, 1, error);
    arena_release(mark);
    model->blueprint = NULL;
    return status;
}

Status model_check_frozen_decoder(const Model *model, Error *error) {
    const Registry *registry = &model->registry;
    if (!model->config->decoder || norm_of_decoder(model->norm) != NORM_FROZEN)
        return STATUS_OK;
    for (int i = 0; i < registry->count; i++)
        if (registry->tensors[i]->pretrained &&
            name_has_prefix(registry->tensors[i]->name, "decoder"))
            return STATUS_OK;
    return BAD_INPUT(error,
                     "norm.decoder=frozen keeps pretrained statistics, but the decoder starts "
                     "fresh, so nothing in it would be normalised; leave the key out");
}

char *model_title(const ModelConfig *config) {
    const char *name = config->net ? config->net->name : ARCHITECTURES[config->arch].name;
    return arena_text("%s%s", config->decoder && !config->net ? "a U-Net on " : "", name);
}
