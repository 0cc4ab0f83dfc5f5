/* One image, with the bit depth that its file has. */
#pragma once

#include "data/data.h"

enum { MAX_IMAGE_PIXELS = 89478485, MAX_IMAGE_SAMPLES = 1 << 29 }; /* the first is Pillow's */

typedef enum { SAMPLE_U8, SAMPLE_U16, SAMPLE_F32, SAMPLE_F64 } SampleType; /* narrowest first */

typedef struct {
    Shape shape;
    SampleType type;
    void *samples; /* [height][width][channels] */
} Image;

/* What a file held beyond its image's channels, as far as the audit minds. */
typedef enum {
    DROPPED_NOTHING,
    DROPPED_SHAPE,   /* alpha that draws something on plain colours */
    DROPPED_OUTLINE, /* alpha that draws something on a picture, which does not show it */
    DROPPED_BAND,    /* a TIFF's band that is marked as alpha, and varies */
} Dropped;

size_t sample_bytes(SampleType type);
double sample_white(SampleType type); /* 255, 65535, or 1 for floating point */
size_t image_bytes(const Image *image);
const char *depth_name(SampleType type); /* "8-bit" */

/* Makes a shape of the sizes in a file's header, unless it is empty or past the limits. */
Status image_shape_from(Shape *shape, uint64_t height, uint64_t width, uint64_t channels,
                        Error *error);
Image image_create(Shape shape, SampleType type); /* black */
void image_free(Image *image);
/* Frees the image, and puts `next` in its place. */
void image_replace(Image *image, Image next);
Status image_check_finite(const Image *image, Error *error);

/* One sample, in its own units. Whole samples are rounded and clamped when they are set. */
double image_value(const Image *image, size_t index);
void image_set_value(Image *image, size_t index, double value);
/* The same for a row: [width][channels] */
void image_get_row(const Image *image, int y, double *row);
void image_set_row(Image *image, int y, const double *row);
/* The least and the greatest of every `step`th sample from `first` on, with white as 1. */
Ends image_ends(const Image *image, size_t first, size_t step);

/* A new image. `channels` is the image's own count, or any if it is grey. */
Image image_convert(const Image *image, int channels, SampleType type);

/* input = (sample / white − mean) / std, mirrored as asked, with grey repeated to `channels`.
 * input: [image's height][image's width][channels] */
void image_normalise(real *input, int channels, const Image *image, const DataConfig *config,
                     bool flip, bool vflip);

static inline bool same_size(Shape a, Shape b) {
    return a.height == b.height && a.width == b.width;
}
