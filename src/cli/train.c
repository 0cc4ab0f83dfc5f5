#include "train/train.h"
#include "cli/cli.h"

static Status run(const Arguments *arguments, World *world, Error *error) {
    Config config;
    Status status = config_load(&config, arguments->words.items[0], &arguments->overrides, error);
    if (status == STATUS_OK)
        status = flag_value(arguments, "extend") ? train_extending(&config, world, error)
                                                 : train(&config, world, error);
    config_free(&config);
    return status;
}

const Command TRAIN_COMMAND = {
    "train",
    {"CONFIG"},
    .takes_overrides = true,
    .flags = {{"extend", NULL,
               "Let train.epochs or train.steps grow, or train.patience change, also in a finished "
               "run."}},
    .summary = "Trains, evaluates and saves checkpoints. Run again, it resumes.",
    .run = run,
    .catches_signals = true,
};
