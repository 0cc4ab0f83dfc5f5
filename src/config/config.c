/* Loading a config, from a file or a stored text and the overrides. */
#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/settings.h"
#include "config/values.h"

#include <stdlib.h>
#include <string.h>

enum { FILE_LAYER, OVERRIDE_LAYER, LAYER_COUNT };

const char TRAINING_KEYS[] =
    "optim.*, schedule.*, loss.*, train.epochs, train.steps, train.patience, model.init, "
    "model.reset, model.drop*, model.zero_init_residual, norm.momentum, norm.running_stats, "
    "eval.every, eval.best_by, run.dir, run.*_every, run.tensorboard, run.stop_after_steps, "
    "run.max_minutes";

/* Only keys that the user has just typed get a notice if they have no effect. */
typedef enum { TYPED, STORED, TRAINED } Kind;

/* Whoever gives a trained model data.resize or data.size means them for its evaluation too. */
static void replace_val_sizes(Settings *typed, const Settings *stored) {
    static const Node AUTO = {.text = "auto", .origin = ""};
    static const char *const KEYS[][2] = {{"data.resize", "data.val_resize"},
                                          {"data.size", "data.val_size"}};
    for (int i = 0; i < COUNT_OF(KEYS); i++) {
        int own = option_find(KEYS[i][1]);
        if (typed->values[option_find(KEYS[i][0])] && stored->values[own] && !typed->values[own])
            typed->values[own] = &AUTO;
    }
}

/* Without a `text`, it reads the file `origin`. */
static Status load(Config *config, const char *text, const char *origin, const Strings *overrides,
                   Kind kind, Error *error) {
    *config = (Config){0};
    Node root;
    TRY(text ? document_parse(&root, text, origin, error) : document_read(&root, origin, error));
    Settings layers[LAYER_COUNT] = {0}, *typed = &layers[OVERRIDE_LAYER];
    TRY(settings_add(&layers[FILE_LAYER], "", &root, error));
    if (text)
        migrate_settings(&layers[FILE_LAYER], release_of_config(text));
    TRY(settings_override(typed, overrides, error));
    if (kind == TRAINED) {
        layers[FILE_LAYER].derived = NULL; /* it derives nothing again */
        replace_val_sizes(typed, &layers[FILE_LAYER]);
    }
    SCOPED(config_free) Config unused = {0}; /* a value that is left out must still be valid */
    for (int i = 0; kind == TRAINED && option_at(i); i++)
        if (typed->values[i] && key_is_listed(option_at(i)->key, TRAINING_KEYS)) {
            TRY(value_set(&unused, option_at(i), typed->values[i], error));
            typed->values[i] = NULL;
        }
    SCOPED(strings_free) Strings notices = {0};
    int first_typed = kind == TYPED ? FILE_LAYER : OVERRIDE_LAYER;
    TRY(settings_apply(config, layers, LAYER_COUNT, first_typed, &notices, error));
    if ((kind == TRAINED ? config_check_trained : config_check)(config, error)) {
        error_prefix(error, "%s", origin);
        return STATUS_BAD_INPUT;
    }
    bool is_refused = kind == TYPED && config->refusal; /* and then one message is enough */
    for (int i = 0; !is_refused && i < notices.count; i++)
        notice("%s", notices.items[i]);
    config->is_from_file = !text;
    if (text || config->run.dir)
        return STATUS_OK;
    Node dir = {.text = arena_keep(default_run_dir(origin)), .origin = origin};
    return value_set(config, option_named("run.dir"), &dir, error);
}

char *default_run_dir(const char *path) {
    const char *name = basename(path), *ending = strrchr(name, '.');
    size_t length =
        ending && ending > name + strspn(name, ".") ? (size_t)(ending - name) : strlen(name);
    return format_text("runs/%.*s", (int)length, name);
}

Status config_load(Config *config, const char *path, const Strings *overrides, Error *error) {
    return load(config, NULL, path, overrides, TYPED, error);
}

Status config_load_stored(Config *config, const char *path, Error *error) {
    return load(config, NULL, path, NULL, STORED, error);
}

Status config_parse(Config *config, const char *text, const char *origin, const Strings *overrides,
                    Error *error) {
    return load(config, text, origin, overrides, STORED, error);
}

Status config_parse_trained(Config *config, const char *text, const char *origin,
                            const Strings *overrides, Error *error) {
    return load(config, text, origin, overrides, TRAINED, error);
}

Status config_for_packing(Config *config, const char *source, const Strings *overrides,
                          Error *error) {
    Settings given = {0};
    TRY(settings_override(&given, overrides, error));
    /* These make the keys for synthetic data and for masks apply. */
    char *text = arena_text("%s%s", is_synthetic(source) ? "data.train: synthetic\n" : "",
                            given.values[option_find("data.ignore_label")] ||
                                    given.values[option_find("data.masks")]
                                ? "model.decoder: unet"
                                : "");
    TRY(config_parse(config, text, "pack", overrides, error));
    free(config->data.train); /* a path need not be valid YAML */
    config->data.train = format_text("%s", source);
    return STATUS_OK;
}

Status config_override_keys(Strings *keys, const Strings *overrides, Error *error) {
    Settings settings = {0};
    TRY(settings_override(&settings, overrides, error));
    *keys = (Strings){arena_allocate(MAX_OPTIONS, sizeof(char *)), 0};
    for (int i = 0; option_at(i); i++)
        if (settings.values[i])
            keys->items[keys->count++] = (char *)option_at(i)->key;
    return STATUS_OK;
}
