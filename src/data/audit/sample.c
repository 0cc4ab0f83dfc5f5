#include "data/audit/sample.h"

#include "base/arena.h"
#include "base/memory.h"
#include "data/index/cache.h"

#include <math.h>
#include <stdlib.h>

enum { SAMPLED_EXAMPLES = 128, VALUES_PER_EXAMPLE = 192 };

/* The next of a sequence in [0, 1) that spreads evenly, and falls into step with no period. */
static double next_spread(double at) {
    at += 0.6180339887498949; /* the golden ratio */
    return at < 1 ? at : at - 1;
}

/* The example to sample after `taken` others: each one of a small set, or some of a large one. */
static int next_example(const Dataset *set, int taken, double *choice) {
    *choice = next_spread(*choice);
    return set->count <= SAMPLED_EXAMPLES ? taken : (int)(*choice * set->count);
}

static double value_at(const Image *image, size_t index) {
    switch (image->type) {
    case SAMPLE_U8:
        return ((const uint8_t *)image->samples)[index] * (1.0 / UINT8_MAX);
    case SAMPLE_U16:
        return ((const uint16_t *)image->samples)[index] * (1.0 / UINT16_MAX);
    case SAMPLE_F32:
        return ((const float *)image->samples)[index];
    default:
        return ((const double *)image->samples)[index];
    }
}

static ChannelSummary summarise(const double *values, int count) {
    ChannelSummary summary = {.low = values[0], .high = values[0]};
    double sum = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        double offset = values[i] - values[0];
        sum += offset;
        squares += offset * offset;
        summary.low = values[i] < summary.low ? values[i] : summary.low;
        summary.high = values[i] > summary.high ? values[i] : summary.high;
    }
    summary.mean = values[0] + sum / count;
    summary.std = sqrt(fmax(squares - sum * sum / count, 0) / count);
    return summary;
}

Status pixel_sample_take(PixelSample *sample, const Data *data, const Dataset *set, Error *error) {
    int channels = data->shape.channels, area = data->shape.height * data->shape.width;
    int examples = min_int(set->count, SAMPLED_EXAMPLES);
    int each = min_int(divide_up(VALUES_PER_EXAMPLE, channels), area), pixels = examples * each;
    *sample = (PixelSample){channels, pixels, allocate((size_t)channels * pixels, sizeof(double)),
                            allocate(channels, sizeof(ChannelSummary))};
    double place = 0, choice = 0;
    for (int e = 0; e < examples; e++) {
        SCOPED(fetched_free) Fetched view = {0};
        TRY(cache_fetch_centred(data, set, next_example(set, e, &choice), &view, error));
        int own_area = view.image.shape.height * view.image.shape.width;
        for (int p = 0; p < each; p++) {
            place = next_spread(place);
            size_t at = each == own_area ? (size_t)p : (size_t)(place * own_area);
            for (size_t c = 0; c < (size_t)channels; c++)
                sample->values[c * pixels + (size_t)e * each + p] =
                    value_at(&view.image, at * channels + c);
        }
    }
    for (size_t c = 0; c < (size_t)channels && pixels; c++)
        sample->summaries[c] = summarise(sample->values + c * pixels, pixels);
    return STATUS_OK;
}

void pixel_sample_free(PixelSample *sample) {
    free(sample->values);
    free(sample->summaries);
}

static int compare_numbers(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double *sorted(double *values, int count) {
    qsort(values, count, sizeof *values, compare_numbers);
    return values;
}

/* The value that a `share` of the sorted values lie below. */
static double quantile(const double *values, int count, double share) {
    return values[lround(share * (count - 1))];
}

void pixel_sample_usual_range(const PixelSample *sample, const Dataset *set, double *low,
                              double *high) {
    double pixels_low = INFINITY, pixels_high = -INFINITY; /* around nine tenths of the pixels */
    for (size_t c = 0; c < (size_t)sample->channels; c++) {
        const double *values = sorted(sample->values + c * sample->pixels, sample->pixels);
        /* A marker of missing data may fill much of an image, but it is one value, at an end. */
        int first = 0, end = sample->pixels;
        while (first < end && values[first] == values[0] && values[0] < 0)
            first++;
        while (first < end && values[end - 1] == values[sample->pixels - 1] && values[end - 1] > 0)
            end--;
        if (first == end)
            continue;
        pixels_low = fmin(pixels_low, quantile(values + first, end - first, 0.05));
        pixels_high = fmax(pixels_high, quantile(values + first, end - first, 0.95));
    }
    double lows[SAMPLED_EXAMPLES], highs[SAMPLED_EXAMPLES], choice = 0;
    int examples = min_int(set->count, SAMPLED_EXAMPLES);
    for (int e = 0; e < examples; e++) {
        const Traits *traits = &set->source->traits[set->members[next_example(set, e, &choice)]];
        lows[e] = traits->low;
        highs[e] = traits->high;
    }
    /* Three quarters of the images stay within each end. */
    *low = quantile(sorted(lows, examples), examples, 0.25);
    *high = quantile(sorted(highs, examples), examples, 0.75);
    if (pixels_high > pixels_low) { /* or else the images are nearly all background */
        *low = fmax(*low, pixels_low);
        *high = fmin(*high, pixels_high);
    }
}
