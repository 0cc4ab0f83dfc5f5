/* libpng's classic interface, as the simplified one applies gamma. */
#include "data/decode/decode.h"

#include <png.h>

static void give_up(png_structp png, png_const_charp cause) {
    error_set(png_get_error_ptr(png), "the PNG data is damaged or cut short (%s)", cause);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, png_const_charp text) {
    (void)png, (void)text;
}

static Status read_image(png_structp png, png_infop info, Decoded *decoded, Error *error) {
    if (setjmp(png_jmpbuf(png)))
        return STATUS_BAD_INPUT;
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* ours follow */
    png_read_info(png, info);
    Shape shape;
    TRY(image_shape_from(&shape, png_get_image_height(png, info), png_get_image_width(png, info),
                         png_get_color_type(png, info) & PNG_COLOR_MASK_COLOR ? 3 : 1, error));
    double stored_bytes = (double)png_get_rowbytes(png, info) * shape.height;
    if ((double)decoded->file_bytes < stored_bytes / DEFLATE_BEST_RATIO)
        png_error(png, "the file is too short for its size");
    if (decoded->config->keeps_indices) {
        decoded->holds_indices = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
        png_set_packing(png);
    } else {
        png_set_expand(png); /* palettes to RGB, a transparent colour to alpha, and few bits to 8 */
    }
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    decoded->alpha = png_get_channels(png, info) > shape.channels ? ALPHA_STRAIGHT : ALPHA_NONE;
    shape.channels = png_get_channels(png, info);
    decoded->image =
        image_create(shape, png_get_bit_depth(png, info) == 16 ? SAMPLE_U16 : SAMPLE_U8);
    size_t stride = image_bytes(&decoded->image) / shape.height;
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < shape.height; y++)
            png_read_row(png, (png_bytep)decoded->image.samples + y * stride, NULL);
    png_read_end(png, info);

    png_uint_32 size;
    png_bytep exif;
    if (decoded->config->exif_orientation && png_get_eXIf_1(png, info, &size, &exif))
        decoded->orientation = exif_orientation(exif, size);
    return STATUS_OK;
}

Status decode_png(FILE *file, Decoded *decoded, Error *error) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, error, give_up, ignore_warning);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    Status status = info ? read_image(png, info, decoded, error) : FAILED(error, "out of memory");
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}
