/* A config as text. */
#include "base/arena.h"
#include "base/memory.h"
#include "base/release.h"
#include "base/text.h"
#include "config/settings.h"
#include "config/values.h"

#include <string.h>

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
    /* The text gives every key a value, so it leaves none to the weights. */
    Config as_loaded = *config;
    for (int i = 0; option_at(i); i++)
        as_loaded.origins[i] = ORIGIN_FILE;
    char *text = NULL;
    const char *previous = "";
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (!option_applies(option, &as_loaded))
            continue;
        start_entry(&text, option->key, previous);
        text_append(&text, "%s\n", value_text(config, option));
        previous = option->key;
    }
    return text;
}

static void append_derived(char **text, const Config *config, bool is_listed(const Config *, int)) {
    const char *heading = "derived:\n";
    for (int i = 0; option_at(i); i++) {
        if (!is_listed(config, i))
            continue;
        text_append(text, "%s  %s: %s\n", heading, option_at(i)->key,
                    value_text(config, option_at(i)));
        heading = "";
    }
}

static char *dump_for_storing(const Config *config) {
    const char *values = arena_keep(config_dump(config));
    return format_text(BEGAN_WITH_LINE "%s", release_name(config->began_with), values);
}

char *config_dump_with_origins(const Config *config) {
    char *text = dump_for_storing(config);
    text_append(&text,
                "# Cohort worked these values out. It does so again if a KEY=VALUE override or a\n"
                "# sweep changes a key that one depends on, but not if you edit that key above:\n"
                "# then set the value to auto. A value that you edit counts as your own.\n");
    append_derived(&text, config, derived_is_listed);
    if (!strstr(text, "\nderived:\n"))
        text_append(&text, "derived:\n");
    return text;
}

char *config_dump_for_checkpoint(const Config *config) {
    size_t mark = arena_mark(); /* a run may save at every step */
    SCOPED(config_free) Config stored = config_copy(config);
    for (int i = 0; option_at(i); i++)
        if (key_matches(option_at(i)->key, "run.*"))
            value_set_default(&stored, option_at(i));
    char *text = dump_for_storing(&stored);
    append_derived(&text, config, derived_is_in_checkpoint);
    arena_release(mark);

    return text;
}

char *config_shared_values(const Config *config) {
    char *lines = NULL;
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (key_matches(option->key, "run.@(dir|threads|isa|cache_mb|max_minutes|stall_minutes)"))
            continue;
        text_append(&lines, "%s: %s\n", option->key,
                    value_is_file(config, option) ? "a path" : value_text(config, option));
    }
    return lines;
}
