/* Whether the weights' classifier is kept, and loading the weights into a model. */
#include "exchange/pretrained.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "data/labels/classes.h"
#include "exchange/names.h"
#include "exchange/unet.h"
#include "exchange/units.h"

#include <string.h>

static Array *head_tensor(const Pretrained *pretrained, const char *part) {
    return arrays_find(pretrained_tensors(pretrained), arena_text("%s.%s", pretrained->head, part));
}

int pretrained_outputs(const Pretrained *pretrained) {
    const Array *weight = head_tensor(pretrained, "weight");
    return weight && weight->rank >= 2 ? weight->shape[pretrained->head_is_transposed] : 0;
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
    int classes = pretrained->classes ? pretrained->classes : pretrained_outputs(pretrained);
    pretrained->has_other_classes = !legacy(began_with)->takes_only_tensors &&
                                    classes == data->classes &&
                                    initial_classes_differ(data, &known);
    const Blueprint *net = pretrained->net;
    if (net && classes != data->classes)
        net->specs[blueprint_head(net)->index]->out_channels = CLASSES_OUT;
}

static void fit_classifier(const Model *model, Config *config, Pretrained *pretrained) {
    const Tensor *needed =
        registry_find(&model->registry, arena_text("%s.weight", pretrained->head));
    int outputs = needed->shape[pretrained->head_is_transposed],
        in = !pretrained->head_is_transposed;
    const char *head = model_head_name(&config->model);
    if (pretrained_head_is_reset(pretrained, config))
        return;
    const Array *given = head_tensor(pretrained, "weight");
    bool same_inputs =
        given && given->rank == needed->rank && given->shape[in] == needed->shape[in];
    const char *other_head = pretrained->facts.other_head;
    bool may_keep = same_inputs && !other_head && !pretrained->has_other_classes;
    if (may_keep && pretrained_outputs(pretrained) == 1 && outputs == 2 && in &&
        !task_has_targets(config->model.task))
        pretrained_make_binary(pretrained);
    if (may_keep && pretrained_outputs(pretrained) == outputs)
        return;
    if (other_head)
        notice("%s, so %s starts fresh", other_head, head);
    else if (pretrained->has_other_classes)
        notice("%s has a classifier for other classes, or perhaps another order of them, so %s "
               "starts fresh",
               pretrained->path, head);
    else if (same_inputs)
        notice("%s has a classifier for %d classes, and this model has %d, so %s starts fresh",
               pretrained->path,
               pretrained->classes ? pretrained->classes : pretrained_outputs(pretrained),
               model->classes, head);
    else
        notice("%s has no classifier that fits, so %s starts fresh", pretrained->path, head);
    config_reset_classifier(config);
}

/* What starts afresh with the head: a net's later layers, or the rest of a classifier that a
 * U-Net's encoder lacks. */
static void add_rest_of_head(Strings *fresh, const Model *model, const Arrays *tensors) {
    const Blueprint *net = model->config->net;
    for (int i = net ? blueprint_head(net)->index + 1 : 0; net && i < net->count; i++)
        strings_append(fresh, net->specs[i]->name);
    for (int i = 0; !net && i < model->registry.count; i++) {
        const char *name = model->registry.tensors[i]->name;
        if (name_is_of_classifier(name, tensors) && !arrays_find(tensors, name) &&
            !arrays_find(tensors, arena_text("%s.weight", names_head(tensors))))
            strings_append(fresh, name);
    }
}

Status pretrained_load(Model *model, Config *config, Pretrained *pretrained, Use use,
                       Error *error) {
    SCOPED(strings_free) Strings fresh = {0};
    if (config->model.decoder && !arrays_find(pretrained_tensors(pretrained), UNET_LANDMARK)) {
        strings_append(&fresh, "decoder");
        strings_append(&fresh, model_head_name(&config->model));
    } else {
        fit_classifier(model, config, pretrained);
    }
    if (pretrained_head_is_reset(pretrained, config))
        add_rest_of_head(&fresh, model, pretrained_tensors(pretrained));
    else if (pretrained->facts.task == TASK_REGRESS) /* so that it starts with the same values */
        head_change_units(&pretrained->weights.sections[SECTION_PARAMETERS], pretrained->head,
                          &(DataConfig){.target_mean = pretrained->target_mean,
                                        .target_std = pretrained->target_std},
                          &config->data);
    for (int i = 0; i < config->model.reset.count; i++)
        strings_append(&fresh, config->model.reset.items[i]);
    if (use == USE_TO_PLAN)
        return STATUS_OK;
    return pretrained_fill(model, pretrained, &fresh, config->train.seed, error);
}
