#include "data/scale.h"

#include "base/arena.h"
#include "base/memory.h"
#include "data/index/index.h"

#include <math.h>
#include <stdlib.h>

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
                             "data.std holds %g; pixels are divided by it, so it must be "
                             "above 0",
                             config->std.values[c]);
    return STATUS_OK;
}

/* Σ(x − origin) and Σ(x − origin)² for each column of values, which the compiler can vectorise.
 * The origin is the set's first pixel: a large offset then cannot swamp the variance. */
typedef struct {
    size_t size; /* width × channels; a longer row wraps around */
    double *origin, *sums, *squares, *pixels;
} Columns;

static Status add_example(const Data *data, int example, Columns columns, Error *error) {
    SCOPED(fetched_free) Fetched view = {0};
    TRY(cache_fetch_centred(data, &data->train, example, &view, error));
    size_t size = (size_t)view.image.shape.width * view.image.shape.channels;
    double unit = 1 / sample_white(view.image.type), *row = allocate(size, sizeof *row);
    for (int y = 0; y < view.image.shape.height; y++) {
        image_get_row(&view.image, y, row);
        for (size_t start = 0; start < size; start += columns.size) {
            size_t count = size - start < columns.size ? size - start : columns.size;
#pragma omp simd
            for (size_t i = 0; i < count; i++) {
                double value = row[start + i] * unit - columns.origin[i];
                columns.sums[i] += value;
                columns.squares[i] += value * value;
            }
        }
    }
    *columns.pixels += (double)view.image.shape.height * view.image.shape.width;
    free(row);
    return STATUS_OK;
}

/* To the sixth significant digit of `scale`, which hides how the sums were split among peers. */
static double round_like(double value, double scale) {
    int places = 5 - (int)floor(log10(scale));
    double power = pow(10, abs(places));
    return (places > 0 ? round(value * power) / power : round(value / power) * power) + 0.0;
}

static void fill_in(const Data *data, const Columns *columns, DataConfig *config) {
    int channels = data->shape.channels;
    bool has_mean = config->mean.count, has_std = config->std.count;
    double count = *columns->pixels;
    for (int c = 0; c < channels; c++) {
        double sum = 0, squares = 0;
        for (size_t i = c; i < columns->size; i += channels) {
            sum += columns->sums[i];
            squares += columns->squares[i];
        }
        double offset = sum / count, std = sqrt(fmax(squares / count - offset * offset, 0));
        if (std < 1e-12 * fabs(columns->origin[c]) + 1e-30)
            std = 1; /* a constant channel is only centred */
        if (!has_mean)
            numbers_append(&config->mean, round_like(columns->origin[c] + offset, std));
        if (!has_std)
            numbers_append(&config->std, round_like(std, std));
    }
}

Status mean_std_measure(const Data *data, DataConfig *config, const DataRequest *request,
                        Error *error) {
    size_t size = (size_t)data->shape.width * data->shape.channels;
    double *memory = arena_allocate(3 * size + 1, sizeof *memory);
    Columns columns = {size, memory, memory + size, memory + 2 * size, memory + 3 * size};
    int first, end;
    peers_share(request->peers, data->train.count, &first, &end);
    SCOPED(fetched_free) Fetched view = {0};
    TRY(cache_fetch_centred(data, &data->train, 0, &view, error));
    for (size_t i = 0; i < size; i++)
        columns.origin[i] = image_value(&view.image, i % data->shape.channels) *
                            (1 / sample_white(view.image.type));
    for (int i = first; i < end; i++) {
        TRY(add_example(data, i, columns, error));
        data_progress(&request->progress, "measuring", i + 1 - first, end - first);
    }
    /* The squares and the pixels follow the sums in memory. */
    TRY(peers_sum(request->peers, columns.sums, 2 * size + 1, error));
    fill_in(data, &columns, config);
    return STATUS_OK;
}
