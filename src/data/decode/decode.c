#include "data/decode/decode.h"

#include "base/memory.h"
#include "data/formats/range.h"
#include "data/transforms/geometry.h"
#include "io/outputs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *magic;
    size_t length;
    Decoder *decode;
    bool needs_ending; /* to count as an image, since other files start with these bytes too */
} ImageFormat;

static const ImageFormat *find_format(FILE *file) {
    static const ImageFormat formats[] = {
        {"\xff\xd8\xff", 3, decode_jpeg, false},
        {"\x89PNG", 4, decode_png, false},
        {"II*\0", 4, decode_tiff, false},
        {"MM\0*", 4, decode_tiff, false},
        {"II+\0", 4, decode_tiff, false},
        {"MM\0+", 4, decode_tiff, false},
        {"RIFF", 4, decode_webp, true},
        {"GIF8", 4, decode_gif, true},
        {"BM", 2, decode_bmp, true},
        {"P", 1, decode_pnm, true},
    };
    char head[4];
    size_t size = fread(head, 1, sizeof head, file);
    for (size_t i = size; i--;) /* a seek would drop what the stream has read */
        ungetc((unsigned char)head[i], file);
    if (size == sizeof head)
        for (int i = 0; i < COUNT_OF(formats); i++)
            if (memcmp(head, formats[i].magic, formats[i].length) == 0 &&
                (*head != 'P' || (head[1] >= '1' && head[1] <= '6')))
                return &formats[i];
    return NULL;
}

static Status open_image(const char *path, FILE **file, uint64_t *size, Error *error) {
    output_note_read(path);
    if ((*file = range_open(path, size)))
        return STATUS_OK;
    return errno == EINVAL ? BAD_INPUT(error, "it is not an ordinary file; name an image")
                           : BAD_INPUT(error, "%s; check the path", strerror(errno));
}

const char *const IMAGE_ENDINGS[] = {".jpg", ".jpeg", ".jfif", ".png",  ".tif",  ".tiff", ".bmp",
                                     ".gif", ".ppm",  ".pgm",  ".webp", ".heic", ".avif", NULL};

bool has_image_ending(const char *path) {
    const char *ending = strrchr(path, '.');
    for (int i = 0; ending && IMAGE_ENDINGS[i]; i++)
        if (strcasecmp(ending, IMAGE_ENDINGS[i]) == 0)
            return true;
    return false;
}

bool is_image_file(const char *path) {
    if (has_image_ending(path))
        return true;
    FILE *file;
    if (open_image(path, &file, &(uint64_t){0}, &(Error){0}) != STATUS_OK)
        return false;
    const ImageFormat *format = find_format(file);
    fclose(file);
    return format && !format->needs_ending;
}

static Status decode(FILE *file, Decoded *decoded, Error *error) {
    const DataConfig *config = decoded->config;
    const ImageFormat *format = find_format(file);
    if (!format && getc(file) == EOF)
        return BAD_INPUT(error, "the file is empty");
    /* Version 0.1 had no decoder for the formats that need an ending, and 0.2 none for GIF. */
    bool is_too_new =
        format && (format->decode == decode_gif ? legacy(config->began_with)->skips_gif
                                                : format->needs_ending && config->as_version_0_1);
    if (!format || (is_too_new && config->skip_unreadable))
        return BAD_INPUT(error,
                         "it is not a JPEG, PNG, TIFF, BMP, WebP, GIF, PGM or PPM file; convert "
                         "it to one");
    TRY(format->decode(file, decoded, error));
    resolve_alpha(decoded);
    TRY(image_check_finite(&decoded->image, error));
    image_turn_upright(&decoded->image, decoded->orientation);
    return packing_repeat(&decoded->image, config, error);
}

Status image_file_decode(const char *path, const DataConfig *config, Decoded *decoded,
                         Error *error) {
    FILE *file;
    DataConfig decoding = packing_decoding(config);
    *decoded = (Decoded){0};
    TRY(open_image(path, &file, &decoded->file_bytes, error));
    decoded->config = &decoding;
    Status status = decode(file, decoded, error);
    if (status != STATUS_OK && ferror(file))
        error_set(error, "%s; check the file and its disk", strerror(errno));
    decoded->config = config;
    fclose(file);
    if (status != STATUS_OK)
        decoded_free(decoded);
    return status;
}

Status image_file_read(const char *path, const DataConfig *config, Image *image, Error *error) {
    Decoded decoded;
    Status status = image_file_decode(path, config, &decoded, error);
    *image = decoded.image;
    return status;
}

Status decode_in_memory(FILE *file, MemoryDecoder *decoder, Decoded *decoded, Error *error) {
    if (decoded->file_bytes > MAX_IMAGE_SAMPLES)
        return BAD_INPUT(error, "the file is over the limit of %d bytes", MAX_IMAGE_SAMPLES);
    uint8_t *bytes = allocate(decoded->file_bytes, 1);
    Status status = decoder(bytes, fread(bytes, 1, decoded->file_bytes, file), decoded, error);
    free(bytes);
    return status;
}

void cmyk_to_rgb(Image *image, bool inverted) {
    const uint8_t *cmyk = image->samples;
    uint8_t *rgb = image->samples, flip = inverted ? 0 : 255;
    image->shape.channels = 3;
    for (size_t i = 0; i < shape_size(image->shape); i += 3, cmyk += 4) {
        int light = cmyk[3] ^ flip;
        for (int c = 0; c < 3; c++)
            rgb[i + c] = ((cmyk[c] ^ flip) * light + 127) / 255;
    }
}
