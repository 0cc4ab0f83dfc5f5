/* What an example is known by, whatever its name, format or label. */
#pragma once

#include "data/image.h"

enum { SKETCH_WORDS = 4, SKETCH_BITS = 64 * SKETCH_WORDS };

/* Two images differ in few of these bits if they agree in their detail, and otherwise in about
 * half. All zero: the image has no detail to go by. */
typedef struct {
    uint64_t words[SKETCH_WORDS];
} Sketch;

/* Plain bytes, so that an array of them can be sent to other ranks or stored. */
typedef struct Identity {
    uint64_t hash; /* of the decoded pixels: the same for exact copies */
    Sketch sketch; /* only if a part is to be held out */
} Identity;

uint64_t image_hash(const Image *image);
Sketch image_sketch(const Image *image);

int sketch_distance(const Sketch *a, const Sketch *b);
