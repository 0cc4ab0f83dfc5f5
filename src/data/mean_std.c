#include "data/index/index.h"
#include "data/scale.h"

#include <math.h>

Status mean_std_check(const DataConfig *config, int channels, Error *error) {
    const Numbers *lists[] = {&config->mean, &config->std};
    for (int i = 0; i < COUNT_OF(lists); i++)
        if (lists[i]->count > 1 && lists[i]->count != channels)
            return BAD_INPUT(error,
                             "data.%s has %d values for %d channel%s; give one value, or one for "
                             "each channel, or set data.channels",
                             i ? "std" : "mean", lists[i]->count, channels, plural(channels));
    for (int c = 0; c < config->std.count; c++)
        if (!(config->std.values[c] > 0))
            return BAD_INPUT(error,
                             "data.std holds %g; pixels are divided by it, so it must be above 0",
                             config->std.values[c]);
    return STATUS_OK;
}

/* Of one channel: Σ1, Σ(x − origin) and Σ(x − origin)². The origin is the set's first pixel, so a
 * large offset cannot swamp the variance. */
enum { COUNT, SUM, SQUARES, MOMENTS };

static void add_image(double (*moments)[MOMENTS], const Image *image, const double *origins) {
    size_t channels = image->shape.channels, size = image->shape.width * channels;
    double unit = 1 / sample_white(image->type);
    TEMPORARY double *row = allocate(size, sizeof *row);
    for (int y = 0; y < image->shape.height; y++) {
        image_get_row(image, y, row);
        for (size_t c = 0; c < channels; c++) {
            double sum = 0, squares = 0;
            for (size_t i = c; i < size; i += channels) {
                double value = row[i] * unit - origins[c];
                sum += value;
                squares += value * value;
            }
            moments[c][COUNT] += image->shape.width;
            moments[c][SUM] += sum;
            moments[c][SQUARES] += squares;
        }
    }
}

/* To the sixth significant digit of `scale`, which hides how the sums were split among peers. */
static double round_like(double value, double scale) {
    int places = 5 - (int)floor(log10(scale));
    double power = pow(10, abs(places));
    return (places > 0 ? round(value * power) / power : round(value / power) * power) + 0.0;
}

Status mean_std_measure(const Data *data, DataConfig *config, const DataRequest *request,
                        Error *error) {
    int channels = data->shape.channels, first, end;
    double *origins = arena_allocate(channels, sizeof *origins);
    double(*moments)[MOMENTS] = arena_allocate(channels, sizeof *moments);
    SCOPED(fetched_free) Fetched start = {0};
    TRY(cache_fetch_centred(data, &data->train, 0, &start, error));
    for (int c = 0; c < channels; c++)
        origins[c] = image_value(&start.image, c) * (1 / sample_white(start.image.type));
    peers_share(request->peers, data->train.count, &first, &end);
    for (int i = first; i < end; i++) {
        SCOPED(fetched_free) Fetched view = {0};
        TRY(cache_fetch_centred(data, &data->train, i, &view, error));
        add_image(moments, &view.image, origins);
        data_progress(&request->progress, "measuring", i + 1 - first, end - first);
    }
    TRY(peers_sum(request->peers, (double *)moments, (size_t)channels * MOMENTS, error));
    bool has_mean = config->mean.count, has_std = config->std.count;
    for (int c = 0; c < channels; c++) {
        double offset = moments[c][SUM] / moments[c][COUNT];
        double std = sqrt(fmax(moments[c][SQUARES] / moments[c][COUNT] - offset * offset, 0));
        if (std < 1e-12 * fabs(origins[c]) + 1e-30)
            std = 1; /* a constant channel is only centred */
        if (!has_mean)
            numbers_append(&config->mean, round_like(origins[c] + offset, std));
        if (!has_std)
            numbers_append(&config->std, round_like(std, std));
    }
    return STATUS_OK;
}
