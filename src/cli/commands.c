#include "cli/cli.h"

#include <string.h>

extern const Command TRAIN_COMMAND, EVAL_COMMAND, INSPECT_COMMAND, BENCH_COMMAND, EXPLAIN_COMMAND,
    DIAGNOSE_COMMAND, RECALIBRATE_COMMAND, PREDICT_COMMAND, PACK_COMMAND, PREVIEW_COMMAND,
    IMPORT_COMMAND, EXPORT_COMMAND, SWEEP_COMMAND, REPORT_COMMAND;

const Command *const COMMANDS[] = {
    &TRAIN_COMMAND,    &EVAL_COMMAND,        &INSPECT_COMMAND, &BENCH_COMMAND,  &EXPLAIN_COMMAND,
    &DIAGNOSE_COMMAND, &RECALIBRATE_COMMAND, &PREDICT_COMMAND, &PACK_COMMAND,   &PREVIEW_COMMAND,
    &IMPORT_COMMAND,   &EXPORT_COMMAND,      &SWEEP_COMMAND,   &REPORT_COMMAND, NULL};

const Command *command_find(const char *name) {
    const Command *const *command = COMMANDS;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}
