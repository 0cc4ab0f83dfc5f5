/* A picture of training examples as the net gets them. */
#pragma once

#include "data/data.h"

enum { PREVIEW_ROWS = 24 };

/* Writes a PNG file with a row for each class: its first examples in the epoch that `draw`
 * describes. Of many classes it takes PREVIEW_ROWS, evenly spaced. Appends the rows' classes. */
Status data_preview(const Data *data, const Draw *draw, const char *path, Numbers *rows,
                    Error *error);
