/* Run by the build: prints the manual page, or the tables of the bash completion. */
#include "base/arena.h"
#include "base/release.h"
#include "base/text.h"
#include "cli/cli.h"
#include "config/options.h"
#include "config/values.h"

#include <string.h>

/* One line of roff, with `code` in bold. */
static void print_roff(const char *text) {
    bool bold = false;
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '`')
            fputs((bold = !bold) ? "\\fB" : "\\fR", stdout);
        else if (*text == '-' || *text == '\\')
            fputs(*text == '-' ? "\\-" : "\\e", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_item(const char *term, const char *text) {
    fputs(".TP\n\\fB", stdout);
    print_roff(term);
    fputs("\\fR", stdout);
    print_roff(text);
}

static void print_command(const Command *command) {
    print_item(command_usage(command, true), command->summary);
    puts(".RS");
    for (int i = 0; command->flags[i].name; i++)
        print_item(flag_usage(&command->flags[i]), command->flags[i].help);
    puts(".RE");
}

static void print_option(const Option *option) {
    print_item(arena_text("%s=%s", option->key, option->preset),
               arena_text("%s Takes %s.", reference_meaning(option), value_describe(option)));
}

static void print_manual(void) {
    puts(".TH COHORT 1 \"\" \"Cohort " COHORT_VERSION "\"\n.nh\n.ad l\n"
         ".SH NAME\ncohort \\- train convnets across MPI ranks, with switchable norms\n"
         ".SH SYNOPSIS\n[mpirun \\-np \\fIN\\fR] \\fBcohort\\fR \\fICOMMAND\\fR ...\n"
         ".br\n\\fBcohort\\fR [\\fICOMMAND\\fR] \\fB\\-\\-help\\fR\n"
         ".br\n\\fBcohort help keys\\fR [\\fISECTION\\fR]\n"
         ".br\n\\fBcohort \\-\\-version\\fR\n"
         ".SH DESCRIPTION\nCohort trains convolutional networks on CPUs. A config says how many\n"
         "logical devices there are, and mpirun only how many processes share their work.\n"
         "\\fBcohort\\-f64\\fR is the same program in double precision.\n"
         ".SH COMMANDS");
    for (int i = 0; COMMANDS[i]; i++)
        print_command(COMMANDS[i]);
    puts(".SH KEYS\nFor a YAML config, or as KEY=VALUE. Each is shown with its default.");
    for (int i = 0; option_at(i); i++)
        print_option(option_at(i));
    puts(".SH EXIT STATUS\n.TP\n0\nDone.\n.TP\n1\nThe run failed.\n"
         ".TP\n2\nBad usage, config or input.\n"
         ".TP\n75\nStopped early with a checkpoint, by a limit, SIGUSR1, SIGTERM or SIGINT.\n"
         "Run the same command to go on.\n"
         ".SH FILES\nUnder the prefix, such as /usr:\n"
         ".TP\nshare/cohort\nExample configs, and scripts for Slurm.\n"
         ".TP\nshare/doc/cohort\nThe full manual.\n"
         ".SH SEE ALSO\n\\fBmpirun\\fR(1)");
}

static void print_completion(void) {
    fputs("\n_cohort_keys='", stdout);
    for (int i = 0; option_at(i); i++)
        printf(" %s=", option_at(i)->key);
    printf("'\n_cohort_sections='%s'\n",
           (char *)arena_keep(text_replace(names_under(""), ",", "")));
    for (int i = 0; COMMANDS[i]; i++) {
        const Command *command = COMMANDS[i];
        printf("_cohort_flags[%s]='--help", command->name);
        for (int flag = 0; command->flags[flag].name; flag++)
            printf(" --%s", command->flags[flag].name);
        puts("'");
        if (command->takes_overrides)
            printf("_cohort_keys_from[%s]=%d\n", command->name, command->words[1] ? 4 : 3);
    }
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        char *choices = option->choices ? choice_list(option->choices, " ") : NULL;
        if (choices || option->type == OPTION_FLAG)
            printf("_cohort_values[%s]='%s'\n", option->key, choices ? choices : "true false");
    }
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "manual") == 0)
        print_manual();
    else
        print_completion();
    arena_release(0);
    return fflush(stdout) != 0 || ferror(stdout);
}
