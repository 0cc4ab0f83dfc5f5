/* What several decoders need. */
#include "base/memory.h"
#include "data/decode/decode.h"

#include <sys/stat.h>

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
