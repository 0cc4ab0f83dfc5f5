/* An image's hash, and the sketches by which its near-copies are found. */
#include "data/index/index.h"

#include <math.h>

/* An image is shrunk to a grid, and a view's cells are 2 × 2 of its squares. */
enum { GRID = 32, SIDE = GRID / 2 - 1, CELLS = SIDE * SIDE, LEAST_SIDE = 8 };
enum { LEVELS = 4096, FAINT_STEP = LEVELS / 32 }; /* from the darkest cell to the brightest */
enum { STEPS = 512 };                             /* the power of two above 2 × CELLS */

static uint64_t hash_samples(const Image *image) {
    int32_t header[] = {image->shape.height, image->shape.width, image->shape.channels,
                        image->type};
    return hash_bytes(image->samples, image_bytes(image), hash_bytes(header, sizeof header, 0));
}

/* Grey that is saved as colour reaches the net as the same image. */
uint64_t image_hash(const Image *image) {
    if (image->shape.channels != 3)
        return hash_samples(image);
    SCOPED(image_free)
    Image grey = image_create((Shape){image->shape.height, image->shape.width, 1}, image->type);
    size_t bytes = sample_bytes(image->type);
    for (size_t i = 0; i < shape_size(grey.shape); i++) {
        const char *pixel = (const char *)image->samples + 3 * i * bytes;
        if (memcmp(pixel, pixel + bytes, 2 * bytes) != 0)
            return hash_samples(image);
        memcpy((char *)grey.samples + i * bytes, pixel, bytes);
    }
    return hash_samples(&grey);
}

/* In place. JPEG keeps its own measure of brightness far better than any other mix of colours. */
static void row_to_brightness(double *row, Shape shape) {
    for (size_t x = 0; x < (size_t)shape.width && shape.channels > 1; x++) {
        const double *pixel = row + x * shape.channels;
        double sum = shape.channels == 3 ? 77 * pixel[0] + 150 * pixel[1] + 29 * pixel[2] : 0;
        for (int c = 0; c < shape.channels && shape.channels != 3; c++)
            sum += pixel[c];
        row[x] = sum;
    }
}

/* How much of pixel `at` of `size` lies in a square, in whole units. */
static double overlap(int64_t at, int64_t size, int64_t square) {
    int64_t low = at * GRID > square * size ? at * GRID : square * size;
    int64_t high = (at + 1) * GRID < (square + 1) * size ? (at + 1) * GRID : (square + 1) * size;
    return (double)(high - low);
}

/* Sums by area, so a resized copy gets the same. With whole samples every sum is exact, and no
 * machine rounds it otherwise. */
static void shrink(const Image *image, double grid[GRID][GRID]) {
    int64_t height = image->shape.height, width = image->shape.width;
    TEMPORARY double *row = allocate(width * image->shape.channels, sizeof *row);
    TEMPORARY double *band = allocate(width, sizeof *band);
    for (int64_t down = 0; down < GRID; down++) {
        memset(band, 0, width * sizeof *band);
        for (int64_t y = down * height / GRID; y * GRID < (down + 1) * height; y++) {
            image_get_row(image, (int)y, row);
            row_to_brightness(row, image->shape);
            double share = overlap(y, height, down);
#pragma omp simd
            for (int64_t x = 0; x < width; x++)
                band[x] += share * row[x];
        }
        for (int64_t across = 0; across < GRID; across++)
            for (int64_t x = across * width / GRID; x * GRID < (across + 1) * width; x++)
                grid[down][across] += overlap(x, width, across) * band[x];
    }
}

/* The steps from each cell to the next, less their mean, which is only the lighting. */
static void find_steps(const int levels[CELLS], int along, int beside, int *steps) {
    int sum = 0;
    for (int line = 0; line < SIDE; line++)
        sum += levels[line * beside + (SIDE - 1) * along] - levels[(size_t)line * beside];
    for (int line = 0; line < SIDE; line++)
        for (int i = 0; i + 1 < SIDE; i++) {
            int at = line * beside + i * along;
            steps[at] = levels[at + along] - levels[at] - sum / (CELLS - SIDE);
        }
}

/* So that a strong outline counts for no more than the texture inside it. */
static void clip_steps(int steps[STEPS]) {
    int sum = 0;
    for (int i = 0; i < STEPS; i++)
        sum += abs(steps[i]);
    int most = max_int(sum / STEPS / 2, FAINT_STEP);
    for (int i = 0; i < STEPS; i++)
        steps[i] = max_int(-most, min_int(steps[i], most));
}

/* A fixed, random rotation: signs, then the Walsh–Hadamard transform. */
static void rotate(int values[STEPS], int round) {
    for (int first = 0; first < STEPS; first += 64) {
        uint64_t signs = hash_mix(1 + round * STEPS + first);
        for (int i = 0; i < 64; i++)
            values[first + i] *= 1 - 2 * (int)(signs >> i & 1);
    }
    for (int span = 1; span < STEPS; span *= 2)
        for (int first = 0; first < STEPS; first += 2 * span)
            for (int i = first; i < first + span; i++) {
                int a = values[i], b = values[i + span];
                values[i] = a + b;
                values[i + span] = a - b;
            }
}

/* The signs of random projections (SimHash): the share of bits that differ is the angle between two
 * images' steps, over π. */
static void sketch_cells(const double cells[CELLS], Sketch *sketch) {
    double low = cells[0], high = cells[0];
    for (int i = 1; i < CELLS; i++) {
        low = cells[i] < low ? cells[i] : low;
        high = cells[i] > high ? cells[i] : high;
    }
    if (!(high > low && isfinite(high - low))) /* the image is flat */
        return;
    int levels[CELLS], steps[STEPS] = {0};
    for (int i = 0; i < CELLS; i++)
        levels[i] = (int)((cells[i] - low) / (high - low) * LEVELS);
    find_steps(levels, 1, SIDE, steps);
    find_steps(levels, SIDE, 1, steps + CELLS);
    clip_steps(steps);
    rotate(steps, 0);
    rotate(steps, 1);
    for (int i = 0; i < SKETCH_BITS; i++)
        sketch->words[i / 64] |= (uint64_t)(steps[i] > 0) << i % 64;
}

void image_sketch(const Image *image, Sketch views[VIEWS]) {
    if (min_int(image->shape.height, image->shape.width) < LEAST_SIDE)
        return;
    double grid[GRID][GRID] = {{0}}, cells[CELLS];
    shrink(image, grid);
    for (int view = 0; view < VIEWS; view++) {
        for (int i = 0; i < CELLS; i++) {
            int y = i / SIDE * 2 + view / 2, x = i % SIDE * 2 + view % 2;
            cells[i] = grid[y][x] + grid[y][x + 1] + grid[y + 1][x] + grid[y + 1][x + 1];
        }
        sketch_cells(cells, &views[view]);
    }
}
