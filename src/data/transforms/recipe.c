/* Carries out what the augmentations have drawn. */
#include "base/arena.h"
#include "data/transforms/augment.h"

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
    Image result = image_resize_part(image, recipe->zoomed, recipe->crop, interpolation);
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
