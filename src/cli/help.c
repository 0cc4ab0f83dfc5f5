#include "cli/cli.h"

#include "config/reference.h"

#include <stdlib.h>

static void print_command(const char *indent, const Command *command) {
    char *usage = command_usage(command);
    printf("%s%s\n      %s\n", indent, usage, command->summary);
    free(usage);
}

void help_print(const Command *command) {
    if (command) {
        print_command("usage: cohort ", command);
        for (int i = 0; i < MAX_FLAGS && command->flags[i].name; i++)
            printf("  --%-8s  %s\n", command->flags[i].name, command->flags[i].help);
        if (command->only_keys)
            printf("\nIt takes %s.\n`cohort --help` describes them.\n",
                   key_list(command->only_keys).text);
        else if (command->takes_overrides)
            puts("\n`cohort --help` lists the keys.");
        return;
    }
    puts("Cohort trains ResNets across MPI ranks, with BatchNorm, SyncBN, GroupNorm and others.\n\n"
         "usage: [mpirun -np N] cohort COMMAND …\n"
         "       cohort [COMMAND] --help\n"
         "       cohort --version\n\n"
         "Commands:");
    for (int i = 0; command_at(i); i++)
        print_command("  ", command_at(i));
    puts("\nExit status: 0 done; 1 the run failed; 2 bad usage, config or input; 75 stopped early\n"
         "with a checkpoint, so run it again.\n\n"
         "Keys, for a YAML config or as KEY=VALUE:");
    reference_print_text(stdout);
}
