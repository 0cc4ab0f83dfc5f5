/* How the history of a model's images (data/index/history.h) enters a config. */
#pragma once

#include "config/config.h"

/* For a trained model, whose file at `path` holds `*history`. An override takes the place of what
 * the history says of the same step, and the text is replaced by what is left. */
Status config_take_history(Config *config, char **history, const char *path, Error *error);

/* For a run, once model.init has filled in its keys. Those lead from the original files to `input`,
 * so they gain what pack did for the weights, and lose what it has done for data.train. */
Status config_inherit_packing(Config *config, const char *history, Shape input, Error *error);
