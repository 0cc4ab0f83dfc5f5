#include "study/sweep/sweep.h"
#include "cli/cli.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

static Status read_shard(SweepRequest *request, const char *text, Error *error) {
    char *end;
    long shard = strtol(text, &end, 10), shards = *end == '/' ? strtol(end + 1, &end, 10) : 0;
    if (!isdigit((unsigned char)*text) || *end || shard >= shards || shards > INT_MAX / 2)
        return BAD_INPUT(error, "--shard takes I/N, with I from 0 to N - 1, such as 0/4; not '%s'",
                         text);
    request->shard = (int)shard;
    request->shards = (int)shards;
    return STATUS_OK;
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    SweepRequest request = {arguments->words.items[0], &arguments->overrides,
                            .dry_run = flag_value(arguments, "dry-run") != NULL, .shards = 1};
    const char *shard = flag_value(arguments, "shard");
    if (shard)
        TRY(read_shard(&request, shard, error));
    return sweep(&request, world, error);
}

const Command SWEEP_COMMAND = {
    "sweep",
    {"SWEEP"},
    .takes_overrides = true,
    .flags = {{"dry-run", NULL, "Check and list the runs, with an estimate of the time."},
              {"shard", "I/N", "Train every Nth run from run I (from 0), as one job of an array."},
              FORCE_FLAG},
    .summary = "Trains a grid of configs and seeds, then reports. Run again, it resumes.",
    .run = run,
    .catches_signals = true,
};
