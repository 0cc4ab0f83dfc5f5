/* Reading weights from elsewhere, and checking that they compute the same here. */
#include "exchange/pretrained.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "exchange/names.h"
#include "exchange/recognise.h"
#include "exchange/state.h"
#include "io/files.h"
#include "io/outputs.h"

#include <string.h>

Status pretrained_read(Pretrained *pretrained, const char *path, Error *error) {
    Checkpoint *weights = &pretrained->weights;
    Arrays *tensors = &weights->sections[SECTION_PARAMETERS];
    *pretrained = (Pretrained){path, .tensors = tensors};
    TRY(weights_read(weights, path, error));
    pretrained->fingerprint = weights_fingerprint(weights);
    arrays_move(&weights->sections[SECTION_BUFFERS], "", tensors, "");
    for (Array *array = tensors->items; array < tensors->items + tensors->count; array++)
        if (text_ends_with(array->name, ".num_batches_tracked") && array_size(array) == 1)
            array->rank = 0;

    /* What Cohort stored in the file is newer than the folder that the file was put in. */
    if (path_is_folder(path) && !weights->info.config && !weights->info.mean.count) {
        strings_free(&weights->info.class_names);
        TRY(hub_read(path, &weights->info, &pretrained->facts, error));
    }
    if (pretrained->facts.is_saved)
        return pretrained_check_example(pretrained, error);
    Config *stored = arena_allocate(1, sizeof *stored);
    /* If its config cannot be read, the tensors can still speak for themselves. */
    if (weights->info.config &&
        config_parse_trained(stored, weights->info.config, path, NULL, &(Error){0}) == STATUS_OK)
        pretrained->stored = stored;
    else
        config_free(stored);
    return STATUS_OK;
}

void pretrained_free(Pretrained *pretrained) {
    checkpoint_free(&pretrained->weights);
    arrays_free(&pretrained->decoder);
    strings_free(&pretrained->left_out);
    if (pretrained->stored)
        config_free(pretrained->stored);
}

bool name_is_of_norm(const char *name, const Blueprint *net) {
    for (int i = 1; i < net->count; i++) {
        const Spec *spec = net->specs[i];
        if (spec->kind == KIND_NORM && !spec->type && name_has_prefix(name, spec->name) &&
            name + strlen(spec->name) == strrchr(name, '.'))
            return true;
    }
    return false;
}

/* Gives the layer of `weight` a tensor with this value for each output, unless it has that tensor.
 */
static bool supply(Arrays *tensors, Array weight, const char *part, double value) {
    int layer_length = (int)(strlen(weight.name) - strlen("weight"));
    const char *name = arena_text("%.*s%s", layer_length, weight.name, part);
    if (arrays_find(tensors, name))
        return false;
    Array array = array_create(name, ELEMENT_F32, 1, weight.shape);
    for (int c = 0; c < weight.shape[0]; c++)
        array_set(&array, c, value);
    arrays_append(tensors, array);
    return true;
}

/* As when only named_parameters() were saved. Returns whether any were missing. */
static bool supply_statistics(Arrays *tensors, const Blueprint *net) {
    int count = tensors->count;
    for (int i = 0; i < count; i++) {
        Array gamma = tensors->items[i]; /* a copy, since appending moves the items */
        if (gamma.rank == 1 && text_ends_with(gamma.name, ".weight") &&
            (!net || name_is_of_norm(gamma.name, net))) {
            supply(tensors, gamma, "running_mean", 0);
            supply(tensors, gamma, "running_var", 1);
        }
    }
    return tensors->count > count;
}

Status pretrained_name_tensors(Pretrained *pretrained, const Blueprint *net, Error *error) {
    Arrays *tensors = pretrained->tensors;
    const char *path = pretrained->path;
    if (!net && pretrained->facts.other_network)
        return BAD_INPUT(error, "%s, which makes a network that Cohort does not have. " USE_SAVE,
                         pretrained->facts.other_network);
    /* The wrappers' prefixes that are part of the net's own names are given back. */
    char *rest = pretrained->weights.wrappers;
    while (*rest && !(net && strncmp(blueprint_head(net)->name, rest, strlen(rest)) == 0)) {
        int length = (int)strcspn(rest, ".") + 1;
        notice("%s: dropped the prefix \"%.*s\" from every name", path, length, rest);
        rest += length;
    }
    arrays_move(tensors, "", tensors, rest);
    pretrained->weights.wrappers[0] = '\0'; /* a folder of cohort.save comes here twice */

    if (!net)
        TRY(names_translate(tensors, &pretrained->decoder, &pretrained->left_out, path, error));
    const Array *head = arrays_find(tensors, arena_text("%s.weight", names_head(tensors)));
    if (!net && head && head->rank == 2 && supply(tensors, *head, "bias", 0))
        notice("the classifier has no bias, so it gets one of zeros");
    bool has_some = weights_have_statistics(tensors);
    if (pretrained->will_be_measured && !has_some) /* or else the decoder may have another norm */
        supply_statistics(&pretrained->decoder, net);
    if (pretrained->will_be_measured && supply_statistics(tensors, net))
        notice("%s has no running statistics%s, so they start at mean 0 and variance 1", path,
               has_some ? " for some layers" : "");
    return STATUS_OK;
}

/* A tensor of integers that the model would compute with, or NULL. */
static const char *find_integers(const Arrays *tensors, const Blueprint *net) {
    for (const Array *array = tensors->items; array < tensors->items + tensors->count; array++) {
        bool matters = array->type == ELEMENT_I64 && array->rank > 0;
        for (int i = 0; net && i < net->unused_count; i++)
            matters &= strcmp(net->unused[i].name, array->name) != 0;
        if (matters)
            return array->name;
    }
    return NULL;
}

/* Training makes up for a lost layer, but not for a lost normalisation of the input. */
static bool may_be_in_forward_pass(const char *name, Use use) {
    static const char *const OF_TRAINING =
        "*@(criteri|loss|metric|acc|class_weight|pos_weight|step|epoch|n_averaged)*";
    if (use == USE_AS_IS)
        return !key_matches(name, OF_TRAINING) || key_matches(name, "*@(fc|head|classifier)*");
    return key_matches(name,
                       strstr(name, "running_") ? "*@(input|data|bn0.)*" : "?(*[._])@(mean|std)");
}

/* Why the weights may compute something else here, or NULL. */
static const char *find_doubt(const Pretrained *pretrained) {
    if (pretrained->weights.fails_checksum)
        return "fails its checksum, so it was edited or damaged; use another copy";
    const char *integers = find_integers(pretrained->tensors, pretrained->config->model.net);
    if (integers || (integers = find_integers(&pretrained->decoder, NULL)))
        return arena_text("holds integers in %.200s, as a quantised model does; save it in "
                          "floating point",
                          integers);
    for (int i = 0; i < pretrained->left_out.count; i++)
        if (may_be_in_forward_pass(pretrained->left_out.items[i], pretrained->use))
            return arena_text("has %.200s, which the model's forward pass may use and Cohort's "
                              "has no place for; if it is not needed, save the weights without it",
                              pretrained->left_out.items[i]);
    return NULL;
}

Status pretrained_check_function(const Pretrained *pretrained, Error *error) {
    const char *doubt = find_doubt(pretrained);
    if (doubt && !outputs_are_forced())
        return BAD_INPUT(error, "%s %s, or take it as it is with `cohort import --force`",
                         pretrained->path, doubt);
    if (pretrained->facts.other_head && pretrained->use == USE_AS_IS)
        return BAD_INPUT(error,
                         "%s, so its outputs are not the scores of one class among several; to "
                         "train a classifier on it, name it in model.init",
                         pretrained->facts.other_head);
    if (pretrained->left_out.count)
        notice("%s: left out %s, which the network does not use", pretrained->path,
               names_summary(&pretrained->left_out));
    return STATUS_OK;
}
