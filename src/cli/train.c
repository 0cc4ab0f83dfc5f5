#include "run/train.h"
#include "cli/cli.h"
#include "run/experiment.h"

static Status run(const Arguments *arguments, World *world, Error *error) {
    Config config;
    const char *path = arguments->words.items[0];
    bool extends = flag_value(arguments, "extend");
    Status status = config_load(&config, path, &arguments->overrides, error);
    if (status == STATUS_OK && extends)
        status = experiment_check_own_folder(&config, path, error);
    if (status == STATUS_OK)
        status = (extends ? train_extending : train)(&config, world, error);
    config_free(&config);
    return status;
}

const Command TRAIN_COMMAND = {
    "train",
    {"CONFIG"},
    .takes_overrides = true,
    .flags = {{"extend", NULL,
               "Let train.epochs or train.steps grow, or train.patience change, also in a finished "
               "run."},
              FORCE_FLAG},
    .summary = "Trains, evaluates and saves checkpoints. Run again, it resumes.",
    .run = run,
    .catches_signals = true,
};
