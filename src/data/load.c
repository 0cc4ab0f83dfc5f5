/* One example's way to the net: scale, crop, warp, recolour, flip, normalise, erase, mix. */
#include "data/decode/decode.h"
#include "data/index/index.h"
#include "data/labels/masks/masks.h"
#include "data/labels/targets.h"
#include "data/transforms/augment.h"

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

/* After data.resize, or data.val_resize. */
static Shape whole_shape(const Data *data, const Dataset *set, const Draw *draw, int example) {
    Shape shape =
        shape_resized(facts_at(set, example)->shape, fit_for(data->config, !draw->augment).resize);
    return (Shape){shape.height, shape.width, data->shape.channels};
}

Shape data_shape_at(const Data *data, const Dataset *set, const Draw *draw, int position) {
    return draw->augment            ? data->shape
           : data->config->segments ? whole_shape(data, set, draw, example_at(draw, position))
                                    : evaluation_input(data->config, data->shape);
}

/* Training's mask follows the recipe, whose crop it may move. Evaluation's is whole. */
static Status load_mask(const Data *data, const Dataset *set, const Draw *draw, int position,
                        Recipe *recipe, Target *target, Error *error) {
    Image labels;
    TRY(mask_labels(&labels, data, set, example_at(draw, position), error));
    if (draw->augment) {
        Shape shape = whole_shape(data, set, draw, example_at(draw, position));
        image_replace(&labels, image_resize_nearest(&labels, shape.height, shape.width));
        recipe_favour_foreground(recipe, draw, &data->config->augment, position, &labels);
        image_replace(&labels, recipe_apply_to_mask(recipe, &labels, IGNORED));
        static const int EXIF_MIRRORS[2][2] = {{1, 2}, {4, 3}};
        image_turn_upright(&labels, EXIF_MIRRORS[recipe->vflip][recipe->flip]);
    }
    *target = (Target){.mask = labels.samples, labels.shape.height, labels.shape.width};
    return STATUS_OK;
}

static Status load_unmixed(const Data *data, const Dataset *set, const Draw *draw, int position,
                           real *input, Target *target, Error *error) {
    int example = example_at(draw, position);
    Shape shape = data_shape_at(data, set, draw, position);
    Shape resized = whole_shape(data, set, draw, example);
    Recipe recipe = draw_recipe(draw, data->config, position, resized, shape);
    *target = (Target){set->labels[example], .partner_label = set->labels[example]};
    if (set->source->masks)
        TRY(load_mask(data, set, draw, position, &recipe, target, error));
    target->example = example;
    target->values = target->partner_values = targets_of(set->source, set->members[example]);
    if (!input)
        return STATUS_OK;
    SCOPED(fetched_free) Fetched whole = {0};
    TRY(cache_fetch_sized(data->cache, set->source, set->members[example], resized, &whole, error));
    SCOPED(image_free)
    Image crop = recipe_apply(&recipe, &whole.image, data->config->interpolation);
    image_normalise(input, shape.channels, &crop, data->config, recipe.flip, recipe.vflip);
    fill_box(input, NULL, shape, recipe.erased);
    return STATUS_OK;
}

/* The partner is loaded afresh, as it may be another rank's example. */
static Status load_example(const Data *data, const Dataset *set, const Draw *draw, int position,
                           real *input, Target *target, Error *error) {
    TRY(load_unmixed(data, set, draw, position, input, target, error));
    Mixing mixing = draw_mixing(draw, &data->config->augment, position, set->count, data->shape);
    target->partner_share = mixing.share;
    if (mixing.share > 0) {
        int partner = example_at(draw, mixing.partner);
        target->partner_label = set->labels[partner];
        target->partner_values = targets_of(set->source, set->members[partner]);
    }
    if (mixing.share == 0 || !input)
        return STATUS_OK;
    size_t size = shape_size(data->shape);
    TEMPORARY real *partner = allocate(size, sizeof *partner);
    TRY(load_unmixed(data, set, draw, mixing.partner, partner, &(Target){0}, error));
    if (mixing.box.height) {
        fill_box(input, partner, data->shape, mixing.box);
    } else {
        real share = (real)mixing.share;
#pragma omp simd
        for (size_t i = 0; i < size; i++)
            input[i] += share * (partner[i] - input[i]);
    }
    return STATUS_OK;
}

/* A failure is no bad input, as the files could be read at the start. */
Status data_load(const Data *data, const Dataset *set, const Draw *draw, const int *positions,
                 int count, real *images, Target *targets, Error *error) {
    Status status = STATUS_OK;
    size_t size = count ? shape_size(data_shape_at(data, set, draw, positions[0])) : 0;
    if (set->source->masks)
        targets_release(targets, count);
#pragma omp parallel for schedule(dynamic) num_threads(data->threads)
    for (int i = 0; i < count; i++) {
        Error own;
        real *input = images ? images + i * size : NULL;
        if (load_example(data, set, draw, positions[i], input, &targets[i], &own) != STATUS_OK) {
#pragma omp critical(data_error)
            status = FAILED(error, "%s", own.message);
        }
    }
    return status;
}

void targets_release(Target *targets, int count) {
    for (int i = 0; targets && i < count; i++) {
        free(targets[i].mask);
        targets[i] = (Target){0};
    }
}
