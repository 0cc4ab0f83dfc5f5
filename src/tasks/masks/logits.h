/* An image's logits, enlarged to its mask's size as by F.interpolate(mode="bilinear"). */
#pragma once

#include "data/transforms/geometry.h"

typedef struct {
    const real *values; /* [window.height][window.width][whole.channels] */
    Shape whole;        /* of the image's logits */
    Box window;         /* the part of those that is at hand */
    int height, width;  /* of the mask */
} LogitMap;

/* The logits at one pixel of the mask: in the map itself, or in `spare`, which has room for them.
 */
const real *logits_at(const LogitMap *map, int y, int x, real *spare);

/* The first pixel of a mask's row or column whose centre lies at or past the logits' `index`. */
static inline int first_enlarged(int index, int logits_side, int mask_side) {
    return (int)((2 * (int64_t)index * mask_side + logits_side - 1) / (2 * (int64_t)logits_side));
}

/* Writes the likeliest class of each pixel in the box. labels: [map->height][map->width] */
void logits_choose(uint16_t *labels, const LogitMap *map, Box box);
