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

/* The next sample of a file of this kind, or −1. Pillow saves a black and white image as kind 1 or
 * 4, under any of the endings: a digit or a bit for each pixel, where 1 is black. */
static long read_sample(FILE *file, int kind, bool is_wide, int x, int *byte) {
    if (kind == '2' || kind == '3')
        return read_number(file);
    int high = is_wide ? getc_unlocked(file) : 0;
    if (kind != '4' || x % 8 == 0)
        *byte = kind == '1' ? first_byte_after_space_and_comments(file) : getc_unlocked(file);
    if (*byte == EOF)
        return -1;
    return kind == '1'   ? '1' - *byte
           : kind == '4' ? !(*byte >> (7 - x % 8) & 1)
                         : high << 8 | *byte;
}

Status decode_pnm(FILE *file, Decoded *decoded, Error *error) {
    error_set(error, "the PGM or PPM data is damaged or cut short");
    fseek(file, 1, SEEK_SET);
    int kind = getc_unlocked(file), byte = 0;
    bool is_bitmap = kind == '1' || kind == '4';
    long width = read_number(file), height = read_number(file);
    long largest = is_bitmap ? 1 : read_number(file);
    if (width < 0 || height < 0 || largest < 1 || largest > UINT16_MAX)
        return STATUS_BAD_INPUT;
    Shape shape;
    TRY(image_shape_from(&shape, height, width, kind == '3' || kind == '6' ? 3 : 1, error));
    bool is_wide = largest > UINT8_MAX;
    double least_sample_bytes = kind == '4' ? 1.0 / 8 : is_wide ? 2 : 1;
    if ((double)decoded->file_bytes < least_sample_bytes * (double)shape_size(shape))
        return STATUS_BAD_INPUT;
    decoded->image = image_create(shape, is_wide ? SAMPLE_U16 : SAMPLE_U8);
    double white = sample_white(decoded->image.type);
    for (size_t i = 0; i < shape_size(shape); i++) {
        long value = read_sample(file, kind, is_wide, (int)(i % shape.width), &byte);
        if (value < 0 || value > largest)
            return STATUS_BAD_INPUT;
        if (is_bitmap || ((double)largest != white && !decoded->config->keeps_indices))
            value = lrint((double)value / (double)largest * white);
        image_set_value(&decoded->image, i, (double)value);
    }
    return STATUS_OK;
}
