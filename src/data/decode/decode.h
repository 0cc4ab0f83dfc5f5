/* Image files, recognised by their content and decoded to Pillow's pixels, without alpha. */
#pragma once

#include "data/image.h"

#include <stdio.h>

/* Whether a file is meant to be an image, by its ending or else by its content. */
bool is_image_file(const char *path);
/* The message gives the cause and leaves it to the caller to name the file. */
Status image_file_read(const char *path, bool exif_orientation, Image *image, Error *error);

/* What a decoder fills in. The caller frees the samples, also after a failure. */
typedef struct {
    bool reads_exif; /* given */
    Image image;
    int orientation; /* EXIF's 1 to 8; anything else means upright */
} Decoded;

Status decode_jpeg(FILE *file, Decoded *decoded, Error *error);
Status decode_png(FILE *file, Decoded *decoded, Error *error);
Status decode_tiff(FILE *file, Decoded *decoded, Error *error);

/* For the decoders. `block` is an EXIF block from its byte-order mark on. */
int exif_orientation(const unsigned char *block, size_t size);
/* Turns 8-bit CMYK into RGB in place. JPEG files store it `inverted`. */
void cmyk_to_rgb(Image *image, bool inverted);
