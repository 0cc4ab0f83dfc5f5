#include "data/transforms/trivial.h"

#include <math.h>

/* torch.linspace(0, most, TRIVIAL_BINS)[bin], to the last bit, which can decide a pixel. */
static double strength(float most, int bin) {
    float step = most / (TRIVIAL_BINS - 1);
    return bin < TRIVIAL_BINS / 2 ? step * (float)bin
                                  : fmaf(-step, (float)(TRIVIAL_BINS - 1 - bin), most);
}

static void add_warp(Recipe *recipe, Warp map) {
    recipe->warps[recipe->warp_count++] = map;
}

static void add_colour(Recipe *recipe, ColourOperation operation, double amount) {
    recipe->colours[recipe->colour_count++] = (ColourChange){operation, amount};
}

void recipe_add_trivial(Recipe *recipe, TrivialOperation operation, int bin, int sign) {
    double share = sign * strength(0.99F, bin), pixels = sign * trunc(strength(32, bin));
    Shape shape = {.height = recipe->crop.height, .width = recipe->crop.width};
    switch (operation) {
    case TRIVIAL_SHEAR_X:
        add_warp(recipe, (Warp){{1, share, 0}, {0, 1, 0}});
        break;
    case TRIVIAL_SHEAR_Y:
        add_warp(recipe, (Warp){{1, 0, 0}, {share, 1, 0}});
        break;
    case TRIVIAL_TRANSLATE_X:
        add_warp(recipe, (Warp){{1, 0, -pixels}, {0, 1, 0}});
        break;
    case TRIVIAL_TRANSLATE_Y:
        add_warp(recipe, (Warp){{1, 0, 0}, {0, 1, -pixels}});
        break;
    case TRIVIAL_ROTATE:
        add_warp(recipe, rotation_warp(shape, sign * strength(135, bin)));
        break;
    case TRIVIAL_BRIGHTNESS:
        add_colour(recipe, COLOUR_BRIGHTNESS, 1 + share);
        break;
    case TRIVIAL_COLOR:
        add_colour(recipe, COLOUR_SATURATION, 1 + share);
        break;
    case TRIVIAL_CONTRAST:
        add_colour(recipe, COLOUR_CONTRAST, 1 + share);
        break;
    case TRIVIAL_SHARPNESS:
        add_colour(recipe, COLOUR_SHARPNESS, 1 + share);
        break;
    case TRIVIAL_POSTERIZE:
        add_colour(recipe, COLOUR_POSTERIZE, 8 - round(strength(6, bin)));
        break;
    case TRIVIAL_SOLARIZE:
        add_colour(recipe, COLOUR_SOLARIZE, 255 - strength(255, bin));
        break;
    case TRIVIAL_AUTOCONTRAST:
        add_colour(recipe, COLOUR_AUTOCONTRAST, 0);
        break;
    case TRIVIAL_EQUALIZE:
        add_colour(recipe, COLOUR_EQUALIZE, 0);
        break;
    default:
        break;
    }
}
