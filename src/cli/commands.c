#include "cli/cli.h"

#include <string.h>

extern const Command TRAIN_COMMAND;
extern const Command EVAL_COMMAND;
extern const Command INSPECT_COMMAND;
extern const Command BENCH_COMMAND;
extern const Command EXPLAIN_COMMAND;
extern const Command DIAGNOSE_COMMAND;
extern const Command RECALIBRATE_COMMAND;
extern const Command PREDICT_COMMAND;
extern const Command PACK_COMMAND;
extern const Command PREVIEW_COMMAND;
extern const Command IMPORT_COMMAND;
extern const Command EXPORT_COMMAND;
extern const Command SWEEP_COMMAND;
extern const Command REPORT_COMMAND;

const Command *command_at(int index) {
    /* clang-format off */
    static const Command *const COMMANDS[] = {
        &TRAIN_COMMAND,
        &EVAL_COMMAND,
        &INSPECT_COMMAND,
        &BENCH_COMMAND,
        &EXPLAIN_COMMAND,
        &DIAGNOSE_COMMAND,
        &RECALIBRATE_COMMAND,
        &PREDICT_COMMAND,
        &PACK_COMMAND,
        &PREVIEW_COMMAND,
        &IMPORT_COMMAND,
        &EXPORT_COMMAND,
        &SWEEP_COMMAND,
        &REPORT_COMMAND,
    };
    /* clang-format on */
    return index < COUNT_OF(COMMANDS) ? COMMANDS[index] : NULL;
}

const Command *command_find(const char *name) {
    for (int i = 0; command_at(i); i++)
        if (strcmp(command_at(i)->name, name) == 0)
            return command_at(i);
    return NULL;
}
