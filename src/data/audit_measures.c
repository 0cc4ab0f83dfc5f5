/* The measurements that the audit's checks go by. They are small beside reading the data. */
#include "core/memory.h"
#include "data/audit.h"
#include "data/cache.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { HASHED_BYTES = 8, SAMPLED_EXAMPLES = 128, VALUES_PER_EXAMPLE = 192 };

/* The next of a sequence in [0, 1) that spreads evenly, and falls into step with no period. */
static double next_spread(double at) {
    at += 0.6180339887498949; /* the golden ratio */
    return at < 1 ? at : at - 1;
}

#define FIND_EXTREMES(Type)                                                                     \
    do {                                                                                        \
        const Type *samples = image->samples;                                                   \
        Type low = samples[0], high = low;                                                      \
        _Pragma("omp simd reduction(min:low) reduction(max:high)") for (size_t i = 0; i < size; \
                                                                        i++) {                  \
            low = samples[i] < low ? samples[i] : low;                                          \
            high = samples[i] > high ? samples[i] : high;                                       \
        }                                                                                       \
        traits.low = (float)(low / sample_white(image->type));                                  \
        traits.high = (float)(high / sample_white(image->type));                                \
    } while (0)

Traits traits_of(const Image *image, Dropped dropped) {
    const uint8_t *bytes = image->samples;
    size_t size = shape_size(image->shape), length = image_bytes(image);
    size_t pixel = image->shape.channels * sample_bytes(image->type);
    Traits traits = {.low = 0, .high = 1, .dropped = dropped};
    traits.is_blank = length > pixel && memcmp(bytes, bytes + pixel, length - pixel) == 0;
    for (size_t i = 0; i < HASHED_BYTES; i++)
        traits.hash = traits.hash * 16777619 ^ bytes[length * (2 * i + 1) / HASHED_BYTES / 2];
    if (image->type == SAMPLE_U16)
        FIND_EXTREMES(uint16_t);
    else if (image->type == SAMPLE_F32)
        FIND_EXTREMES(float);
    else if (image->type == SAMPLE_F64)
        FIND_EXTREMES(double);
    return traits;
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
        Image view;
        void *owned;
        choice = next_spread(choice);
        int example = examples == set->count ? e : (int)(choice * set->count);
        TRY(cache_fetch_centred(data, set, example, &view, &owned, error));
        for (int p = 0; p < each; p++) {
            place = next_spread(place);
            size_t at = each == area ? (size_t)p : (size_t)(place * area);
            for (size_t c = 0; c < (size_t)channels; c++)
                sample->values[c * pixels + (size_t)e * each + p] =
                    value_at(&view, at * channels + c);
        }
        free(owned);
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

void pixel_sample_usual_range(const PixelSample *sample, double *low, double *high) {
    int tail = sample->pixels / 20;
    *low = INFINITY;
    *high = -INFINITY;
    for (size_t c = 0; c < (size_t)sample->channels; c++) {
        double *values = sample->values + c * sample->pixels;
        qsort(values, sample->pixels, sizeof *values, compare_numbers);
        *low = fmin(*low, values[tail]);
        *high = fmax(*high, values[sample->pixels - 1 - tail]);
    }
}
