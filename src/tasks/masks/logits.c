#include "tasks/masks/masks.h"

#include "base/memory.h"
#include "core/loss.h"

#include <math.h>
#include <stdlib.h>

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

void logits_choose(uint16_t *labels, const LogitMap *map, Box box) {
    int classes = map->whole.channels;
#pragma omp parallel for
    for (int y = box.top; y < box.top + box.height; y++) {
        real *spare = allocate(classes, sizeof *spare);
        for (int x = box.left; x < box.left + box.width; x++)
            labels[(size_t)y * map->width + x] =
                predicted_class(logits_at(map, y, x, spare), classes);
        free(spare);
    }
}

void logits_soften(uint16_t *planes, const LogitMap *map, Box box) {
    int classes = map->whole.channels;
#pragma omp parallel for
    for (int y = box.top; y < box.top + box.height; y++) {
        real *spare = allocate(classes, sizeof *spare);
        for (int x = box.left; x < box.left + box.width; x++) {
            const real *logits = logits_at(map, y, x, spare);
            double most = logits[predicted_class(logits, classes)], sum = 0;
            for (int c = 0; c < classes; c++)
                sum += spare[c] = (real)exp(logits[c] - most);
            for (int c = 0; c < classes; c++)
                planes[((size_t)c * map->height + y) * map->width + x] =
                    (uint16_t)lround(UINT16_MAX * (spare[c] / sum));
        }
        free(spare);
    }
}
