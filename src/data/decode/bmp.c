/* stb_image, compiled for BMP alone. */
#include "data/decode/decode.h"

#include <stdlib.h>
#include <string.h>

#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_NO_SIMD
#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#endif
#include <stb_image.h>

enum { PIXELS_AT = 10, HEADER_SIZE_AT = 14, OLD_HEADER_SIZE = 12, COMPRESSION_AT = 30 };
enum { SHORTEST_FILE = 30, RUN_LENGTH_8 = 1, RUN_LENGTH_4 = 2, BIT_FIELDS = 3 };

static uint32_t word_at(const uint8_t *bytes, int at) {
    return bytes[at] | bytes[at + 1] << 8 | bytes[at + 2] << 16 | (uint32_t)bytes[at + 3] << 24;
}

static bool is_grey(const uint8_t *rgba, size_t pixels) {
    for (size_t i = 0; i < pixels; i++, rgba += 4)
        if (rgba[0] != rgba[1] || rgba[0] != rgba[2])
            return false;
    return true;
}

static Status read_image(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error) {
    error_set(error, "the BMP data is damaged, cut short or of a rare kind");
    if (size < SHORTEST_FILE)
        return STATUS_BAD_INPUT;
    bool is_old = word_at(bytes, HEADER_SIZE_AT) == OLD_HEADER_SIZE;
    int bits = bytes[is_old ? 24 : 28], width, height, stored;
    int compression = is_old || size == COMPRESSION_AT ? 0 : bytes[COMPRESSION_AT];
    if (compression == RUN_LENGTH_8 || compression == RUN_LENGTH_4)
        return BAD_INPUT(error, "it is a run-length encoded BMP file; convert it to PNG");
    if (!stbi_info_from_memory(bytes, (int)size, &width, &height, &stored))
        return STATUS_BAD_INPUT;
    Shape shape;
    TRY(image_shape_from(&shape, llabs(height), (uint32_t)width, 4, error));
    /* stb_image takes missing bytes for zeros. Rows are padded to four bytes. */
    uint64_t row_bits = (uint64_t)shape.width * bits, stride = (row_bits + 31) / 32 * 4;
    if (word_at(bytes, PIXELS_AT) + stride * (shape.height - 1) + (row_bits + 7) / 8 > size)
        return STATUS_BAD_INPUT;
    uint8_t *rgba = stbi_load_from_memory(bytes, (int)size, &width, &height, &stored, 4);
    if (!rgba)
        return STATUS_BAD_INPUT;

    /* As in Pillow, a grey palette gives one channel, and only a bit mask makes a byte alpha. */
    size_t pixels = (size_t)shape.height * shape.width;
    decoded->alpha = stored == 4 && compression == BIT_FIELDS ? ALPHA_STRAIGHT : ALPHA_NONE;
    shape.channels = decoded->alpha ? 4 : bits <= 8 && is_grey(rgba, pixels) ? 1 : 3;
    for (size_t i = 0; i < pixels; i++)
        for (int c = 0; c < shape.channels; c++)
            rgba[i * shape.channels + c] = rgba[i * 4 + c];
    decoded->image = (Image){shape, SAMPLE_U8, rgba};
    return STATUS_OK;
}

Status decode_bmp(FILE *file, Decoded *decoded, Error *error) {
    uint8_t *bytes;
    size_t size;
    Status status = read_whole_file(file, &bytes, &size, error);
    if (status == STATUS_OK)
        status = read_image(bytes, size, decoded, error);
    free(bytes);
    return status;
}
