#include "cli/cli.h"

#include "base/log.h"

#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int word_count(const Command *command) {
    return (command->words[0] != NULL) + (command->words[1] != NULL);
}

char *flag_usage(const Flag *flag) {
    return flag->value ? arena_text("--%s %s", flag->name, flag->value)
                       : arena_text("--%s", flag->name);
}

char *command_usage(const Command *command, bool with_flags) {
    char *text = arena_text("%s", command->name);
    for (int i = 0; i < word_count(command); i++)
        arena_append(&text, " %s", command->words[i]);
    arena_append(&text, "%s%s", command->repeats_last ? "…" : "",
                 command->takes_overrides ? " [KEY=VALUE…]" : "");
    for (const Flag *flag = command->flags; with_flags && flag->name; flag++)
        arena_append(&text, " [%s]", flag_usage(flag));
    return text;
}

static Status misused(const Command *command, const char *problem, const char *word, Error *error) {
    return BAD_INPUT(error, "%s %s; the usage is: cohort %s", problem, word,
                     command_usage(command, true));
}

static Status parse_flags(Arguments *arguments, int argc, char **argv, Error *error) {
    const Command *command = arguments->command;
    struct option options[MAX_FLAGS + 1] = {0};
    for (int i = 0; command->flags[i].name; i++)
        options[i] =
            (struct option){command->flags[i].name, command->flags[i].value != NULL, NULL, 0};
    opterr = 0;
    for (int found, index; (found = getopt_long(argc, argv, ":", options, &index)) != -1;) {
        char letter[] = {'-', (char)optopt, '\0'};
        if (found != 0)
            return misused(command, found == ':' ? "a value must follow" : "there is no flag",
                           optopt ? letter : argv[optind - 1], error);
        arguments->flags[index] = optarg ? optarg : "";
    }
    return STATUS_OK;
}

/* A file's name may hold a `=` too. */
static bool is_override(const char *word) {
    return word[strcspn(word, "=/")] == '=' && access(word, F_OK) != 0;
}

Status arguments_parse(Arguments *arguments, int argc, char **argv, Error *error) {
    *arguments = (Arguments){.command = argc > 1 ? command_find(argv[1]) : NULL};
    const Command *command = arguments->command;
    if (!command)
        return BAD_INPUT(error, "%s%s; `cohort --help` lists the commands",
                         argc > 1 ? "there is no command " : "no command is given",
                         argc > 1 ? argv[1] : "");
    TRY(parse_flags(arguments, argc - 1, argv + 1, error));
    Strings *words = &arguments->words, *overrides = &arguments->overrides;
    words->items = arena_allocate(argc, sizeof *argv);
    overrides->items = arena_allocate(argc, sizeof *argv);
    for (char **word = argv + 1 + optind; *word; word++) {
        if (command->takes_overrides && is_override(*word))
            overrides->items[overrides->count++] = *word;
        else if (words->count < word_count(command) || command->repeats_last)
            words->items[words->count++] = *word;
        else
            return misused(command, "there is no place for", *word, error);
    }
    if (words->count < word_count(command))
        return misused(command, "missing", command->words[words->count], error);
    return config_override_keys(&arguments->keys, overrides, error);
}

Status overrides_check(const Arguments *arguments, Error *error) {
    const Command *command = arguments->command;
    for (int i = 0; i < arguments->keys.count; i++) {
        const char *key = arguments->keys.items[i];
        bool unlisted = command->only_keys && !key_is_listed(key, command->only_keys);
        if (unlisted && !key_matches(key, "run.*")) /* those do not define the experiment */
            return BAD_INPUT(error, "%s has no effect on %s, which takes only %s", key,
                             command->name, command->only_keys);
        if (unlisted || (command->idle_keys && key_is_listed(key, command->idle_keys)))
            notice("%s has no effect on %s", key, command->name);
    }
    return STATUS_OK;
}

const char *flag_value(const Arguments *arguments, const char *name) {
    for (int i = 0; i < MAX_FLAGS; i++)
        if (arguments->flags[i] && strcmp(arguments->command->flags[i].name, name) == 0)
            return arguments->flags[i];
    return NULL;
}

Status flag_number(const Arguments *arguments, const char *name, double least, double most,
                   bool whole, double *number, Error *error) {
    const char *text = flag_value(arguments, name);
    if (!text)
        return STATUS_OK;
    char *end;
    *number = strtod(text, &end);
    if (end == text || *end || !(*number >= least && *number <= most) ||
        (whole && *number != floor(*number)))
        return BAD_INPUT(error, "--%s is `%s`; give a %snumber from %.15g to %.15g", name, text,
                         whole ? "whole " : "", least, most);
    return STATUS_OK;
}
