/* One example's way to the net: cut, flip, normalise, erase, mix. */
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

static Image cut_to_shape(const Data *data, const Image *image, unsigned augment, Random *random) {
    Shape shape = data->shape;
    Image zoomed = {0};
    if (augments(augment, AUGMENT_RESIZED_CROP)) {
        Image part = image_cut(image, draw_resized_crop(random, image->shape));
        zoomed = image_resize(&part, shape.height, shape.width, data->config->interpolation);
        free(part.samples);
        image = &zoomed;
    }
    Image cut =
        image_cut(image, augments(augment, AUGMENT_CROP)
                             ? draw_crop(random, image->shape, shape)
                             : centre_box(image->shape, shape, data->config->crop_rounding));
    free(zoomed.samples);
    return cut;
}

static Status load_unmixed(const Data *data, const Dataset *set, const Draw *draw, int position,
                           real *input, int *label, Error *error) {
    int example = draw->order ? draw->order[position] : position;
    *label = set->labels[example];
    Image image;
    void *owned;
    if (cache_fetch(data->cache, set->source, set->members[example], &image, &owned, error))
        return STATUS_FAILED; /* it could be read at the start */

    unsigned augment = draw->augment ? data->config->augment : 0;
    Random random = random_stream(draw->seed, "augment", draw->epoch, position);
    Image cut = cut_to_shape(data, &image, augment, &random);
    bool flip = augments(augment, AUGMENT_FLIP) && random_below(&random, 2);
    bool vflip = augments(augment, AUGMENT_VFLIP) && random_below(&random, 2);
    image_normalise(input, data->shape.channels, &cut, data->config, flip, vflip);
    if (augments(augment, AUGMENT_ERASE))
        fill_box(input, NULL, data->shape, draw_erasure(&random, data->shape));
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
