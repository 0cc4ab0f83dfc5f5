/* The keys that one source sets: a file, the command line, or a cell of a sweep. */
#pragma once

#include "config/document.h"
#include "config/options.h"

/* It starts zeroed. */
typedef struct {
    const Node *values[MAX_OPTIONS]; /* by option index; NULL: not set */
    const Node *derived;             /* that section of a run's config.yaml, or NULL */
} Settings;

/* Adds `value`, which may be a map of nested or dotted keys, under `key`: "" at the top of a file.
 * A key that is unknown or already set is refused. */
Status settings_add(Settings *settings, const char *key, const Node *value, Error *error);

/* Adds KEY=VALUE arguments, of which the last for a key holds. `overrides` may be NULL. */
Status settings_override(Settings *settings, const Strings *overrides, Error *error);

/* Defaults, then each layer in turn, the last being the overrides; each value is checked alone.
 * Keys that have no effect with the
 * rest go back to their defaults. `notices` gains a line for each of those that a layer from
 * `first_typed` on set: earlier layers were written by config_dump. Call config_free whatever
 * this returns. */
Status settings_apply(Config *config, const Settings *layers, int count, int first_typed,
                      Strings *notices, Error *error);
