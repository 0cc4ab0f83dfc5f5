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

/* These return a new picture. input: [height][width][channels], normalised */
Image picture_of_input(const real *input, Shape shape, const DataConfig *config);
/* The same for an image that is not yet normalised, which would have that many `channels` then. */
Image picture_of_image(const Image *image, int channels, const DataConfig *config);
/* `labels` has one channel of 16 bits. Ignored pixels are striped. */
Image picture_of_labels(const Image *labels, const Palette *palette);

/* Lays the labels' colours over a picture of their size. Black classes and ignored pixels leave it
 * as it is. */
void picture_tint(Image *picture, const Image *labels, const Palette *palette);
/* Stretches `part` over a box that lies inside the picture. */
void picture_paste(Image *picture, const Image *part, Box box);
/* Black letters, PICTURE_TEXT_HEIGHT high, as far as they fit the box. */
void picture_write_text(Image *picture, Box box, const char *text);
enum { PICTURE_TEXT_HEIGHT = 20 };

/* A PNG file's bytes, for the caller to free; NULL if memory runs out. */
void *picture_as_png(const Image *picture, size_t *size);
