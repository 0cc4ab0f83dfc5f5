/* Affine maps. They pick the same pixels as Pillow's NEAREST, which torchvision uses by default. */
#include "data/transforms/geometry.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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
    int *rows = nearest_inputs(from->shape.height, size.height);
    int *columns = nearest_inputs(from->shape.width, size.width);
    size_t pixel = from->shape.channels * sample_bytes(from->type);
    for (int y = max_int(top, 0); y < min_int(top + to->shape.height, size.height); y++) {
        char *out = (char *)to->samples + (size_t)(y - top) * to->shape.width * pixel;
        const char *in = (const char *)from->samples + (size_t)rows[y] * from->shape.width * pixel;
        for (int x = max_int(left, 0); x < min_int(left + to->shape.width, size.width); x++)
            memcpy(out + (x - left) * pixel, in + columns[x] * pixel, pixel);
    }
    free(rows);
    free(columns);
}

Image image_resize_nearest(const Image *image, int height, int width) {
    if (height == image->shape.height && width == image->shape.width)
        return image_crop(image, (Box){0, 0, height, width});
    Image resized = image_create((Shape){height, width, image->shape.channels}, image->type);
    image_paste_nearest(&resized, image, resized.shape, 0, 0);
    return resized;
}
