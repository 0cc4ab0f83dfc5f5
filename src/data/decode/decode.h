/* Image files, recognised by their content and decoded to Pillow's pixels. */
#pragma once

#include "data/image.h"

#include <stdio.h>

/* The endings of image files, ending with NULL. Some have no decoder, so that such files are
 * reported rather than missed. */
extern const char *const IMAGE_ENDINGS[];
bool has_image_ending(const char *path);
/* Whether a file is meant to be an image, by its ending or else by its content. */
bool is_image_file(const char *path);

enum { DEFLATE_BEST_RATIO = 1032 };

/* What a decoder fills in. The caller frees the samples, also after a failure. */
typedef struct {
    const DataConfig *config; /* given */
    uint64_t file_bytes;      /* given: a header may promise more, so look before allocating */
    Image image;
    enum { ALPHA_NONE, ALPHA_STRAIGHT, ALPHA_PREMULTIPLIED } alpha; /* in the last channel */
    bool alpha_may_be_a_band, dropped_alpha_varies;
    int orientation; /* EXIF's 1 to 8; anything else means upright */
    Dropped dropped;
    const char *lossy;  /* the kind of file, if its compression changes values; or NULL */
    bool holds_indices; /* of a palette, under config->keeps_indices */
} Decoded;

static inline void decoded_free(Decoded *decoded) {
    image_free(&decoded->image);
}

static inline bool orientation_turns(int orientation) {
    return orientation >= 2 && orientation <= 8;
}

/* Replaces the image by the one that a viewer shows for this EXIF orientation. */
void image_turn_upright(Image *image, int orientation);

/* The image is upright, and has alpha only if data.channels asks for it. A message gives the cause
 * and leaves it to the caller to name the file. After a failure there are no samples. */
Status image_file_decode(const char *path, const DataConfig *config, Decoded *decoded,
                         Error *error);
Status image_file_read(const char *path, const DataConfig *config, Image *image, Error *error);

typedef Status Decoder(FILE *file, Decoded *decoded, Error *error);
Decoder decode_jpeg, decode_png, decode_tiff, decode_webp, decode_gif, decode_bmp, decode_pnm;

/* For the decoders. `block` is an EXIF block, with or without its header. */
int exif_orientation(const unsigned char *block, size_t size);
/* Turns 8-bit CMYK into RGB in place. JPEG files store it `inverted`. */
void cmyk_to_rgb(Image *image, bool inverted);
typedef uint8_t Colours[PALETTE_INDICES][4];
/* Replaces each index of a palette by the first `channels` values of its colour. */
void look_up_colours(Image *image, Colours colours, int channels);
typedef Status MemoryDecoder(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error);
Status decode_in_memory(FILE *file, MemoryDecoder *decoder, Decoded *decoded, Error *error);
/* Keeps alpha as a channel, puts the image on data.background, or drops alpha. */
void resolve_alpha(Decoded *decoded);
