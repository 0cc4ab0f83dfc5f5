/* The resizes and centre crops that bring an image to the model's input: first those that `pack`
 * did to the training images, and then the config's own. */
#pragma once

#include "data/image.h"

/* Adds the steps of this config. `decodes` says whether they start from image files. */
Status packing_add(Packing *packing, const DataConfig *config, bool decodes, Error *error);

/* The shape that the steps give an image. */
Shape packing_shape(const Packing *packing, Shape shape);
/* The config by which image files are decoded. It borrows from `config`. */
DataConfig packing_decoding(const DataConfig *config);
/* Replaces an image that was never packed by what `pack` would have made of it. An image to segment
 * stays as it is, since it must match its mask: config_fit scales it instead. */
Status packing_repeat(Image *image, const DataConfig *config, Error *error);

/* The steps that follow packing_repeat. */
Fit config_fit(const DataConfig *config);
/* The same for a trained classifier, which may have been given no sizes at all. Images are then
 * scaled to its input. */
Fit model_fit(const DataConfig *config, Shape input);
/* Every step from a file to the model's input, in order. Returns how many there are. */
int model_steps(Fit fits[MAX_PACKINGS + 1], const DataConfig *config, Shape input);
/* One resize and one crop that show what these steps show. */
Fit fits_merge(const Fit *fits, int count);
