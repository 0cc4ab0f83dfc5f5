/* EXIF's orientation: reading it, and turning an image by it. */
#include "base/temporary.h"
#include "data/decode/decode.h"

#include <libexif/exif-data.h>
#include <string.h>

int exif_orientation(const unsigned char *block, size_t size) {
    static const char HEADER[6] = "Exif";
    size_t own = size > sizeof HEADER && memcmp(block, HEADER, 4) == 0 ? sizeof HEADER : 0;
    size_t bytes = sizeof HEADER + size - own; /* only some writers put it first */
    TEMPORARY unsigned char *whole = allocate(bytes, 1);
    memcpy(mempcpy(whole, HEADER, sizeof HEADER), block + own, size - own);
    ExifData *exif = exif_data_new_from_data(whole, bytes);
    ExifEntry *entry =
        exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : NULL;
    int orientation = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
                          ? exif_get_short(entry->data, exif_data_get_byte_order(exif))
                          : 0;
    exif_data_unref(exif);
    return orientation;
}

/* Orientations 2 to 8 are the ways to mirror the stored columns and rows, and then swap them. */
void image_turn_upright(Image *image, int orientation) {
    if (!orientation_turns(orientation))
        return;
    bool swaps = orientation >= 5;
    bool mirrors_x = orientation == 2 || orientation == 3 || orientation >= 7;
    bool mirrors_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    int height = image->shape.height, width = image->shape.width;
    Shape shape = swaps ? (Shape){width, height, image->shape.channels} : image->shape;
    Image upright = image_create(shape, image->type);
    size_t pixel = shape.channels * sample_bytes(image->type);
    const char *from = image->samples;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++, from += pixel) {
            size_t column = mirrors_x ? width - 1 - x : x, row = mirrors_y ? height - 1 - y : y;
            size_t to = swaps ? column * height + row : row * width + column;
            memcpy((char *)upright.samples + to * pixel, from, pixel);
        }
    image_replace(image, upright);
}
