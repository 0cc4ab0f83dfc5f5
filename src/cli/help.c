/* The program's help and each command's, which fit one screen, and the longer list of keys. */
#include "base/arena.h"
#include "base/text.h"
#include "cli/cli.h"
#include "config/options.h"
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
    for (int i = 0; command_at(i); i++) {
        const char *summary = command_at(i)->summary, *stop = strstr(summary, ". ");
        printf("  %-*s%.*s\n", LABEL_WIDTH - 2, command_at(i)->name,
               stop ? (int)(stop + 1 - summary) : (int)strlen(summary), summary);
    }
    puts("\n  cohort COMMAND --help       A command's arguments and flags.\n"
         "  cohort help keys [SECTION]  The keys, for a YAML config or as KEY=VALUE.\n"
         "  cohort --version\n\n"
         "Exit status: 0 done; 1 failed; 2 bad input; 75 stopped early, so run it again.");
}

static void print_command(const Command *command) {
    printf("usage: cohort %s%s\n\n", command_synopsis(command),
           command->flags[0].name ? " [FLAG…]" : "");
    print_wrapped("", 0, command->summary);
    putchar('\n');
    for (int i = 0; i < MAX_FLAGS && command->flags[i].name; i++)
        print_wrapped(arena_text("  %s ", flag_usage(&command->flags[i])), LABEL_WIDTH,
                      command->flags[i].help);
    if (!command->takes_overrides)
        return;
    putchar('\n');
    if (command->only_keys)
        print_wrapped("Keys:", KEY_INDENT, key_list(command->only_keys));
    puts("`cohort help keys [SECTION]` describes the keys.");
}

static void print_key(const Option *option) {
    char *text = arena_text("%s Takes %s.", (char *)arena_keep(reference_meaning(option)),
                            (char *)arena_keep(value_describe(option)));
    printf("  %s=%s\n", option->key, option->preset);
    print_wrapped("", KEY_INDENT, without_backticks(text));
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
        print_key(option);
    }
    return printed || !wanted ? STATUS_OK
                              : BAD_INPUT(error, "there is no section %s; the sections are %s",
                                          wanted, key_sections(", "));
}

char *key_sections(const char *separator) {
    char *list = NULL;
    for (int i = 0; option_at(i); i++)
        if (reference_starts_section(i))
            arena_append(&list, "%s%.*s", list ? separator : "",
                         (int)strcspn(option_at(i)->key, "."), option_at(i)->key);
    return list;
}

void help_print(const Command *command) {
    if (command)
        print_command(command);
    else
        print_program();
}

Status help_answer(char **words, Error *error) {
    if (words[0] && strcmp(words[0], "keys") == 0 && !(words[1] && words[2]))
        return print_keys(words[1], error);
    const Command *command = words[0] ? command_find(words[0]) : NULL;
    if (words[0] && (!command || words[1]))
        return BAD_INPUT(error,
                         "the usage is: cohort help [COMMAND], or cohort help keys [SECTION]");
    help_print(command);
    return STATUS_OK;
}
