/* The last step of preprocessing, which prediction shares with training. */
#pragma once

#include "data/image.h"

/* input = (sample / white − mean) / std, mirrored as asked, with grey repeated to `channels`.
 * input: [image's height][image's width][channels] */
void image_normalise(real *input, int channels, const Image *image, const DataConfig *config,
                     bool flip, bool vflip);
