/* A U-Net applied to one image of any size, in bounded memory. */
#pragma once

#include "data/image.h"
#include "tasks/predictor.h"

typedef struct {
    const Predictor *predictor;
    double bytes;                    /* that it may use in all */
    double fixed_bytes, pixel_bytes; /* of a net: the first, and the second for each pixel */
    bool measures_each_image;        /* some norm takes its statistics from the image itself */
    Net net;                         /* for the last shape */
} Segmenter;

/* Call segmenter_close whatever this returns. */
Status segmenter_open(Segmenter *segmenter, const Predictor *predictor, Error *error);
void segmenter_close(Segmenter *segmenter);

/* Fails if the image needs tiles that were not asked for, and that would change its mask all over.
 * The caller names the file. */
Status segmenter_check_memory(const Segmenter *segmenter, const Image *image, Error *error);

typedef struct {
    Image labels; /* one channel of 16 bits, at the image's own size */
    int tiles;
} Segmentation;

/* As evaluation does it: data.resize, the net, bilinear enlargement, argmax. Free the labels'
 * samples whatever this returns. A message leaves it to the caller to name the file. */
Status segment_image(Segmentation *result, Segmenter *segmenter, const Image *image, Error *error);
