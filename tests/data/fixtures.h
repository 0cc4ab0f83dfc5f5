/* Data files for tests, written through the libraries, and short ways to open and load them. */
#pragma once

#include "data/transforms/geometry.h"
#include "support/support.h"

#include <hdf5.h>

double sample_at(const Image *image, int y, int x, int channel);
Image flat_image(Shape shape, SampleType type, const double *pixel);
Image noise_image(Shape shape, SampleType type, int seed);

/* These create the folders on the way. Channels choose the colour type; four are RGBA in a PNG and
 * CMYK in a JPEG. Orientation 0 writes no EXIF block. */
void write_png(const char *path, const Image *image, int orientation);
void write_jpeg(const char *path, const Image *image, int orientation);
void write_grey_png(const char *path, int height, int width, int value);

typedef struct {
    int photometric, tile, extra_kind; /* tile 0: strips */
    bool planar, pages;                /* a plane, or a page, for each channel */
} TiffStyle;
void write_tiff(const char *path, const Image *image, TiffStyle style);

void truncate_by_half(const char *path);

/* Adds a data set to a file, which is created if need be. `creation` may be H5P_DEFAULT, and with
 * NULL values nothing is written. */
void put_hdf5(const char *path, const char *name, hid_t type, int rank, const hsize_t *sizes,
              const void *values, hid_t creation);
/* Noise images, the same as noise_image(shape, type, i), with labels i % classes. */
void write_noise_hdf5(const char *path, int count, Shape shape, SampleType type, int classes,
                      hid_t creation);

typedef struct {
    DataConfig config;
    Data data;
    Error error;
} Opened;

/* The config's lists of numbers are copied. The result is valid until the next call of these. */
Opened *open_with(DataConfig config, DataRequest request);
Opened *open_data(DataConfig config); /* both sets */
const char *refusal_with(DataConfig config, DataRequest request);
const char *refusal(DataConfig config); /* the message; fails the test unless the input is bad */
void close_opened(void);

/* In a config, leaves pixels between 0 and 1. */
#define UNNORMALISED .mean = {(double[]){0}, 1}, .std = {(double[]){1}, 1}

/* The training set's first `count` positions, for the caller to free. `targets` may be NULL. */
real *load_first(const Opened *opened, Draw draw, int count, Target *targets);
