/* A config against the one that a run has stored. */
#include "base/arena.h"
#include "base/text.h"
#include "config/settings.h"
#include "config/values.h"

void config_keep(Config *config, const Config *stored, const char *pattern) {
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (key_matches(option->key, pattern) && config->origins[i] == ORIGIN_DEFAULT &&
            option_applies(option, config) && !value_equals(config, stored, option)) {
            value_copy(config, stored, option);
            config->origins[i] = ORIGIN_FILE;
        }
    }
}

char *config_differences(const Config *stored, const Config *config) {
    char *lines = NULL;
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        /* Where a key applies to one alone, the key that decides this is the difference. */
        if (!option_defines_experiment(option) || !option_applies(option, stored) ||
            !option_applies(option, config) || value_equals(stored, config, option) ||
            (value_is_file(stored, option) && value_is_file(config, option)))
            continue;
        text_append(&lines, "%s  %s: stored %s, now %s", lines ? "\n" : "", option->key,
                    value_text(stored, option), value_text(config, option));
    }
    return lines;
}

Status config_resume(Config *config, const Config *stored, Error *error) {
    migrate_to_resume(config, stored);
    config_inherit(config, stored);
    config_keep(config, stored, "eval.*");
    const char *differences = arena_keep(config_differences(stored, config));
    if (!differences)
        return STATUS_OK;
    return BAD_INPUT(
        error,
        "%s holds a different experiment; choose another run.dir, or undo these changes:\n%s",
        config->run.dir, differences);
}
