/* Resizing and cutting, which keep an image's bit depth. */
#pragma once

#include "data/image.h"

/* A rectangle of pixels, which may reach outside its image. */
typedef struct {
    int top, left, height, width;
} Box;

/* These two return a new image. Where a cut reaches outside the old one, it is black. */
Image image_cut(const Image *image, Box box);
Image image_resize(const Image *image, int height, int width, Interpolation interpolation);
/* The same as resizing to `size` and then cutting a box that lies inside, for the cost of the box.
 */
Image image_resize_part(const Image *image, Shape size, Box box, Interpolation interpolation);

/* With no new values, as a mask needs it. */
Image image_resize_nearest(const Image *image, int height, int width);
/* Sets the pixels of `to` that lie inside `from`, once that is so resized to `size` and cut. */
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
Shape shape_cut(Shape shape, Size size);
Box centre_box(Shape image, Shape cut, CropRounding rounding);
/* Whether an image can feed `input`, once it is resized and, if it `cuts`, cut or padded. */
Status image_check_input(Shape native, Size resize, bool cuts, Shape input, Error *error);
