#include "data/index/index.h"
#include "data/scale.h"

#include <math.h>

/* An image may be far brighter or dimmer than any in training, but not by these factors. Twelve
 * bits in a file of sixteen are a factor of 16, and fourteen bits one of 4. */
static const double TOO_WIDE = 10, TOO_DIM = 8, TOO_DIM_AT_ANOTHER_DEPTH = 4, MOST_STDS = 100;

static int depth_of(SampleType type) {
    return type == SAMPLE_F64 ? 32 : 8 * (int)sample_bytes(type);
}

ValueRange value_range_of(const Dataset *set) {
    ValueRange range = {0, INFINITY, -INFINITY, INFINITY};
    for (int i = 0; i < set->count && set->source->traits; i++) {
        SampleType type = facts_at(set, i)->type;
        Traits traits = type == SAMPLE_U8 ? (Traits){.high = 1} : *traits_at(set, i);
        double peak = fmaxf(-traits.low, traits.high);
        range.depths |= depth_of(type);
        range.low = fmin(range.low, traits.low);
        range.high = fmax(range.high, traits.high);
        range.dimmest = peak > 0 ? fmin(range.dimmest, peak) : range.dimmest;
    }
    return range.high > range.low ? range : (ValueRange){0};
}

Status value_range_check(const Image *image, const DataConfig *config, Error *error) {
    ValueRange range = config->history.range;
    int depth = depth_of(image->type);
    if (depth == 8 && range.depths & 8)
        return STATUS_OK;
    double width = range.high - range.low, size = (double)shape_size(image->shape);
    double low = INFINITY, high = -INFINITY, unit = sample_white(image->type);
    double negatives = 0; /* the values well below 0 */
    for (size_t i = 0; i < shape_size(image->shape); i++)
        negatives += image_value(image, i) / unit < -width / 4;
    double most_stds = 0; /* of any value from its channel's mean */
    for (int c = 0; c < image->shape.channels; c++) {
        Ends own = image_ends(image, c, image->shape.channels);
        double centre = config->mean.values[c % config->mean.count];
        double std = config->std.values[c % config->std.count];
        most_stds = fmax(most_stds, fmax(centre - own.low, own.high - centre) / std);
        low = fmin(low, own.low);
        high = fmax(high, own.high);
    }
    double peak = fmax(-low, high);
    double mean = config->mean.values[0], white = range.depths ? range.high : mean;
    double too_dim = range.depths & depth ? TOO_DIM : TOO_DIM_AT_ANOTHER_DEPTH;
    /* Eight bits that are dark are just dark, unless the model's white is not 1. */
    bool is_dim = peak < (range.depths ? range.dimmest / too_dim : mean / 4) && peak > 0 &&
                  image->shape.height * image->shape.width > 1 && (depth != 8 || white > 2);
    bool fits_range = low >= range.low - TOO_WIDE * width &&
                      high <= range.high + TOO_WIDE * width &&
                      (range.low < 0 || negatives / size < 0.2);
    if (!is_dim && (range.depths ? fits_range : most_stds <= MOST_STDS))
        return STATUS_OK;
    const char *trained =
        range.depths
            ? arena_text("was trained on values from %.3g to %.3g", range.low, range.high)
            : arena_text("expects a mean of %.3g and a std of %.3g", mean, config->std.values[0]);
    return BAD_INPUT(error,
                     "its %s values lie from %.3g to %.3g, with white as 1, but the model %s; save "
                     "it as the training images were, or give data.mean and data.std on its scale",
                     depth_name(image->type), low, high, trained);
}
