/* What one example's augmentations have drawn, kept apart from carrying it out, so that the same
 * draw can move an image and its mask. */
#pragma once

#include "data/transforms/colour.h"
#include "data/transforms/geometry.h"

enum { MAX_WARPS = 2, MAX_COLOUR_CHANGES = 4 };

/* The steps, in their order. */
typedef struct {
    Box part;     /* of the image */
    Shape zoomed; /* the size that the part is scaled to */
    Box crop;     /* from that; it may reach outside */
    Warp warps[MAX_WARPS];
    int warp_count;
    ColourChange colours[MAX_COLOUR_CHANGES];
    int colour_count;
    /* These are left to the step that turns the result into the net's input. */
    bool flip, vflip;
    Box erased;
} Recipe;

/* A new image, black where it shows nothing of the old one. */
Image recipe_apply(const Recipe *recipe, const Image *image, Interpolation interpolation);
/* The same moves with no new values: the nearest pixel, or `padding`. */
Image recipe_apply_to_mask(const Recipe *recipe, const Image *mask, double padding);
