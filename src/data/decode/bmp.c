/* BMP, as Pillow reads it. stb_image misplaces the pixels after a gap or a header of 56 bytes, and
 * cannot read the run-length encoding that ImageMagick writes. */
#include "data/decode/decode.h"

#include <stdlib.h>
#include <string.h>

enum { PIXELS_AT = 10, HEADER_AT = 14, WIDTH_AT = 18, MASKS_AT = 54 };
enum { OS2_HEADER = 12, PLAIN_HEADER = 40, HEADER_WITH_ALPHA = 56 };
enum { PLAIN, RUN_LENGTH_8, RUN_LENGTH_4, BIT_FIELDS };

typedef struct {
    const uint8_t *bytes;
    size_t size, header_size, pixels_at, stride;
    Shape shape;
    bool is_top_down;
    uint32_t bits, compression;
    uint32_t masks[4]; /* red, green, blue and alpha, where a pixel has over 8 bits */
    Colours palette;   /* black past the file's own colours */
    bool is_ramp;      /* colour i is the grey i, also past the file's own, as in Pillow */
} Bmp;

/* Past the end of the file it is 0. */
static uint32_t number_at(const Bmp *bmp, size_t at, size_t length) {
    uint32_t number = 0;
    for (size_t i = 0; i < length && at + length <= bmp->size; i++)
        number |= (uint32_t)bmp->bytes[at + i] << 8 * i;
    return number;
}

static void read_palette(Bmp *bmp) {
    size_t at = HEADER_AT + bmp->header_size, step = bmp->header_size == OS2_HEADER ? 3 : 4;
    size_t colours = bmp->header_size == OS2_HEADER ? 0 : number_at(bmp, 46, 4);
    if (!colours || colours > (size_t)1 << bmp->bits)
        colours = (size_t)1 << bmp->bits;
    if (bmp->pixels_at == at) /* some writers forget to count the palette */
        bmp->pixels_at += colours * step;
    bmp->is_ramp = colours > 2;
    for (size_t i = 0; i < colours; i++, at += step)
        for (int c = 0; c < 3; c++) {
            bmp->palette[i][c] = at < bmp->pixels_at ? number_at(bmp, at + 2 - c, 1) : 0;
            bmp->is_ramp &= bmp->palette[i][c] == i;
        }
}

/* Returns whether each is one run of at most 8 bits. */
static bool read_masks(Bmp *bmp) {
    static const uint32_t five_bits[4] = {0x7c00, 0x3e0, 0x1f};
    static const uint32_t eight_bits[4] = {0xff0000, 0xff00, 0xff};
    memcpy(bmp->masks, bmp->bits == 16 ? five_bits : eight_bits, sizeof bmp->masks);
    if (bmp->compression != BIT_FIELDS || bmp->bits == 24)
        return true;
    for (size_t c = 0; c < (bmp->header_size < HEADER_WITH_ALPHA ? 3 : 4); c++) {
        uint32_t mask = bmp->masks[c] = number_at(bmp, MASKS_AT + 4 * c, 4);
        uint32_t run = mask ? mask >> __builtin_ctz(mask) : 0;
        if ((!run && c < 3) || run > UINT8_MAX || run & (run + 1))
            return false;
    }
    return true;
}

static bool has_runs(const Bmp *bmp) {
    return bmp->compression == RUN_LENGTH_8 || bmp->compression == RUN_LENGTH_4;
}

static Status read_header(Bmp *bmp, Error *error) {
    size_t size = bmp->header_size = number_at(bmp, HEADER_AT, 4);
    bool is_os2 = size == OS2_HEADER;
    size_t field = is_os2 ? 2 : 4;
    int64_t height = (int32_t)number_at(bmp, WIDTH_AT + field, field);
    uint32_t bits = bmp->bits = number_at(bmp, WIDTH_AT + 2 * field + 2, 2);
    bmp->compression = is_os2 ? PLAIN : number_at(bmp, 30, 4);
    bmp->pixels_at = number_at(bmp, PIXELS_AT, 4);
    bmp->is_top_down = height < 0;
    bool has_palette = bits == 1 || bits == 4 || bits == 8;
    if ((!is_os2 && size < PLAIN_HEADER) || bmp->pixels_at < HEADER_AT + size ||
        !(has_palette || bits == 16 || bits == 24 || bits == 32) ||
        (bmp->compression != PLAIN &&
         !(has_palette ? has_runs(bmp) : bmp->compression == BIT_FIELDS)))
        return STATUS_BAD_INPUT;
    if (has_palette)
        read_palette(bmp);
    if ((!has_palette && !read_masks(bmp)) || bmp->pixels_at > bmp->size)
        return STATUS_BAD_INPUT;
    return image_shape_from(&bmp->shape, llabs(height), number_at(bmp, WIDTH_AT, field),
                            has_palette ? 1 : 3 + (bmp->masks[3] != 0), error);
}

static uint8_t *pixel_at(const Bmp *bmp, uint8_t *pixels, size_t stored_row, size_t x) {
    size_t y = bmp->is_top_down ? stored_row : bmp->shape.height - 1 - stored_row;
    return pixels + (y * bmp->shape.width + x) * bmp->shape.channels;
}

/* The pixels of a run-length encoded file are pairs of bytes: a count and a value to repeat, or 0
 * and a command. Returns whether they reach the end of the image. `pixels` may be NULL. */
static bool unpack_runs(const Bmp *bmp, uint8_t *pixels) {
    enum { END_OF_ROW, END_OF_IMAGE, MOVE }; /* a larger command counts plain pixels that follow */
    const uint8_t *at = bmp->bytes + bmp->pixels_at, *end = bmp->bytes + bmp->size;
    bool in_nibbles = bmp->compression == RUN_LENGTH_4;
    size_t x = 0, y = 0, height = bmp->shape.height, width = bmp->shape.width;
    while (end - at >= 2 && (at[0] || at[1] != END_OF_IMAGE)) {
        bool repeats = at[0];
        int count = repeats ? at[0] : at[1] > MOVE ? at[1] : 0;
        int more = repeats ? 0 : at[1] == MOVE ? 2 : 2 * divide_up(count, in_nibbles ? 4 : 2);
        if (end - at < 2 + more)
            return false;
        for (int i = 0; i < count; i++, x++) {
            int byte = repeats ? at[1] : at[2 + (in_nibbles ? i / 2 : i)];
            int index = !in_nibbles ? byte : i % 2 ? byte & 15 : byte >> 4;
            if (pixels && x < width && y < height)
                *pixel_at(bmp, pixels, y, x) = index;
        }
        if (!count) {
            x = at[1] == MOVE ? x + at[2] : 0;
            y += at[1] == MOVE ? at[3] : 1;
        }
        at += 2 + more;
    }
    return end - at >= 2 || y >= height;
}

/* Scales a field to 8 bits. Earlier releases repeated its bits, which can differ by 1. */
static uint8_t widen(uint32_t pixel, uint32_t mask, bool repeats_bits) {
    int shift = __builtin_ctz(mask);
    uint32_t value = (pixel & mask) >> shift, largest = mask >> shift;
    if (largest == UINT8_MAX || largest == 0)
        return value;
    return repeats_bits && value < largest ? value * 256 / largest : value * UINT8_MAX / largest;
}

static void unpack_rows(const Bmp *bmp, uint8_t *pixels, bool repeats_bits) {
    size_t bits = bmp->bits;
    for (size_t y = 0; y < (size_t)bmp->shape.height; y++)
        for (size_t x = 0; x < (size_t)bmp->shape.width; x++) {
            size_t at = bmp->pixels_at + y * bmp->stride + x * bits / 8;
            uint32_t stored = number_at(bmp, at, (bits + 7) / 8);
            uint8_t *pixel = pixel_at(bmp, pixels, y, x);
            for (int c = 0; c < bmp->shape.channels; c++)
                pixel[c] = bits <= 8 ? stored >> (8 - bits - x * bits % 8) & ((1 << bits) - 1)
                                     : widen(stored, bmp->masks[c], repeats_bits);
        }
}

static bool uses_only_greys(const Bmp *bmp, const uint8_t *indices) {
    for (size_t i = 0; i < shape_size(bmp->shape); i++)
        if (memcmp(bmp->palette[indices[i]], bmp->palette[indices[i]] + 1, 2) != 0)
            return false;
    return true;
}

/* A run that skipped such a file must go on without it. */
static bool earlier_releases_could_read(const Bmp *bmp) {
    size_t size = bmp->header_size, gap = bmp->pixels_at - HEADER_AT - size;
    if (size == OS2_HEADER)
        return bmp->bits == 24 && gap == 0;
    if (size != PLAIN_HEADER && size != HEADER_WITH_ALPHA && size != 108 && size != 124)
        return false;
    if (bmp->bits <= 8)
        return gap / 4 <= 256;
    return gap == (bmp->compression == BIT_FIELDS && size <= HEADER_WITH_ALPHA ? 12 : 0);
}

static Status read_image(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error) {
    Bmp *bmp = &(Bmp){.bytes = bytes, .size = size};
    const DataConfig *config = decoded->config;
    bool is_earlier_run = legacy(config->began_with)->plain_bmp;
    error_set(error, "the BMP data is damaged, cut short or of a rare kind");
    TRY(read_header(bmp, error));
    size_t row_bits = (size_t)bmp->shape.width * bmp->bits;
    bmp->stride = (row_bits + 31) / 32 * 4;
    size_t end = bmp->pixels_at + bmp->stride * (bmp->shape.height - 1) + (row_bits + 7) / 8;
    if (!(has_runs(bmp) ? unpack_runs(bmp, NULL) : end <= size) ||
        (is_earlier_run && config->skip_unreadable && !earlier_releases_could_read(bmp)))
        return STATUS_BAD_INPUT;
    decoded->image = image_create(bmp->shape, SAMPLE_U8);
    decoded->alpha = bmp->masks[3] ? ALPHA_STRAIGHT : ALPHA_NONE;
    decoded->holds_indices = config->keeps_indices && bmp->bits <= 8;
    if (has_runs(bmp))
        unpack_runs(bmp, decoded->image.samples);
    else
        unpack_rows(bmp, decoded->image.samples, is_earlier_run);
    if (bmp->bits <= 8 && !bmp->is_ramp && !config->keeps_indices)
        look_up_colours(&decoded->image, bmp->palette,
                        uses_only_greys(bmp, decoded->image.samples) ? 1 : 3);
    return STATUS_OK;
}

Status decode_bmp(FILE *file, Decoded *decoded, Error *error) {
    return decode_in_memory(file, read_image, decoded, error);
}
