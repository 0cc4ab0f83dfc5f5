/* Pictures for people to look at: 8-bit RGB images of a net's input, and of maps of labels. */
#pragma once

#include "data/transforms/geometry.h"

/* A colour for each class. Release `colours` with free(). */
typedef struct {
    uint8_t (*colours)[3];
    int count;
} Palette;

/* The colours in data.classes, or else ones that are easy to tell apart. Of those, class 0 is black
 * where it is the background. */
Palette palette_create(const DataConfig *config, const Strings *class_names);

/* input: [height][width][channels], normalised. rgb: [height][width][3] */
void picture_draw_input(uint8_t *rgb, const real *input, Shape shape, const DataConfig *config);
/* These return a new picture. The image is not yet normalised, and would then have `channels`. */
Image picture_of_image(const Image *image, int channels, const DataConfig *config);
/* `labels` has one channel of 16 bits. Ignored pixels are striped. */
Image picture_of_labels(const Image *labels, const Palette *palette);

/* Lays the labels' colours over a picture of their size. Black classes and ignored pixels leave it
 * as it is. */
void picture_tint(Image *picture, const Image *labels, const Palette *palette);

static inline uint8_t *pixel_at(const Image *image, int y, int x) {
    return (uint8_t *)image->samples + 3 * ((size_t)y * image->shape.width + x);
}

/* preview.c. Writes a PNG file of the first examples in the epoch that `draw` describes: a row for
 * each class, or each beside its mask, below a legend. Of many classes it takes 24, evenly spaced.
 * Appends the classes that have a row, or are in the legend. */
Status data_preview(const Data *data, const Draw *draw, const char *path, Numbers *classes,
                    Error *error);

/* One example as the net gets it, shrunk if it is large. */
typedef struct {
    Image picture;
    Image labels; /* of its mask, at the picture's size; or no samples */
} Thumbnail;

/* Call thumbnail_free whatever this returns. */
Status data_thumbnail(Thumbnail *thumbnail, const Data *data, const Dataset *set, const Draw *draw,
                      int position, Error *error);
void thumbnail_free(Thumbnail *thumbnail);

/* png_file.c. A PNG file's bytes, for the caller to free; NULL if memory runs out. */
void *picture_as_png(const Image *picture, size_t *size);

/* The files that `predict` writes. Each holds a note with the checksum of its pixels, which tells
 * it from a user's own file, and from a prediction that the user has corrected.
 * A mask has each class's value, or its number if `values` is empty. With a palette, or as 16-bit
 * grey if a palette cannot hold the largest. */
Status prediction_write_mask(const char *path, const Image *labels, const Palette *palette,
                             const Numbers *values, Error *error);
Status prediction_write_picture(const char *path, const Image *picture, Error *error);

/* Whether one of those two wrote the file, and its pixels are still the same. */
bool prediction_is_untouched(const char *path);
