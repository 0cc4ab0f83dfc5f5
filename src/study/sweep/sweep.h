/* A grid of configs and seeds, from its file to its report. See docs/sweeps.md. */
#pragma once

#include "dist/world.h"

typedef struct {
    const char *path;
    const Strings *overrides;
    bool dry_run;
    int shard, shards; /* this launch trains runs shard, shard + shards, … */
} SweepRequest;

/* Every rank calls it. A diverged run is no failure. */
Status sweep(const SweepRequest *request, World *world, Error *error);
