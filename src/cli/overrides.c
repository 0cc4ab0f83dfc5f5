/* KEY=VALUE words: which of them a command uses. */
#include "cli/cli.h"
#include "core/log.h"

#include <fnmatch.h>
#include <string.h>

const char *const TRAINING_KEYS[] = {"optim.*",
                                     "schedule.*",
                                     "loss.*",
                                     "train.epochs",
                                     "train.steps",
                                     "model.init",
                                     "model.reset",
                                     "model.dropout",
                                     "model.zero_init_residual",
                                     "norm.momentum",
                                     "norm.running_stats",
                                     "eval.every",
                                     "run.dir",
                                     "run.*_every",
                                     "run.stop_after_steps",
                                     "run.max_minutes",
                                     NULL};

static bool is_among(const char *key, const char *const *patterns) {
    while (patterns && *patterns && fnmatch(*patterns, key, 0) != 0)
        patterns++;
    return patterns && *patterns;
}

KeyList key_list(const char *const *keys) {
    KeyList list = {""};
    for (size_t length = 0; *keys; keys++)
        length += snprintf(list.text + length, sizeof list.text - length, "%s%s",
                           length ? ", " : "", *keys);
    return list;
}

Status overrides_check(const Arguments *arguments, Error *error) {
    const Command *command = arguments->command;
    for (int i = 0; i < arguments->keys.count; i++) {
        const char *key = arguments->keys.items[i];
        bool unlisted = command->only_keys && !is_among(key, command->only_keys);
        if (unlisted && fnmatch("run.*", key, 0) != 0) /* those never change a result */
            return BAD_INPUT(error, "%s has no effect on %s, which takes only %s", key,
                             command->name, key_list(command->only_keys).text);
        if (unlisted || is_among(key, command->idle_keys))
            notice("%s has no effect on %s", key, command->name);
    }
    return STATUS_OK;
}

bool overrides_key(const Arguments *arguments, const char *key) {
    for (int i = 0; i < arguments->keys.count; i++)
        if (strcmp(arguments->keys.items[i], key) == 0)
            return true;
    return false;
}
