/* The program's help and each command's, which fit one screen, and the longer list of keys. */
#include "base/release.h"
#include "cli/cli.h"
#include "config/values.h"

#include <string.h>

enum { SCREEN_WIDTH = 80, LABEL_WIDTH = 15, KEY_INDENT = 6 };

/* Prints the label, and beside it the text, wrapped into the columns from `indent` on. */
static void print_wrapped(const char *label, int indent, const char *text) {
    for (int room = SCREEN_WIDTH - indent; *text; label = "") {
        int length = (int)strlen(text);
        const char *space = length > room ? memrchr(text, ' ', room + 1) : NULL;
        if (space)
            length = (int)(space - text);
        printf("%-*s%.*s\n", indent, label, length, text);
        text += length + (space != NULL);
    }
}

static void print_program(void) {
    puts("Cohort trains convnets on CPUs, across MPI ranks.\n"
         "usage: [mpirun -np N] cohort COMMAND …\n");
    for (int i = 0; COMMANDS[i]; i++) {
        const char *summary = COMMANDS[i]->summary, *stop = strstr(summary, ". ");
        printf("  %-*s%.*s\n", LABEL_WIDTH - 2, COMMANDS[i]->name,
               stop ? (int)(stop + 1 - summary) : (int)strlen(summary), summary);
    }
    puts("\n  cohort COMMAND --help       A command's arguments and flags.\n"
         "  cohort help keys [SECTION]  The keys, for a YAML config or as KEY=VALUE.\n"
         "  cohort --version\n\n"
         "Exit status: 0 done; 1 failed; 2 bad input; 75 stopped early, so run it again.");
}

static void print_command(const Command *command) {
    printf("usage: cohort %s%s\n\n", command_usage(command, false),
           command->flags[0].name ? " [FLAG…]" : "");
    print_wrapped("", 0, command->summary);
    putchar('\n');
    for (const Flag *flag = command->flags; flag->name; flag++)
        print_wrapped(arena_text("  %s ", flag_usage(flag)), LABEL_WIDTH, flag->help);
    if (!command->takes_overrides)
        return;
    putchar('\n');
    if (command->only_keys)
        print_wrapped("Keys:", KEY_INDENT, command->only_keys);
    puts("`cohort help keys [SECTION]` describes the keys.");
}

/* `wanted` is a section, a whole key, or NULL for all of them. */
static Status print_keys(const char *wanted, Error *error) {
    const char *pattern = arena_text("%s.*", wanted ? wanted : "");
    int printed = 0;
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (wanted && !key_matches(option->key, pattern) && strcmp(option->key, wanted) != 0)
            continue;
        if (printed++ && reference_starts_section(i))
            putchar('\n');
        printf("  %s=%s\n", option->key, option->preset);
        print_wrapped("", KEY_INDENT,
                      without_backticks(arena_text("%s Takes %s.", reference_meaning(option),
                                                   value_describe(option))));
    }
    return printed || !wanted ? STATUS_OK
                              : BAD_INPUT(error, "there is no section %s; the sections are %s",
                                          wanted, names_under(""));
}

static bool has_word(char **argv, const char *pattern) {
    for (argv++; *argv && strcmp(*argv, "--") != 0; argv++)
        if (key_matches(*argv, pattern))
            return true;
    return false;
}

/* `words` follow `cohort help`, and end with NULL. */
static Status print_topic(char **words, Error *error) {
    if (!words[0])
        print_program();
    else if (strcmp(words[0], "keys") == 0 && !(words[1] && words[2]))
        return print_keys(words[1], error);
    else if (command_find(words[0]) && !words[1])
        print_command(command_find(words[0]));
    else
        return BAD_INPUT(error,
                         "the usage is: cohort help [COMMAND], or cohort help keys [SECTION]");
    return STATUS_OK;
}

bool help_answer(char **argv, Status *status, Error *error) {
    if (has_word(argv, "--version"))
        printf("cohort %s (float%zu)\n", COHORT_VERSION, 8 * sizeof(real));
    else if (has_word(argv, "@(--help|-h)"))
        *status = print_topic((char *[]){command_find(argv[1]) ? argv[1] : NULL, NULL}, error);
    else if (strcmp(argv[1], "help") == 0)
        *status = print_topic(argv + 2, error);
    else
        return false;
    return true;
}
