/* A picture of training examples as the net gets them. */
#pragma once

#include "data/pictures/picture.h"

enum { PREVIEW_PAPER = 235 }; /* the grey of a sheet, in every release */
enum { PREVIEW_ROWS = 24 };

/* Writes a PNG file of the first examples in the epoch that `draw` describes: a row for each class,
 * or each beside its mask, below a legend. Of many classes it takes PREVIEW_ROWS, evenly spaced.
 * Appends the classes that have a row, or are in the legend. */
Status data_preview(const Data *data, const Draw *draw, const char *path, Numbers *classes,
                    Error *error);

/* One example as the net gets it, shrunk if it is large. */
typedef struct {
    Image picture;
    Image labels; /* of its mask, at the picture's size; or no samples */
} Thumbnail;

/* Call thumbnail_free whatever this returns. */
Status data_thumbnail(Thumbnail *thumbnail, const Data *data, const Dataset *set, const Draw *draw,
                      int position, Error *error);
void thumbnail_free(Thumbnail *thumbnail);
