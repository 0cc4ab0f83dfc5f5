#include "config/settings.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/values.h"

#include <stdlib.h>
#include <string.h>

/* Patterns of the keys that change the training set, or what is taken from the initial weights. */
#define EXAMPLES "data.!(order|class_run|augment|mean|std|val|val_!(fraction))"
#define WEIGHTS "model.@(init|reset)"

typedef struct {
    const char *key;
    const char *depends_on; /* NULL: once a run has it, it counts as the user's own */
} Derivation;

/* Each of these is derived if it is `auto`. */
static const Derivation DERIVATIONS[] = {
    {"model.classes", EXAMPLES},
    {"norm.eps", "@(norm.type|model.init)"},
    {"norm.decoder", "@(norm.type|" WEIGHTS ")"},
    {"batch.devices", NULL},
    {"optim.lr", "@(optim.type|model.init)"},
    {"data.ignore_label", "data.@(train|labels|classes)"},
    {"data.classes", "@(" EXAMPLES "|" WEIGHTS ")"}, /* only where model.init gave their order */
    {"data.channels", "@(" EXAMPLES "|" WEIGHTS ")"},
    {"data.mean", "@(" EXAMPLES "|" WEIGHTS ")"},
    {"data.std", "@(" EXAMPLES "|" WEIGHTS ")"},
};

/* With model.init, each of these that the user leaves out is taken from the weights. Until they are
 * read, it has its default and ORIGIN_DEFAULT. */
static const Derivation FROM_WEIGHTS[] = {
    {"model.arch", WEIGHTS},
    {"model.decoder", WEIGHTS},
    {"model.blocks", "@(model.arch|" WEIGHTS ")"},
    {"model.width", "@(model.arch|" WEIGHTS ")"},
    {"model.preact", WEIGHTS},
    {"model.standardize_weights", WEIGHTS},
    {"norm.type", WEIGHTS},
    {"norm.groups", "@(norm.type|" WEIGHTS ")"},
    {"data.resize", "@(model.init|data.size)"},
    {"data.size", "@(model.init|data.resize)"},
    {"data.interpolation", "model.init"},
    {"data.crop_rounding", "model.init"},
    {"data.background", "model.init"},
    {"data.exif_orientation", "model.init"},
};

/* model.reset is derived when Cohort has put the classifier at the end of the user's list. */
static const Derivation FRESH_CLASSIFIER = {"model.reset", "@(" EXAMPLES "|model.@(init|classes))"};

static bool comes_from_weights(const char *key) {
    for (int i = 0; i < COUNT_OF(FROM_WEIGHTS); i++)
        if (strcmp(FROM_WEIGHTS[i].key, key) == 0)
            return true;
    return false;
}

bool config_leaves_to_weights(const Config *config, const char *key) {
    return config->model.init && comes_from_weights(key) &&
           config_origin(config, key) == ORIGIN_DEFAULT;
}

void config_reset_classifier(Config *config) {
    strings_append(&config->model.reset, model_head_name(&config->model));
    config->origins[option_find(FRESH_CLASSIFIER.key)] = ORIGIN_DERIVED;
}

void config_choose_decoder_norm(Config *config) {
    NormConfig *norm = &config->norm;
    if (!config->model.decoder || norm->decoder)
        return;
    norm->decoder = 1 + (norm->type == NORM_FROZEN ? NORM_GROUP : norm->type);
    if (norm->type == NORM_FROZEN)
        notice("a fresh decoder has no statistics to freeze, so it gets norm.decoder=group");
}

static bool sets_any(const Config *config, const Settings *layer, const char *pattern) {
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (!layer->values[i])
            continue;
        /* data.val replaces data.val_fraction, which makes the training set larger. */
        bool ousts = option->rival && key_matches(option->rival, pattern) &&
                     !value_is_blank(config, option_at(option_find(option->rival)));
        if (ousts || key_matches(option->key, pattern))
            return true;
    }
    return false;
}

static bool is_outdated(const Config *config, const Settings *layer, Derivation derivation) {
    return config_origin(config, derivation.key) == ORIGIN_DERIVED && derivation.depends_on &&
           sets_any(config, layer, derivation.depends_on);
}

static bool sets_no_init(const Settings *layer) {
    int index = option_find("model.init");
    SCOPED(config_free) Config given = {0};
    Error unused; /* it is reported when the layer is applied */
    return layer->values[index] &&
           value_set(&given, option_at(index), layer->values[index], &unused) == STATUS_OK &&
           !given.model.init;
}

void derived_forget(Config *config, const Settings *layer) {
    for (int i = 0; i < COUNT_OF(DERIVATIONS); i++)
        if (is_outdated(config, layer, DERIVATIONS[i]))
            value_set_default(config, option_at(option_find(DERIVATIONS[i].key)));
    /* With model.init=none the same model trains from scratch. */
    for (int i = 0; i < COUNT_OF(FROM_WEIGHTS) && !sets_no_init(layer); i++)
        if (is_outdated(config, layer, FROM_WEIGHTS[i])) {
            int index = option_find(FROM_WEIGHTS[i].key);
            value_set_default(config, option_at(index));
            config->origins[index] = ORIGIN_DEFAULT;
        }
    Strings *reset = &config->model.reset;
    if (is_outdated(config, layer, FRESH_CLASSIFIER) && reset->count) {
        free(reset->items[--reset->count]);
        config->origins[option_find(FRESH_CLASSIFIER.key)] = ORIGIN_FILE;
    }
}

Status derived_recall(Config *config, const Settings *layer, Error *error) {
    const Node *section = layer->derived;
    for (int i = 0; section && i < section->count; i++) {
        const Node *entry = &section->items[i];
        int index = option_find(entry->key);
        if (index < 0)
            return BAD_NODE(entry, error, "unknown key %.80s under derived; remove that line",
                            entry->key);
        SCOPED(config_free) Config recorded = {0};
        TRY(value_set(&recorded, option_at(index), entry, error));
        if (value_equals(config, &recorded, option_at(index))) /* or it was edited by hand */
            config->origins[index] = ORIGIN_DERIVED;
    }
    return STATUS_OK;
}

static void fill_eps(Config *config) {
    if (config->norm.eps == 0)
        config->norm.eps = norm_default_eps(config->norm.type);
}

/* docs/fine-tuning.md has the measurements behind the rates for model.init. */
void config_choose_rate(Config *config) {
    OptimizerConfig *optim = &config->optim;
    if (config_origin(config, "optim.lr") != ORIGIN_DERIVED)
        return;
    double stored = legacy(config->began_with)->rate;
    optim->lr = stored > 0                                           ? stored
                : optim->type == OPTIMIZER_ADAMW                     ? 0.001
                : optim->type == OPTIMIZER_SGD && config->model.init ? 0.01
                                                                     : 0.1;
}

/* Whenever model.decoder may have changed. */
static void follow_decoder(Config *config) {
    int best_by = option_find("eval.best_by");
    config->data.segments = config->model.decoder != DECODER_NONE;
    if (config->data.segments && config->origins[best_by] == ORIGIN_DEFAULT &&
        option_applies(option_at(best_by), config))
        config->eval.best_by = BEST_BY_MIOU;
}

void derived_complete(Config *config) {
    for (int i = 0; i < COUNT_OF(DERIVATIONS); i++) {
        int index = option_find(DERIVATIONS[i].key);
        if (value_is_blank(config, option_at(index)))
            config->origins[index] = ORIGIN_DERIVED;
    }
    fill_eps(config);
    config_choose_rate(config);
    follow_decoder(config);
}

/* After norm.type has been taken from the weights. */
static void refill_eps(Config *config) {
    if (config_origin(config, "norm.eps") == ORIGIN_DERIVED)
        config->norm.eps = 0;
    fill_eps(config);
}

void config_settle(Config *config) {
    for (int i = 0; i < COUNT_OF(FROM_WEIGHTS); i++)
        if (config_leaves_to_weights(config, FROM_WEIGHTS[i].key))
            config->origins[option_find(FROM_WEIGHTS[i].key)] = ORIGIN_DERIVED;
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (option_applies(option, config) || config->origins[i] == ORIGIN_DERIVED ||
            value_is_default(config, option))
            continue;
        char *condition = without_backticks(arena_text("%s", option->applies->text));
        notice("%s has no effect: it applies only %s", option->key, condition);

        value_set_default(config, option);
    }
    refill_eps(config);
    follow_decoder(config);
}

static bool lacks_only_the_last(const Strings *list, const Strings *longer) {
    bool same = list->count + 1 == longer->count;
    for (int i = 0; same && i < list->count; i++)
        same = strcmp(list->items[i], longer->items[i]) == 0;
    return same;
}

static bool has_eps_of_weights(const Config *config) {
    return config->model.init && config_origin(config, "norm.eps") == ORIGIN_DERIVED &&
           config->norm.eps != norm_default_eps(config->norm.type);
}

void config_inherit(Config *config, const Config *stored) {

    for (int i = 0; i < COUNT_OF(DERIVATIONS); i++) {
        const Option *option = option_at(option_find(DERIVATIONS[i].key));
        if (config_origin(config, option->key) == ORIGIN_DERIVED && value_is_blank(config, option))
            value_copy(config, stored, option);
    }
    /* A value that the user chose for the stored run is not inherited: leaving it out is a change.
     */
    for (int i = 0; i < COUNT_OF(FROM_WEIGHTS); i++) {
        int index = option_find(FROM_WEIGHTS[i].key);
        if (config_leaves_to_weights(config, FROM_WEIGHTS[i].key) &&
            (stored->origins[index] == ORIGIN_DERIVED ||
             value_equals(config, stored, option_at(index)))) {
            value_copy(config, stored, option_at(index));
            config->origins[index] = ORIGIN_DERIVED;
        }
    }
    if (config_origin(config, "norm.type") == ORIGIN_DERIVED)
        refill_eps(config);
    if (has_eps_of_weights(stored) && config_origin(config, "norm.eps") == ORIGIN_DERIVED)
        config->norm.eps = stored->norm.eps;
    follow_decoder(config);
    if (config_origin(stored, FRESH_CLASSIFIER.key) == ORIGIN_DERIVED &&
        lacks_only_the_last(&config->model.reset, &stored->model.reset))
        config_reset_classifier(config);
}

static bool is_derived_from_weights(const Config *config, int index) {
    const Option *option = option_at(index);
    return config->model.init && config->origins[index] == ORIGIN_DERIVED &&
           option_applies(option, config) &&
           (comes_from_weights(option->key) || strcmp(option->key, FRESH_CLASSIFIER.key) == 0);
}

bool derived_is_listed(const Config *config, int index) {
    /* Loading would derive this release's rate. */
    if (legacy(config->began_with)->rate > 0 && index == option_find("optim.lr"))
        return false;
    for (int i = 0; i < COUNT_OF(DERIVATIONS); i++)
        if (strcmp(DERIVATIONS[i].key, option_at(index)->key) == 0)
            return DERIVATIONS[i].depends_on && config->origins[index] == ORIGIN_DERIVED &&
                   option_applies(option_at(index), config) &&
                   !value_is_blank(config, option_at(index));
    return is_derived_from_weights(config, index);
}

bool derived_is_in_checkpoint(const Config *config, int index) {
    if (index == option_find("norm.eps"))
        return has_eps_of_weights(config) && option_applies(option_at(index), config);
    return is_derived_from_weights(config, index) && !value_is_default(config, option_at(index));
}
