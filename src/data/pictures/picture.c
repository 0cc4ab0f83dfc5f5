#include "data/pictures/picture.h"

#include "base/temporary.h"
#include "data/labels/masks/class_list.h"

#include <math.h>
#include <string.h>

enum { STRIPE = 3 };

/* Past the list, an odd multiplier scatters the classes over the colours and repeats none. */
static unsigned usual_colour(int class) {
    static const unsigned COLOURS[] = {0x56b4e9, 0xe69f00, 0xf0e442, 0x7b4fa3, 0xf2a0c8,
                                       0x1e9e4a, 0xd7191c, 0x8c5a2b, 0x1f3fbf, 0xff2bd6,
                                       0x2ee6d6, 0xa6e22e, 0x7a1030, 0x0b6468, 0xffd9a8,
                                       0x808080, 0x6b6b00, 0xc3b5ff, 0xff6f4d, 0x14204f};
    return class < COUNT_OF(COLOURS) ? COLOURS[class] : class * 0x9e3779u & 0xffffff;
}

Palette palette_create(const DataConfig *config, const Strings *class_names) {
    Palette palette = {allocate(class_names->count, sizeof *palette.colours), class_names->count};
    ClassList list;
    bool is_listed = class_list_read(&list, config, true, &(Error){0}) == STATUS_OK &&
                     list.colours.count == palette.count;
    for (int c = 0; c < palette.count; c++) {
        bool is_background =
            c == 0 && (palette.count == 2 || strcasecmp(class_names->items[0], "background") == 0);
        unsigned colour = is_listed       ? (unsigned)list.colours.values[c]
                          : is_background ? 0
                                          : usual_colour(c);
        for (int i = 0; i < 3; i++)
            palette.colours[c][i] = colour >> (16 - 8 * i) & 0xff;
    }
    return palette;
}

/* The first three channels are red, green and blue, and a single one is grey. The normalisation is
 * undone if its values are those of pixels from 0 to 1, so that colours look natural. Other data
 * has 0 as grey and ±2.5 as white and black. Either way, a wrong scale comes out flat. */
void picture_draw_input(uint8_t *rgb, const real *input, Shape shape, const DataConfig *config) {
    for (size_t i = 0; i < (size_t)shape.height * shape.width * 3; i++) {
        int channel = min_int((int)(i % 3), shape.channels - 1);
        double value = input[i / 3 * shape.channels + channel];
        double mean = config->mean.values[channel % config->mean.count];
        double std = config->std.values[channel % config->std.count];
        bool is_natural = mean >= 0 && mean <= 1 && std >= 0.05 && std <= 1;
        value = is_natural ? value * std + mean : 0.5 + value / 5;
        rgb[i] = (uint8_t)lround(UINT8_MAX * fmin(fmax(value, 0), 1));
    }
}

/* Row by row, as the image may be far too large to normalise at once. */
Image picture_of_image(const Image *image, int channels, const DataConfig *config) {
    Image picture = image_create((Shape){image->shape.height, image->shape.width, 3}, SAMPLE_U8);
    Shape line = {1, image->shape.width, channels};
#pragma omp parallel for
    for (int y = 0; y < image->shape.height; y++) {
        SCOPED(image_free) Image row = image_crop(image, (Box){y, 0, 1, line.width});
        TEMPORARY real *input = allocate(shape_size(line), sizeof *input);
        image_normalise(input, channels, &row, config, false, false);
        picture_draw_input(pixel_at(&picture, y, 0), input, line, config);
    }
    return picture;
}

Image picture_of_labels(const Image *labels, const Palette *palette) {
    Image picture = image_create((Shape){labels->shape.height, labels->shape.width, 3}, SAMPLE_U8);
    const uint16_t *label = labels->samples;
    for (int y = 0; y < picture.shape.height; y++)
        for (int x = 0; x < picture.shape.width; x++, label++)
            if (*label == IGNORED)
                memset(pixel_at(&picture, y, x), (x + y) / STRIPE % 2 ? 200 : UINT8_MAX, 3);
            else
                memcpy(pixel_at(&picture, y, x), palette->colours[*label], 3);
    return picture;
}

void picture_tint(Image *picture, const Image *labels, const Palette *palette) {
    const uint16_t *label = labels->samples;
    uint8_t *pixel = picture->samples;
    for (size_t i = 0; i < shape_size(labels->shape); i++, pixel += 3) {
        const uint8_t *colour = label[i] == IGNORED ? NULL : palette->colours[label[i]];
        for (int c = 0; colour && (colour[0] || colour[1] || colour[2]) && c < 3; c++)
            pixel[c] = (pixel[c] + colour[c]) / 2;
    }
}
