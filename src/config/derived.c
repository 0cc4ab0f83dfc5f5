#include "config/derived.h"

#include "config/values.h"

#include <string.h>

/* Patterns of the keys that change the training set, or what is taken from the initial weights. */
#define EXAMPLES "data.!(order|class_run|augment|mean|std|val)"
#define WEIGHTS "model.@(init|reset)"

static const struct {
    const char *key;
    const char *depends_on; /* NULL: once a run has it, it counts as the user's own */
} DERIVATIONS[] = {
    {"model.classes", EXAMPLES},
    {"norm.eps", "norm.type"},
    {"batch.devices", NULL},
    {"data.channels", "@(" EXAMPLES "|" WEIGHTS ")"},
    {"data.mean", "@(" EXAMPLES "|" WEIGHTS ")"},
    {"data.std", "@(" EXAMPLES "|" WEIGHTS ")"},
};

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

void derived_forget(Config *config, const Settings *layer) {
    for (int i = 0; i < COUNT_OF(DERIVATIONS); i++) {
        int index = option_find(DERIVATIONS[i].key);
        if (config->origins[index] == ORIGIN_DERIVED && DERIVATIONS[i].depends_on &&
            sets_any(config, layer, DERIVATIONS[i].depends_on))
            value_set_default(config, option_at(index));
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
        Config recorded = {0};
        Status status = value_set(&recorded, option_at(index), entry, error);
        if (value_equals(config, &recorded, option_at(index))) /* or it was edited by hand */
            config->origins[index] = ORIGIN_DERIVED;
        config_free(&recorded);
        TRY(status);
    }
    return STATUS_OK;
}

void derived_complete(Config *config) {
    for (int i = 0; i < COUNT_OF(DERIVATIONS); i++) {
        int index = option_find(DERIVATIONS[i].key);
        if (value_is_blank(config, option_at(index)))
            config->origins[index] = ORIGIN_DERIVED;
    }
    if (config->norm.eps == 0)
        config->norm.eps =
            config->norm.type == NORM_RMS || config->norm.type == NORM_FRN ? 1e-6 : 1e-5;
}

bool derived_is_listed(const Config *config, int index) {
    for (int i = 0; i < COUNT_OF(DERIVATIONS); i++)
        if (strcmp(DERIVATIONS[i].key, option_at(index)->key) == 0)
            return DERIVATIONS[i].depends_on && config->origins[index] == ORIGIN_DERIVED &&
                   option_applies(option_at(index), config);
    return false;
}
