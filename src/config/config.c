/* Loading a config, from a file or a stored text and the overrides. */
#include "config/config.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/settings.h"
#include "config/values.h"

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
    SCOPED(config_free) Config unused = {0};
    for (int i = 0; option_at(i); i++)
        if (settings->values[i] && key_matches_any(option_at(i)->key, patterns)) {
            TRY(value_set(&unused, option_at(i), settings->values[i], error));
            settings->values[i] = NULL;
        }
    return STATUS_OK;
}

/* Only keys that the user has just typed get a notice if they have no effect. */
typedef enum { TYPED, STORED, TRAINED } Kind;

static Status build(Config *config, const Node *root, Release release, const Strings *overrides,
                    Kind kind, Error *error) {
    Settings layers[LAYER_COUNT] = {0};
    TRY(settings_add(&layers[FILE_LAYER], "", root, error));
    migrate_settings(&layers[FILE_LAYER], release);
    TRY(settings_override(&layers[OVERRIDE_LAYER], overrides, error));
    if (kind == TRAINED) {
        TRY(leave_out(&layers[OVERRIDE_LAYER], TRAINING_KEYS, error));
        layers[FILE_LAYER].derived = NULL; /* a trained model derives nothing again */
    }
    SCOPED(strings_free) Strings notices = {0};
    int first_typed = kind == TYPED ? FILE_LAYER : OVERRIDE_LAYER;
    TRY(settings_apply(config, layers, LAYER_COUNT, first_typed, &notices, error));
    if ((kind == TRAINED ? config_check_trained : config_check)(config, error)) {
        error_prefix(error, "%s", root->origin);
        return STATUS_BAD_INPUT;
    }
    /* config_check_new_run refuses those, and one message is enough. */
    bool is_refused = kind == TYPED && config->has_idle_milestones;
    for (int i = 0; !is_refused && i < notices.count; i++)
        notice("%s", notices.items[i]);
    return STATUS_OK;
}

char *default_run_dir(const char *path) {
    const char *name = basename(path), *ending = strrchr(name, '.');
    size_t length =
        ending && ending > name + strspn(name, ".") ? (size_t)(ending - name) : strlen(name);
    return format_text("runs/%.*s", (int)length, name);
}

static Status load(Config *config, const char *path, const Strings *overrides, Kind kind,
                   Error *error) {
    *config = (Config){0};
    Node root;
    TRY(document_read(&root, path, error));
    TRY(build(config, &root, RELEASE_CURRENT, overrides, kind, error));
    config->is_from_file = true;
    if (config->run.dir)
        return STATUS_OK;
    Node dir = {.text = arena_keep(default_run_dir(path)), .origin = path};
    return value_set(config, option_at(option_find("run.dir")), &dir, error);
}

Status config_load(Config *config, const char *path, const Strings *overrides, Error *error) {
    return load(config, path, overrides, TYPED, error);
}

Status config_load_stored(Config *config, const char *path, Error *error) {
    return load(config, path, NULL, STORED, error);
}

static Status parse(Config *config, const char *text, const char *origin, const Strings *overrides,
                    Kind kind, Error *error) {
    *config = (Config){0};
    Node root;
    TRY(document_parse(&root, text, origin, error));
    return build(config, &root, release_of_config(text), overrides, kind, error);
}

Status config_parse(Config *config, const char *text, const char *origin, const Strings *overrides,
                    Error *error) {
    return parse(config, text, origin, overrides, STORED, error);
}

Status config_parse_trained(Config *config, const char *text, const char *origin,
                            const Strings *overrides, Error *error) {
    return parse(config, text, origin, overrides, TRAINED, error);
}

Status config_override_keys(Strings *keys, const Strings *overrides, Error *error) {
    Settings settings = {0};
    Status status = settings_override(&settings, overrides, error);
    for (int i = 0; option_at(i); i++)
        if (settings.values[i])
            strings_append(keys, option_at(i)->key);
    return status;
}
