#include "exchange/recognise.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/values.h"
#include "exchange/names.h"
#include "exchange/state.h"

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <string.h>

enum { STAGES = 4, MAX_BLOCKS = 1000, MAX_WIDTH = 64 }; /* the limits of the keys */

static const char *const KEYS[] = {"model.arch", "model.blocks", "model.width", "model.preact",
                                   "norm.type"};

/* A model's tensors, with no values. A fault of the config is for its own checks to report. */
static Registry sketch(ModelConfig config, NormConfig norm) {
    config.freeze = config.reset = (Strings){0};
    config.decoder = DECODER_NONE; /* see unet.h */
    norm.groups = 0;
    Model model;
    Error unused;
    model_sketch(&model, &config, &norm, &unused);
    return model.registry;
}

/* How a model and a file differ. */
typedef struct {
    int differences;
    int shared;                 /* tensors that both have, whatever their shapes */
    const Tensor *missing;      /* the first that the file lacks or has in another shape */
    const Array *first_unknown; /* to the model */
} Comparison;

static bool is_compared(const char *name, int rank, int least_rank, const Evidence *evidence) {
    if ((evidence->reset || evidence->is_encoder) && name_is_of_classifier(name, evidence->tensors))
        return false;
    return rank >= least_rank && !(evidence->reset && name_has_any_prefix(name, evidence->reset));
}

/* `free_axis` may have any length. */
static bool same_shape(const Tensor *tensor, const Array *array, int free_axis) {
    bool same = tensor->rank == array->rank;
    for (int axis = 0; same && axis < tensor->rank; axis++)
        same = axis == free_axis || tensor->shape[axis] == array->shape[axis];
    return same;
}

/* A `least_rank` of 2 compares only the weights of convolutions and linear layers. */
static Comparison compare(const Registry *registry, const Evidence *evidence, int least_rank) {
    Comparison result = {0};
    for (int i = 0; i < registry->count; i++) {
        const Tensor *tensor = registry->tensors[i];
        if (!is_compared(tensor->name, tensor->rank, least_rank, evidence))
            continue;
        const Array *array = arrays_find(evidence->tensors, tensor->name);
        bool in_classifier = name_has_prefix(tensor->name, names_head(evidence->tensors)),
             is_stem = i == 0;
        result.shared += array && !in_classifier;
        if (array ? same_shape(tensor, array,
                               is_stem         ? 1
                               : in_classifier ? 0
                                               : -1)
                  : state_may_lack(tensor, evidence->tensors, evidence->reset))
            continue;
        result.differences++;
        result.missing = result.missing ? result.missing : tensor;
    }
    for (int i = 0; i < evidence->tensors->count; i++) {
        const Array *array = &evidence->tensors->items[i];
        if (!is_compared(array->name, array->rank, least_rank, evidence) ||
            registry_find(registry, array->name) ||
            state_may_ignore(array->name, registry, evidence->reset))
            continue;
        result.differences++;
        result.first_unknown = result.first_unknown ? result.first_unknown : array;
    }
    return result;
}

static int count_differences(ModelConfig model, NormConfig norm, const Evidence *evidence,
                             int least_rank) {
    SCOPED(registry_free) Registry registry = sketch(model, norm);
    Comparison comparison = compare(&registry, evidence, least_rank);
    /* Without this, the smallest model would be the nearest to a file that is unlike all. */
    return comparison.differences && !comparison.shared ? INT_MAX : comparison.differences;
}

bool model_fits(const Config *config, const Evidence *evidence) {
    return count_differences(config->model, config->norm, evidence, 0) == 0;
}

/* Counts the blocks in the file, or else in the registry. Returns the last stage that has any. */
static int count_blocks(double blocks[STAGES], const Arrays *tensors, const Registry *registry) {
    int stages = 0;
    for (int stage = 0; stage < STAGES; stage++) {
        int count = 0;
        for (bool found = true; found && count < MAX_BLOCKS; count += found) {
            found = false;
            for (int conv = 1; conv <= 2; conv++) { /* so that one lost tensor is named as lost */
                char name[64];
                snprintf(name, sizeof name, "layer%d.%d.conv%d.weight", stage + 1, count, conv);
                found |= tensors ? arrays_find(tensors, name) != NULL
                                 : registry_find(registry, name) != NULL;
            }
        }
        blocks[stage] = count;
        stages = count ? stage + 1 : stages;
    }
    return stages;
}

/* Channels are rounded, so several widths may give the widest layer the file's channels. This lists
 * the likely ones, the simplest first, and last the stem's, for a file that differs further on.
 * `registry` is the model at width 1. */
static Numbers likely_widths(const Registry *registry, const Arrays *tensors) {
    double channels = 1, ratio = 1, first_ratio = 0;
    for (int i = 0; i < registry->count; i++) {
        const Tensor *tensor = registry->tensors[i];
        const Array *array = tensor->rank >= 2 ? arrays_find(tensors, tensor->name) : NULL;
        if (array && array->rank >= 2 && tensor->shape[0] > channels &&
            !name_is_of_classifier(tensor->name, tensors)) {
            channels = tensor->shape[0];
            ratio = array->shape[0] / channels;
            first_ratio = first_ratio > 0 ? first_ratio : ratio;
        }
    }
    double tried[] = {round(10 * ratio) / 10,  round(100 * ratio) / 100, ratio,
                      ratio - 0.45 / channels, ratio + 0.45 / channels,  first_ratio};
    Numbers widths = {0};
    if (fmod(ratio, 1.0 / 16) == 0 && ratio > 0 && ratio <= MAX_WIDTH)
        numbers_append(&widths, ratio);
    for (int i = 0; i < COUNT_OF(tried); i++)
        if (tried[i] > 0 && tried[i] <= MAX_WIDTH && (i == 0 || tried[i] != tried[i - 1]))
            numbers_append(&widths, tried[i]);
    return widths;
}

typedef struct {
    int arch;
    double width, blocks[STAGES];
    int stages; /* 0: the architecture's own blocks */
    int differences;
    int changes; /* from the plain architecture, so that ResNet-34 beats a longer ResNet-18 */
} Candidate;

/* The convolutions are the same under every norm, and this one adds the fewest other tensors. */
static const NormConfig ANY_NORM = {.type = NORM_RMS};

static void try_architecture(Candidate *best, int arch, const Config *config,
                             const Evidence *evidence) {
    ModelConfig model = config->model;
    Candidate candidate = {.arch = model.arch = arch};
    double own_blocks[STAGES];
    SCOPED(registry_free)
    Registry plain = sketch((ModelConfig){.arch = arch, .width = 1}, ANY_NORM);
    int stages = count_blocks(own_blocks, NULL, &plain);
    /* An architecture that the user has named says how deep it is. */
    if (config_leaves_to_weights(config, "model.arch") &&
        config_leaves_to_weights(config, "model.blocks")) {
        count_blocks(candidate.blocks, evidence->tensors, NULL);
        for (int stage = 0; stage < stages; stage++)
            if (candidate.blocks[stage] != own_blocks[stage])
                candidate.stages = stages;
        model.blocks = (Numbers){candidate.blocks, candidate.stages};
    }
    SCOPED(numbers_free) Numbers widths = {0};
    if (config_leaves_to_weights(config, "model.width"))
        widths = likely_widths(&plain, evidence->tensors);
    if (!widths.count)
        numbers_append(&widths, model.width);
    for (int i = 0; i < widths.count; i++) {
        candidate.width = model.width = widths.values[i];
        candidate.changes = (candidate.stages > 0) + (candidate.width != 1);
        if (best->differences == 0 && best->changes <= candidate.changes)
            continue;
        candidate.differences = count_differences(model, ANY_NORM, evidence, 2);
        if (candidate.differences < best->differences ||
            (candidate.differences == best->differences && candidate.changes < best->changes))
            *best = candidate;
    }
}

static void recognise_layers(Config *config, const Evidence *evidence) {
    ModelConfig *model = &config->model;
    Candidate best = {.arch = -1, .differences = count_differences(*model, ANY_NORM, evidence, 2)};
    for (int arch = 0; architecture_names(arch) && (best.differences || best.changes); arch++)
        if (arch == model->arch || config_leaves_to_weights(config, "model.arch"))
            try_architecture(&best, arch, config, evidence);
    if (best.arch < 0)
        return;
    model->arch = best.arch;
    model->width = best.width;
    if (config_leaves_to_weights(config, "model.blocks"))
        numbers_free(&model->blocks);
    for (int stage = 0; stage < best.stages; stage++)
        numbers_append(&model->blocks, best.blocks[stage]);
}

/* Of norms with the same tensors the first is taken: `batch` for `frozen`, `group` for `layer`. */
static void recognise_norm(Config *config, const Evidence *evidence) {
    ModelConfig model = config->model;
    NormConfig norm = config->norm;
    int fewest = count_differences(model, norm, evidence, 0);
    bool any_type = config_leaves_to_weights(config, "norm.type");
    bool any_place = config_leaves_to_weights(config, "model.preact");
    bool has_statistics = weights_have_statistics(evidence->tensors);
    for (norm.type = 0; norm_type_names(norm.type) && fewest; norm.type++) {
        if (any_type ? has_statistics && !norm_kind(norm.type)->has_buffers
                     : norm.type != config->norm.type)
            continue;
        for (int preact = 0; preact < 2; preact++) {
            model.preact = any_place ? preact : model.preact;
            int differences = count_differences(model, norm, evidence, 0);
            if (differences < fewest) {
                fewest = differences;
                config->model.preact = model.preact;
                config->norm.type = norm.type;
            }
        }
    }
}

void model_recognise(Config *config, const Evidence *evidence) {
    recognise_layers(config, evidence);
    recognise_norm(config, evidence);
}

const Array *model_find_stem(const Config *config, const Arrays *tensors) {
    SCOPED(registry_free) Registry registry = sketch(config->model, ANY_NORM);
    return registry.count ? arrays_find(tensors, registry.tensors[0]->name) : NULL;
}

static const char *key_text(const Config *config, const Option *option) {
    const char *word = arena_keep(text_replace(arena_keep(value_format(config, option)), " ", ""));
    return arena_text("%s=%s", option->key, word);
}

const char *keys_text(const Config *config, const char *pattern, bool only_open) {
    char *text = NULL;
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (key_matches(option->key, pattern) && !value_is_default(config, option) &&
            (!only_open || config_leaves_to_weights(config, option->key)))
            arena_append(&text, " %s", key_text(config, option));
    }
    return text ? text : "";
}

const char *model_keys_text(const Config *config) {
    char *text = arena_text("%s", key_text(config, option_at(option_find(KEYS[0]))));
    for (int i = 1; i < COUNT_OF(KEYS); i++)
        arena_append(&text, "%s", keys_text(config, KEYS[i], false));
    return text;
}

/* For a file that shares no name with any model: the ResNet with about as many values. */
static int nearest_by_size(const Arrays *tensors) {
    double values = 1, least = INFINITY;
    for (int i = 0; i < tensors->count; i++)
        values += (double)array_size(&tensors->items[i]);
    int nearest = 0;
    for (ModelConfig config = {.width = 1}; architecture_names(config.arch); config.arch++) {
        Model model = {.config = &config, .registry = sketch(config, ANY_NORM)};
        double distance = fabs(log(values / (double)model_parameter_count(&model)));
        if (model_is_resnet(&config) && distance < least) {
            least = distance;
            nearest = config.arch;
        }
        registry_free(&model.registry);
    }
    return nearest;
}

/* What the file would be taken for, had the user set nothing. */
static Config nearest_model(const Config *config, const Evidence *evidence) {
    Config nearest = config_copy(config);
    for (int i = 0; i < COUNT_OF(KEYS); i++) {
        value_set_default(&nearest, option_at(option_find(KEYS[i])));
        nearest.origins[option_find(KEYS[i])] = ORIGIN_DEFAULT;
    }
    if (!nearest.model.init)
        nearest.model.init = format_text("weights");
    model_recognise(&nearest, evidence);
    if (count_differences(nearest.model, nearest.norm, evidence, 0) == INT_MAX)
        nearest.model.arch = nearest_by_size(evidence->tensors);
    return nearest;
}

static const char *describe_difference(Comparison comparison, const Evidence *evidence,
                                       const char *path) {
    const Tensor *tensor = comparison.missing;
    assert(tensor || comparison.first_unknown);
    if (!tensor)
        return arena_text("%s has the tensor %.200s, which the model lacks", path,
                          comparison.first_unknown->name);
    const Array *array = arrays_find(evidence->tensors, tensor->name);
    if (!array)
        return arena_text("%s has no tensor %s", path, tensor->name);
    int shape[MAX_RANK];
    memcpy(shape, tensor->shape, sizeof shape);
    /* The sketch has one input channel and one class, which are not what differs. */
    if (tensor->rank == array->rank && tensor->rank > 1 && shape[1] == 1)
        shape[1] = array->shape[1];
    if (tensor->rank == array->rank && name_has_prefix(tensor->name, names_head(evidence->tensors)))
        shape[0] = array->shape[0];
    return state_shape_misfit(path, array, tensor->rank, shape);
}

/* Lists the names that the model lacks, which tell the most, or else any names. */
static const char *list_own_names(const Registry *registry, const Arrays *tensors) {
    SCOPED(strings_free) Strings unknown = {0}, all = {0};
    for (int i = 0; i < tensors->count; i++) {
        const char *name = tensors->items[i].name;
        if (!text_ends_with(name, "num_batches_tracked"))
            strings_append(registry_find(registry, name) ? &all : &unknown, name);
    }
    return arena_text("The file has %s%s", names_summary(unknown.count ? &unknown : &all),
                      unknown.count ? ", which the model does not" : "");
}

Status model_check_fit(const Config *config, const Evidence *evidence, const char *path,
                       Error *error) {
    if (model_fits(config, evidence))
        return STATUS_OK;
    SCOPED(registry_free) Registry registry = sketch(config->model, config->norm);
    if (!registry.count) /* the keys contradict each other, and this says how */
        return model_sketch(&(Model){0}, &config->model, &config->norm, error);
    Comparison comparison = compare(&registry, evidence, 0);
    const char *head = arena_text("%s.weight", names_head(evidence->tensors));
    if (comparison.missing && strcmp(comparison.missing->name, head) == 0 &&
        !arrays_find(evidence->tensors, head))
        return BAD_INPUT(
            error,
            "%s has no tensor %s, nor another classifier of one linear layer, so it cannot "
            "predict; to train one on it, name it in model.init. " USE_SAVE,
            path, head);
    SCOPED(config_free) Config nearest = nearest_model(config, evidence);
    return BAD_INPUT(
        error, "%s (%d difference%s in all).\n  %s.\n  The nearest architecture is %s, %s.",
        describe_difference(comparison, evidence, path), comparison.differences,
        plural(comparison.differences), list_own_names(&registry, evidence->tensors),
        model_keys_text(&nearest),
        model_fits(&nearest, evidence) ? "which fits; set that, or leave these keys out"
        : evidence->reset
            ? "which does not fit; check that the file is whole, or name the layers that differ in "
              "model.reset. " USE_SAVE
            : "which does not fit; check that the file is whole. " USE_SAVE);
}
