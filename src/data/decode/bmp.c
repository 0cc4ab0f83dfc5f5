/* stb_image, compiled for BMP alone. */
#include "core/memory.h"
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

enum { PIXELS_AT = 10, HEADER_SIZE_AT = 14, WIDTH_AT = 18, HEIGHT_AT = 22, BITS_AT = 28 };
enum { COMPRESSION_AT = 30, OLD_HEADER_SIZE = 12, OLD_BITS_AT = 24, SHORTEST_FILE = 30 };
enum { RUN_LENGTH_8 = 1, RUN_LENGTH_4 = 2, BIT_FIELDS = 3 };

static uint32_t word_at(const uint8_t *bytes, int at) {
    return bytes[at] | bytes[at + 1] << 8 | bytes[at + 2] << 16 | (uint32_t)bytes[at + 3] << 24;
}

static bool is_grey(const uint8_t *rgba, size_t pixels) {
    for (size_t i = 0; i < pixels; i++, rgba += 4)
        if (rgba[0] != rgba[1] || rgba[0] != rgba[2])
            return false;
    return true;
}

/* The pixels of a run-length encoded file are pairs of bytes: a count and a value to repeat, or 0
 * and a command. Returns whether they reach the end of the image. */
static bool unpack_runs(uint8_t *rows, Shape shape, size_t stride, const uint8_t *at,
                        const uint8_t *end, bool in_nibbles) {
    enum {
        END_OF_ROW,
        END_OF_IMAGE,
        MOVE
    }; /* a larger command counts pixels that follow as such */
    size_t x = 0, y = 0;
    while (end - at >= 2 && (at[0] || at[1] != END_OF_IMAGE)) {
        bool repeats = at[0];
        int count = repeats ? at[0] : at[1] > MOVE ? at[1] : 0;
        int more = repeats ? 0 : at[1] == MOVE ? 2 : 2 * divide_up(count, in_nibbles ? 4 : 2);
        if (end - at < 2 + more)
            return false;
        for (int i = 0; i < count; i++, x++) {
            int byte = repeats ? at[1] : at[2 + (in_nibbles ? i / 2 : i)];
            if (x < (size_t)shape.width && y < (size_t)shape.height)
                rows[y * stride + x] = !in_nibbles ? byte : i % 2 ? byte & 15 : byte >> 4;
        }
        if (!count) {
            x = at[1] == MOVE ? x + at[2] : 0;
            y += at[1] == MOVE ? at[3] : 1;
        }
        at += 2 + more;
    }
    return end - at >= 2 || y >= (size_t)shape.height;
}

static Status read_image(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error);

/* stb_image cannot read these, which ImageMagick writes for any image with a palette. It gets the
 * same file with a plain byte for each pixel. */
static Status read_runs(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error) {
    size_t start = word_at(bytes, PIXELS_AT);
    if (start <= COMPRESSION_AT || start > size)
        return STATUS_BAD_INPUT;
    Shape shape;
    TRY(image_shape_from(&shape, word_at(bytes, HEIGHT_AT), word_at(bytes, WIDTH_AT), 1, error));
    size_t stride = (size_t)divide_up(shape.width, 4) * 4, length = start + stride * shape.height;
    uint8_t *plain = memcpy(allocate(length, 1), bytes, start);
    plain[BITS_AT] = 8;
    plain[COMPRESSION_AT] = 0;
    Status status = unpack_runs(plain + start, shape, stride, bytes + start, bytes + size,
                                bytes[COMPRESSION_AT] == RUN_LENGTH_4)
                        ? read_image(plain, length, decoded, error)
                        : STATUS_BAD_INPUT;
    free(plain);
    return status;
}

static Status read_image(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error) {
    error_set(error, "the BMP data is damaged, cut short or of a rare kind");
    if (size < SHORTEST_FILE)
        return STATUS_BAD_INPUT;
    bool is_old = word_at(bytes, HEADER_SIZE_AT) == OLD_HEADER_SIZE;
    int bits = bytes[is_old ? OLD_BITS_AT : BITS_AT], width, height, stored;
    int compression = is_old || size == COMPRESSION_AT ? 0 : bytes[COMPRESSION_AT];
    if (compression == RUN_LENGTH_8 || compression == RUN_LENGTH_4)
        return read_runs(bytes, size, decoded, error);
    if (is_old && bits <= 8) /* stb_image misses the last colours of its palette */
        return BAD_INPUT(error, "it is a BMP file of OS/2 with a palette; convert it to PNG");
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

/* Gives each index the grey of its own number. Returns whether there is a palette. */
static bool show_indices(uint8_t *bytes, size_t size) {
    if (size < SHORTEST_FILE || bytes[BITS_AT] > 8 ||
        word_at(bytes, HEADER_SIZE_AT) <= OLD_HEADER_SIZE)
        return false;
    size_t at = HEADER_SIZE_AT + (size_t)word_at(bytes, HEADER_SIZE_AT);
    for (int index = 0; at + 4 <= size && at + 4 <= word_at(bytes, PIXELS_AT); index++, at += 4)
        memset(bytes + at, index, 3);
    return true;
}

Status decode_bmp(FILE *file, Decoded *decoded, Error *error) {
    uint8_t *bytes;
    size_t size;
    Status status = read_whole_file(file, &bytes, &size, error);
    if (status == STATUS_OK && decoded->config->keeps_indices)
        decoded->holds_indices = show_indices(bytes, size);
    if (status == STATUS_OK)
        status = read_image(bytes, size, decoded, error);
    free(bytes);
    return status;
}
