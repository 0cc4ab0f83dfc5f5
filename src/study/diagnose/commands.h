/* Shell commands that repair a model. Each runs as it stands in the current folder, and writes to a
 * name that is not yet taken. Their text is in the arena. */
#pragma once

#include "infer/trained.h"
#include "io/files.h"

typedef struct {
    char *arguments;    /* all that follows the program's name */
    const char *result; /* the checkpoint that it writes */
} Repair;

/* `recalibrate` with the user's overrides, into CHECKPOINT-ENDING.h5. */
Repair recalibration_command(const Trained *trained, const Strings *overrides, EvalStats stats,
                             int norm_batch, const char *ending);

/* Whether the model comes from a run of Cohort's whose initial weights, if any, are still there. */
bool can_train_again(const Trained *trained);
/* The run once more with the config `changed`, into a folder beside its own. */
Repair retraining_command(const Trained *trained, const Config *changed, const char *ending);

/* A short fine-tuning of the model's own weights, on shuffled norm batches of this size. */
Repair fine_tuning_command(const Trained *trained, int norm_batch);
