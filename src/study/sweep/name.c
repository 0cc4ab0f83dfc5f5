#include "config/values.h"
#include "study/sweep/sweep.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <zlib.h>

enum { LONGEST_SETTINGS = 160, LONGEST_PATH = 32 }; /* a file's name may have 255 bytes */

/* Keeps what needs no quoting anywhere, with one `_` for each stretch of the rest. */
static void append_safely(char **name, const char *value) {
    bool started = false, skipped = false;
    for (; *value; value++) {
        if (!isalnum((unsigned char)*value) && !strchr("._-", *value)) {
            skipped = started;
            continue;
        }
        arena_append(name, "%s%c", skipped ? "_" : "", *value);
        started = true;
        skipped = false;
    }
}

/* The rate that the base would give this config: `auto` depends on the optimiser. */
static double usual_rate(const Config *config, const Config *base) {
    if (config_origin(base, "optim.lr") != ORIGIN_DERIVED)
        return base->optim.lr;
    Config usual = *config;
    usual.origins[option_find("optim.lr")] = ORIGIN_DERIVED;
    config_choose_rate(&usual);
    return usual.optim.lr;
}

const char *changed_value(const Config *config, const Config *base, int index) {
    const Option *option = option_at(index);
    if (!option_applies(option, config) || key_matches(option->key, "@(train.seed|data.fold)"))
        return NULL;
    Config plain = *base;
    if (same_text(option->key, "optim.lr"))
        plain.optim.lr = usual_rate(config, base);
    /* A value that is left to the data or to the net's layers is no choice of the sweep's. */
    bool is_open = config->origins[index] == ORIGIN_DERIVED && value_is_blank(config, option) &&
                   base->origins[index] == ORIGIN_DERIVED;
    is_open |= config->model.net && same_text(option->key, "norm.momentum") &&
               isnan(config->norm.momentum);
    return is_open || value_equals(config, &plain, option) ? "" : value_text(config, option);
}

char *sweep_run_name(const Config *config, const Config *base, const json_t *shared) {
    char *safe = arena_text("%s", ""), *exact = arena_text("%s", "");
    for (int i = 0; option_at(i); i++) {
        const char *key = option_at(i)->key, *value = changed_value(config, base, i);
        const char *usual = json_string_value(json_object_get(shared, key));
        if (value && usual)
            value = value_text(config, option_at(i));
        if (!value || same_text(value, usual ? usual : ""))
            continue;
        const char *joint = exact[0] ? "+" : "";
        arena_append(&exact, "%s%s-%s", joint, key, value);
        arena_append(&safe, "%s%s-", joint, key);
        /* A long path must not crowd out the keys after it. */
        bool is_cut = shared && option_at(i)->type == OPTION_PATH;
        append_safely(&safe, value + (is_cut ? max_int(0, (int)strlen(value) - LONGEST_PATH) : 0));
    }
    char *name = arena_text("%.*s", LONGEST_SETTINGS, exact[0] ? safe : "base");
    if (exact[0] && strcmp(name, exact) != 0) /* a checksum stands for what was lost */
        arena_append(&name, "+%08lx", crc32_z(0, (const Bytef *)exact, strlen(exact)));
    if (config->data.folds)
        arena_append(&name, "+fold-%d", config->data.fold);
    arena_append(&name, "+seed-%d", config->train.seed);
    return name;
}
