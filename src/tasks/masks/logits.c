#include "tasks/masks/masks.h"

#include "base/temporary.h"

#include <math.h>

/* A pixel is (1 − share)·input[first] + share·input[second]. */
typedef struct {
    size_t first, second;
    real share;
} Between;

/* `start` is the window's. */
static Between between(int index, int inputs, int outputs, int start) {
    double place = (index + 0.5) * inputs / outputs - 0.5;
    int first = (int)place;
    return (Between){first - start, min_int(first + 1, inputs - 1) - start,
                     place > 0 ? place - first : 0};
}

const real *logits_at(const LogitMap *map, int y, int x, real *spare) {
    size_t classes = map->whole.channels, stride = map->window.width * classes;
    if (map->height == map->whole.height && map->width == map->whole.width)
        return map->values + (y - map->window.top) * stride + (x - map->window.left) * classes;
    Between down = between(y, map->whole.height, map->height, map->window.top);
    Between across = between(x, map->whole.width, map->width, map->window.left);
    const real *above = map->values + down.first * stride,
               *below = map->values + down.second * stride;
    for (size_t c = 0; c < classes; c++) {
        size_t left = across.first * classes + c, right = across.second * classes + c;
        real upper = (1 - across.share) * above[left] + across.share * above[right];
        real lower = (1 - across.share) * below[left] + across.share * below[right];
        spare[c] = (1 - down.share) * upper + down.share * lower;
    }
    return spare;
}

void logits_choose(uint16_t *labels, bool with_probabilities, const LogitMap *map, Box box) {
    int classes = map->whole.channels;
    size_t plane = (size_t)map->height * map->width;
#pragma omp parallel for
    for (int y = box.top; y < box.top + box.height; y++) {
        TEMPORARY real *spare = allocate(classes, sizeof *spare);
        for (int x = box.left; x < box.left + box.width; x++) {
            const real *logits = logits_at(map, y, x, spare);
            uint16_t *label = labels + (size_t)y * map->width + x;
            *label = predicted_class(logits, classes);
            double log_sum = with_probabilities ? logsumexp(logits, classes) : 0;
            for (int c = 0; with_probabilities && c < classes; c++)
                label[(1 + c) * plane] = (uint16_t)lround(UINT16_MAX * exp(logits[c] - log_sum));
        }
    }
}
