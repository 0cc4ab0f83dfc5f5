#include "data/decode/decode.h"

#include "base/temporary.h"
#include "data/formats/range.h"
#include "data/transforms/geometry.h"
#include "io/files.h"
#include "io/outputs.h"

#include <errno.h>
#include <string.h>

enum { MAGIC_BYTES = 4, MOST_BUFFERED = 1 << 18 }; /* so that most images take one read */

typedef struct {
    const char *magic;
    size_t length;
    Decoder *decode;
    bool needs_ending; /* to count as an image, since other files start with these bytes too */
} ImageFormat;

static const ImageFormat *find_format(const char *head, ssize_t size) {
    static const ImageFormat formats[] = {{"\xff\xd8\xff", 3, decode_jpeg, false},
                                          {"\x89PNG", 4, decode_png, false},
                                          {"II*\0", 4, decode_tiff, false},
                                          {"MM\0*", 4, decode_tiff, false},
                                          {"II+\0", 4, decode_tiff, false},
                                          {"MM\0+", 4, decode_tiff, false},
                                          {"RIFF", 4, decode_webp, true},
                                          {"GIF8", 4, decode_gif, true},
                                          {"BM", 2, decode_bmp, true},
                                          {"P", 1, decode_pnm, true}};
    for (int i = 0; i < COUNT_OF(formats) && size == MAGIC_BYTES; i++)
        if (memcmp(head, formats[i].magic, formats[i].length) == 0 &&
            (*head != 'P' || (head[1] >= '1' && head[1] <= '6')))
            return &formats[i];
    return NULL;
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
    FileRange range;
    char head[MAGIC_BYTES];
    output_note_read(path);
    ssize_t size = range_find(path, &range) ? range_read(&range, head, sizeof head, 0) : 0;
    const ImageFormat *format = find_format(head, size);
    return format && !format->needs_ending;
}

static Status decode(FILE *file, Decoded *decoded, Error *error) {
    const DataConfig *config = decoded->config;
    char head[MAGIC_BYTES];
    ssize_t size = (ssize_t)fread(head, 1, sizeof head, file);
    if (!size)
        return BAD_INPUT(error, "the file is empty");
    const ImageFormat *format = find_format(head, size);
    while (size--) /* a seek would drop what the stream has read */
        ungetc((unsigned char)head[size], file);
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

/* What the decoders' FILE reads from: a file, or a member of an archive. */
typedef struct {
    FileRange range;
    off64_t at;
    int failure; /* the errno that outlasted the tries */
} Stream;

static ssize_t stream_read(void *cookie, char *bytes, size_t size) {
    Stream *stream = cookie;
    ssize_t got = stream->failure ? -1 : range_read(&stream->range, bytes, size, stream->at);
    stream->failure = got < 0 && !stream->failure ? errno : stream->failure;
    stream->at += got < 0 ? 0 : got;
    return got;
}

static int stream_seek(void *cookie, off64_t *to, int from) {
    Stream *stream = cookie;
    off64_t start = from == SEEK_END ? (off64_t)stream->range.size : stream->at;
    if (__builtin_add_overflow(*to, from == SEEK_SET ? 0 : start, to) || *to < 0)
        return -1;
    stream->at = *to;
    return 0;
}

Status image_file_decode(const char *path, const DataConfig *config, Decoded *decoded,
                         Error *error) {
    Stream stream = {0};
    *decoded = (Decoded){0};
    output_note_read(path);
    if (!range_find(path, &stream.range))
        return errno == EINVAL ? BAD_INPUT(error, "it is not an ordinary file; name an image")
                               : BAD_INPUT(error, "%s; check the path", strerror(errno));
    size_t buffered = stream.range.size < MOST_BUFFERED ? stream.range.size + 1 : MOST_BUFFERED;
    TEMPORARY char *buffer = reallocate(NULL, buffered, 1);
    cookie_io_functions_t functions = {.read = stream_read, .seek = stream_seek};
    SCOPED(stream_release) FILE *file = fopencookie(&stream, "r", functions);
    if (!file)
        return FAILED(error, "out of memory");
    setvbuf(file, buffer, _IOFBF, buffered);
    DataConfig decoding = packing_decoding(config);
    *decoded = (Decoded){.config = &decoding, .file_bytes = stream.range.size};
    Status status = decode(file, decoded, error);
    decoded->config = config;
    if (status != STATUS_OK && stream.failure)
        error_set(error, "%s; check the file and its disk", strerror(stream.failure));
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
    TEMPORARY uint8_t *bytes = allocate(decoded->file_bytes, 1);
    return decoder(bytes, fread(bytes, 1, decoded->file_bytes, file), decoded, error);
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

void look_up_colours(Image *image, Colours colours, int channels) {
    const uint8_t *indices = image->samples;
    Shape shape = {image->shape.height, image->shape.width, channels};
    Image colour = image_create(shape, SAMPLE_U8);
    for (size_t i = 0; i < shape_size(image->shape); i++)
        memcpy((uint8_t *)colour.samples + i * channels, colours[indices[i]], channels);
    image_replace(image, colour);
}
