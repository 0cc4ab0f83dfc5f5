/* Antialiased resampling, one axis after the other. It rounds where Pillow does,
 * so that 8-bit results are the same pixels as torchvision's. */
#include "data/transforms/geometry.h"

#include "base/temporary.h"

#include <math.h>
#include <string.h>

static double triangle(double x) {
    return x < 1 ? 1 - x : 0;
}

/* Keys' cubic with a = −0.5. */
static double cubic(double x) {
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

static const struct {
    const char *names;
    double (*weight)(double distance);
    double radius;
} filters[] = {
    [INTERPOLATION_BILINEAR] = {"bilinear linear", triangle, 1},
    [INTERPOLATION_BICUBIC] = {"bicubic cubic", cubic, 2},
};

const char *interpolation_names(int index) {
    return index < COUNT_OF(filters) ? filters[index].names : NULL;
}

/* Along one axis, output i is Σ weights[i][k] · input[start + first[i] + k] over k < count[i]. */
typedef struct {
    double *weights; /* one allocation, which holds the next two as well */
    int *first, *count;
    size_t stride;
    int outputs, start, span; /* the taps read `span` inputs */
} Taps;

/* For `outputs` of the `size` pixels that the inputs become, from `start` on. */
static Taps taps_create(int inputs, int size, int start, int outputs, Interpolation interpolation,
                        SampleType type) {
    double scale = (double)inputs / size, stretch = fmax(scale, 1);
    double radius = filters[interpolation].radius * stretch;
    Taps taps = {.stride = 2 * (size_t)ceil(radius) + 1, .outputs = outputs};
    taps.weights = allocate(outputs, taps.stride * sizeof(double) + 2 * sizeof(int));
    taps.first = (int *)(taps.weights + outputs * taps.stride);
    taps.count = taps.first + outputs;
    for (int i = 0; i < outputs; i++) {
        double centre = (start + i + 0.5) * scale, total = 0;
        double *weights = taps.weights + i * taps.stride;
        int first = (int)fmax(centre - radius + 0.5, 0);
        int count = taps.count[i] = (int)fmin(centre + radius + 0.5, inputs) - first;
        taps.start = i ? taps.start : first;
        taps.first[i] = first - taps.start;
        taps.span = taps.first[i] + count;
        for (int k = 0; k < count; k++) {
            weights[k] = filters[interpolation].weight(fabs(first + k - centre + 0.5) / stretch);
            total += weights[k];
        }
        for (int k = 0; k < count; k++) /* for 8 bits, Pillow's weights have 22 binary places */
            weights[k] = type == SAMPLE_U8 ? round(weights[k] / total * 0x1p22) * 0x1p-22
                                           : weights[k] / total;
    }
    return taps;
}

/* Takes four channels at a time, to give the CPU independent sums. The spare ones run into the
 * next pixel, which then overwrites them; so both rows need LANES values to spare. */
enum { LANES = 4 };

static void resize_row(double *restrict out, const double *restrict in, const Taps *taps, int width,
                       size_t channels) {
    for (int x = 0; x < width; x++) {
        const double *weights = taps->weights + x * taps->stride;
        for (size_t c = 0; c < channels; c += LANES) {
            const double *pixel = in + taps->first[x] * channels + c;
            double sums[LANES] = {0};
            for (int k = 0; k < taps->count[x]; k++, pixel += channels)
#pragma GCC unroll 4
                for (int lane = 0; lane < LANES; lane++)
                    sums[lane] += weights[k] * pixel[lane];
            memcpy(out + x * channels + c, sums, sizeof sums);
        }
    }
}

static Image resize_across(const Image *image, const Taps *taps) {
    int width = taps->outputs;
    Shape shape = image->shape;
    Image resized = image_create((Shape){shape.height, width, shape.channels}, image->type);
    TEMPORARY double *in = allocate((size_t)shape.width * shape.channels + LANES, sizeof *in);
    TEMPORARY double *out = allocate((size_t)width * shape.channels + LANES, sizeof *out);
    for (int y = 0; y < shape.height; y++) {
        image_get_row(image, y, in);
        resize_row(out, in, taps, width, shape.channels);
        image_set_row(&resized, y, out);
    }
    return resized;
}

static Image resize_down(const Image *image, const Taps *taps) {
    int height = taps->outputs;
    Shape shape = image->shape;
    Image resized = image_create((Shape){height, shape.width, shape.channels}, image->type);
    size_t size = (size_t)shape.width * shape.channels;
    TEMPORARY double *in = allocate(size, sizeof *in), *out = allocate(size, sizeof *out);
    for (int y = 0; y < height; y++) {
        memset(out, 0, size * sizeof *out);
        for (int k = 0; k < taps->count[y]; k++) {
            double weight = taps->weights[y * taps->stride + k];
            image_get_row(image, taps->first[y] + k, in);
#pragma omp simd
            for (size_t i = 0; i < size; i++)
                out[i] += weight * in[i];
        }
        image_set_row(&resized, y, out);
    }
    return resized;
}

Image image_resize_part(const Image *image, Shape size, Box crop, Interpolation interpolation) {
    Shape shape = image->shape;
    if (same_size(shape, size))
        return image_crop(image, crop);
    Box box = {.top = max_int(crop.top, 0), .left = max_int(crop.left, 0)}; /* the part inside */
    box.height = min_int(crop.top + crop.height, size.height) - box.top;
    box.width = min_int(crop.left + crop.width, size.width) - box.left;
    if (box.height <= 0 || box.width <= 0)
        return image_create((Shape){crop.height, crop.width, shape.channels}, image->type);
    Taps rows =
        taps_create(shape.height, size.height, box.top, box.height, interpolation, image->type);
    Taps columns =
        taps_create(shape.width, size.width, box.left, box.width, interpolation, image->type);
    Box read = {rows.start, columns.start, rows.span, columns.span};
    SCOPED(image_free) Image part = {0};
    if (read.height < shape.height || read.width < shape.width) {
        part = image_crop(image, read);
        image = &part;
    }
    /* The order shows in the rounding. This is the one that Pillow 13 takes. */
    int fewer_rows = shape.height - size.height, fewer_columns = shape.width - size.width;
    bool down_first = fewer_rows > 0 && fewer_rows > 2 * fewer_columns;
    Image resized = down_first ? resize_down(image, &rows) : resize_across(image, &columns);
    image_replace(&resized,
                  down_first ? resize_across(&resized, &columns) : resize_down(&resized, &rows));
    free(rows.weights);
    free(columns.weights);
    Box padded = {crop.top - box.top, crop.left - box.left, crop.height, crop.width};
    if (box.height < crop.height || box.width < crop.width)
        image_replace(&resized, image_crop(&resized, padded));
    return resized;
}

Image image_resize(const Image *image, int height, int width, Interpolation interpolation) {
    return image_resize_part(image, (Shape){height, width, image->shape.channels},
                             (Box){0, 0, height, width}, interpolation);
}
