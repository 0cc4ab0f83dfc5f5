/* One example's way to the net: scale, cut, warp, recolour, flip, normalise, erase, mix. */
#include "core/memory.h"
#include "data/cache.h"
#include "data/transforms/augment.h"
#include "data/transforms/normalise.h"

#include <stdlib.h>
#include <string.h>

/* Copies a box from `from`, or zeroes it if that is NULL. */
static void fill_box(real *input, const real *from, Shape shape, Box box) {
    size_t bytes = (size_t)box.width * shape.channels * sizeof(real);
    for (int y = box.top; y < box.top + box.height; y++) {
        size_t at = ((size_t)y * shape.width + box.left) * shape.channels;
        if (from)
            memcpy(input + at, from + at, bytes);
        else
            memset(input + at, 0, bytes);
    }
}

static Status load_unmixed(const Data *data, const Dataset *set, const Draw *draw, int position,
                           real *input, int *label, Error *error) {
    int example = draw->order ? draw->order[position] : position;
    *label = set->labels[example];
    Image image;
    void *owned;
    if (cache_fetch(data->cache, set->source, set->members[example], &image, &owned, error))
        return STATUS_FAILED; /* it could be read at the start */

    Recipe recipe = draw_recipe(draw, data->config, position, image.shape, data->shape);
    Image cut = recipe_apply(&recipe, &image, data->config->interpolation);
    image_normalise(input, data->shape.channels, &cut, data->config, recipe.flip, recipe.vflip);
    fill_box(input, NULL, data->shape, recipe.erased);
    free(cut.samples);
    free(owned);
    return STATUS_OK;
}

/* The partner is loaded afresh, as it may be another rank's example. */
static Status load_example(const Data *data, const Dataset *set, const Draw *draw, int position,
                           real *input, Target *target, Error *error) {
    TRY(load_unmixed(data, set, draw, position, input, &target->label, error));
    Mixing mixing = draw_mixing(draw, draw->augment ? data->config->augment : 0, position,
                                set->count, data->shape);
    target->partner_label = target->label;
    target->partner_share = mixing.share;
    if (mixing.share == 0)
        return STATUS_OK;
    size_t size = shape_size(data->shape);
    real *partner = allocate(size, sizeof *partner);
    Status status =
        load_unmixed(data, set, draw, mixing.partner, partner, &target->partner_label, error);
    if (mixing.box.height) {
        fill_box(input, partner, data->shape, mixing.box);
    } else {
        real share = (real)mixing.share;
#pragma omp simd
        for (size_t i = 0; i < size; i++)
            input[i] += share * (partner[i] - input[i]);
    }
    free(partner);
    return status;
}

Status data_load(const Data *data, const Dataset *set, const Draw *draw, const int *positions,
                 int count, real *images, Target *targets, Error *error) {
    Status status = STATUS_OK;
#pragma omp parallel for schedule(dynamic) num_threads(data->threads)
    for (int i = 0; i < count; i++) {
        Error own;
        real *input = images + i * shape_size(data->shape);
        if (load_example(data, set, draw, positions[i], input, &targets[i], &own) != STATUS_OK) {
#pragma omp critical(data_error)
            status = FAILED(error, "%s", own.message);
        }
    }
    return status;
}
