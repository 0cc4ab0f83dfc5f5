#include "train/train.h"
#include "cli/cli.h"

static Status run(const Arguments *arguments, World *world, Error *error) {
    Config config;
    Status status = config_load(&config, arguments->words.items[0], &arguments->overrides, error);
    if (status == STATUS_OK)
        status = train(&config, world, error);
    config_free(&config);
    return status;
}

const Command TRAIN_COMMAND = {
    "train",
    {"CONFIG"},
    .takes_overrides = true,
    .summary = "Trains, evaluates and saves checkpoints. Run again, it resumes.",
    .run = run,
    .catches_signals = true,
};
