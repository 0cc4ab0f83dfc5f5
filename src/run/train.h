/* A whole training run, from a config to a finished run folder. */
#pragma once

#include "config/config.h"
#include "dist/world.h"

/* Trains on the ranks of `world`, going on from the run folder's checkpoint if it has one. Fills in
 * what the config leaves open. Returns STATUS_STOPPED if a limit or a signal ended it early, and
 * STATUS_FAILED if it diverged, which diverged.json then says. It frees all that it takes, so a
 * sweep can call it again. */
Status train(Config *config, World *world, Error *error);
/* The same, but the folder's run may grow or change its patience, even if it has finished. */
Status train_extending(Config *config, World *world, Error *error);
