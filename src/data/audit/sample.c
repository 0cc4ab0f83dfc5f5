/* A sample of a set's pixels, and what it shows of their scale. */
#include "data/audit/audit.h"

#include <math.h>

enum { SAMPLED_EXAMPLES = 128, VALUES_PER_EXAMPLE = 192 };

/* The next of a sequence in [0, 1) that spreads evenly, and falls into step with no period. */
static double next_spread(double at) {
    at += 0.6180339887498949; /* the golden ratio */
    return at < 1 ? at : at - 1;
}

static int compare_numbers(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The value that a `share` of the sorted values lie below. */
static double quantile(const double *values, int count, double share) {
    return values[lround(share * (count - 1))];
}

static void summarise(Sample *sample) {
    int count = sample->pixels;
    double low = INFINITY, high = -INFINITY; /* around nine tenths of the pixels */
    for (size_t c = 0; c < (size_t)sample->channels; c++) {
        double *values = sample->values + c * count;
        qsort(values, count, sizeof *values, compare_numbers);
        double origin = values[count / 2], sum = 0, squares = 0;
        for (int i = 0; i < count; i++) {
            sum += values[i] - origin;
            squares += (values[i] - origin) * (values[i] - origin);
        }
        sample->low = fmin(sample->low, values[0]);
        sample->high = fmax(sample->high, values[count - 1]);
        sample->mean += (origin + sum / count) / sample->channels;
        sample->std += sqrt(fmax(squares - sum * sum / count, 0) / count) / sample->channels;
        /* A marker of missing data may fill much of an image, but it is one value, at an end. */
        int first = 0, end = count;
        while (first < end && values[first] == values[0] && values[0] < 0)
            first++;
        while (first < end && values[end - 1] == values[count - 1] && values[end - 1] > 0)
            end--;
        if (first < end) {
            low = fmin(low, quantile(values + first, end - first, 0.05));
            high = fmax(high, quantile(values + first, end - first, 0.95));
        }
    }
    sample->reach = fmax(sample->high, -sample->low);
    if (high > low) { /* or else the images are nearly all background */
        sample->usual_low = fmax(sample->usual_low, low);
        sample->usual_high = fmin(sample->usual_high, high);
    }
}

Status sample_take(AuditedSet *of, Error *error) {
    Shape shape = of->data->shape;
    int count = of->set->count, examples = min_int(count, SAMPLED_EXAMPLES);
    int each = min_int(divide_up(VALUES_PER_EXAMPLE, shape.channels), shape.height * shape.width);
    size_t channels = shape.channels, pixels = (size_t)examples * each;
    double *values = arena_allocate(channels * pixels, sizeof *values);
    double lows[SAMPLED_EXAMPLES], highs[SAMPLED_EXAMPLES], place = 0, choice = 0;
    for (int e = 0; e < examples; e++) {
        choice = next_spread(choice);
        int example = examples == count ? e : (int)(choice * count);
        lows[e] = traits_at(of->set, example)->low;
        highs[e] = traits_at(of->set, example)->high;
        SCOPED(fetched_free) Fetched view = {0};
        TRY(cache_fetch_centred(of->data, of->set, example, &view, error));
        int area = view.image.shape.height * view.image.shape.width;
        double unit = 1 / sample_white(view.image.type);
        for (int p = 0; p < each; p++) {
            place = next_spread(place);
            size_t at = each == area ? (size_t)p : (size_t)(place * area);
            for (size_t c = 0; c < channels; c++)
                values[c * pixels + (size_t)e * each + p] =
                    image_value(&view.image, at * channels + c) * unit;
        }
    }
    of->sample =
        (Sample){shape.channels, examples * each, values, .low = INFINITY, .high = -INFINITY};
    qsort(lows, examples, sizeof *lows, compare_numbers);
    qsort(highs, examples, sizeof *highs, compare_numbers);
    /* Three quarters of the images stay within each end. */
    of->sample.usual_low = quantile(lows, examples, 0.25);
    of->sample.usual_high = quantile(highs, examples, 0.75);
    summarise(&of->sample);
    return STATUS_OK;
}

double sample_share_outside(const Sample *sample, double low, double high) {
    double outside = 0;
    for (size_t i = 0; i < (size_t)sample->channels * sample->pixels; i++)
        outside += sample->values[i] < low || sample->values[i] > high;
    return outside / sample->channels / sample->pixels;
}
