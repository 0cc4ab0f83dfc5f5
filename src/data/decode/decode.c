#include "data/decode/decode.h"

#include "core/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libexif/exif-data.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef Status Decoder(FILE *file, Decoded *decoded, Error *error);

static Decoder *find_decoder(FILE *file) {
    static const struct {
        const char *magic;
        size_t length;
        Decoder *decode;
    } decoders[] = {
        {"\xff\xd8\xff", 3, decode_jpeg}, {"\x89PNG", 4, decode_png}, {"II*\0", 4, decode_tiff},
        {"MM\0*", 4, decode_tiff},        {"II+\0", 4, decode_tiff},  {"MM\0+", 4, decode_tiff},
    };
    char head[4];
    if (pread(fileno(file), head, sizeof head, 0) == sizeof head)
        for (int i = 0; i < COUNT_OF(decoders); i++)
            if (memcmp(head, decoders[i].magic, decoders[i].length) == 0)
                return decoders[i].decode;
    return NULL;
}

static Status open_image(const char *path, FILE **file, Error *error) {
    struct stat about;
    if (stat(path, &about) == 0 && !S_ISREG(about.st_mode)) /* a pipe would block */
        return BAD_INPUT(error, "it is not an ordinary file; name an image");
    if (!(*file = fopen(path, "rb")))
        return BAD_INPUT(error, "%s; check the path", strerror(errno));
    return STATUS_OK;
}

/* Endings without a decoder are here too, so that such files are reported rather than missed. */
bool is_image_file(const char *path) {
    static const char *const endings[] = {".jpg",  ".jpeg", ".jfif", ".png", ".tif",
                                          ".tiff", ".bmp",  ".gif",  ".ppm", ".pgm",
                                          ".webp", ".heic", ".avif"};
    const char *ending = strrchr(path, '.');
    for (int i = 0; ending && i < COUNT_OF(endings); i++)
        if (strcasecmp(ending, endings[i]) == 0)
            return true;
    FILE *file;
    Error unused;
    if (open_image(path, &file, &unused) != STATUS_OK)
        return false;
    bool known = find_decoder(file);
    fclose(file);
    return known;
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

Status image_file_read(const char *path, bool exif_orientation, Image *image, Error *error) {
    FILE *file;
    *image = (Image){0};
    TRY(open_image(path, &file, error));
    Decoded decoded = {.reads_exif = exif_orientation};
    Decoder *decode = find_decoder(file);
    Status status = decode ? decode(file, &decoded, error)
                    : getc(file) == EOF
                        ? BAD_INPUT(error, "the file is empty")
                        : BAD_INPUT(error, "it is not a JPEG, PNG or TIFF file; convert it to one");
    fclose(file);
    if (status == STATUS_OK)
        status = image_check_finite(&decoded.image, error);
    if (status == STATUS_OK && (decoded.orientation < 2 || decoded.orientation > 8)) {
        *image = decoded.image;
        return STATUS_OK;
    }
    if (status == STATUS_OK)
        *image = turn_upright(&decoded.image, decoded.orientation);
    free(decoded.image.samples);
    return status;
}
