/* Reading weights from elsewhere, and checking that they compute the same here. */
#include "exchange/pretrained.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "exchange/names.h"
#include "exchange/state.h"
#include "exchange/unet.h"
#include "io/files.h"
#include "io/outputs.h"

#include <string.h>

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
    if (path_is_folder(path) && !weights->info.config && !weights->info.mean.count) {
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
    const char *integers = find_integers(pretrained_tensors(pretrained));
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

Status pretrained_check_function(const Pretrained *pretrained, Use use, Error *error) {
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
