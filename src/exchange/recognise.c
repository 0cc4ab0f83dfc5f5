#include "exchange/recognise.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/values.h"
#include "exchange/names.h"
#include "exchange/state.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum { STAGES = 4, MAX_BLOCKS = 1000, MAX_WIDTH = 64 }; /* the limits of the keys */

#define KEYS_BESIDE_ARCH "@(model.@(blocks|width|preact)|norm.type)"

/* The convolutions are the same under every norm, and this one adds the fewest other tensors. */
static const NormConfig ANY_NORM = {.type = NORM_RMS};

/* A model's tensors, with no values. A fault of the config is for its own checks to report. */
static Registry sketch(ModelConfig config, NormConfig norm) {
    config.freeze = config.reset = (Strings){0};
    config.decoder = DECODER_NONE; /* see names.h */
    norm.groups = 0;
    Model model;
    model_sketch(&model, &config, &norm, &(Error){0});
    return model.registry;
}

/* How a model and a file differ. */
typedef struct {
    int differences;
    int shared;                   /* tensors that both have, whatever their shapes */
    const char *name, *complaint; /* of the first difference */
} Comparison;

static bool is_compared(const char *name, const Evidence *evidence) {
    if ((evidence->reset || evidence->is_encoder) && name_is_of_classifier(name, evidence->tensors))
        return false;
    return !evidence->reset || !name_has_any_prefix(name, evidence->reset);
}

/* A `least_rank` of 2 compares only the weights of convolutions and linear layers. */
static Comparison compare(const Registry *registry, const Evidence *evidence, int least_rank,
                          const char *path) {
    Comparison result = {0};
    const Arrays *tensors = evidence->tensors;
    for (int i = 0; i < registry->count; i++) {
        Tensor needed = *registry->tensors[i];
        const Array *array = arrays_find(tensors, needed.name);
        if (needed.rank < least_rank || !is_compared(needed.name, evidence) ||
            (!array && state_may_lack(&needed, tensors, evidence->reset)))
            continue;
        bool in_classifier = name_has_prefix(needed.name, names_head(tensors)), is_stem = i == 0;
        result.shared += array && !in_classifier;
        /* Any number of input channels and of classes will do. */
        if (array && array->rank == needed.rank && (is_stem || in_classifier))
            needed.shape[is_stem] = array->shape[is_stem];
        const char *complaint = state_misfit(path, array, &needed);
        if (complaint && !result.differences++)
            result = (Comparison){1, result.shared, needed.name, complaint};
    }
    for (const Array *array = tensors->items; array < tensors->items + tensors->count; array++)
        if (array->rank >= least_rank && is_compared(array->name, evidence) &&
            !registry_find(registry, array->name) &&
            !state_may_ignore(array->name, registry, evidence->reset) && !result.differences++)
            result = (Comparison){
                1, result.shared, array->name,
                arena_text("%s has the tensor %.200s, which the model lacks", path, array->name)};
    return result;
}

typedef struct {
    ModelConfig model;
    NormConfig norm;
    int changes; /* from the plain architecture, so that ResNet-34 beats a longer ResNet-18 */
    int differences;
} Candidate;

static Candidate measured(Candidate candidate, const Evidence *evidence, int least_rank) {
    SCOPED(registry_free) Registry registry = sketch(candidate.model, candidate.norm);
    size_t mark = arena_mark();
    Comparison found = compare(&registry, evidence, least_rank, "");
    arena_release(mark);
    /* Without this, the smallest model would be the nearest to a file that is unlike all. */
    candidate.differences = found.differences && !found.shared ? INT_MAX : found.differences;
    return candidate;
}

/* Of equally near ones the first stays: `batch` for `frozen`, `group` for `layer`. */
static void consider(Candidate *best, Candidate other, const Evidence *evidence, int least_rank) {
    if (!best->differences && best->changes <= other.changes)
        return;
    other = measured(other, evidence, least_rank);
    if (other.differences < best->differences ||
        (other.differences == best->differences && other.changes < best->changes))
        *best = other;
}

bool model_fits(const Config *config, const Evidence *evidence) {
    return !measured((Candidate){config->model, .norm = config->norm}, evidence, 0).differences;
}

/* In the file, or else in the registry. Either convolution will do, so that one lost tensor is
 * named as lost. */
static int count_blocks(int stage, const Arrays *tensors, const Registry *registry) {
    int count = 0;
    for (int conv = 1; conv <= 2 && count < MAX_BLOCKS;) {
        char name[64];
        snprintf(name, sizeof name, "layer%d.%d.conv%d.weight", stage + 1, count, conv);
        bool found =
            tensors ? arrays_find(tensors, name) != NULL : registry_find(registry, name) != NULL;
        count += found;
        conv = found ? 1 : conv + 1;
    }
    return count;
}

/* The file's blocks in each stage of `plain`, in the arena; or none if it has as many. */
static Numbers other_blocks(const Registry *plain, const Arrays *tensors) {
    Numbers blocks = {arena_allocate(STAGES, sizeof(double)), 0};
    bool differs = false;
    for (int own; blocks.count < STAGES && (own = count_blocks(blocks.count, NULL, plain));
         blocks.count++) {
        blocks.values[blocks.count] = count_blocks(blocks.count, tensors, NULL);
        differs |= blocks.values[blocks.count] != own;
    }
    return differs ? blocks : (Numbers){0};
}

/* Channels are rounded, so several widths may give the widest layer the file's channels. This lists
 * the likely ones, the simplest first, and last the stem's, for a file that differs further on. */
static Numbers likely_widths(const Registry *plain, const Arrays *tensors) {
    double channels = 1, ratio = 1, first_ratio = 0;
    for (int i = 0; i < plain->count; i++) {
        const Tensor *tensor = plain->tensors[i];
        const Array *array = tensor->rank >= 2 ? arrays_find(tensors, tensor->name) : NULL;
        if (array && array->rank >= 2 && tensor->shape[0] > channels &&
            !name_is_of_classifier(tensor->name, tensors)) {
            channels = tensor->shape[0];
            ratio = array->shape[0] / channels;
            first_ratio = first_ratio > 0 ? first_ratio : ratio;
        }
    }
    double sixteenths = fmod(ratio, 1.0 / 16) == 0 ? ratio : 0, slack = 0.45 / channels;
    double tried[] = {sixteenths, round(10 * ratio) / 10, round(100 * ratio) / 100,
                      ratio,      ratio - slack,          ratio + slack,
                      first_ratio};
    Numbers widths = {0};
    for (int i = 0; i < COUNT_OF(tried); i++)
        if (tried[i] > 0 && tried[i] <= MAX_WIDTH && (i == 0 || tried[i] != tried[i - 1]))
            numbers_append(&widths, tried[i]);
    return widths;
}

static void try_architecture(Candidate *best, int arch, const Config *config,
                             const Evidence *evidence) {
    ModelConfig model = config->model;
    model.arch = arch;
    SCOPED(registry_free) Registry plain = sketch((ModelConfig){arch, .width = 1}, ANY_NORM);
    /* An architecture that the user has named says how deep it is. */
    bool any_depth = config_leaves_to_weights(config, "model.arch") &&
                     config_leaves_to_weights(config, "model.blocks");
    if (any_depth)
        model.blocks = other_blocks(&plain, evidence->tensors);
    SCOPED(numbers_free) Numbers widths = {0};
    if (config_leaves_to_weights(config, "model.width"))
        widths = likely_widths(&plain, evidence->tensors);
    for (int i = 0; i < max_int(widths.count, 1); i++) {
        model.width = widths.count ? widths.values[i] : model.width;
        int changes = (any_depth && model.blocks.count) + (model.width != 1);
        consider(best, (Candidate){model, ANY_NORM, .changes = changes}, evidence, 2);
    }
}

/* First the layers, by their weights alone, and then the norm and its place. */
void model_recognise(Config *config, const Evidence *evidence) {
    Candidate best = measured((Candidate){config->model, .norm = ANY_NORM}, evidence, 2);
    for (int arch = 0; architecture_names(arch) && (best.differences || best.changes); arch++)
        if (arch == config->model.arch || config_leaves_to_weights(config, "model.arch"))
            try_architecture(&best, arch, config, evidence);

    Candidate next = best = measured((Candidate){best.model, .norm = config->norm}, evidence, 0);
    bool any_type = config_leaves_to_weights(config, "norm.type");
    bool has_statistics = weights_have_statistics(evidence->tensors);
    for (next.norm.type = 0; norm_type_names(next.norm.type); next.norm.type++)
        for (int preact = 0; preact < 2; preact++) {
            if (config_leaves_to_weights(config, "model.preact"))
                next.model.preact = preact;
            if (any_type ? !has_statistics || norm_kind(next.norm.type)->has_buffers
                         : next.norm.type == config->norm.type)
                consider(&best, next, evidence, 0);
        }
    config->model.arch = best.model.arch;
    config->model.width = best.model.width;
    config->model.preact = best.model.preact;
    config->norm.type = best.norm.type;
    if (best.model.blocks.values != config->model.blocks.values)
        value_copy(config, &(Config){.model = best.model}, option_at(option_find("model.blocks")));
}

const Array *model_find_stem(const Config *config, const Arrays *tensors) {
    SCOPED(registry_free) Registry registry = sketch(config->model, ANY_NORM);
    return registry.count ? arrays_find(tensors, registry.tensors[0]->name) : NULL;
}

const char *keys_text(const Config *config, const char *pattern, bool only_open) {
    char *text = NULL;
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (key_matches(option->key, pattern) && !value_is_default(config, option) &&
            (!only_open || config_leaves_to_weights(config, option->key)))
            arena_append(&text, " %s=%s", option->key,
                         (char *)arena_keep(text_replace(value_text(config, option), " ", "")));
    }
    return text ? text : "";
}

const char *model_keys_text(const Config *config) {
    return arena_text("model.arch=%s%s", choice_name(architecture_names, config->model.arch).text,
                      keys_text(config, KEYS_BESIDE_ARCH, false));
}

/* What the file would be taken for, had the user set nothing. */
static Config nearest_model(const Config *config, const Evidence *evidence) {
    Config nearest = config_copy(config);
    for (int i = 0; option_at(i); i++)
        if (key_matches(option_at(i)->key, "@(model.arch|" KEYS_BESIDE_ARCH ")")) {
            value_set_default(&nearest, option_at(i));
            nearest.origins[i] = ORIGIN_DEFAULT;
        }
    if (!nearest.model.init)
        nearest.model.init = format_text("weights");
    model_recognise(&nearest, evidence);
    return nearest;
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
    SCOPED(registry_free) Registry registry = sketch(config->model, config->norm);
    Comparison comparison = compare(&registry, evidence, 0, path);
    if (!comparison.differences)
        return STATUS_OK;
    if (!registry.count) /* the keys contradict each other, and this says how */
        return model_sketch(&(Model){0}, &config->model, &config->norm, error);
    const char *head = arena_text("%s.weight", names_head(evidence->tensors));
    if (strcmp(comparison.name, head) == 0 && !arrays_find(evidence->tensors, head))
        return BAD_INPUT(error,
                         "%s, nor another classifier of one linear layer, so it cannot predict; to "
                         "train one on it, name it in model.init. " USE_SAVE,
                         comparison.complaint);
    SCOPED(config_free) Config nearest = nearest_model(config, evidence);
    const char *or_reset = evidence->reset ? ", or name the layers that differ in model.reset" : "";
    int left = measured((Candidate){nearest.model, .norm = nearest.norm}, evidence, 0).differences;
    if (!left && weights_have_statistics(evidence->tensors) &&
        measured((Candidate){nearest.model, .norm = config->norm}, evidence, 0).differences)
        return BAD_INPUT(error,
                         "%s has BatchNorm's tensors, which do not fit norm.type=%s; set "
                         "norm.type=batch or frozen",
                         path, choice_name(norm_type_names, config->norm.type).text);
    const char *fit =
        left ? arena_text("does not fit; check that the file is whole%s. " USE_SAVE, or_reset)
             : "fits; set that, or leave these keys out";
    return BAD_INPUT(error, "%s (%d difference%s in all).\n  %s.\n  %s.", comparison.complaint,
                     comparison.differences, plural(comparison.differences),
                     list_own_names(&registry, evidence->tensors),
                     left == INT_MAX ? "No built-in architecture has these names. " USE_SAVE
                                     : arena_text("The nearest architecture is %s, which %s",
                                                  model_keys_text(&nearest), fit));
}
