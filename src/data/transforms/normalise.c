#include "data/transforms/normalise.h"

#include "base/memory.h"

#include <stdlib.h>

void image_normalise(real *input, int channels, const Image *image, const DataConfig *config,
                     bool flip, bool vflip) {
    int height = image->shape.height, width = image->shape.width, bands = image->shape.channels;
    double *row = allocate((size_t)width * bands + 2 * (size_t)channels, sizeof *row);
    double *offsets = row + (size_t)width * bands, *scales = offsets + channels;
    double white = sample_white(image->type);
    for (int c = 0; c < channels; c++) { /* a single value serves all channels */
        offsets[c] = white * config->mean.values[c % config->mean.count];
        scales[c] = 1 / (white * config->std.values[c % config->std.count]);
    }
    ptrdiff_t step = flip ? -bands : bands, start = flip ? (ptrdiff_t)(width - 1) * bands : 0;
    for (int y = 0; y < height; y++, input += (size_t)width * channels) {
        image_get_row(image, vflip ? height - 1 - y : y, row);
        for (int c = 0; c < channels; c++) {
            const double *band = row + start + (bands > 1 ? c : 0);
            double offset = offsets[c], scale = scales[c];
            for (ptrdiff_t x = 0; x < width; x++)
                input[x * channels + c] = (real)((band[x * step] - offset) * scale);
        }
    }
    free(row);
}
