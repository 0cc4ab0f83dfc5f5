/* The parts of segmentation that have files of their own. */
#pragma once

#include "data/transforms/geometry.h"
#include "tasks/predictor.h"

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

/* Writes the likeliest class of each pixel in the box. A plane for each class may follow, for the
 * softmax with 65535 as 1. labels: [1, or 1 + classes][map->height][map->width] */
void logits_choose(uint16_t *labels, bool with_probabilities, const LogitMap *map, Box box);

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
