/* The augmentations, distributed as torchvision's. What an example draws is a Recipe, kept apart
 * from carrying it out, so that the same draw can move an image and its mask. */
#pragma once

#include "core/random.h"
#include "data/transforms/geometry.h"

enum {
    CROP_PADDING,
    CROP_FOREGROUND,
    FLIP_P,
    FLIP_ALTERNATE,
    VFLIP_P,
    RESIZED_SCALE,
    RESIZED_RATIO,
    ERASE_P,
    ERASE_SCALE,
    ERASE_RATIO,
    MIXUP_ALPHA,
    CUTMIX_ALPHA,
    SCALE_RANGE,
    ROTATE_DEGREES,
    JITTER_BRIGHTNESS,
    JITTER_CONTRAST,
    JITTER_SATURATION,
    TRIVIAL_BINS,
    PARAMETER_COUNT
};

typedef struct {
    Augmentation of;
    const char *name; /* torchvision's */
    /* The last two take two ends, or how far those lie from 0 or from 1. */
    enum { ONE_NUMBER, ONE_FLAG, ONE_WHOLE, TWO_ENDS, AROUND_0, AROUND_1 } form;
    Ends usual; /* one number is both ends */
    double least, most;
} Parameter;
extern const Parameter PARAMETERS[PARAMETER_COUNT];

static inline Ends setting_of(const Augmentations *augment, int parameter) {
    return augment->changed >> parameter & 1 ? augment->parameters[parameter]
                                             : PARAMETERS[parameter].usual;
}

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

/* On 8-bit grey and RGB images this gives the pixels that torchvision does on Pillow's. */
void image_change_colour(Image *image, ColourChange change);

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

/* How the example at `position` gets the size `crop`: without augmentations, by its centre. */
Recipe draw_recipe(const Draw *draw, const DataConfig *config, int position, Shape image,
                   Shape crop);
/* In the share of examples that `crop` asks for, moves the crop onto a pixel of a class but 0. */
void recipe_favour_foreground(Recipe *recipe, const Draw *draw, const Augmentations *augment,
                              int position, const Image *labels);

Box draw_resized_crop(Random *random, const Augmentations *augment, Shape image);
Box draw_erasure(Random *random, const Augmentations *augment, Shape image); /* may be empty */
/* TrivialAugmentWide: one of 14 operations, in torchvision's order, at one of `bins` strengths. The
 * recipe has its crop. `sign` is 1 or −1. */
enum { TRIVIAL_COUNT = 14 };
void recipe_add_trivial(Recipe *recipe, int operation, int bin, int bins, int sign);

/* How an example takes in another of its step. All of a step share the blend or the box. */
typedef struct {
    int partner;  /* its position */
    double share; /* of the partner; 0: no mixing */
    Box box;      /* CutMix pastes this; empty for Mixup */
} Mixing;

/* `count` is the number of positions in the epoch. */
Mixing draw_mixing(const Draw *draw, const Augmentations *augment, int position, int count,
                   Shape image);
