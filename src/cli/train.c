#include "run/train.h"
#include "cli/cli.h"

static Status run(const Arguments *arguments, World *world, Error *error) {
    SCOPED(config_free) Config config = {0};
    const char *path = arguments->words.items[0];
    TRY(config_load(&config, path, &arguments->overrides, error));
    config.may_extend = flag_value(arguments, "extend");
    if (config.may_extend)
        TRY(experiment_check_own_folder(&config, path, error));
    return train(&config, world, error);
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
