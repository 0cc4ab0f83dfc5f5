#include "data/transforms/recipe.h"

#include "base/memory.h"

#include <stdlib.h>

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

/* A new image of this size, all `padding`. */
static Image blank_like(const Image *image, Box size, double padding) {
    Image result =
        image_create((Shape){size.height, size.width, image->shape.channels}, image->type);
    size_t count = (size_t)size.width * image->shape.channels;
    double *row = allocate(count, sizeof *row);
    for (size_t i = 0; i < count; i++)
        row[i] = padding;
    for (int y = 0; y < size.height; y++)
        image_set_row(&result, y, row);
    free(row);
    return result;
}

/* The padding stays where the map leads outside the old image. */
static Image warped(const Image *image, Box size, Warp map, double padding) {
    Image result = blank_like(image, size, padding);
    image_warp(&result, image, map);
    return result;
}

Image recipe_apply(const Recipe *recipe, const Image *image, Interpolation interpolation) {
    Image part = {0};
    if (recipe->part.height < image->shape.height || recipe->part.width < image->shape.width) {
        part = image_crop(image, recipe->part);
        image = &part;
    }
    Image result = same_size(image->shape, recipe->zoomed)
                       ? image_crop(image, recipe->crop)
                       : zoom_and_crop(recipe, image, interpolation);
    free(part.samples);
    for (int i = 0; i < recipe->warp_count; i++)
        image_replace(&result, warped(&result, recipe->crop, recipe->warps[i], 0));
    for (int i = 0; i < recipe->colour_count; i++)
        image_change_colour(&result, recipe->colours[i]);
    return result;
}

Image recipe_apply_to_mask(const Recipe *recipe, const Image *mask, double padding) {
    Box crop = recipe->crop;
    Image part = image_crop(mask, recipe->part), result = blank_like(mask, crop, padding);
    image_paste_nearest(&result, &part, recipe->zoomed, crop.top, crop.left);
    free(part.samples);
    for (int i = 0; i < recipe->warp_count; i++)
        image_replace(&result, warped(&result, crop, recipe->warps[i], padding));
    return result;
}
