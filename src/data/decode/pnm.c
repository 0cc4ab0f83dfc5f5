/* PGM and PPM: a header of three numbers, then the samples as bytes or as decimal text. */
#include "data/decode/decode.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>

static int first_byte_after_space_and_comments(FILE *file) {
    int byte = getc_unlocked(file);
    for (bool in_comment = false; byte != EOF && (in_comment || byte == '#' || isspace(byte));
         byte = getc_unlocked(file))
        in_comment = (in_comment || byte == '#') && byte != '\n' && byte != '\r';
    return byte;
}

/* Takes one more byte after the digits. −1 if there is no number. */
static long read_number(FILE *file) {
    int byte = first_byte_after_space_and_comments(file);
    long number = isdigit(byte) ? 0 : -1;
    for (; isdigit(byte) && number < INT_MAX; byte = getc_unlocked(file))
        number = 10 * number + byte - '0';
    return byte == EOF || isspace(byte) ? number : -1;
}

static long read_binary(FILE *file, bool is_wide) {
    int high = is_wide ? getc_unlocked(file) : 0, low = getc_unlocked(file);
    return low == EOF ? -1 : high << 8 | low;
}

/* Pillow saves a black and white image so, under any of the endings: a digit or a bit for each
 * pixel, where 1 is black. */
static Status read_bitmap(FILE *file, Image *image, bool is_text) {
    uint8_t *pixel = image->samples;
    for (int y = 0; y < image->shape.height; y++)
        for (int x = 0, byte = 0; x < image->shape.width; x++) {
            if (is_text || x % 8 == 0)
                byte = is_text ? first_byte_after_space_and_comments(file) : getc_unlocked(file);
            if (byte == EOF || (is_text && byte != '0' && byte != '1'))
                return STATUS_BAD_INPUT;
            *pixel++ = (is_text ? byte == '1' : byte >> (7 - x % 8) & 1) ? 0 : UINT8_MAX;
        }
    return STATUS_OK;
}

Status decode_pnm(FILE *file, Decoded *decoded, Error *error) {
    error_set(error, "the PGM or PPM data is damaged or cut short");
    fseek(file, 1, SEEK_SET);
    int kind = getc_unlocked(file);
    bool is_bitmap = kind == '1' || kind == '4';
    long width = read_number(file), height = read_number(file);
    long largest = is_bitmap ? 1 : read_number(file);
    if (width < 0 || height < 0 || largest < 1 || largest > UINT16_MAX)
        return STATUS_BAD_INPUT;
    Shape shape;
    TRY(image_shape_from(&shape, height, width, kind == '3' || kind == '6' ? 3 : 1, error));
    bool is_wide = largest > UINT8_MAX, is_text = kind < '4';
    double least_sample_bytes = kind == '4' ? 1.0 / 8 : is_wide ? 2 : 1;
    if (!file_has_bytes(file, least_sample_bytes * (double)shape_size(shape)))
        return STATUS_BAD_INPUT;
    decoded->image = image_create(shape, is_wide ? SAMPLE_U16 : SAMPLE_U8);
    if (is_bitmap)
        return read_bitmap(file, &decoded->image, is_text);
    double white = sample_white(decoded->image.type);
    for (size_t i = 0; i < shape_size(shape); i++) {
        long value = is_text ? read_number(file) : read_binary(file, is_wide);
        if (value < 0 || value > largest)
            return STATUS_BAD_INPUT;
        if ((double)largest != white && !decoded->config->keeps_indices)
            value = lrint((double)value / (double)largest * white);
        if (is_wide)
            ((uint16_t *)decoded->image.samples)[i] = value;
        else
            ((uint8_t *)decoded->image.samples)[i] = value;
    }
    return STATUS_OK;
}
