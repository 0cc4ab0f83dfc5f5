#include "data/decode/decode.h"

#include "base/memory.h"
#include "data/index/history.h"
#include "io/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <libexif/exif-data.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
        {"BM", 2, decode_bmp, true},
        {"P1", 2, decode_pnm, true},
        {"P2", 2, decode_pnm, true},
        {"P3", 2, decode_pnm, true},
        {"P4", 2, decode_pnm, true},
        {"P5", 2, decode_pnm, true},
        {"P6", 2, decode_pnm, true},
    };
    char head[4];
    if (pread(fileno(file), head, sizeof head, 0) == sizeof head)
        for (int i = 0; i < COUNT_OF(formats); i++)
            if (memcmp(head, formats[i].magic, formats[i].length) == 0)
                return &formats[i];
    return NULL;
}

static Status open_image(const char *path, FILE **file, Error *error) {
    struct stat about;
    if (stat(path, &about) == 0 && !S_ISREG(about.st_mode)) /* a pipe would block */
        return BAD_INPUT(error, "it is not an ordinary file; name an image");
    output_note_read(path);
    if (!(*file = fopen(path, "rb")))
        return BAD_INPUT(error, "%s; check the path", strerror(errno));
    return STATUS_OK;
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
    Error unused;
    if (open_image(path, &file, &unused) != STATUS_OK)
        return false;
    const ImageFormat *format = find_format(file);
    fclose(file);
    return format && !format->needs_ending;
}

Status read_whole_file(FILE *file, uint8_t **bytes, size_t *size, Error *error) {
    struct stat about;
    *bytes = NULL;
    if (fstat(fileno(file), &about) != 0 || about.st_size > MAX_IMAGE_SAMPLES)
        return BAD_INPUT(error, "the file is over the limit of %d bytes", MAX_IMAGE_SAMPLES);
    *bytes = allocate(about.st_size, 1);
    *size = fread(*bytes, 1, about.st_size, file);
    return STATUS_OK;
}

bool file_has_bytes(FILE *file, double least) {
    struct stat about;
    return fstat(fileno(file), &about) == 0 && (double)about.st_size >= least;
}

int exif_orientation(const unsigned char *block, size_t size) {
    static const unsigned char header[] = {'E', 'x', 'i', 'f', 0, 0};
    unsigned char *whole = allocate(sizeof header + size, 1);
    memcpy(whole, header, sizeof header);
    memcpy(whole + sizeof header, block, size);
    ExifData *exif = exif_data_new_from_data(whole, sizeof header + size);
    ExifEntry *entry =
        exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : NULL;
    int orientation = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
                          ? exif_get_short(entry->data, exif_data_get_byte_order(exif))
                          : 0;
    exif_data_unref(exif);
    free(whole);
    return orientation;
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

/* Orientations 2 to 8 are the ways to mirror the stored columns and rows, and then swap them. */
static Image turn_upright(const Image *stored, int orientation) {
    bool swaps = orientation >= 5;
    bool mirrors_x = orientation == 2 || orientation == 3 || orientation >= 7;
    bool mirrors_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    int height = stored->shape.height, width = stored->shape.width;
    Shape shape = swaps ? (Shape){width, height, stored->shape.channels} : stored->shape;
    Image upright = image_create(shape, stored->type);
    size_t pixel = shape.channels * sample_bytes(stored->type);
    const char *from = stored->samples;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++, from += pixel) {
            size_t column = mirrors_x ? width - 1 - x : x, row = mirrors_y ? height - 1 - y : y;
            size_t to = swaps ? column * height + row : row * width + column;
            memcpy((char *)upright.samples + to * pixel, from, pixel);
        }
    return upright;
}

void image_turn_upright(Image *image, int orientation) {
    if (!orientation_turns(orientation))
        return;
    Image upright = turn_upright(image, orientation);
    free(image->samples);
    *image = upright;
}

static Status decode(FILE *file, Decoded *decoded, Error *error) {
    const DataConfig *config = decoded->config;
    const ImageFormat *format = find_format(file);
    if (!format && getc(file) == EOF)
        return BAD_INPUT(error, "the file is empty");
    /* Version 0.1 had no decoder for the formats that need an ending. */
    if (!format || (format->needs_ending && config->as_version_0_1 && config->skip_unreadable))
        return BAD_INPUT(error, "it is not a JPEG, PNG, TIFF, BMP, WebP, PGM or PPM file; convert "
                                "it to one");
    TRY(format->decode(file, decoded, error));
    resolve_alpha(decoded);
    TRY(image_check_finite(&decoded->image, error));
    decoded->is_jpeg = format->decode == decode_jpeg;
    image_turn_upright(&decoded->image, decoded->orientation);
    return STATUS_OK;
}

Status image_file_decode(const char *path, const DataConfig *config, Decoded *decoded,
                         Error *error) {
    FILE *file;
    DataConfig decoding = packing_decoding(config);
    *decoded = (Decoded){.config = config};
    TRY(open_image(path, &file, error));
    decoded->config = &decoding;
    Status status = decode(file, decoded, error);
    decoded->config = config;
    fclose(file);
    if (status == STATUS_OK)
        status = packing_repeat(&decoded->image, config, error);
    if (status != STATUS_OK) {
        free(decoded->image.samples);
        decoded->image = (Image){0};
    }
    return status;
}

Status image_file_read(const char *path, const DataConfig *config, Image *image, Error *error) {
    Decoded decoded;
    Status status = image_file_decode(path, config, &decoded, error);
    *image = decoded.image;
    return status;
}
