#include "data/value_range.h"

#include "base/memory.h"
#include "data/formats/source.h"

#include <math.h>
#include <stdlib.h>

/* An image may be far brighter or dimmer than any in training, but not by these factors. Twelve
 * bits in a file of sixteen are a factor of 16, and fourteen bits one of 4. */
static const double TOO_WIDE = 10, TOO_DIM = 8, TOO_DIM_AT_ANOTHER_DEPTH = 4, MOST_STDS = 100;

static int depth_of(SampleType type) {
    return type == SAMPLE_F64 ? 32 : 8 * (int)sample_bytes(type);
}

ValueRange value_range_of(const Dataset *set) {
    const Source *source = set->source;
    ValueRange range = {0, INFINITY, -INFINITY, INFINITY};
    for (int i = 0; i < set->count && source->traits; i++) {
        SampleType type = source->facts[set->members[i]].type;
        Traits traits = type == SAMPLE_U8 ? (Traits){.high = 1} : source->traits[set->members[i]];
        double peak = fmaxf(-traits.low, traits.high);
        range.depths |= depth_of(type);
        range.low = fmin(range.low, traits.low);
        range.high = fmax(range.high, traits.high);
        range.dimmest = peak > 0 ? fmin(range.dimmest, peak) : range.dimmest;
    }
    return range.high > range.low ? range : (ValueRange){0};
}

typedef struct {
    double low, high;      /* with white as 1 */
    double most_stds;      /* the furthest from its channel's mean */
    double negative_share; /* of the values below `floor` */
} Values;

static Values measure(const Image *image, const DataConfig *config, double floor) {
    Values values = {INFINITY, -INFINITY, 0, 0};
    int channels = image->shape.channels;
    size_t size = (size_t)image->shape.width * channels;
    double *row = allocate(size, sizeof *row), white = sample_white(image->type);
    for (int y = 0; y < image->shape.height; y++) {
        image_get_row(image, y, row);
        for (int c = 0; c < channels; c++) {
            double low = INFINITY, high = -INFINITY;
            for (size_t i = c; i < size; i += channels) {
                low = row[i] < low ? row[i] : low;
                high = row[i] > high ? row[i] : high;
                values.negative_share += row[i] < floor;
            }
            double mean = config->mean.values[c % config->mean.count];
            double reach = fmax(mean - low / white, high / white - mean);
            values.most_stds =
                fmax(values.most_stds, reach / config->std.values[c % config->std.count]);
            values.low = fmin(values.low, low / white);
            values.high = fmax(values.high, high / white);
        }
    }
    free(row);
    values.negative_share /= (double)shape_size(image->shape);
    return values;
}

/* Eight bits that are dark are just dark, unless the model's white is not 1. */
static bool may_be_misscaled(Values values, const Image *image, double white) {
    return (values.low || values.high) && image->shape.height * image->shape.width > 1 &&
           (image->type != SAMPLE_U8 || white > 2);
}

static bool fits_range(Values values, ValueRange range, const Image *image) {
    double width = range.high - range.low, peak = fmax(-values.low, values.high);
    double too_dim = range.depths & depth_of(image->type) ? TOO_DIM : TOO_DIM_AT_ANOTHER_DEPTH;
    return values.low >= range.low - TOO_WIDE * width &&
           values.high <= range.high + TOO_WIDE * width &&
           (range.low < 0 || values.negative_share < 0.2) &&
           (peak >= range.dimmest / too_dim || !may_be_misscaled(values, image, range.high));
}

static bool fits_mean_std(Values values, const DataConfig *config, const Image *image) {
    double peak = fmax(-values.low, values.high);
    double mean = config->mean.values[0];
    bool is_dim = peak < mean / 4 && may_be_misscaled(values, image, mean);
    return values.most_stds <= MOST_STDS && !is_dim;
}

Status value_range_check(const Image *image, const DataConfig *config, Error *error) {
    ValueRange range = config->history.range;
    int depth = depth_of(image->type);
    if (depth == 8 && range.depths & 8)
        return STATUS_OK;
    Values values = measure(image, config, (range.low - range.high) / 4);
    if (range.depths ? fits_range(values, range, image) : fits_mean_std(values, config, image))
        return STATUS_OK;
    char trained[96];
    if (range.depths)
        snprintf(trained, sizeof trained, "was trained on values from %.3g to %.3g", range.low,
                 range.high);
    else
        snprintf(trained, sizeof trained, "expects a mean of %.3g and a std of %.3g",
                 config->mean.values[0], config->std.values[0]);
    return BAD_INPUT(error,
                     "its %s values lie from %.3g to %.3g, with white as 1, but the model %s; save "
                     "it as the training images were, or give data.mean and data.std on its scale",
                     depth == 8    ? "8-bit"
                     : depth == 16 ? "16-bit"
                                   : "floating-point",
                     values.low, values.high, trained);
}
