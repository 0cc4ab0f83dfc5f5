#include "data/transforms/geometry.h"

#include <math.h>
#include <string.h>

Image image_cut(const Image *image, Box box) {
    Shape shape = image->shape;
    Image cut = image_create((Shape){box.height, box.width, shape.channels}, image->type);
    size_t pixel = shape.channels * sample_bytes(image->type);
    int left = max_int(box.left, 0), right = min_int(box.left + box.width, shape.width);
    int top = max_int(box.top, 0), bottom = min_int(box.top + box.height, shape.height);
    for (int y = top; y < bottom && left < right; y++)
        memcpy((char *)cut.samples + ((size_t)(y - box.top) * box.width + left - box.left) * pixel,
               (const char *)image->samples + ((size_t)y * shape.width + left) * pixel,
               (right - left) * pixel);
    return cut;
}

Shape shape_cut(Shape shape, Size size) {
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

Box centre_box(Shape image, Shape cut, CropRounding rounding) {
    return (Box){centre_offset(image.height, cut.height, rounding),
                 centre_offset(image.width, cut.width, rounding), cut.height, cut.width};
}

Status image_check_input(Shape native, Size resize, bool cuts, Shape input, Error *error) {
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
    if (!cuts && (shape.height != input.height || shape.width != input.width))
        return BAD_INPUT(error,
                         "it is %d wide and %d high, but the input is %d wide and %d high; set "
                         "data.resize and data.size to bring all images to one size, or "
                         "data.resize=[HEIGHT,WIDTH] alone",
                         native.width, native.height, input.width, input.height);
    return STATUS_OK;
}
