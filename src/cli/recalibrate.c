#include "cli/cli.h"
#include "exchange/export.h"
#include "infer/trained.h"

static void print(const Recalibration *result, const char *out) {
    warn_if_named_as_export(out);
    printf("wrote %s, with the same weights and %s\n", out,
           result->stats == STATS_PRECISE ? "precise statistics from data.train"
           : result->stats == STATS_ADAPT ? "adapt statistics from data.val"
                                          : "InstanceNorm in place of BatchNorm");
    if (!result->scored_set)
        return;
    const ScoreColumn *headline = result->after.task->headline;
    printf("%s on %d examples of %s: %s before, %s after\n", headline->label, result->after.count,
           result->scored_set, score_text(headline, score_of(&result->before, headline)).text,
           score_text(headline, score_of(&result->after, headline)).text);
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    const char *path = arguments->words.items[0], *out = arguments->words.items[1];
    SCOPED(trained_close) Trained trained = {0};
    SCOPED(recalibration_free) Recalibration result = {0};
    TRY(trained_open_or_import(&trained, path, &arguments->overrides, true, world, error));
    TRY(recalibrate(&result, &trained, out, error));
    if (world->peers.rank == 0)
        print(&result, out);
    return STATUS_OK;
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
