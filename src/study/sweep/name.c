#include "config/values.h"
#include "study/sweep/steps.h"

#include <ctype.h>
#include <string.h>
#include <zlib.h>

enum { LONGEST_SETTINGS = 160 }; /* a file's name may have 255 bytes */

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

char *sweep_run_name(const Config *config, const Config *base) {
    char *safe = arena_text("%s", ""), *exact = arena_text("%s", "");
    Config plain = *base;
    plain.optim.lr = usual_rate(config, base);
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        /* A value that is yet to be derived from the data is no choice of the sweep's. */
        bool is_open = config->origins[i] == ORIGIN_DERIVED && value_is_blank(config, option) &&
                       base->origins[i] == ORIGIN_DERIVED;
        if (!option_applies(option, config) || is_open || strcmp(option->key, "train.seed") == 0)
            continue;
        if (!value_equals(config, &plain, option)) {
            const char *value = value_text(config, option);
            const char *joint = exact[0] ? "+" : "";
            arena_append(&exact, "%s%s-%s", joint, option->key, value);
            arena_append(&safe, "%s%s-", joint, option->key);
            append_safely(&safe, value);
        }
    }
    char *name = arena_text("%.*s", LONGEST_SETTINGS, exact[0] ? safe : "base");
    if (exact[0] && strcmp(name, exact) != 0) /* a checksum stands for what was lost */
        arena_append(&name, "+%08lx", crc32_z(0, (const Bytef *)exact, strlen(exact)));
    arena_append(&name, "+seed-%d", config->train.seed);
    return name;
}
