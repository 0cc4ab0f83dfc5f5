/* Splitting an image into overlapping tiles, one axis at a time. */
#pragma once

/* A ResNet halves an image five times. Tiles start at multiples of this, so that each layer sees
 * the same grid as in the whole image. */
enum { TILE_GRID = 32, SMALLEST_TILE_SIDE = 4 * TILE_GRID };

/* The net sees `length` pixels from `start`. Only those from `first` to `end` are kept, since the
 * ones near an inner edge lack their surroundings. */
typedef struct {
    int start, length, first, end;
} Span;

/* How many tiles of at most `side` pixels cover `length`, and each of them. */
int tiles_count(int length, int side);
Span tiles_span(int length, int side, int index);
