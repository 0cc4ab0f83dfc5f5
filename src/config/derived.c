/* Values that Cohort works out from other keys, the data, the weights or the launch. */
#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/settings.h"
#include "config/values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Patterns of the keys that change the training set, or what is taken from the initial weights. */
#define EXAMPLES "data.!(order|class_run|augment|?(target_)@(mean|std)|val|val_!(fraction))"
#define WEIGHTS "model.@(init|reset)"

typedef enum {
    NEVER,
    IF_AUTO,
    /* With model.init, if the user leaves it out. Until the weights are read, it has its default
     * and ORIGIN_DEFAULT. */
    FROM_WEIGHTS,
    FRESH_HEAD, /* when Cohort has put the classifier at the end of the user's list */
} When;

typedef struct {
    const char *key;
    When when;
    const char *depends_on; /* NULL: once a run has it, it counts as the user's own */
} Derivation;

static const Derivation DERIVATIONS[] = {
    {"model.classes", IF_AUTO, "@(" EXAMPLES "|model.task)"},
    {"model.task", IF_AUTO, "model.init"},
    {"data.target_*", IF_AUTO, "@(" EXAMPLES "|model.task)"},
    {"norm.eps", IF_AUTO, "@(norm.type|model.@(init|net|arch))"},
    {"norm.decoder", IF_AUTO, "@(norm.type|" WEIGHTS ")"},
    {"batch.devices", IF_AUTO, NULL},
    {"optim.lr", IF_AUTO, "@(optim.type|model.init)"},
    {"data.ignore_label", IF_AUTO, "data.@(train|labels|classes|masks|foreground)"},
    {"data.@(classes|channels|mean|std)", IF_AUTO, "@(" EXAMPLES "|" WEIGHTS ")"},
    {"model.@(arch|net|decoder|preact|standardize_weights)", FROM_WEIGHTS, WEIGHTS},
    {"model.@(blocks|width)", FROM_WEIGHTS, "@(model.arch|" WEIGHTS ")"},
    {"norm.type", FROM_WEIGHTS, WEIGHTS},
    {"norm.groups", FROM_WEIGHTS, "@(norm.type|" WEIGHTS ")"},
    {"data.resize", FROM_WEIGHTS, "@(model.init|data.size)"},
    {"data.size", FROM_WEIGHTS, "@(model.init|data.resize)"},
    {"data.val_?(re)size", FROM_WEIGHTS, "@(model.init|data.?(re)size)"},
    {"data.@(interpolation|crop_rounding|background|exif_orientation)", FROM_WEIGHTS, "model.init"},
    {"model.reset", FRESH_HEAD, "@(" EXAMPLES "|model.@(init|classes))"},
};

static Derivation derivation_of(int index) {
    for (int i = 0; i < COUNT_OF(DERIVATIONS); i++)
        if (key_matches(option_at(index)->key, DERIVATIONS[i].key))
            return DERIVATIONS[i];
    return (Derivation){0};
}

bool config_leaves_to_weights(const Config *config, const char *key) {
    return config->model.init && config_origin(config, key) == ORIGIN_DEFAULT &&
           derivation_of(option_find(key)).when == FROM_WEIGHTS;
}

void config_reset_classifier(Config *config) {
    strings_append(&config->model.reset, model_head_name(&config->model));
    config->origins[option_find("model.reset")] = ORIGIN_DERIVED;
}

void config_choose_decoder_norm(Config *config) {
    NormConfig *norm = &config->norm;
    if (!config->model.decoder || norm->decoder)
        return;
    norm->decoder = 1 + (norm->type == NORM_FROZEN ? NORM_GROUP : norm->type);
    if (norm->type == NORM_FROZEN)
        notice("a fresh decoder has no statistics to freeze, so it gets norm.decoder=group");
}

/* docs/fine-tuning.md has the measurements behind the rates for model.init. */
void config_choose_rate(Config *config) {
    OptimizerConfig *optim = &config->optim;
    if (config_is_derived(config, "optim.lr"))
        optim->lr = config->earlier.rate > 0                             ? config->earlier.rate
                    : optimizer_is_like_adamw(optim->type)               ? 0.001
                    : optim->type == OPTIMIZER_SGD && config->model.init ? 0.01
                                                                         : 0.1;
}

double config_peak_rate(const Config *config) {
    int reference = config->optim.lr_reference_batch;
    return config->optim.lr * (reference ? (double)step_batch(&config->batch) / reference : 1);
}

static bool sets_any(const Config *config, const Settings *layer, const char *pattern) {
    for (int i = 0; pattern && option_at(i); i++) {
        /* data.val replaces data.val_fraction, which makes the training set larger. */
        bool ousts = false;
        EACH_RIVAL(rival, option_at(i))
        ousts |= key_matches(rival->key, pattern) && !value_is_blank(config, rival);
        if (layer->values[i] && (ousts || key_matches(option_at(i)->key, pattern)))
            return true;
    }
    return false;
}

void derived_forget(Config *config, const Settings *layer) {
    const Node *init = layer->values[option_find("model.init")];
    /* With model.init=none the same model trains from scratch. */
    bool keeps_model = init && value_says_blank(option_named("model.init"), init);
    Strings *reset = &config->model.reset;
    for (int i = 0; option_at(i); i++) {
        if (config->origins[i] != ORIGIN_DERIVED ||
            !sets_any(config, layer, derivation_of(i).depends_on))
            continue;
        When when = derivation_of(i).when;
        if (when == IF_AUTO) {
            value_set_default(config, option_at(i));
        } else if (when == FROM_WEIGHTS && !keeps_model) {
            value_set_default(config, option_at(i));
            config->origins[i] = ORIGIN_DEFAULT;
        } else if (when == FRESH_HEAD && reset->count) {
            free(reset->items[--reset->count]);
            config->origins[i] = ORIGIN_FILE;
        }
    }
}

Status derived_recall(Config *config, const Settings *layer, Error *error) {
    SCOPED(config_free) Config recorded = {0};
    for (int i = 0; layer->derived && i < layer->derived->count; i++) {
        const Node *entry = &layer->derived->items[i];
        int index = option_find(entry->key);
        if (index < 0)
            return BAD_NODE(entry, error, "unknown key %.80s under derived; remove that line",
                            entry->key);
        const Option *option = option_at(index);
        bool is_net = option->type == OPTION_NET; /* which is listed by its checksum */
        if (!is_net)
            TRY(value_set(&recorded, option, entry, error));
        if (is_net ? strcmp(value_text(config, option), entry->text) == 0
                   : value_equals(config, &recorded, option)) /* or it was edited by hand */
            config->origins[index] = ORIGIN_DERIVED;
    }
    return STATUS_OK;
}

/* What follows from the model. With `new_norm`, norm.type has just come from the weights. */
static void follow_model(Config *config, bool new_norm) {
    NormConfig *norm = &config->norm;
    const Blueprint *net = config->model.net; /* its layers have their own eps, momentum, rates */
    if (net && !blueprint_has_norm(net, NULL))
        norm->type = NORM_NONE;
    if (norm->eps == 0 || ((new_norm || net) && config_is_derived(config, "norm.eps")))
        norm->eps = net ? 0 : norm_default_eps(norm->type);
    for (int i = 0; net && option_at(i); i++)
        if (key_matches(option_at(i)->key, "@(norm.momentum|model.drop*)") &&
            config->origins[i] == ORIGIN_DEFAULT && option_applies(option_at(i), config))
            *(double *)((char *)config + option_at(i)->offset) = NAN;
    config->data.segments = model_segments(&config->model);
    TaskKind task = config->data.task = model_task(&config->model);
    if (config_origin(config, "eval.best_by") == ORIGIN_DEFAULT &&
        option_applies(option_named("eval.best_by"), config))
        config->eval.best_by = task_headline(task);
}

void derived_complete(Config *config) {
    for (int i = 0; option_at(i); i++)
        if (value_is_blank(config, option_at(i)) && derivation_of(i).when == IF_AUTO)
            config->origins[i] = ORIGIN_DERIVED;
    config_choose_rate(config);
    follow_model(config, false);
}

void config_settle(Config *config) {
    for (int i = 0; option_at(i); i++)
        if (config_leaves_to_weights(config, option_at(i)->key))
            config->origins[i] = ORIGIN_DERIVED;
    for (int i = 0; option_at(i); i++)
        if (!option_applies(option_at(i), config) && config->origins[i] != ORIGIN_DERIVED &&
            !value_is_default(config, option_at(i))) {
            if (config->origins[i] != ORIGIN_DEFAULT)
                notice("%s", option_has_no_effect(option_at(i)));
            value_set_default(config, option_at(i));
        }
    follow_model(config, true);
}

static bool lacks_only_the_last(const Strings *list, const Strings *longer) {
    bool same = list->count + 1 == longer->count;
    for (int i = 0; same && i < list->count; i++)
        same = strcmp(list->items[i], longer->items[i]) == 0;
    return same;
}

static bool has_eps_of_weights(const Config *config) {
    return config->model.init && !config->model.net && config_is_derived(config, "norm.eps") &&
           config->norm.eps != norm_default_eps(config->norm.type);
}

void config_inherit(Config *config, const Config *stored) {
    if (!config->model.init)
        config_choose_decoder_norm(config);
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        bool is_auto = config->origins[i] == ORIGIN_DERIVED && value_is_blank(config, option) &&
                       derivation_of(i).when == IF_AUTO;
        /* Not a value that the user chose for the stored run: leaving that out is a change. */
        bool is_of_weights =
            config_leaves_to_weights(config, option->key) &&
            (stored->origins[i] == ORIGIN_DERIVED || value_equals(config, stored, option));
        if (is_auto || is_of_weights) {
            value_copy(config, stored, option);
            config->origins[i] = ORIGIN_DERIVED;
        }
    }
    follow_model(config, config_is_derived(config, "norm.type"));
    if (has_eps_of_weights(stored) && config_is_derived(config, "norm.eps"))
        config->norm.eps = stored->norm.eps;
    if (config_is_derived(stored, "model.reset") &&
        lacks_only_the_last(&config->model.reset, &stored->model.reset))
        config_reset_classifier(config);
}

bool derived_is_listed(const Config *config, int index, bool in_checkpoint) {
    const Option *option = option_at(index);
    if (config->origins[index] != ORIGIN_DERIVED || !option_applies(option, config))
        return false;
    Derivation derivation = derivation_of(index);
    if (derivation.when != IF_AUTO)
        return derivation.when != NEVER && config->model.init &&
               !(in_checkpoint && value_is_default(config, option));
    if (in_checkpoint)
        return option == option_named("norm.eps") && has_eps_of_weights(config);
    /* For a run of an earlier release, loading would derive this release's rate. */
    return derivation.depends_on && !value_is_blank(config, option) &&
           !(config->earlier.rate > 0 && option == option_named("optim.lr"));
}
