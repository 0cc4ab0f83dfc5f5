#include "data/image.h"

#include "base/temporary.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

size_t sample_bytes(SampleType type) {
    return (size_t)1 << type;
}

double sample_white(SampleType type) {
    return type == SAMPLE_U8 ? UINT8_MAX : type == SAMPLE_U16 ? UINT16_MAX : 1;
}

const char *depth_name(SampleType type) {
    return type == SAMPLE_U8 ? "8-bit" : type == SAMPLE_U16 ? "16-bit" : "floating-point";
}

size_t image_bytes(const Image *image) {
    return shape_size(image->shape) * sample_bytes(image->type);
}

Status image_shape_from(Shape *shape, uint64_t height, uint64_t width, uint64_t channels,
                        Error *error) {
    double pixels = (double)height * (double)width, samples = pixels * (double)channels;
    if (samples == 0 || pixels > MAX_IMAGE_PIXELS || samples > MAX_IMAGE_SAMPLES)
        return BAD_INPUT(error,
                         "a size of %" PRIu64 "x%" PRIu64 "x%" PRIu64 " is empty or over the limit "
                         "of %d pixels and %d values; scale the image down",
                         height, width, channels, MAX_IMAGE_PIXELS, MAX_IMAGE_SAMPLES);
    if (channels > MAX_CHANNELS)
        return BAD_INPUT(error,
                         "%" PRIu64 " channels or features are over the limit of %d; use fewer",
                         channels, MAX_CHANNELS);
    *shape = (Shape){(int)height, (int)width, (int)channels};
    return STATUS_OK;
}

Image image_create(Shape shape, SampleType type) {
    return (Image){shape, type, allocate(shape_size(shape), sample_bytes(type))};
}

void image_replace(Image *image, Image next) {
    free(image->samples);
    *image = next;
}

void image_free(Image *image) {
    image_replace(image, (Image){0});
}

Status image_check_finite(const Image *image, Error *error) {
    size_t size = image->type >= SAMPLE_F32 ? shape_size(image->shape) : 0;
    for (size_t i = 0; i < size; i++) {
        double value = image_value(image, i);
        if (!(fabs(value) <= FLT_MAX))
            return BAD_INPUT(error, "it holds %g, which is not finite as a float; replace it",
                             value);
    }
    return STATUS_OK;
}

double image_value(const Image *image, size_t index) {
    return image->type == SAMPLE_U8    ? ((const uint8_t *)image->samples)[index]
           : image->type == SAMPLE_U16 ? ((const uint16_t *)image->samples)[index]
           : image->type == SAMPLE_F32 ? (double)((const float *)image->samples)[index]
                                       : ((const double *)image->samples)[index];
}

static int round_within(double value, int white) {
    return min_int(max_int((int)(value + 0.5), 0), white); // NOLINT(bugprone-incorrect-roundings)
}

void image_set_value(Image *image, size_t index, double value) {
    if (image->type == SAMPLE_U8)
        ((uint8_t *)image->samples)[index] = round_within(value, UINT8_MAX);
    else if (image->type == SAMPLE_U16)
        ((uint16_t *)image->samples)[index] = round_within(value, UINT16_MAX);
    else if (image->type == SAMPLE_F32)
        ((float *)image->samples)[index] = (float)value;
    else
        ((double *)image->samples)[index] = value;
}

/* Rows of 8 bits are the hot path, so they have a vector loop. */
void image_get_row(const Image *image, int y, double *restrict row) {
    size_t size = (size_t)image->shape.width * image->shape.channels;
    const uint8_t *bytes = (const uint8_t *)image->samples + y * size;
    if (image->type == SAMPLE_U8)
#pragma omp simd
        for (size_t i = 0; i < size; i++)
            row[i] = bytes[i];
    else
        for (size_t i = 0; i < size; i++)
            row[i] = image_value(image, y * size + i);
}

void image_set_row(Image *image, int y, const double *restrict row) {
    size_t size = (size_t)image->shape.width * image->shape.channels;
    uint8_t *bytes = (uint8_t *)image->samples + y * size;
    if (image->type == SAMPLE_U8)
#pragma omp simd
        for (size_t i = 0; i < size; i++)
            bytes[i] = round_within(row[i], UINT8_MAX);
    else
        for (size_t i = 0; i < size; i++)
            image_set_value(image, y * size + i, row[i]);
}

Ends image_ends(const Image *image, size_t first, size_t step) {
    double low = INFINITY, high = -INFINITY, white = sample_white(image->type);
    for (size_t i = first; i < shape_size(image->shape); i += step) {
        double value = image_value(image, i);
        low = value < low ? value : low;
        high = value > high ? value : high;
    }
    return (Ends){low / white, high / white};
}

Image image_convert(const Image *image, int channels, SampleType type) {
    Image converted =
        image_create((Shape){image->shape.height, image->shape.width, channels}, type);
    double white = sample_white(image->type), new_white = sample_white(type);
    size_t repeats = channels / image->shape.channels;
    for (size_t i = 0; i < shape_size(image->shape); i++)
        for (size_t k = 0; k < repeats; k++)
            image_set_value(&converted, i * repeats + k, image_value(image, i) * new_white / white);
    return converted;
}

void image_normalise(real *input, int channels, const Image *image, const DataConfig *config,
                     bool flip, bool vflip) {
    int height = image->shape.height, width = image->shape.width, bands = image->shape.channels;
    TEMPORARY double *row = allocate((size_t)width * bands + 2 * (size_t)channels, sizeof *row);
    double *offsets = row + (size_t)width * bands, *scales = offsets + channels;
    double white = sample_white(image->type);
    for (int c = 0; c < channels; c++) { /* a single value serves all channels */
        offsets[c] = white * config->mean.values[c % config->mean.count];
        scales[c] = 1 / (white * config->std.values[c % config->std.count]);
    }
    ptrdiff_t step = flip ? -bands : bands, start = flip ? (ptrdiff_t)(width - 1) * bands : 0;
    for (int y = 0; y < height; y++, input += (size_t)width * channels) {
        image_get_row(image, vflip ? height - 1 - y : y, row);
        for (int c = 0; c < channels; c++) {
            const double *band = row + start + (bands > 1 ? c : 0);
            double offset = offsets[c], scale = scales[c];
            for (ptrdiff_t x = 0; x < width; x++)
                input[x * channels + c] = (real)((band[x * step] - offset) * scale);
        }
    }
}
