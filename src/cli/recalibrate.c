#include "infer/recalibrate.h"
#include "cli/cli.h"
#include "exchange/export.h"

static void print(const Recalibration *result, const char *out) {
    warn_if_named_as_export(out);
    printf("wrote %s, with the same weights and %s\n", out,
           result->stats == STATS_PRECISE ? "precise statistics from data.train"
           : result->stats == STATS_ADAPT ? "adapt statistics from data.val"
                                          : "InstanceNorm in place of BatchNorm");
    if (result->scored_set)
        printf("%s on %d examples of %s: %.2f%% before, %.2f%% after\n",
               scores_main_name(result->after.of_masks), result->after.count, result->scored_set,
               scores_main(&result->before), scores_main(&result->after));
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    const char *path = arguments->words.items[0], *out = arguments->words.items[1];
    Trained trained;
    Recalibration result = {0};
    Status status =
        trained_open_or_import(&trained, path, &arguments->overrides, true, world, error);
    if (status == STATUS_OK)
        status = recalibrate(&result, &trained, out, error);
    if (status == STATUS_OK && world->peers.rank == 0)
        print(&result, out);
    recalibration_free(&result);
    trained_close(&trained);
    return status;
}

const Command RECALIBRATE_COMMAND = {
    "recalibrate",
    {"CHECKPOINT", "OUT.h5"},
    .takes_overrides = true,
    .idle_keys = TRAINING_KEYS,
    .flags = {FORCE_FLAG},
    .writes = &CHECKPOINT_OUTPUT,
    .summary = "Writes a copy of a model with new running statistics. They are measured on "
               "data.train, or with eval.stats=adapt on data.val.",
    .run = run,
};
