#include "config/config.h"

#include "base/log.h"
#include "base/memory.h"
#include "config/settings.h"
#include "config/values.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { FILE_LAYER, OVERRIDE_LAYER, LAYER_COUNT };

const char *const TRAINING_KEYS[] = {"optim.*",         "schedule.*",
                                     "loss.*",          "train.epochs",
                                     "train.steps",     "train.patience",
                                     "model.init",      "model.reset",
                                     "model.dropout",   "model.zero_init_residual",
                                     "norm.momentum",   "norm.running_stats",
                                     "eval.every",      "eval.best_by",
                                     "run.dir",         "run.*_every",
                                     "run.tensorboard", "run.stop_after_steps",
                                     "run.max_minutes", NULL};

/* A value that is left out must still be one that the key takes. */
static Status leave_out(Settings *settings, const char *const *patterns, Error *error) {
    Config unused = {0};
    Status status = STATUS_OK;
    for (int i = 0; option_at(i) && !status; i++)
        if (settings->values[i] && key_matches_any(option_at(i)->key, patterns)) {
            status = value_set(&unused, option_at(i), settings->values[i], error);
            settings->values[i] = NULL;
        }
    config_free(&unused);
    return status;
}

typedef enum { FROM_FILE, FROM_TEXT, FROM_TRAINED } Purpose;

static Status build(Config *config, Forest *forest, const Node *root, const Strings *overrides,
                    Purpose purpose, Error *error) {
    Settings layers[LAYER_COUNT] = {0};
    TRY(settings_add(&layers[FILE_LAYER], "", root, error));
    TRY(settings_override(&layers[OVERRIDE_LAYER], forest, overrides, error));
    if (purpose == FROM_TRAINED) {
        TRY(leave_out(&layers[OVERRIDE_LAYER], TRAINING_KEYS, error));
        layers[FILE_LAYER].derived = NULL; /* a trained model derives nothing again */
    }
    Strings notices = {0};
    int first_typed = purpose == FROM_FILE ? FILE_LAYER : OVERRIDE_LAYER;
    Status status = settings_apply(config, layers, LAYER_COUNT, first_typed, &notices, error);
    if (!status &&
        (status = (purpose == FROM_TRAINED ? config_check_trained : config_check)(config, error)))
        error_prefix(error, "%s", root->origin);
    /* config_check_new_run refuses those, and one message is enough. */
    bool is_refused = purpose == FROM_FILE && config->has_idle_milestones;
    for (int i = 0; !status && !is_refused && i < notices.count; i++)
        notice("%s", notices.items[i]);
    strings_free(&notices);
    return status;
}

char *default_run_dir(const char *path) {
    const char *name = basename(path), *ending = strrchr(name, '.');
    size_t length =
        ending && ending > name + strspn(name, ".") ? (size_t)(ending - name) : strlen(name);
    return format_text("runs/%.*s", (int)length, name);
}

Status config_load(Config *config, const char *path, const Strings *overrides, Error *error) {
    *config = (Config){0};
    Forest forest = {0};
    Node root;
    Status status = document_read(&forest, &root, path, error);
    if (!status)
        status = build(config, &forest, &root, overrides, FROM_FILE, error);
    config->is_from_file = true;
    if (!status && !config->run.dir) {
        Node dir = {.text = forest_keep(&forest, default_run_dir(path)), .origin = path};
        status = value_set(config, option_at(option_find("run.dir")), &dir, error);
    }
    forest_free(&forest);
    return status;
}

static Status parse(Config *config, const char *text, const char *origin, const Strings *overrides,
                    Purpose purpose, Error *error) {
    *config = (Config){0};
    Forest forest = {0};
    Node root;
    Status status = document_parse(&forest, &root, text, origin, error);
    if (!status)
        status = build(config, &forest, &root, overrides, purpose, error);
    forest_free(&forest);
    return status;
}

Status config_parse(Config *config, const char *text, const char *origin, const Strings *overrides,
                    Error *error) {
    return parse(config, text, origin, overrides, FROM_TEXT, error);
}

Status config_parse_trained(Config *config, const char *text, const char *origin,
                            const Strings *overrides, Error *error) {
    return parse(config, text, origin, overrides, FROM_TRAINED, error);
}

Status config_override_keys(Strings *keys, const Strings *overrides, Error *error) {
    Forest forest = {0};
    Settings settings = {0};
    Status status = settings_override(&settings, &forest, overrides, error);
    for (int i = 0; option_at(i); i++)
        if (settings.values[i])
            strings_append(keys, option_at(i)->key);
    forest_free(&forest);
    return status;
}

void config_free(Config *config) {
    for (int i = 0; option_at(i); i++)
        value_clear(config, option_at(i));
}

Config config_copy(const Config *config) {
    Config copy = *config;
    for (int i = 0; option_at(i); i++)
        value_copy(&copy, config, option_at(i));
    return copy;
}

Origin config_origin(const Config *config, const char *key) {
    return config->origins[option_find(key)];
}

bool key_matches(const char *key, const char *pattern) {
    return fnmatch(pattern, key, FNM_EXTMATCH) == 0;
}

bool key_matches_any(const char *key, const char *const *patterns) {
    while (patterns && *patterns && !key_matches(key, *patterns))
        patterns++;
    return patterns && *patterns;
}

void config_keep(Config *config, const Config *stored, const char *pattern) {
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (key_matches(option->key, pattern) && config->origins[i] == ORIGIN_DEFAULT &&
            option_applies(option, config) && !value_equals(config, stored, option)) {
            value_clear(config, option);
            value_copy(config, stored, option);
            config->origins[i] = ORIGIN_FILE;
        }
    }
}

Status config_resume(Config *config, const Config *stored, Error *error) {
    config_inherit(config, stored);
    config_keep(config, stored, "eval.*");
    char *differences = config_differences(stored, config);
    if (!differences)
        return STATUS_OK;
    error_set(error,
              "%s holds a different experiment; choose another run.dir, or undo these changes:\n%s",
              config->run.dir, differences);
    free(differences);
    return STATUS_BAD_INPUT;
}
