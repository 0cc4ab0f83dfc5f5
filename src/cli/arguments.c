#include "cli/cli.h"

#include "base/arena.h"
#include "base/memory.h"

#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int word_count(const Command *command) {
    return (command->words[0] != NULL) + (command->words[1] != NULL);
}

char *command_synopsis(const Command *command) {
    char *text = arena_text("%s", command->name);
    for (int i = 0; i < word_count(command); i++)
        arena_append(&text, " %s", command->words[i]);
    arena_append(&text, "%s%s", command->repeats_last ? "…" : "",
                 command->takes_overrides ? " [KEY=VALUE…]" : "");
    return text;
}

char *flag_usage(const Flag *flag) {
    return arena_text("--%s%s%s", flag->name, flag->value ? " " : "",
                      flag->value ? flag->value : "");
}

char *command_usage(const Command *command) {
    char *usage = command_synopsis(command);
    for (int i = 0; i < MAX_FLAGS && command->flags[i].name; i++)
        arena_append(&usage, " [%s]", flag_usage(&command->flags[i]));
    return usage;
}

static Status misused(const Command *command, const char *problem, const char *word, Error *error) {
    return BAD_INPUT(error, "%s %s; the usage is: cohort %s", problem, word,
                     command_usage(command));
}

static Status parse_flags(Arguments *arguments, int argc, char **argv, Error *error) {
    const Command *command = arguments->command;
    struct option options[MAX_FLAGS + 1] = {0};
    for (int i = 0; i < MAX_FLAGS && command->flags[i].name; i++)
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
    for (char **word = argv + 1 + optind; *word; word++) {
        if (command->takes_overrides && is_override(*word))
            strings_append(&arguments->overrides, *word);
        else if (arguments->words.count < word_count(command) || command->repeats_last)
            strings_append(&arguments->words, *word);
        else
            return misused(command, "there is no place for", *word, error);
    }
    if (arguments->words.count < word_count(command))
        return misused(command, "missing", command->words[arguments->words.count], error);
    return config_override_keys(&arguments->keys, &arguments->overrides, error);
}

void arguments_free(Arguments *arguments) {
    strings_free(&arguments->words);
    strings_free(&arguments->overrides);
    strings_free(&arguments->keys);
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
