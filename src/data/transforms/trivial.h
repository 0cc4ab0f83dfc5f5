/* torchvision's TrivialAugmentWide: one of 14 operations, at one of 31 strengths. */
#pragma once

#include "data/transforms/recipe.h"

typedef enum {
    TRIVIAL_IDENTITY,
    TRIVIAL_SHEAR_X,
    TRIVIAL_SHEAR_Y,
    TRIVIAL_TRANSLATE_X,
    TRIVIAL_TRANSLATE_Y,
    TRIVIAL_ROTATE,
    TRIVIAL_BRIGHTNESS,
    TRIVIAL_COLOR,
    TRIVIAL_CONTRAST,
    TRIVIAL_SHARPNESS,
    TRIVIAL_POSTERIZE,
    TRIVIAL_SOLARIZE,
    TRIVIAL_AUTOCONTRAST,
    TRIVIAL_EQUALIZE,
    TRIVIAL_COUNT,
} TrivialOperation;

enum { TRIVIAL_BINS = 31 };

/* Adds the operation to a recipe that has its crop. `sign` is 1 or −1. */
void recipe_add_trivial(Recipe *recipe, TrivialOperation operation, int bin, int sign);
