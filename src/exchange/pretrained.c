/* Reading weights from elsewhere, and checking that they compute the same here. */
#include "exchange/pretrained.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "exchange/example.h"
#include "exchange/names.h"
#include "exchange/recognise.h"
#include "exchange/state.h"
#include "exchange/stem.h"
#include "exchange/unet.h"
#include "io/files.h"
#include "io/outputs.h"

#include <string.h>

/* Evens out harmless differences in how the tensors were saved. */
static void tidy(Arrays *tensors, const Blueprint *net) {
    for (Array *array = tensors->items; array < tensors->items + tensors->count; array++)
        if (text_ends_with(array->name, ".num_batches_tracked") && array_size(array) == 1)
            array->rank = 0;
    const Array *weight = arrays_find(tensors, arena_text("%s.weight", names_head(tensors)));
    const char *bias = arena_text("%s.bias", names_head(tensors));
    if (!net && weight && weight->rank == 2 && !arrays_find(tensors, bias)) {
        notice("the classifier has no bias, so it gets one of zeros");
        arrays_append(tensors, array_create(bias, ELEMENT_F32, 1, weight->shape));
    }
}

/* Whether the tensor belongs to a norm that follows the config. */
static bool is_of_norm(const char *name, const Blueprint *net) {
    const char *dot = strrchr(name, '.');
    for (int i = 1; dot && i < net->count; i++) {
        const Spec *spec = net->specs[i];
        if (spec->kind == KIND_NORM && !spec->type && name_has_prefix(name, spec->name) &&
            name + strlen(spec->name) == dot)
            return true;
    }
    return false;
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

static void add_statistics(Arrays *tensors, const Blueprint *net) {
    for (int i = 0, count = tensors->count; i < count; i++) {
        Array gamma = tensors->items[i]; /* a copy, since appending moves the items */
        if (gamma.rank != 1 || !text_ends_with(gamma.name, ".weight") ||
            (net && !is_of_norm(gamma.name, net)))
            continue;
        add_statistic(tensors, gamma.name, "running_mean", gamma.shape[0], 0);
        add_statistic(tensors, gamma.name, "running_var", gamma.shape[0], 1);
    }
}

/* As when only named_parameters() were saved. */
static void supply_statistics(Pretrained *pretrained, const Blueprint *net) {
    Arrays *tensors = &pretrained->weights.sections[SECTION_PARAMETERS];
    int before = tensors->count;
    bool has_some = weights_have_statistics(tensors);
    add_statistics(tensors, net);
    if (!has_some) /* or else the decoder may well have another norm */
        add_statistics(&pretrained->decoder, net);
    if (tensors->count > before)
        notice("%s has no running statistics%s, so they start at mean 0 and variance 1",
               pretrained->path, has_some ? " for some layers" : "");
}

/* Gives back the wrappers' prefixes that are part of the net's own names. */
static void restore_wrappers(Pretrained *pretrained, const Blueprint *net) {
    char *rest = pretrained->weights.wrappers;
    while (*rest && !(net && strncmp(blueprint_head(net)->name, rest, strlen(rest)) == 0)) {
        int length = (int)strcspn(rest, ".") + 1;
        notice("%s: dropped the prefix \"%.*s\" from every name", pretrained->path, length, rest);
        rest += length;
    }
    arrays_replace_prefix(&pretrained->weights.sections[SECTION_PARAMETERS], "", rest);
}

Status pretrained_name_tensors(Pretrained *pretrained, const Blueprint *net, Error *error) {
    Arrays *tensors = &pretrained->weights.sections[SECTION_PARAMETERS];
    if (!net && pretrained->facts.other_network)
        return BAD_INPUT(error, "%s, which makes a network that Cohort does not have. " USE_SAVE,
                         pretrained->facts.other_network);
    if (!pretrained->facts.is_saved) /* whose names are its own net's already */
        restore_wrappers(pretrained, net);
    if (!net) {
        unet_split(tensors, &pretrained->decoder);
        TRY(names_translate(tensors, &pretrained->left_out, pretrained->path, error));
    }
    tidy(tensors, net);
    tidy(&pretrained->decoder, net);
    if (pretrained->will_be_measured)
        supply_statistics(pretrained, net);
    return STATUS_OK;
}

/* Adds to `fresh` what the net's norms have and the file need not, and the reverse: state_load then
 * passes over both. */
static void excuse_norms(Strings *fresh, const Model *model, const Pretrained *pretrained) {
    const Arrays *tensors = pretrained_tensors(pretrained);
    bool may_start = pretrained->has_other_norm && !norm_is_used(model->norm, NORM_FROZEN);
    for (int i = 0; i < model->registry.count; i++) {
        const Tensor *tensor = model->registry.tensors[i];
        if (!arrays_find(tensors, tensor->name) &&
            (tensor->role == ROLE_COUNTER ||
             (may_start && is_of_norm(tensor->name, model->blueprint))))
            strings_append(fresh, tensor->name);
    }
    for (int i = 0; pretrained->has_other_norm && i < tensors->count; i++)
        if (is_of_norm(tensors->items[i].name, model->blueprint) &&
            !registry_find(&model->registry, tensors->items[i].name))
            strings_append(fresh, tensors->items[i].name);
}

Status pretrained_fill(Model *model, Pretrained *pretrained, const Strings *fresh, uint32_t seed,
                       Error *error) {
    Arrays *tensors = &pretrained->weights.sections[SECTION_PARAMETERS];
    stem_adapt(tensors, model, pretrained->path);
    if (!model->config->net)
        return state_load(&model->registry, &pretrained->weights, pretrained->path, fresh, seed,
                          error);
    SCOPED(strings_free) Strings excused = {0};
    for (int i = 0; fresh && i < fresh->count; i++)
        strings_append(&excused, fresh->items[i]);
    excuse_norms(&excused, model, pretrained);
    return state_load_net(&model->registry, &pretrained->weights, pretrained->path, &excused,
                          fresh != NULL, seed, error);
}

/* With the folder's own net and norm, whatever the user changes afterwards. */
static Status check_saved(Pretrained *pretrained, Error *error) {
    CheckpointInfo *info = &pretrained->weights.info;
    SCOPED(arrays_free) Arrays example = {0};
    SCOPED(config_free) Config config = {0};
    Shape shape;
    int classes;
    TRY(example_read(&example, &shape, &classes, pretrained->path, error));
    text_append(&info->config, "model.classes: %d\n", classes);
    TRY(config_parse_trained(&config, info->config, pretrained->path, NULL, error));
    restore_wrappers(pretrained, config.model.net);
    TRY(pretrained_name_tensors(pretrained, config.model.net, error));
    Model model;
    Status status = model_declare(&model, &config.model, &config.norm, shape, classes, error);
    if (status == STATUS_OK)
        status = pretrained_fill(&model, pretrained, NULL, 0, error);
    if (status == STATUS_OK)
        status = example_check(&example, &model, pretrained->path, error);
    info->input = model_takes_any_size(&model) ? (Shape){.channels = shape.channels} : shape;
    registry_free(&model.registry);
    return status;
}

Status pretrained_read(Pretrained *pretrained, const char *path, Error *error) {
    *pretrained = (Pretrained){.path = path};
    Checkpoint *weights = &pretrained->weights;
    TRY(weights_read(weights, path, error));
    pretrained->fingerprint = weights_fingerprint(weights);
    Arrays *buffers = &weights->sections[SECTION_BUFFERS];
    for (int i = 0; i < buffers->count; i++)
        arrays_append(&weights->sections[SECTION_PARAMETERS], buffers->items[i]);
    buffers->count = 0;

    /* What Cohort stored in the file is newer than the folder that the file was put in. */
    if (path_is_folder(path) && !weights->info.config && !weights->info.mean.count) {
        strings_free(&weights->info.class_names);
        TRY(hub_read(path, &weights->info, &pretrained->facts, error));
    }
    return pretrained->facts.is_saved ? check_saved(pretrained, error) : STATUS_OK;
}

void pretrained_free(Pretrained *pretrained) {
    checkpoint_free(&pretrained->weights);
    arrays_free(&pretrained->decoder);
    strings_free(&pretrained->left_out);
}

static bool is_unused(const char *name, const Blueprint *net) {
    for (int i = 0; net && i < net->unused_count; i++)
        if (strcmp(net->unused[i].name, name) == 0)
            return true;
    return false;
}

static const char *find_integers(const Arrays *tensors, const Blueprint *net) {
    for (const Array *array = tensors->items; array < tensors->items + tensors->count; array++)
        if (array->type == ELEMENT_I64 && array->rank > 0 && !is_unused(array->name, net))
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
static const char *find_doubt(const Pretrained *pretrained, const Blueprint *net, Use use) {
    if (pretrained->weights.fails_checksum)
        return "fails its checksum, so it was edited or damaged; use another copy";
    const char *integers = find_integers(pretrained_tensors(pretrained), net);
    if (integers || (integers = find_integers(&pretrained->decoder, net)))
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

Status pretrained_check_function(const Pretrained *pretrained, const Blueprint *net, Use use,
                                 Error *error) {
    const char *doubt = find_doubt(pretrained, net, use);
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
