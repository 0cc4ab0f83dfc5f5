/* Carries out what the augmentations have drawn. */
#include "base/arena.h"
#include "data/transforms/augment.h"

static Image zoom_and_crop(const Recipe *recipe, const Image *image, Interpolation interpolation) {
    Box crop = recipe->crop;
    Shape zoomed = recipe->zoomed;
    /* Only the pixels that are kept are scaled, as the image may be far larger than the crop. */
    Box kept = {.top = max_int(crop.top, 0), .left = max_int(crop.left, 0)};
    kept.height = min_int(crop.top + crop.height, zoomed.height) - kept.top;
    kept.width = min_int(crop.left + crop.width, zoomed.width) - kept.left;
    if (kept.height <= 0 || kept.width <= 0)
        return image_create((Shape){crop.height, crop.width, image->shape.channels}, image->type);
    Image result = image_resize_part(image, zoomed, kept, interpolation);
    image_replace(&result, image_crop(&result, (Box){crop.top - kept.top, crop.left - kept.left,
                                                     crop.height, crop.width}));
    return result;
}

static Image filled(Shape shape, SampleType type, double padding) {
    Image image = image_create(shape, type);
    for (size_t i = 0; padding && i < shape_size(shape); i++)
        image_set_value(&image, i, padding);
    return image;
}

/* The padding stays where a map leads outside the old image. */
static void apply_warps(const Recipe *recipe, Image *image, double padding) {
    for (int i = 0; i < recipe->warp_count; i++) {
        Image warped = filled(image->shape, image->type, padding);
        image_warp(&warped, image, recipe->warps[i]);
        image_replace(image, warped);
    }
}

Image recipe_apply(const Recipe *recipe, const Image *image, Interpolation interpolation) {
    SCOPED(image_free) Image part = {0};
    if (recipe->part.height < image->shape.height || recipe->part.width < image->shape.width) {
        part = image_crop(image, recipe->part);
        image = &part;
    }
    Image result = same_size(image->shape, recipe->zoomed)
                       ? image_crop(image, recipe->crop)
                       : zoom_and_crop(recipe, image, interpolation);
    apply_warps(recipe, &result, 0);
    for (int i = 0; i < recipe->colour_count; i++)
        image_change_colour(&result, recipe->colours[i]);
    return result;
}

Image recipe_apply_to_mask(const Recipe *recipe, const Image *mask, double padding) {
    Box crop = recipe->crop;
    SCOPED(image_free) Image part = image_crop(mask, recipe->part);
    Image result =
        filled((Shape){crop.height, crop.width, mask->shape.channels}, mask->type, padding);
    image_paste_nearest(&result, &part, recipe->zoomed, crop.top, crop.left);
    apply_warps(recipe, &result, padding);
    return result;
}
