/* The PNG files that `predict` writes. Each holds a note with the checksum of its pixels, which
 * tells it from a user's own file, and from a prediction that the user has since corrected. */
#pragma once

#include "data/pictures/picture.h"

/* Each class's value, or its number if `values` is empty. With a palette, or as 16-bit grey if a
 * palette cannot hold the largest. */
Status prediction_write_mask(const char *path, const Image *labels, const Palette *palette,
                             const Numbers *values, Error *error);
Status prediction_write_picture(const char *path, const Image *picture, Error *error);

/* Whether one of those two wrote the file, and its pixels are still the same. */
bool prediction_is_untouched(const char *path);
