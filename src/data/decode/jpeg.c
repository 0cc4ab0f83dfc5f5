#include "data/decode/decode.h"

#include <setjmp.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h> /* after jpeglib.h, whose settings decide which messages exist */

enum { MAX_SCANS = 200, EXIF_HEADER = 6 }; /* real progressive files have about 10 scans */

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    Error *error;
} Reader;

static void give_up(j_common_ptr jpeg) {
    Reader *reader = (Reader *)jpeg;
    char cause[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, cause);
    error_set(reader->error, "the JPEG data is damaged or of a rare kind (%s)", cause);
    longjmp(reader->escape, 1);
}

/* libjpeg only warns where it has to make pixels up. Its other warnings do no harm. */
static void hear_message(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                      code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
        give_up(jpeg);
}

static void limit_scans(j_common_ptr jpeg) {
    Reader *reader = (Reader *)jpeg;
    if (reader->jpeg.input_scan_number <= MAX_SCANS)
        return;
    error_set(reader->error, "the JPEG data is over the limit of %d scans", MAX_SCANS);
    longjmp(reader->escape, 1);
}

static Status read_image(Reader *reader, FILE *file, Decoded *decoded) {
    j_decompress_ptr jpeg = &reader->jpeg;
    if (setjmp(reader->escape))
        return STATUS_BAD_INPUT;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &reader->progress;
    jpeg_stdio_src(jpeg, file);
    if (decoded->config->exif_orientation)
        jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    for (jpeg_saved_marker_ptr at = jpeg->marker_list; at && !decoded->orientation; at = at->next)
        if (at->data_length > EXIF_HEADER && memcmp(at->data, "Exif\0", EXIF_HEADER) == 0)
            decoded->orientation = exif_orientation(at->data, at->data_length);
    Shape shape;
    TRY(image_shape_from(&shape, jpeg->image_height, jpeg->image_width, jpeg->num_components,
                         reader->error));
    /* Huffman's code spends at least a bit on each block of 8×8. */
    double blocks = (double)jpeg->comp_info->width_in_blocks * jpeg->comp_info->height_in_blocks;
    if (!jpeg->arith_code && (double)decoded->file_bytes < blocks / 8)
        ERREXIT(jpeg, JWRN_JPEG_EOF);
    decoded->lossy = "JPEG";
    jpeg_start_decompress(jpeg);
    decoded->image = image_create(shape, SAMPLE_U8);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = (JSAMPROW)decoded->image.samples +
                       (size_t)jpeg->output_scanline * shape.width * shape.channels;
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    if (jpeg->out_color_space == JCS_CMYK)
        cmyk_to_rgb(&decoded->image, true);
    return STATUS_OK;
}

Status decode_jpeg(FILE *file, Decoded *decoded, Error *error) {
    Reader reader = {.progress.progress_monitor = limit_scans, .error = error};
    reader.jpeg.err = jpeg_std_error(&reader.errors);
    reader.errors.error_exit = give_up;
    reader.errors.emit_message = hear_message;
    Status status = read_image(&reader, file, decoded);
    jpeg_destroy_decompress(&reader.jpeg);
    return status;
}
