/* The parts of segmentation that have files of their own. */
#pragma once

#include "data/image.h"
#include "data/transforms/geometry.h"
#include "tasks/predictor.h"
#include "tasks/task.h"

/* As loss_add and loss_weight. logits, gradient: [the mask's pixels][classes] */
void mask_loss_add(LossTotals *totals, real *gradient, LossFactors factors, const Loss *loss,
                   const real *logits, Target target);
double mask_loss_weight(const Loss *loss, Target target);

/* Writes OUT/STEM.png and the overlays and probabilities that are asked for, and prints their
 * names. It writes nothing if two images would share a name, or if it would replace anything but a
 * prediction. */
Status predict_masks(const Predictor *predictor, Error *error);

/* An image's logits, enlarged to its mask's size as by F.interpolate(mode="bilinear"). */
typedef struct {
    const real *values; /* [window.height][window.width][whole.channels] */
    Shape whole;        /* of the image's logits */
    Box window;         /* the part of those that is at hand */
    int height, width;  /* of the mask */
} LogitMap;

/* The logits at one pixel of the mask: in the map itself, or else in `spare`. */
const real *logits_at(const LogitMap *map, int y, int x, real *spare);

/* The first pixel of a mask's row or column whose centre lies at or past the logits' `index`. */
static inline int first_enlarged(int index, int logits_side, int mask_side) {
    return (int)((2 * (int64_t)index * mask_side + logits_side - 1) / (2 * (int64_t)logits_side));
}

/* Writes the likeliest class of each pixel in the box. labels: [map->height][map->width] */
void logits_choose(uint16_t *labels, const LogitMap *map, Box box);

/* Writes the softmax there, with 65535 as 1. planes: [classes][map->height][map->width] */
void logits_soften(uint16_t *planes, const LogitMap *map, Box box);

/* A ResNet halves an image five times. Tiles start at multiples of this, so that each layer sees
 * the same grid as in the whole image. */
enum { TILE_GRID = 32 };

/* The net sees `length` pixels from `start`. Only those from `first` to `end` are kept, since the
 * ones near an inner edge lack their surroundings. */
typedef struct {
    int start, length, first, end;
} Span;

/* How many tiles of at most `side` pixels cover `length`, and each of them. */
int tiles_count(int length, int side);
Span tiles_span(int length, int side, int index);

/* A U-Net applied to images of any size, one at a time and in bounded memory. */
typedef struct {
    const Predictor *predictor;
    double bytes;                    /* that it may use in all */
    double fixed_bytes, pixel_bytes; /* of a net: the first, and the second for each pixel */
    bool measures_each_image;        /* some norm takes its statistics from the image itself */
    bool has_warned;                 /* of tiles */
    Net net;                         /* for the last shape */
} Segmenter;

Status segmenter_open(Segmenter *segmenter, const Predictor *predictor, Error *error);
void segmenter_close(Segmenter *segmenter); /* whatever that returns */
/* As evaluation does it: data.resize, the net, bilinear enlargement, argmax. `labels` gets one
 * channel of 16 bits at the image's size; or no samples and a notice, if the image is at fault.
 * If the request asks for probabilities, a plane for each class follows the labels in memory.
 * It fails if the image needs tiles that were not asked for, and that would change all its mask. */
Status segment_image(Image *labels, Segmenter *segmenter, const Image *image, const char *name,
                     Error *error);
