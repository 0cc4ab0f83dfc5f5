/* The search for input that fits a model's stored statistics better than what it was given. */
#include "base/memory.h"
#include "data/index/cache.h"
#include "study/diagnose/diagnose.h"

#include <math.h>
#include <stdlib.h>

static const int USUAL_SIDES[] = {8,  12,  14,  16,  20,  24,  28,  32,  40,  48,  56,  64, 80,
                                  96, 112, 128, 160, 192, 224, 256, 288, 320, 384, 448, 512};

/* Other input fits if it leaves less than this share of the drift. */
static const double FITTING_SHARE = 0.85;
static const double DRIFT_OF_NOISE = 0.05; /* in σ */

enum { RGB = 3 };

typedef struct {
    const Job *job;
    const TrackedNorms *norms;
    Dataset probe;
    Shape native; /* of the first image */
} Search;

static Size scaled(Size size, double factor) {
    return (Size){(int)lround(size.side * factor), (int)lround(size.height * factor),
                  (int)lround(size.width * factor)};
}

/* Swapping the first filters' channels is swapping those of the normalised images. */
static void swap_channels(const Registry *registry) {
    const Tensor *filters = registry->tensors[0];
    real *values = registry->weights.parameters + filters->offset;
    size_t outputs = filters->shape[0];
    for (real *tap = values; tap < values + filters->size; tap += RGB * outputs)
        for (size_t i = 0; i < outputs; i++) {
            real red = tap[i];
            tap[i] = tap[(RGB - 1) * outputs + i];
            tap[(RGB - 1) * outputs + i] = red;
        }
}

/* It is infinite if the model or the memory cannot take the input. */
static Status measure_drift(OtherInput *input, const Search *search, Job *job, Error *error) {
    Scores taken = {0};
    Evaluation how = {STATS_ADAPT, .norm_batch = evaluation_norm_batch(job->config)};
    TRY(sample_try(&taken, job, &search->probe, how, error));
    const double *stored = search->job->model.registry.weights.buffers;
    const double *measured = job->model.registry.weights.buffers;
    const TrackedNorms *norms = search->norms;
    input->drift =
        taken.count ? drift_of(norms->items, norms->count, stored, measured, 0).size : INFINITY;
    input->first_drift = drift_of(norms->items, 1, stored, measured, 0).size;
    return STATUS_OK;
}

/* Gives the model this input, and scores `scored`, or if that is NULL measures the drift. */
static Status try_input(OtherInput *input, const Search *search, const Dataset *scored,
                        Error *error) {
    Config config = *search->job->config;
    config.data = *search->job->data.config;
    config.data.resize = input->resize;
    config.data.size = input->size;
    config.data.val_resize = config.data.val_size = (Size){0};
    config.eval.adapt_prior = 0;
    Job job = job_variant(search->job, &config);
    Shape shape = shape_cropped(shape_resized(search->native, input->resize), input->size);
    job.data.shape = job.model.input = (Shape){shape.height, shape.width, job.data.shape.channels};
    /* The cache holds images that are already resized, so the search goes without it. */
    Source *source = search->probe.source, own = *source;
    source->cached = NULL;
    job.data.config = source->config = &config.data;
    if (input->swaps_channels)
        swap_channels(&job.model.registry);

    Status status = scored ? sample_score(&input->scores, &job, scored, (Evaluation){0}, error)
                           : measure_drift(input, search, &job, error);

    if (input->swaps_channels)
        swap_channels(&job.model.registry);
    source->cached = own.cached;
    source->config = own.config;
    return status;
}

/* Smaller images cost little, so all are tried. Larger ones are tried while they fit better. */
static Status try_sides(OtherInput *best, const Search *search, OtherInput given, Error *error) {
    enum { PATIENCE = 2 };
    bool is_whole = task_of(search->job->config)->labels_pixels,
         resizes = size_is_set(given.resize);
    Shape scored = is_whole ? shape_resized(search->native, given.resize)
                            : evaluation_input(search->job->data.config, search->job->data.shape);
    int given_side = min_int(scored.height, scored.width);
    double least = given.drift;
    for (int i = 0, misses = 0; i < COUNT_OF(USUAL_SIDES) && misses < PATIENCE; i++) {
        int side = USUAL_SIDES[i];
        if (side == given_side && resizes)
            continue;
        /* A resize and a crop keep their proportion. A crop alone becomes a resize to its size. */
        double factor = (double)side / given_side;
        OtherInput input = {resizes ? scaled(given.resize, factor) : (Size){.side = side},
                            .size = is_whole ? given.size : scaled(given.size, factor)};
        TRY(try_input(&input, search, NULL, error));
        if (input.drift < best->drift)
            *best = input;
        if (side > given_side) {
            misses = input.drift < least ? 0 : misses + 1;
            least = fmin(least, input.drift);
        }
    }
    return STATUS_OK;
}

Status other_input_find(OtherInput *found, const Job *job, const TrackedNorms *norms,
                        const Dataset *sample, Error *error) {
    if (!model_takes_any_size(&job->model))
        return STATUS_OK;
    Search search = {job, norms, dataset_probe(sample, job),
                     sample->source->facts[sample->members[0]].shape};
    const DataConfig *data = job->data.config;
    Fit fit = own_fit(data, true);
    OtherInput given = {fit.resize, .size = data->segments ? data->size : fit.size},
               swapped = given;
    TRY(try_input(&given, &search, NULL, error));
    if (!isfinite(given.drift))
        return STATUS_OK;
    *found = given;
    TRY(try_sides(found, &search, given, error));
    if (job->data.shape.channels == RGB) {
        swapped.swaps_channels = true;
        TRY(try_input(&swapped, &search, NULL, error));
        if (swapped.drift < found->drift)
            *found = swapped;
    }
    if (!(found->drift < FITTING_SHARE * given.drift))
        return STATUS_OK;
    found->spoils_first_norm = found->first_drift > given.first_drift + DRIFT_OF_NOISE;
    return try_input(found, &search, sample, error);
}
