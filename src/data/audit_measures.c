/* The measurements that the audit's checks go by. They are small beside reading the data. */
#include "core/memory.h"
#include "data/audit.h"
#include "data/cache.h"
#include "io/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { HASHED_BYTES = 8, SAMPLED_EXAMPLES = 128, VALUES_PER_EXAMPLE = 192 };
enum { MOST_SUBFOLDERS = 1024 };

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
        TRY(cache_fetch_centred(data, set, next_example(set, e, &choice), &view, &owned, error));
        int own_area = view.shape.height * view.shape.width;
        for (int p = 0; p < each; p++) {
            place = next_spread(place);
            size_t at = each == own_area ? (size_t)p : (size_t)(place * own_area);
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

static const char *file_of(const Dataset *set, int example) {
    return set->source->files.items[set->members[example]];
}

Subfolders subfolders_of_class(const Dataset *set, int class) {
    const char *first = NULL;
    size_t shared = 0; /* bytes that all the paths start with, up to and with a slash */
    for (int i = 0; i < set->count && set->source->format == &folder_format; i++) {
        if (set->labels[i] != class)
            continue;
        if (!first)
            shared = strlen(first = file_of(set, i));
        while (first[shared - 1] != '/' || strncmp(first, file_of(set, i), shared) != 0)
            shared--;
    }
    if (shared <= strlen(set->source->path) + 1) /* two spellings of a name are two folders */
        first = NULL;
    Subfolders found = {.parent =
                            format_text("%.*s", first ? (int)shared - 1 : 0, first ? first : "")};
    const char *previous = "";
    for (int i = 0; first && i < set->count && found.names.count < MOST_SUBFOLDERS; i++) {
        const char *inside = set->labels[i] == class ? file_of(set, i) + shared : "";
        size_t length = strcspn(inside, "/");
        found.has_own_images |= length && !inside[length];
        if (!inside[length] || strncmp(inside, previous, length + 1) == 0)
            continue;
        previous = inside;
        char *name = format_text("%.*s", (int)length, inside);
        if (strings_find(&found.names, name) < 0)
            strings_append(&found.names, name);
        free(name);
    }
    return found;
}

void subfolders_free(Subfolders *subfolders) {
    free(subfolders->parent);
    strings_free(&subfolders->names);
}

/* A hash table of a set's examples by their pixels. */
typedef struct {
    const Dataset *set;
    int *slots; /* examples, counted from 1; 0: empty */
    size_t mask;
} PixelTable;

/* The slot that holds an example with these pixels, or else the empty one where it belongs. */
static int *slot_for(const PixelTable *table, const Dataset *set, int example) {
    const Source *source = set->source, *stored = table->set->source;
    int index = set->members[example];
    for (size_t at = source->facts[index].checksum;; at++) {
        int *slot = &table->slots[at & table->mask];
        int other = *slot ? table->set->members[*slot - 1] : -1;
        if (other < 0 || (source->traits[index].hash == stored->traits[other].hash &&
                          memcmp(&source->facts[index], &stored->facts[other], sizeof(Facts)) == 0))
            return slot;
    }
}

static size_t power_of_two_from(size_t least) {
    size_t power = 1;
    while (power < least)
        power *= 2;
    return power;
}

static uint32_t checksum_of(const Dataset *set, int example) {
    return set->source->facts[set->members[example]].checksum;
}

/* The examples of `set` whose checksum may occur in `other`, which are usually few. This table of
 * bits stays in the CPU's cache, where one of examples would not. The caller frees them. */
static int *find_candidates(const Dataset *set, const Dataset *other, int *count) {
    size_t bytes = power_of_two_from(4 * (size_t)other->count);
    uint8_t *bits = allocate(bytes, 1);
    for (int i = 0; i < other->count; i++)
        bits[checksum_of(other, i) / 8 & (bytes - 1)] |= 1 << checksum_of(other, i) % 8;
    int *candidates = allocate(set->count, sizeof *candidates);
    *count = 0;
    for (int i = 0; i < set->count; i++)
        if (bits[checksum_of(set, i) / 8 & (bytes - 1)] >> checksum_of(set, i) % 8 & 1)
            candidates[(*count)++] = i;
    free(bits);
    return candidates;
}

int *find_twins(const Dataset *val, const Dataset *train) {
    int count, *candidates = find_candidates(train, val, &count);
    size_t size = power_of_two_from(4 * (size_t)count);
    PixelTable table = {train, allocate(size, sizeof(int)), size - 1};
    for (int k = 0; k < count; k++)
        *slot_for(&table, train, candidates[k]) = candidates[k] + 1;
    int *twins = allocate(val->count, sizeof *twins);
    for (int i = 0; i < val->count; i++)
        twins[i] = *slot_for(&table, val, i) - 1;
    free(table.slots);
    free(candidates);
    return twins;
}
