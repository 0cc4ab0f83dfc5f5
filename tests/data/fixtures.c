#include "fixtures.h"

#include "base/memory.h"
#include "core/random.h"
#include "data/formats/hdf5.h"
#include "io/files.h"

#include <libgen.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>
#include <unistd.h>

#include <jpeglib.h>

double sample_at(const Image *image, int y, int x, int channel) {
    size_t at = ((size_t)y * image->shape.width + x) * image->shape.channels + channel;
    return image->type == SAMPLE_U8    ? ((uint8_t *)image->samples)[at]
           : image->type == SAMPLE_U16 ? ((uint16_t *)image->samples)[at]
           : image->type == SAMPLE_F32 ? ((float *)image->samples)[at]
                                       : ((double *)image->samples)[at];
}

/* With no `pixel`, noise. */
static Image make_image(Shape shape, SampleType type, const double *pixel, int seed) {
    Image image = image_create(shape, type);
    Random random = random_stream(seed, "noise", 0, 0);
    double *row = allocate((size_t)shape.width * shape.channels, sizeof *row);
    for (int y = 0; y < shape.height; y++) {
        for (int i = 0; i < shape.width * shape.channels; i++)
            row[i] =
                pixel ? pixel[i % shape.channels] : random_uniform(&random) * sample_white(type);
        image_set_row(&image, y, row);
    }
    free(row);
    return image;
}

Image flat_image(Shape shape, SampleType type, const double *pixel) {
    return make_image(shape, type, pixel, 0);
}

Image noise_image(Shape shape, SampleType type, int seed) {
    return make_image(shape, type, NULL, seed);
}

static FILE *create_file(const char *path) {
    char *copy = format_text("%s", path);
    Error error;
    assert_int_equal(folder_create(dirname(copy), &error), STATUS_OK);
    free(copy);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    return file;
}

typedef struct {
    unsigned char bytes[32];
} Exif;

/* "Exif", a big-endian TIFF header, and one directory with one entry. */
static Exif exif_block(int orientation) {
    Exif exif = {"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01"};
    exif.bytes[25] = orientation;
    return exif;
}

void write_png(const char *path, const Image *image, int orientation) {
    static const int colours[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                                  PNG_COLOR_TYPE_RGBA};
    FILE *file = create_file(path);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    Shape shape = image->shape;
    Exif exif = exif_block(orientation);
    png_init_io(png, file);
    png_set_IHDR(png, info, shape.width, shape.height, 8 * (int)sample_bytes(image->type),
                 colours[shape.channels - 1], shape.width % 2 ? PNG_INTERLACE_ADAM7 : 0, 0, 0);
    if (orientation)
        png_set_eXIf_1(png, info, sizeof exif - 6, exif.bytes + 6);
    png_write_info(png, info);
    png_set_swap(png);
    for (int passes = png_set_interlace_handling(png); passes > 0; passes--)
        for (int y = 0; y < shape.height; y++)
            png_write_row(png, (png_bytep)image->samples + y * (image_bytes(image) / shape.height));
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    fclose(file);
}

void write_grey_png(const char *path, int height, int width, int value) {
    Image image = flat_image((Shape){height, width, 1}, SAMPLE_U8, (double[]){value});
    write_png(path, &image, 0);
    free(image.samples);
}

void write_jpeg(const char *path, const Image *image, int orientation) {
    FILE *file = create_file(path);
    Shape shape = image->shape;
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_height = shape.height;
    jpeg.image_width = shape.width;
    jpeg.input_components = shape.channels;
    jpeg.in_color_space = shape.channels == 1   ? JCS_GRAYSCALE
                          : shape.channels == 3 ? JCS_RGB
                                                : JCS_CMYK;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 100, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    Exif exif = exif_block(orientation);
    if (orientation)
        jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif.bytes, sizeof exif);
    for (int y = 0; y < shape.height; y++) {
        JSAMPROW row = (JSAMPROW)image->samples + (size_t)y * shape.width * shape.channels;
        jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    fclose(file);
}

static void describe_tiff(TIFF *tiff, const Image *image, TiffStyle style) {
    int samples = style.pages ? 1 : image->shape.channels;
    int extras = samples - (style.photometric == PHOTOMETRIC_RGB ? 3 : 1);
    uint16_t kinds[8] = {style.extra_kind};
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, image->shape.height);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, image->shape.width);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, samples);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8 * (int)sample_bytes(image->type));
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
                 image->type >= SAMPLE_F32 ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_UINT);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, style.photometric);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG,
                 style.planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, COMPRESSION_LZW);
    if (extras)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, extras, kinds);
    TIFFSetField(tiff, style.tile ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP,
                 style.tile ? style.tile : 4);
    if (style.tile)
        TIFFSetField(tiff, TIFFTAG_TILEWIDTH, style.tile);
}

static void write_tiff_plane(TIFF *tiff, const Image *image, int tile, int plane) {
    for (int top = 0; top < image->shape.height; top += tile ? tile : 1)
        for (int left = 0; left < image->shape.width; left += tile ? tile : image->shape.width) {
            Image part = image_crop(
                image, (Box){top, left, tile ? tile : 1, tile ? tile : image->shape.width});
            assert_true((tile ? TIFFWriteTile(tiff, part.samples, left, top, 0, plane)
                              : TIFFWriteScanline(tiff, part.samples, top, plane)) > 0);
            free(part.samples);
        }
}

void write_tiff(const char *path, const Image *image, TiffStyle style) {
    fclose(create_file(path));
    TIFF *tiff = TIFFOpen(path, "w");
    Shape shape = image->shape;
    size_t bytes = sample_bytes(image->type);
    describe_tiff(tiff, image, style);
    if (!style.planar && !style.pages)
        write_tiff_plane(tiff, image, style.tile, 0);
    for (int c = 0; (style.planar || style.pages) && c < shape.channels; c++) {
        Image band = image_create((Shape){shape.height, shape.width, 1}, image->type);
        for (size_t i = 0; i < shape_size(band.shape); i++)
            memcpy((char *)band.samples + i * bytes,
                   (char *)image->samples + (i * shape.channels + c) * bytes, bytes);
        if (style.pages && c > 0 && TIFFWriteDirectory(tiff))
            describe_tiff(tiff, image, style);
        write_tiff_plane(tiff, &band, style.tile, style.planar ? c : 0);
        free(band.samples);
    }
    TIFFClose(tiff);
}

void truncate_by_half(const char *path) {
    size_t size;
    free(read_bytes(path, &size));
    assert_int_equal(truncate(path, (off_t)size / 2), 0);
}

void put_hdf5(const char *path, const char *name, hid_t type, int rank, const hsize_t *sizes,
              const void *values, hid_t creation) {
    close_opened();
    hid_t file = file_exists(path) ? H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT)
                                   : H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
    if (H5Lexists(file, name, H5P_DEFAULT) > 0)
        H5Ldelete(file, name, H5P_DEFAULT);
    hid_t space = H5Screate_simple(rank, sizes, NULL);
    hid_t dataset = H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    assert_true(dataset >= 0);
    assert_true(!values || H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    H5Dclose(dataset);
    H5Sclose(space);
    H5Fclose(file);
}

void write_noise_hdf5(const char *path, int count, Shape shape, SampleType type, int classes,
                      hid_t creation) {
    size_t bytes = shape_size(shape) * sample_bytes(type);
    char *images = allocate(count, bytes);
    int64_t *labels = allocate(count, sizeof *labels);
    for (int i = 0; i < count; i++) {
        Image image = noise_image(shape, type, i);
        memcpy(images + i * bytes, image.samples, bytes);
        labels[i] = i % classes;
        free(image.samples);
    }
    hsize_t sizes[] = {count, shape.height, shape.width, shape.channels};
    put_hdf5(path, "images", hdf5_sample_type(type), 4, sizes, images, creation);
    put_hdf5(path, "labels", H5T_NATIVE_INT64, 1, sizes, labels, H5P_DEFAULT);
    free(images);
    free(labels);
}

static Opened last;

void close_opened(void) {
    data_close(&last.data);
    numbers_free(&last.config.mean);
    numbers_free(&last.config.std);
}

static Status try_opening(DataConfig config, DataRequest request) {
    close_opened();
    last = (Opened){.config = config};
    last.config.mean = last.config.std = (Numbers){0};
    for (int i = 0; i < config.mean.count; i++)
        numbers_append(&last.config.mean, config.mean.values[i]);
    for (int i = 0; i < config.std.count; i++)
        numbers_append(&last.config.std, config.std.values[i]);
    Status status = data_open(&last.data, &last.config, &request, &last.error);
    static bool closes_at_exit; /* the cache keeps offsets, which LeakSanitizer cannot follow */
    closes_at_exit = closes_at_exit || atexit(close_opened) == 0;
    return status;
}

Opened *open_with(DataConfig config, DataRequest request) {
    if (try_opening(config, request) != STATUS_OK)
        fail_msg("%s", last.error.message);
    return &last;
}

Opened *open_data(DataConfig config) {
    return open_with(config, (DataRequest){.train = true, .val = true, .threads = 1});
}

const char *refusal_with(DataConfig config, DataRequest request) {
    assert_int_equal(try_opening(config, request), STATUS_BAD_INPUT);
    return last.error.message;
}

const char *refusal(DataConfig config) {
    return refusal_with(config, (DataRequest){.train = true, .val = true, .threads = 1});
}

real *load_first(const Opened *opened, Draw draw, int count, Target *targets) {
    const Data *data = &opened->data;
    real *images = allocate(count * shape_size(data->shape), sizeof *images);
    int *positions = allocate(count, sizeof *positions);
    Target *own = allocate(count, sizeof *own);
    for (int i = 0; i < count; i++)
        positions[i] = i;
    Error error;
    if (data_load(data, &data->train, &draw, positions, count, images, targets ? targets : own,
                  &error))
        fail_msg("%s", error.message);
    free(positions);
    free(own);
    return images;
}
