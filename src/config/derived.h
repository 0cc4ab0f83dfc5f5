/* Values that Cohort works out from other keys, the data, the weights or the launch. */
#pragma once

#include "config/settings.h"

/* Before `layer` is applied: forgets each derived value that depends on a key which it sets. */
void derived_forget(Config *config, const Settings *layer);
/* After `layer` is applied: the values that its `derived` section vouches for are not the user's.
 */
Status derived_recall(Config *config, const Settings *layer, Error *error);
/* After the last layer: marks what is still left open, and fills in what needs only other keys. */
void derived_complete(Config *config);

/* Whether a run's config.yaml lists this key in its `derived` section. */
bool derived_is_listed(const Config *config, int index);
/* The same for a checkpoint's config, which lists only what a resume cannot tell otherwise: the
 * values that were taken from model.init and are not the defaults. */
bool derived_is_in_checkpoint(const Config *config, int index);
