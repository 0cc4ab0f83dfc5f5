#include "base/temporary.h"
#include "data/decode/decode.h"
#include "data/pictures/picture.h"
#include "io/files.h"

#include <png.h>
#include <string.h>
#include <zlib.h>

#define NOTE_START "Predicted by Cohort; CRC-32 "

static ShortText note_on(const Image *image) {
    ShortText note;
    snprintf(note.text, sizeof note.text, NOTE_START "%08lx",
             crc32_z(0, image->samples, image_bytes(image)));
    return note;
}

static bool encode(png_structp png, png_infop info, const Image *image, const Palette *palette,
                   char *note) {
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_IHDR(png, info, image->shape.width, image->shape.height,
                 8 * (int)sample_bytes(image->type),
                 palette                      ? PNG_COLOR_TYPE_PALETTE
                 : image->shape.channels == 1 ? PNG_COLOR_TYPE_GRAY
                                              : PNG_COLOR_TYPE_RGB,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (palette)
        png_set_PLTE(png, info, (png_const_colorp)palette->colours, palette->count);
    if (note &&
        image->shape.channels == 3) /* or writing a photo would take longer than segmenting it */
        png_set_compression_level(png, Z_BEST_SPEED);
    if (note)
        png_set_text(png, info, &(png_text){PNG_TEXT_COMPRESSION_NONE, "Comment", .text = note}, 1);
    else /* which is how `preview` knows its own */
        png_set_sRGB(png, info, PNG_sRGB_INTENT_PERCEPTUAL);
    png_write_info(png, info);
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        png_set_swap(png);
    size_t stride = image_bytes(image) / image->shape.height;
    for (int y = 0; y < image->shape.height; y++)
        png_write_row(png, (png_const_bytep)image->samples + y * stride);
    png_write_end(png, NULL);
    return true;
}

static void *as_png(const Image *image, const Palette *palette, char *note, size_t *size) {
    char *bytes = NULL;
    FILE *file = open_memstream(&bytes, size);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    bool is_whole = file && info && encode(png, info, image, palette, note);
    png_destroy_write_struct(&png, &info);
    if (file && fclose(file) == 0 && is_whole)
        return bytes;
    free(bytes);
    return NULL;
}

void *picture_as_png(const Image *picture, size_t *size) {
    return as_png(picture, NULL, NULL, size);
}

static Status write_noted(const char *path, const Image *image, const Palette *palette,
                          Error *error) {
    size_t size;
    TEMPORARY void *bytes = as_png(image, palette, note_on(image).text, &size);
    return bytes ? file_write(path, bytes, size, error) : file_cannot_write(path, error);
}

static int value_of(int class, const Numbers *values) {
    return class < values->count ? (uint16_t)(int)values->values[class] : class;
}

Status prediction_write_mask(const char *path, const Image *labels, const Palette *palette,
                             const Numbers *values, Error *error) {
    uint8_t colours[PNG_MAX_PALETTE_LENGTH][3] = {0};
    Palette by_value = {colours, 0};
    for (int c = 0; c < palette->count; c++) {
        by_value.count = max_int(by_value.count, value_of(c, values) + 1);
        if (by_value.count <= PNG_MAX_PALETTE_LENGTH)
            memcpy(colours[value_of(c, values)], palette->colours[c], sizeof *colours);
    }
    bool is_wide = by_value.count > PNG_MAX_PALETTE_LENGTH;
    SCOPED(image_free) Image mask = image_create(labels->shape, is_wide ? SAMPLE_U16 : SAMPLE_U8);
    for (size_t i = 0; i < shape_size(labels->shape); i++)
        image_set_value(&mask, i, value_of(((const uint16_t *)labels->samples)[i], values));
    return write_noted(path, &mask, is_wide ? NULL : &by_value, error);
}

Status prediction_write_picture(const char *path, const Image *picture, Error *error) {
    return write_noted(path, picture, NULL, error);
}

bool prediction_is_untouched(const char *path) {
    FileHead head = file_head(path); /* the note follows the header and the palette */
    SCOPED(image_free) Image image = {0};
    if (!memmem(head.bytes, sizeof head.bytes, NOTE_START, strlen(NOTE_START)) ||
        image_file_read(path, &(DataConfig){.keeps_indices = true}, &image, &(Error){0}))
        return false;
    ShortText note = note_on(&image);
    return memmem(head.bytes, sizeof head.bytes, note.text, strlen(note.text)) != NULL;
}
