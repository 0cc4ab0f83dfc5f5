#include "data/transforms/geometry.h"

#include <math.h>
#include <string.h>

Fit own_fit(const DataConfig *config, bool evaluates) {
    Size size = evaluates && size_is_set(config->val_size) ? config->val_size : config->size;
    return (Fit){evaluates && size_is_set(config->val_resize) ? config->val_resize : config->resize,
                 config->segments ? (Size){0} : size, config->interpolation, config->crop_rounding};
}

Shape evaluation_input(const DataConfig *config, Shape input) {
    return config->segments
               ? input
               : shape_cropped(size_is_set(config->size) ? input
                                                         : shape_resized(input, config->val_resize),
                               config->val_size);
}

static bool does_anything(Fit fit) {
    return size_is_set(fit.resize) || size_is_set(fit.size);
}

Status packing_add(Packing *packing, const DataConfig *config, bool decodes, Error *error) {
    if (decodes)
        *packing =
            (Packing){.background = config->background, .ignores_exif = !config->exif_orientation};
    if (!does_anything(own_fit(config, false)))
        return STATUS_OK;
    if (packing->count == MAX_PACKINGS)
        return BAD_INPUT(error,
                         "%s has been scaled or cropped by pack %d times; pack the originals",
                         config->train, MAX_PACKINGS);
    packing->fits[packing->count++] = own_fit(config, false);
    return STATUS_OK;
}

Shape packing_shape(const Packing *packing, Shape shape) {
    for (int i = 0; i < packing->count; i++)
        shape = shape_cropped(shape_resized(shape, packing->fits[i].resize), packing->fits[i].size);
    return shape;
}

DataConfig packing_decoding(const DataConfig *config) {
    DataConfig decoding = *config;
    if (!decoding.background)
        decoding.background = config->history.packing.background;
    decoding.exif_orientation = config->exif_orientation && !config->history.packing.ignores_exif;
    return decoding;
}

Status packing_repeat(Image *image, const DataConfig *config, Error *error) {
    const Packing *packing = &config->history.packing;
    for (int i = 0; i < packing->count && !config->segments; i++) {
        Fit fit = packing->fits[i];
        Shape whole = shape_resized(image->shape, fit.resize),
              part = shape_cropped(whole, fit.size);
        TRY(image_shape_from(&whole, whole.height, whole.width, whole.channels, error));
        TRY(image_shape_from(&part, part.height, part.width, part.channels, error));
        Box crop = centre_box(whole, part, fit.crop_rounding);
        image_replace(image, image_resize_part(image, whole, crop, fit.interpolation));
    }
    return STATUS_OK;
}

static int scaled(int pixels, double factor) {
    return max_int((int)lround(pixels * factor), 1);
}

static Size size_scaled(Size size, double down, double across) {
    if (size.side) /* which keeps the proportions, as far as they can be kept */
        return (Size){.side = scaled(size.side, fmin(down, across))};
    return size.height ? (Size){0, scaled(size.height, down), scaled(size.width, across)} : size;
}

/* A crop before a resize becomes a crop after a larger one. */
static Fit merge_two(Fit first, Fit then) {
    if (!size_is_set(then.resize)) {
        first.size = size_is_set(then.size) ? then.size : first.size;
        first.crop_rounding = size_is_set(then.size) ? then.crop_rounding : first.crop_rounding;
        return first;
    }
    Shape between = shape_cropped(shape_resized((Shape){0}, first.resize), first.size);
    if (!between.height) /* the first step only scaled the short side */
        return then;
    Shape after = shape_resized(between, then.resize);
    then.resize = size_scaled(first.resize, (double)after.height / between.height,
                              (double)after.width / between.width);
    if (size_is_set(first.size) && !size_is_set(then.size))
        then.size = (Size){0, after.height, after.width};
    return then;
}

Fit fits_merge(const Fit *fits, int count) {
    Fit merged = fits[0];
    for (int i = 1; i < count; i++)
        merged = merge_two(merged, fits[i]);
    return merged;
}

Fit fit_for(const DataConfig *config, bool evaluates) {
    const Packing *packing = &config->history.packing;
    return config->segments && packing->count
               ? merge_two(fits_merge(packing->fits, packing->count), own_fit(config, evaluates))
               : own_fit(config, evaluates);
}

Fit model_fit(const DataConfig *config, Shape input) {
    Fit fit = fit_for(config, true);
    if (!config->segments && !does_anything(fit) && input.height * input.width > 1)
        fit.resize.side = min_int(input.height, input.width);
    return fit;
}

int model_steps(Fit fits[MAX_PACKINGS + 1], const DataConfig *config, Shape input) {
    int count = config->segments ? 0 : config->history.packing.count;
    memcpy(fits, config->history.packing.fits, count * sizeof *fits);
    if (!count || does_anything(own_fit(config, true)))
        fits[count++] = model_fit(config, input);
    return count;
}
