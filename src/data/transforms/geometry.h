/* Resizing and cropping, which keep an image's bit depth. */
#pragma once

#include "data/image.h"

/* A rectangle of pixels, which may reach outside its image. */
typedef struct {
    int top, left, height, width;
} Box;

/* These two return a new image. Where a crop reaches outside the old one, it is black. */
Image image_crop(const Image *image, Box box);
Image image_resize(const Image *image, int height, int width, Interpolation interpolation);
/* The same as resizing to `size` and then cropping, for the cost of the crop. */
Image image_resize_part(const Image *image, Shape size, Box crop, Interpolation interpolation);

/* With no new values, as a mask needs it. */
Image image_resize_nearest(const Image *image, int height, int width);
/* Sets the pixels of `to` that lie inside `from`, once that is so resized to `size` and cropped. */
void image_paste_nearest(Image *to, const Image *from, Shape size, int top, int left);

/* Where the point (x, y) of a new image lies in the old one: at x[0]·x + x[1]·y + x[2] across, and
 * likewise down. */
typedef struct {
    double x[3], y[3];
} Warp;

Warp rotation_warp(Shape image, double degrees); /* anticlockwise, about the centre */
/* Gives each pixel of `to` the nearest of `from`, unless the map leads outside. */
void image_warp(Image *to, const Image *from, Warp map);

/* The shape after data.resize, and after data.size. A size that is not set changes nothing. */
Shape shape_resized(Shape shape, Size resize);
Shape shape_cropped(Shape shape, Size size);
Box centre_box(Shape image, Shape crop, CropRounding rounding);
/* Whether an image can feed `input` after resizing, and after cropping or padding if it `crops`. */
Status image_check_input(Shape native, Size resize, bool crops, Shape input, Error *error);

/* fit.c. The resizes and centre crops that bring an image to the model's input: first those that
 * `pack` did to the training images, and then the config's own. */
/* Adds the steps of this config. `decodes` says whether they start from image files. */
Status packing_add(Packing *packing, const DataConfig *config, bool decodes, Error *error);

/* The shape that the steps give an image. */
Shape packing_shape(const Packing *packing, Shape shape);
/* The config by which image files are decoded. It borrows from `config`. */
DataConfig packing_decoding(const DataConfig *config);
/* Replaces an image that was never packed by what `pack` would have made of it. An image to segment
 * stays as it is, since it must match its mask: config_fit scales it instead. */
Status packing_repeat(Image *image, const DataConfig *config, Error *error);

/* What the config's own keys say, for training or for evaluation. */
Fit own_fit(const DataConfig *config, bool evaluates);
/* The input of evaluation, from that of training. */
Shape evaluation_input(const DataConfig *config, Shape input);
/* The steps that follow packing_repeat. */
Fit fit_for(const DataConfig *config, bool evaluates);
static inline Fit config_fit(const DataConfig *config) {
    return fit_for(config, false);
}
/* Evaluation's for a trained classifier, which may have been given no sizes at all. Images are then
 * scaled to its input. */
Fit model_fit(const DataConfig *config, Shape input);
/* Every step from a file to the model's input, in order. Returns how many there are. */
int model_steps(Fit fits[MAX_PACKINGS + 1], const DataConfig *config, Shape input);
/* One resize and one crop that show what these steps show. */
Fit fits_merge(const Fit *fits, int count);
