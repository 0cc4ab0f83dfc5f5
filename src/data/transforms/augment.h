/* The random choices of the augmentations, distributed as torchvision's. load.c acts on them. */
#pragma once

#include "core/random.h"
#include "data/transforms/recipe.h"

/* How the example at `position` gets the size `crop`: without augmentations, by its centre. */
Recipe draw_recipe(const Draw *draw, const DataConfig *config, int position, Shape image,
                   Shape crop);

Box draw_resized_crop(Random *random, Shape image);
Box draw_erasure(Random *random, Shape image); /* half of them are empty */

/* How an example takes in another of its step. All of a step share the blend or the box. */
typedef struct {
    int partner;  /* its position */
    double share; /* of the partner; 0: no mixing */
    Box box;      /* CutMix pastes this; empty for Mixup */
} Mixing;

/* `count` is the number of positions in the epoch. */
Mixing draw_mixing(const Draw *draw, unsigned augment, int position, int count, Shape image);
