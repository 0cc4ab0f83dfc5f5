/* What a model's images went through that its config does not say: the steps of `pack`, and the
 * depth and range of their values. A packed set hands it to a run, and a checkpoint keeps it. */
#pragma once

#include "data/image.h"

/* As JSON, for the caller to free; NULL if there is nothing to say. */
char *history_as_text(const History *history);
/* `text` may be NULL. `path` names its file in a message. */
Status history_parse(History *history, const char *text, const char *path, Error *error);

/* There are no steps unless `path`, which may be NULL, is a set that `pack` wrote. */
Status packing_read(Packing *packing, const char *path, Error *error);
/* Gives a config the steps of its training set, and any data.classes that the set was packed with.
 */
Status packing_hand_on(DataConfig *config, Error *error);
/* Adds the steps of this config. `decodes` says whether they start from image files. */
Status packing_add(Packing *packing, const DataConfig *config, bool decodes, Error *error);

/* The shape that the steps give an image. */
Shape packing_shape(const Packing *packing, Shape shape);
/* The config by which image files are decoded. It borrows from `config`. */
DataConfig packing_decoding(const DataConfig *config);
/* Replaces an image that was never packed by what `pack` would have made of it. An image to segment
 * stays as it is, since it must match its mask: config_fit scales it instead. */
Status packing_repeat(Image *image, const DataConfig *config, Error *error);
/* Fails if the validation set is an array that would still need those steps. */
Status packing_check_val(const Data *data, Error *error);

/* The steps that follow packing_repeat. */
Fit config_fit(const DataConfig *config);
/* The same for a trained classifier, which may have been given no sizes at all. Images are then
 * scaled to its input. */
Fit model_fit(const DataConfig *config, Shape input);
/* Every step from a file to the model's input, in order. Returns how many there are. */
int model_steps(Fit fits[MAX_PACKINGS + 1], const DataConfig *config, Shape input);
/* One resize and one cut that show what these steps show. */
Fit fits_merge(const Fit *fits, int count);
/* A new JSON object with the values of the four keys. */
struct json_t *fit_as_json(Fit fit);
