/* A picture of training examples as the net gets them. */
#pragma once

#include "data/image.h"

enum { PREVIEW_ROWS = 24 };

/* Writes a PNG file with a row for each class: its first examples in the epoch that `draw`
 * describes. Of many classes it takes PREVIEW_ROWS, evenly spaced. Appends the rows' classes. */
Status data_preview(const Data *data, const Draw *draw, const char *path, Numbers *rows,
                    Error *error);

/* One example as the net gets it, in 8-bit RGB, and shrunk if it is large. Free its samples
 * whatever this returns. */
Status data_thumbnail(Image *thumbnail, const Data *data, const Dataset *set, const Draw *draw,
                      int position, Error *error);
/* An 8-bit RGB image as a PNG file's bytes, for the caller to free; NULL if memory runs out. */
void *picture_as_png(const Image *picture, size_t *size);
