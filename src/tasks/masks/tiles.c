/* Splitting an image into overlapping tiles, one axis at a time. */
#include "tasks/masks/masks.h"

static int round_up_to_grid(int pixels) {
    return divide_up(pixels, TILE_GRID) * TILE_GRID;
}

/* What is dropped on each side of the border between two tiles. */
static int margin_of(int side) {
    return round_up_to_grid(side / TILE_GRID * TILE_GRID / 8);
}

/* From one tile to the next: the least that needs no more tiles than the longest step would. */
static int step_of(int length, int side) {
    int margins = 2 * margin_of(side), longest = side / TILE_GRID * TILE_GRID - margins;
    return round_up_to_grid(divide_up(length - margins, divide_up(length - margins, longest)));
}

int tiles_count(int length, int side) {
    return length <= side ? 1 : divide_up(length - 2 * margin_of(side), step_of(length, side));
}

Span tiles_span(int length, int side, int index) {
    if (length <= side)
        return (Span){0, length, 0, length};
    int margin = margin_of(side), step = step_of(length, side), full = step + 2 * margin;
    int start = index * step, first = index ? start + margin : 0;
    if (index + 1 < tiles_count(length, side))
        return (Span){start, full, first, start + step + margin};
    start = round_up_to_grid(length - full); /* so that the last is about as large as the others */
    return (Span){start, length - start, first, length};
}
