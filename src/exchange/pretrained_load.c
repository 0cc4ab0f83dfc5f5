/* Loading the weights into a model: the stem is adapted, and the classifier kept if it fits. */
#include "exchange/pretrained.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "data/labels/classes.h"
#include "exchange/fold.h"
#include "exchange/names.h"
#include "exchange/recognise.h"
#include "exchange/state.h"

#include <string.h>

/* The weight of a convolution that reads the image, or NULL for any other layer. */
static Array *stem_weight(const Spec *spec, const Arrays *tensors) {
    if (spec->kind != KIND_CONV || spec->groups != 1)
        return NULL;
    const Spec *source = spec->inputs[0];
    while (source->kind >= KIND_NORMALIZE && source->kind <= KIND_PAD) /* which keep the channels */
        source = source->inputs[0];
    Array *weight = arrays_find(tensors, arena_text("%s.weight", spec->name));
    return !source->index && weight && weight->rank == 4 && array_size(weight) ? weight : NULL;
}

const Array *pretrained_stem(const Pretrained *pretrained) {
    const Blueprint *net = pretrained->config->model.net;
    const Array *weight = net ? NULL : model_find_stem(pretrained->config, pretrained->tensors);
    for (int i = 1; net && i < net->count && !weight; i++)
        weight = stem_weight(net->specs[i], pretrained->tensors);
    return weight;
}

/* As timm's adapt_input_conv: one channel gets the sum of the filters. More get them in turn,
 * scaled to keep the sum's size. */
static void adapt_stem(Array *weight, int channels, const char *path) {
    notice("%s: adapted %s from %d channel%s to %d, by %s its filters", path, weight->name,
           weight->shape[1], plural(weight->shape[1]), channels,
           channels == 1 ? "summing" : "repeating and scaling");
    SCOPED(array_free) Array old = *weight;
    size_t had = old.shape[1], taps = (size_t)old.shape[2] * old.shape[3];
    weight->shape[1] = channels;
    *weight = array_create(old.name, ELEMENT_F64, 4, weight->shape);
    for (size_t i = 0; i < array_size(weight); i++) {
        size_t first = i / taps / channels * had * taps + i % taps;
        double sum = 0;
        for (size_t c = 0; c < had; c++)
            if (channels == 1 || c == i / taps % channels % had)
                sum += array_get(&old, first + c * taps);
        array_set(weight, i, channels == 1 ? sum : sum * had / channels);
    }
}

/* Adds to `fresh` what the net's norms have and the file need not, and the reverse. */
static void excuse_norms(Strings *fresh, const Model *model, const Pretrained *pretrained) {
    const Arrays *tensors = pretrained->tensors;
    bool may_start = pretrained->has_other_norm && !norm_is_used(model->norm, NORM_FROZEN);
    for (int i = 0; i < model->registry.count; i++) {
        const Tensor *tensor = model->registry.tensors[i];
        if (!arrays_find(tensors, tensor->name) &&
            (tensor->role == ROLE_COUNTER ||
             (may_start && name_is_of_norm(tensor->name, model->blueprint))))
            strings_append(fresh, tensor->name);
    }
    for (int i = 0; pretrained->has_other_norm && i < tensors->count; i++)
        if (name_is_of_norm(tensors->items[i].name, model->blueprint) &&
            !registry_find(&model->registry, tensors->items[i].name))
            strings_append(fresh, tensors->items[i].name);
}

/* `fresh` is NULL unless they are initial weights. */
static Status fill(Model *model, Pretrained *pretrained, Strings *fresh, uint32_t seed,
                   Error *error) {
    for (int i = 1; i < model->blueprint->count; i++) {
        Array *weight = stem_weight(model->blueprint->specs[i], pretrained->tensors);
        if (weight && weight->shape[1] != model->input.channels &&
            !name_has_any_prefix(weight->name, &model->config->reset))
            adapt_stem(weight, model->input.channels, pretrained->path);
    }
    if (!model->config->net)
        return state_load(&model->registry, &pretrained->weights, pretrained->path, fresh, seed,
                          error);
    SCOPED(strings_free) Strings none = {0};
    Strings *excused = fresh ? fresh : &none;
    excuse_norms(excused, model, pretrained);
    const char *remedy =
        arena_text("check the net's layers and its `unused`, norm.type and data.size%s",
                   fresh ? ", or name its layer in model.reset" : "");
    StateSource source = {&pretrained->weights, pretrained->path, remedy, excused, fresh, seed};
    return state_load_from(&model->registry, source, error);
}

Status pretrained_fill(Model *model, Pretrained *pretrained, Error *error) {
    return fill(model, pretrained, NULL, 0, error);
}

static const char *head_part(const Config *config, const char *part) {
    return arena_text("%s.%s", model_head_layer(&config->model), part);
}

/* The axis of the head's weight that counts its outputs. */
static int output_axis(const Config *config) {
    return config->model.net && blueprint_head(config->model.net)->kind == KIND_CONV_TRANSPOSE;
}

int pretrained_outputs(const Pretrained *pretrained) {
    const Array *weight = arrays_find(pretrained->tensors, head_part(pretrained->config, "weight"));
    return weight && weight->rank >= 2 ? weight->shape[output_axis(pretrained->config)] : 0;
}

static int classes_of(const Pretrained *pretrained) {
    return pretrained->classes ? pretrained->classes : pretrained_outputs(pretrained);
}

static void put_zeros_before(Array *array) {
    if (!array || array->rank == 0 || array->shape[0] != 1)
        return; /* for loading to refuse */
    SCOPED(array_free) Array old = *array;
    array->shape[0] = 2;
    *array = array_create(old.name, old.type, old.rank, array->shape);
    memcpy((char *)array->data + array_bytes(&old), old.data, array_bytes(&old));
}

void pretrained_make_binary(Pretrained *pretrained) {
    notice("%s: its classifier has one output, z, so it becomes two classes with the logits 0 and "
           "z; the probability of class 1 is sigmoid(z)",
           pretrained->path);
    put_zeros_before(arrays_find(pretrained->tensors, head_part(pretrained->config, "weight")));
    put_zeros_before(arrays_find(pretrained->tensors, head_part(pretrained->config, "bias")));
    strings_free(&pretrained->weights.info.class_names);
}

bool pretrained_head_is_reset(const Pretrained *pretrained, const Config *config) {
    return name_has_any_prefix(head_part(pretrained->config, "weight"), &config->model.reset);
}

void pretrained_compare_classes(Pretrained *pretrained, const Data *data, Release began_with) {
    const CheckpointInfo *info = &pretrained->weights.info;
    KnownClasses known = known_classes(&info->class_names, info->train_fingerprint);
    bool has_as_many = classes_of(pretrained) == data->classes;
    pretrained->has_other_classes = !legacy(began_with)->takes_only_tensors && has_as_many &&
                                    initial_classes_differ(data, &known);
    const Blueprint *net = pretrained->config->model.net;
    if (net && pretrained->stored && net == pretrained->stored->model.net && !has_as_many)
        net->specs[blueprint_head(net)->index]->out_channels = CLASSES_OUT;
}

/* Why the file's classifier cannot start the model's, or NULL. */
static const char *fit_classifier(const Model *model, Pretrained *pretrained) {
    const char *name = head_part(pretrained->config, "weight"), *path = pretrained->path;
    const Tensor *needed = registry_find(&model->registry, name);
    const Array *given = arrays_find(pretrained->tensors, name);
    int out = output_axis(pretrained->config), in = !out;
    if (pretrained->facts.other_head)
        return pretrained->facts.other_head;
    if (pretrained->has_other_classes)
        return arena_text("%s has a classifier for other classes, or perhaps another order of them",
                          path);
    if (!given || given->rank != needed->rank || given->shape[in] != needed->shape[in])
        return arena_text("%s has no classifier that fits", path);
    if (!out && given->shape[0] == 1 && needed->shape[0] == 2 &&
        !task_has_targets(model->config->task))
        pretrained_make_binary(pretrained);
    if (given->shape[out] == needed->shape[out])
        return NULL;
    return arena_text("%s has a classifier for %d classes, and this model has %d", path,
                      classes_of(pretrained), model->classes);
}

/* What starts afresh with the head: a net's later layers, or the rest of a classifier that a
 * U-Net's encoder lacks. */
static void add_rest_of_head(Strings *fresh, const Model *model, const Arrays *tensors) {
    const Blueprint *net = model->config->net;
    for (int i = net ? blueprint_head(net)->index + 1 : 0; net && i < net->count; i++)
        strings_append(fresh, net->specs[i]->name);
    bool lacks_head = !net && !arrays_find(tensors, arena_text("%s.weight", names_head(tensors)));
    for (int i = 0; lacks_head && i < model->registry.count; i++) {
        const char *name = model->registry.tensors[i]->name;
        if (name_is_of_classifier(name, tensors) && !arrays_find(tensors, name))
            strings_append(fresh, name);
    }
}

Status pretrained_load(Model *model, Config *config, Pretrained *pretrained, Use use,
                       Error *error) {
    SCOPED(strings_free) Strings fresh = {0};
    const char *head = model_head_name(&config->model), *misfit;
    if (config->model.decoder && !arrays_find(pretrained->tensors, UNET_LANDMARK)) {
        strings_append(&fresh, "decoder");
        strings_append(&fresh, head);
    } else if (!pretrained_head_is_reset(pretrained, config) &&
               (misfit = fit_classifier(model, pretrained))) {
        notice("%s, so %s starts fresh", misfit, head);
        config_reset_classifier(config);
    }
    if (pretrained_head_is_reset(pretrained, config))
        add_rest_of_head(&fresh, model, pretrained->tensors);
    else if (pretrained->facts.task == TASK_REGRESS) /* so that it starts with the same values */
        fold_units(pretrained->tensors, model_head_layer(&config->model),
                   pretrained->stored ? &pretrained->stored->data : &(DataConfig){0},
                   &config->data);
    for (int i = 0; i < config->model.reset.count; i++)
        strings_append(&fresh, config->model.reset.items[i]);
    return use == USE_TO_PLAN ? STATUS_OK
                              : fill(model, pretrained, &fresh, config->train.seed, error);
}
