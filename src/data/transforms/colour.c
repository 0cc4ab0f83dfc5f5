/* torchvision's operations on an image's values. */
#include "base/temporary.h"
#include "data/transforms/augment.h"

#include <math.h>
#include <string.h>

enum { LEVELS = 256, TOP = LEVELS - 1 };

/* An image's samples, in their own units. */
typedef struct {
    double *values; /* [height][width][bands] */
    Shape shape;
    size_t bands, size;
    SampleType type;
} Samples;

/* To the nearest whole number, unless the image is floating point. */
static double rounded(const Samples *image, double value) {
    return image->type < SAMPLE_F32 ? floor(value + 0.5) : value;
}

/* ITU-R 601's 0.299 R + 0.587 G + 0.114 B, with 16 binary places. Only three bands are a colour:
 * with any other count, each band is its own grey. */
static void make_grey(double *grey, const Samples *image, bool is_flat) {
    memcpy(grey, image->values, image->size * sizeof *grey);
    for (double *rgb = grey; image->bands == 3 && rgb < grey + image->size; rgb += 3)
        rgb[0] = rgb[1] = rgb[2] =
            rounded(image, (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2]) / 65536);
    for (size_t band = 0; is_flat && band < image->bands; band++) { /* each becomes its mean */
        double sum = 0;
        for (size_t i = band; i < image->size; i += image->bands)
            sum += grey[i];
        double mean = rounded(image, sum / ((double)image->shape.height * image->shape.width));
        for (size_t i = band; i < image->size; i += image->bands)
            grey[i] = mean;
    }
}

/* A 3×3 mean in which the centre counts five times. The border stays as it is. */
static void make_blurred(double *blurred, const Samples *image) {
    memcpy(blurred, image->values, image->size * sizeof *blurred);
    size_t pixel = image->bands, row = image->shape.width * pixel;
    for (size_t y = 1; y + 1 < (size_t)image->shape.height; y++)
        for (size_t i = y * row + pixel; i < (y + 1) * row - pixel; i++) {
            double sum = 4 * image->values[i];
            for (size_t k = i - row; k <= i + row; k += row)
                sum += image->values[k - pixel] + image->values[k] + image->values[k + pixel];
            blurred[i] = rounded(image, sum / 13);
        }
}

/* value = plain + factor·(value − plain), where `plain` is the image with none of the quality:
 * black, flat, grey or blurred. */
static void blend(Samples *image, ColourChange change) {
    TEMPORARY double *plain = allocate(image->size, sizeof *plain);
    double *values = image->values;
    if (change.operation == COLOUR_SHARPNESS)
        make_blurred(plain, image);
    else if (change.operation != COLOUR_BRIGHTNESS)
        make_grey(plain, image, change.operation == COLOUR_CONTRAST);
    float factor = (float)change.amount;
    for (size_t i = 0; i < image->size; i++)
        values[i] = image->type < SAMPLE_F32 /* Pillow computes in float, and truncates */
                        ? (double)(int)((float)plain[i] + factor * (float)(values[i] - plain[i]))
                        : plain[i] + change.amount * (values[i] - plain[i]);
}

/* The level that each of a band's levels becomes, given how many pixels have each. */
static void make_table(int table[LEVELS], const int counts[LEVELS], ColourChange change) {
    int low = 0, high = TOP, below_high = 0;
    while (!counts[low])
        low++;
    while (!counts[high])
        high--;
    for (int level = 0; level < high; level++)
        below_high += counts[level];
    int per_level = below_high / TOP, below = 0;
    for (int level = 0; level < LEVELS; below += counts[level++]) {
        table[level] = level;
        if (change.operation == COLOUR_POSTERIZE) {
            table[level] -= level % (LEVELS >> (int)change.amount);
        } else if (change.operation == COLOUR_SOLARIZE && level >= change.amount) {
            table[level] = TOP - level;
        } else if (change.operation == COLOUR_AUTOCONTRAST && high > low) {
            double stretch = (double)TOP / (high - low);
            table[level] = min_int((int)(level * stretch - low * stretch), TOP);
        } else if (change.operation == COLOUR_EQUALIZE && per_level) {
            table[level] = min_int((below + per_level / 2) / per_level, TOP);
        }
    }
}

/* Deeper images seldom fill their type's range, so their levels span the band's own values. */
static void map_levels(Samples *image, size_t band, ColourChange change) {
    double *values = image->values, black = 0, white = TOP;
    if (image->type != SAMPLE_U8) {
        black = white = values[band];
        for (size_t i = band; i < image->size; i += image->bands) {
            black = fmin(black, values[i]);
            white = fmax(white, values[i]);
        }
        if (black == white || change.operation == COLOUR_AUTOCONTRAST)
            return;
    }
    int counts[LEVELS] = {0}, table[LEVELS];
    for (size_t i = band; i < image->size; i += image->bands) {
        values[i] = floor((values[i] - black) / (white - black) * TOP + 0.5);
        counts[(int)values[i]]++;
    }
    make_table(table, counts, change);
    for (size_t i = band; i < image->size; i += image->bands)
        values[i] = black + (white - black) / TOP * table[(int)values[i]];
}

void image_change_colour(Image *image, ColourChange change) {
    Shape shape = image->shape;
    size_t size = shape_size(shape);
    Samples samples = {allocate(size, sizeof(double)), shape, shape.channels, size, image->type};
    Image one_row = {{1, shape.height * shape.width, shape.channels}, image->type, image->samples};
    image_get_row(&one_row, 0, samples.values);
    if (change.operation <= COLOUR_SHARPNESS)
        blend(&samples, change);
    else
        for (size_t band = 0; band < samples.bands; band++)
            map_levels(&samples, band, change);
    image_set_row(&one_row, 0, samples.values);
    free(samples.values);
}
