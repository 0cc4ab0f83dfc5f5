/* The PNG files that `predict` writes. Each holds a note with the checksum of its pixels, which
 * tells it from a user's own file, and from a prediction that the user has since corrected. */
#pragma once

#include "data/picture.h"

/* Class numbers, with a palette; or as 16-bit grey if a palette cannot hold that many. */
Status prediction_write_mask(const char *path, const Image *labels, const Palette *palette,
                             Error *error);
Status prediction_write_picture(const char *path, const Image *picture, Error *error);

/* Whether one of those two wrote the file, and its pixels are still the same. */
bool prediction_is_untouched(const char *path);
