/* The commands. Each is a file that defines one Command, and a row in the table in commands.c. */
#pragma once

#include "base/arena.h"
#include "config/config.h"
#include "dist/world.h"
#include "io/outputs.h"

#include <stdio.h>

enum { MAX_FLAGS = 12 };

typedef struct {
    const char *name;  /* "json" for --json */
    const char *value; /* "N" for --ranks N, or NULL if it takes none */
    const char *help;
} Flag;

typedef struct Command Command;

typedef struct {
    const Command *command;
    Strings words, overrides;
    Strings keys; /* that the overrides set */
    const char *flags[MAX_FLAGS];
} Arguments;

struct Command {
    const char *name;
    const char *words[2]; /* what it needs, in order: "CHECKPOINT", "OUT.h5" */
    bool repeats_last;    /* PATH… */
    bool takes_overrides;
    /* Optional lists, as "data.size, norm.*". A key outside `only_keys` is refused. An idle one, or
     * any `run` key, gets a notice instead, so that a script can give every command the same. */
    const char *only_keys, *idle_keys;
    Flag flags[MAX_FLAGS + 1]; /* the first without a name ends them */
    const char *summary;       /* its first sentence stands in the list of commands, on one line */
    const OutputKind *writes;  /* if its last word is a file to write; the others are inputs */
    /* Runs on every rank, which then agree on the status; or, if `alone`, on the first rank only,
     * in a world of its own. */
    Status (*run)(const Arguments *arguments, World *world, Error *error);
    bool alone;
    bool catches_signals; /* it calls train(), which saves and stops on one */
};

#define JSON_FLAG \
    { "json", NULL, "Print one JSON object and nothing else." }

#define FORCE_FLAG \
    { "force", NULL, "Also replace a file that Cohort did not write, but no input or run's file." }

extern const Command *const COMMANDS[]; /* ending with NULL */
const Command *command_find(const char *name);

/* argv[1] is the command. The lists are in the arena. */
Status arguments_parse(Arguments *arguments, int argc, char **argv, Error *error);
/* Holds the overrides to the command's `only_keys` and `idle_keys`. */
Status overrides_check(const Arguments *arguments, Error *error);

/* A flag's value, "" if it takes none, or NULL if it was not given. */
const char *flag_value(const Arguments *arguments, const char *name);
/* A flag's value as a number within bounds. Leaves `number` as it is if the flag was not given. */
Status flag_number(const Arguments *arguments, const char *name, double least, double most,
                   bool whole, double *number, Error *error);

/* Texts for the help, the manual page and messages, all in the arena. */
char *command_usage(const Command *command, bool with_flags); /* "train CONFIG [KEY=VALUE…]" */
char *flag_usage(const Flag *flag);                           /* "--ranks N" */

/* Answers --version, --help, -h or `help`, and returns false if the arguments have none of them. */
bool help_answer(char **argv, Status *status, Error *error);
