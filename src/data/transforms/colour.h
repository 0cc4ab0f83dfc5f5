/* torchvision's operations on an image's values. On 8-bit grey and RGB images they give the same
 * pixels as it does on Pillow's. docs/preprocessing.md has the other images. */
#pragma once

#include "data/image.h"

typedef enum {
    /* The amount is a factor: 1 changes nothing. */
    COLOUR_BRIGHTNESS,
    COLOUR_CONTRAST,
    COLOUR_SATURATION,
    COLOUR_SHARPNESS,
    COLOUR_POSTERIZE, /* keeps `amount` of 8 bits */
    COLOUR_SOLARIZE,  /* inverts the levels from `amount` to 255 */
    COLOUR_AUTOCONTRAST,
    COLOUR_EQUALIZE,
} ColourOperation;

typedef struct {
    ColourOperation operation;
    double amount;
} ColourChange;

void image_change_colour(Image *image, ColourChange change);
