/* A config as text, and the options table as a reference. */
#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/net/net_file.h"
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

static void append_values(char **text, const Config *config, bool in_checkpoint) {
    /* The text gives every key a value, so it leaves none to the weights. */
    Config as_loaded = *config;
    for (int i = 0; option_at(i); i++)
        as_loaded.origins[i] = ORIGIN_FILE;
    const char *previous = "";
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (!option_applies(option, &as_loaded))
            continue;
        start_entry(text, option->key, previous);
        bool is_left_out = in_checkpoint && key_matches(option->key, "run.*");
        const Blueprint *net = option->type == OPTION_NET ? config->model.net : NULL;
        if (net) /* in full, so that no checkpoint depends on the file */
            text_append(text, "\n    name: %s\n%s", text_as_yaml(net->name),
                        net_file_text(net, "    "));
        else
            text_append(text, "%s\n", is_left_out ? option->preset : value_text(config, option));
        previous = option->key;
    }
}

char *config_dump(const Config *config) {
    char *text = NULL;
    append_values(&text, config, false);
    return text;
}

static char *dump_to_store(const Config *config, bool in_checkpoint) {
    size_t mark = arena_mark(); /* a run may save at every step */
    char *text = format_text(BEGAN_WITH_LINE, release_name(config->began_with));
    append_values(&text, config, in_checkpoint);
    if (!in_checkpoint)
        text_append(
            &text,
            "# Cohort worked these values out. It does so again if a KEY=VALUE override or a\n"
            "# sweep changes a key that one depends on, but not if you edit that key above:\n"
            "# then set the value to auto. A value that you edit counts as your own.\n"
            "derived:\n");
    for (int i = 0, listed = 0; option_at(i); i++)
        if (derived_is_listed(config, i, in_checkpoint))
            text_append(&text, "%s  %s: %s\n", in_checkpoint && !listed++ ? "derived:\n" : "",
                        option_at(i)->key,
                        option_at(i)->type == OPTION_NET && config->model.net
                            ? text_as_yaml(value_text(config, option_at(i)))
                            : value_text(config, option_at(i)));
    arena_release(mark);
    return text;
}

char *config_dump_with_origins(const Config *config) {
    return dump_to_store(config, false);
}

char *config_dump_for_checkpoint(const Config *config) {
    return dump_to_store(config, true);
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

char *reference_meaning(const Option *option) {
    char *text = arena_text("%s", option->help);
    if (option->applies)
        arena_append(&text, " Applies only %s.", option->applies->text);
    EACH_RIVAL(rival, option)
    arena_append(&text, "%s `%s`%s",
                 rival == option_named(option->rival) ? " As an override, it replaces" : " and",
                 rival->key, option_named(rival->rival) == option ? "." : "");
    return text;
}

bool reference_starts_section(int index) {
    const char *key = option_at(index)->key;
    return index == 0 || strncmp(key, option_at(index - 1)->key, strcspn(key, ".") + 1) != 0;
}
