/* KEY=VALUE words: which of them a command uses. */
#include "base/arena.h"
#include "base/log.h"
#include "cli/cli.h"

char *key_list(const char *const *keys) {
    char *list = arena_text("%s", *keys);
    while (*++keys)
        arena_append(&list, ", %s", *keys);
    return list;
}

Status overrides_check(const Arguments *arguments, Error *error) {
    const Command *command = arguments->command;
    for (int i = 0; i < arguments->keys.count; i++) {
        const char *key = arguments->keys.items[i];
        bool unlisted = command->only_keys && !key_matches_any(key, command->only_keys);
        if (unlisted && !key_matches(key, "run.*")) /* those do not define the experiment */
            return BAD_INPUT(error, "%s has no effect on %s, which takes only %s", key,
                             command->name, key_list(command->only_keys));
        if (unlisted || key_matches_any(key, command->idle_keys))
            notice("%s has no effect on %s", key, command->name);
    }
    return STATUS_OK;
}
