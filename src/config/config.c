#include "config/config.h"

#include "config/settings.h"
#include "config/values.h"
#include "core/log.h"
#include "core/memory.h"
#include "io/text.h"

#include <stdlib.h>
#include <string.h>

enum { FILE_LAYER, OVERRIDE_LAYER, LAYER_COUNT };

static Status build(Config *config, Forest *forest, const Node *root, const Strings *overrides,
                    int first_typed, Error *error) {
    Settings layers[LAYER_COUNT] = {0};
    TRY(settings_add(&layers[FILE_LAYER], "", root, error));
    TRY(settings_override(&layers[OVERRIDE_LAYER], forest, overrides, error));
    Strings notices = {0};
    Status status = settings_apply(config, layers, LAYER_COUNT, first_typed, &notices, error);
    if (!status && (status = config_check(config, error)))
        error_prefix(error, "%s", root->origin);
    for (int i = 0; !status && i < notices.count; i++)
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
        status = build(config, &forest, &root, overrides, FILE_LAYER, error);
    if (!status && !config->run.dir) {
        Node dir = {.text = forest_keep(&forest, default_run_dir(path)), .origin = path};
        status = value_set(config, option_at(option_find("run.dir")), &dir, error);
    }
    forest_free(&forest);
    return status;
}

Status config_parse(Config *config, const char *text, const char *origin, const Strings *overrides,
                    Error *error) {
    *config = (Config){0};
    Forest forest = {0};
    Node root;
    Status status = document_parse(&forest, &root, text, origin, error);
    if (!status)
        status = build(config, &forest, &root, overrides, OVERRIDE_LAYER, error);
    forest_free(&forest);
    return status;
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

/* Writes the headings of `key` that `previous` has not opened, then its indented last part. */
static void start_entry(char **text, const char *key, const char *previous) {
    const char *part = key;
    int indent = 0;
    for (const char *dot; (dot = strchr(part, '.')); part = dot + 1, indent += 2)
        if (strncmp(key, previous, dot + 1 - key) != 0)
            text_append(text, "%*s%.*s:\n", indent, "", (int)(dot - part), part);
    text_append(text, "%*s%s: ", indent, "", part);
}

char *config_dump(const Config *config) {
    char *text = NULL;
    const char *previous = "";
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (!option_applies(option, config))
            continue;
        char *value = value_format(config, option);
        start_entry(&text, option->key, previous);
        text_append(&text, "%s\n", value);
        free(value);
        previous = option->key;
    }
    return text;
}

Config config_copy(const Config *config) {
    Config copy;
    char *text = config_dump(config);
    config_parse(&copy, text, "a copy", NULL, &(Error){0});
    free(text);
    return copy;
}

static void inherit_numbers(Numbers *numbers, const Numbers *stored) {
    if (!numbers->count)
        for (int i = 0; i < stored->count; i++)
            numbers_append(numbers, stored->values[i]);
}

void config_inherit(Config *config, const Config *stored) {
    if (!config->batch.devices)
        config->batch.devices = stored->batch.devices;
    if (!config->model.classes)
        config->model.classes = stored->model.classes;
    if (!config->data.channels)
        config->data.channels = stored->data.channels;
    inherit_numbers(&config->data.mean, &stored->data.mean);
    inherit_numbers(&config->data.std, &stored->data.std);
}

char *config_differences(const Config *stored, const Config *config) {
    char *lines = NULL;
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        /* Where a key applies to one alone, the key that decides this is the difference. */
        if (!option_defines_experiment(option) || !option_applies(option, stored) ||
            !option_applies(option, config))
            continue;
        char *was = value_format(stored, option), *is = value_format(config, option);
        if (strcmp(was, is) != 0)
            text_append(&lines, "%s  %s: stored %s, now %s", lines ? "\n" : "", option->key, was,
                        is);
        free(was);
        free(is);
    }
    return lines;
}

Status config_resume(Config *config, const Config *stored, Error *error) {
    config_inherit(config, stored);
    char *differences = config_differences(stored, config);
    if (!differences)
        return STATUS_OK;
    error_set(error,
              "%s holds a different experiment; choose another run.dir, or undo these changes:\n%s",
              config->run.dir, differences);
    free(differences);
    return STATUS_BAD_INPUT;
}
