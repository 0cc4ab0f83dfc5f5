/* Crops, and maps that pick the same pixels as Pillow's NEAREST, torchvision's default. */
#include "data/transforms/geometry.h"

#include "base/temporary.h"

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

Warp rotation_warp(Shape image, double degrees) {
    double cosine = cos(degrees * M_PI / 180), sine = sin(degrees * M_PI / 180);
    double x = image.width / 2.0, y = image.height / 2.0;
    return (Warp){{cosine, -sine, x - cosine * x + sine * y},
                  {sine, cosine, y - sine * x - cosine * y}};
}

/* Pillow's coordinates have 16 binary places. */
static int64_t to_fixed(double value) {
    return (int64_t)floor(value * 0x1p16 + 0.5);
}

void image_warp(Image *to, const Image *from, Warp map) {
    /* The map of the pixels' centres. */
    int64_t xs[] = {to_fixed(map.x[0]), to_fixed(map.x[1]),
                    to_fixed(map.x[2] + map.x[0] / 2 + map.x[1] / 2)};
    int64_t ys[] = {to_fixed(map.y[0]), to_fixed(map.y[1]),
                    to_fixed(map.y[2] + map.y[0] / 2 + map.y[1] / 2)};
    int64_t width = from->shape.width, height = from->shape.height;
    size_t pixel = from->shape.channels * sample_bytes(from->type);
    char *out = to->samples;
    for (int row = 0; row < to->shape.height; row++)
        for (int column = 0; column < to->shape.width; column++, out += pixel) {
            int64_t x = xs[0] * column + xs[1] * row + xs[2];
            int64_t y = ys[0] * column + ys[1] * row + ys[2];
            if (x >= 0 && y >= 0 && x >> 16 < width && y >> 16 < height)
                memcpy(out, (char *)from->samples + ((y >> 16) * width + (x >> 16)) * pixel, pixel);
        }
}

/* The input that each of `outputs` pixels takes. Pillow adds up the steps, which shows where a
 * pixel's centre falls on an edge. */
static int *nearest_inputs(int inputs, int outputs) {
    int *chosen = allocate(outputs, sizeof *chosen);
    double step = (double)inputs / outputs, centre = step / 2;
    for (int i = 0; i < outputs; i++, centre += step)
        chosen[i] = min_int((int)centre, inputs - 1);
    return chosen;
}

void image_paste_nearest(Image *to, const Image *from, Shape size, int top, int left) {
    TEMPORARY int *rows = nearest_inputs(from->shape.height, size.height);
    TEMPORARY int *columns = nearest_inputs(from->shape.width, size.width);
    size_t pixel = from->shape.channels * sample_bytes(from->type);
    for (int y = max_int(top, 0); y < min_int(top + to->shape.height, size.height); y++) {
        char *out = (char *)to->samples + (size_t)(y - top) * to->shape.width * pixel;
        const char *in = (const char *)from->samples + (size_t)rows[y] * from->shape.width * pixel;
        for (int x = max_int(left, 0); x < min_int(left + to->shape.width, size.width); x++)
            memcpy(out + (x - left) * pixel, in + columns[x] * pixel, pixel);
    }
}

Image image_resize_nearest(const Image *image, int height, int width) {
    if (height == image->shape.height && width == image->shape.width)
        return image_crop(image, (Box){0, 0, height, width});
    Image resized = image_create((Shape){height, width, image->shape.channels}, image->type);
    image_paste_nearest(&resized, image, resized.shape, 0, 0);
    return resized;
}
