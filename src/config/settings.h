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
 * Keys that have no effect go back to their defaults. `notices` gains a line for each of those that
 * a layer from `first_typed` on set. Call config_free whatever this returns. */
Status settings_apply(Config *config, const Settings *layers, int count, int first_typed,
                      Strings *notices, Error *error);

/* Before `layer` is applied: forgets each derived value that depends on a key which it sets. */
void derived_forget(Config *config, const Settings *layer);
/* After `layer` is applied: the values that its `derived` section vouches for are not the user's.
 */
Status derived_recall(Config *config, const Settings *layer, Error *error);
/* After the last layer: marks what is still left open, and fills in what needs only other keys. */
void derived_complete(Config *config);

/* Whether a stored config lists this key in its `derived` section. A checkpoint's lists only what
 * a resume cannot tell otherwise: the values from model.init that are not the defaults. */
bool derived_is_listed(const Config *config, int index, bool in_checkpoint);
BestBy task_headline(TaskKind task);                    /* the default of eval.best_by */
const char *option_has_no_effect(const Option *option); /* the notice that says so */

/* Rewrites the keys that a stored config of `release` sets, before they are applied. */
void migrate_settings(Settings *stored, Release release);
/* For a config that resumes `stored`: gives it the meaning that it had when that run began. */
void migrate_to_resume(Config *config, const Config *stored);
/* The same for a cell of a sweep that `release` began, which also keeps the names of its runs. */
void migrate_sweep_cell(Config *config, Release release);
