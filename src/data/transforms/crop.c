#include "data/transforms/geometry.h"

#include <math.h>
#include <string.h>

Image image_crop(const Image *image, Box box) {
    Shape shape = image->shape;
    Image crop = image_create((Shape){box.height, box.width, shape.channels}, image->type);
    size_t pixel = shape.channels * sample_bytes(image->type);
    int left = max_int(box.left, 0), right = min_int(box.left + box.width, shape.width);
    int top = max_int(box.top, 0), bottom = min_int(box.top + box.height, shape.height);
    for (int y = top; y < bottom && left < right; y++)
        memcpy((char *)crop.samples + ((size_t)(y - box.top) * box.width + left - box.left) * pixel,
               (const char *)image->samples + ((size_t)y * shape.width + left) * pixel,
               (right - left) * pixel);
    return crop;
}

Shape shape_resized(Shape shape, Size resize) {
    int shortest = min_int(shape.height, shape.width);
    if (resize.height)
        return (Shape){resize.height, resize.width, shape.channels};
    if (resize.side == 0 || shortest == 0)
        return shape;
    /* torchvision truncates the long side. One past the limit is enough to be refused. */
    return (Shape){(int)fmin((double)resize.side * shape.height / shortest, MAX_IMAGE_PIXELS + 1),
                   (int)fmin((double)resize.side * shape.width / shortest, MAX_IMAGE_PIXELS + 1),
                   shape.channels};
}

Shape shape_cropped(Shape shape, Size size) {
    if (size.side)
        return (Shape){size.side, size.side, shape.channels};
    return size.height ? (Shape){size.height, size.width, shape.channels} : shape;
}

const char *crop_rounding_names(int index) {
    static const char *const NAMES[] = {"even", "down", NULL};
    return NAMES[index];
}

/* torchvision rounds half a margin to the nearest even number. Padding is always rounded down. */
static int centre_offset(int whole, int part, CropRounding rounding) {
    return whole >= part && rounding == ROUND_TO_EVEN ? (int)nearbyint((whole - part) / 2.0)
                                                      : (whole - part) / 2;
}

Box centre_box(Shape image, Shape crop, CropRounding rounding) {
    return (Box){centre_offset(image.height, crop.height, rounding),
                 centre_offset(image.width, crop.width, rounding), crop.height, crop.width};
}

Status image_check_input(Shape native, Size resize, bool crops, Shape input, Error *error) {
    Shape shape = shape_resized(native, resize);
    if (image_shape_from(&shape, shape.height, shape.width, shape.channels, error) != STATUS_OK) {
        error_prefix(error, "after data.resize");
        return STATUS_BAD_INPUT;
    }
    if (shape.channels != input.channels && shape.channels != 1)
        return BAD_INPUT(error,
                         "it has %d channels, but the input has %d and only grey can be repeated; "
                         "convert the image, or train with data.channels=%d",
                         shape.channels, input.channels, shape.channels);
    if (!crops && (shape.height != input.height || shape.width != input.width))
        return BAD_INPUT(error,
                         "it is %d wide and %d high, but the input is %d wide and %d high; set "
                         "data.resize and data.size to bring all images to one size, or "
                         "data.resize=[HEIGHT,WIDTH] alone",
                         native.width, native.height, input.width, input.height);
    return STATUS_OK;
}
