/* What a model's images went through that its config does not say: the steps of `pack`, the depth
 * and range of their values, and their masks' palette. A packed set hands the steps to a run, and a
 * checkpoint keeps it all. */
#pragma once

#include "data/transforms/geometry.h"

/* As JSON, for the caller to free; NULL if there is nothing to say. */
char *history_as_text(const History *history);
/* `text` may be NULL. `path` names its file in a message. */
Status history_parse(History *history, const char *text, const char *path, Error *error);

/* There are no steps unless `path`, which may be NULL, is a set that `pack` wrote. */
Status packing_read(Packing *packing, const char *path, Error *error);
/* Gives a config the steps of its training set, and any data.classes that it was packed with. */
Status packing_hand_on(DataConfig *config, Error *error);
/* Fails if the validation set is an array that would still need those steps. */
Status packing_check_val(const Data *data, Error *error);
/* A new JSON object with the values of the four keys. */
struct json_t *fit_as_json(Fit fit);
