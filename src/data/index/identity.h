/* What an example is known by, whatever its name, format or label. */
#pragma once

#include "data/image.h"

enum { SKETCH_WORDS = 4, SKETCH_BITS = 64 * SKETCH_WORDS, VIEWS = 4 };

/* Two images differ in few of these bits if they agree in their detail, and otherwise in about
 * half. All zero: the image has no detail to go by. */
typedef struct {
    uint64_t words[SKETCH_WORDS];
} Sketch;

/* Plain bytes, so that an array of them can be sent to other ranks or stored. */
typedef struct Identity {
    uint64_t hash; /* of the decoded pixels: the same for exact copies */
    uint64_t size,
        time;       /* of its file just before it was read: bytes, and nanoseconds since 1970 */
    uint64_t group; /* a hash of its group's name, if a part is held out; or 0 */
    /* Only if a part is to be held out. Each view is moved by 1/32 of the image against the others,
     * so some pair of them still fits if a near-copy has moved a little. */
    Sketch views[VIEWS];
} Identity;

uint64_t image_hash(const Image *image);
void image_sketch(const Image *image, Sketch views[VIEWS]); /* which start zeroed */

int sketch_distance(const Sketch *a, const Sketch *b);
