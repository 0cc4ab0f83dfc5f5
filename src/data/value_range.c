#include "data/scale.h"

#include "base/arena.h"
#include "data/formats/source.h"

#include <math.h>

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

Status value_range_check(const Image *image, const DataConfig *config, Error *error) {
    ValueRange range = config->history.range;
    int depth = depth_of(image->type);
    if (depth == 8 && range.depths & 8)
        return STATUS_OK;
    double width = range.high - range.low, size = (double)shape_size(image->shape);
    double low = INFINITY, high = -INFINITY, unit = sample_white(image->type);
    double most_stds = 0,
           negatives = 0; /* the furthest from its channel's mean; those well below 0 */
    for (size_t c = 0; c < (size_t)image->shape.channels; c++) {
        double least = INFINITY, most = -INFINITY,
               own = config->mean.values[c % config->mean.count];
        for (size_t i = c; i < shape_size(image->shape); i += image->shape.channels) {
            double value = image_value(image, i) / unit;
            least = value < least ? value : least;
            most = value > most ? value : most;
            negatives += value < -width / 4;
        }
        most_stds = fmax(most_stds,
                         fmax(own - least, most - own) / config->std.values[c % config->std.count]);
        low = fmin(low, least);
        high = fmax(high, most);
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
                     depth == 8    ? "8-bit"
                     : depth == 16 ? "16-bit"
                                   : "floating-point",
                     low, high, trained);
}
