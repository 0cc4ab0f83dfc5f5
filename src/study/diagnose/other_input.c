#include "study/diagnose/other_input.h"

#include "base/memory.h"
#include "data/index/cache.h"
#include "infer/attempt.h"
#include "infer/forward.h"
#include "study/diagnose/drift.h"
#include "study/diagnose/sample.h"
#include "tasks/task.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const int USUAL_SIDES[] = {8,  12,  14,  16,  20,  24,  28,  32,  40,  48,  56,  64, 80,
                                  96, 112, 128, 160, 192, 224, 256, 288, 320, 384, 448, 512};

/* Other input fits if it leaves less than this share of the drift. */
static const double FITTING_SHARE = 0.85;
static const double DRIFT_OF_NOISE = 0.05; /* in σ */

enum { RGB = 3 };

/* The drift over all norms, and that of the first. */
typedef struct {
    double overall, first;
} Misfit;

typedef struct {
    Job *job;
    DataConfig *tried; /* the job's, during the search */
    const TrackedNorms *norms;
    Dataset probe;
    Size resize, size; /* as given */
    Shape shape;       /* likewise */
    Shape native;      /* of the first image */
    OtherInput best;
    Misfit least;
} Search;

static Size scaled(Size size, double factor) {
    return (Size){(int)lround(size.side * factor), (int)lround(size.height * factor),
                  (int)lround(size.width * factor)};
}

/* The short side of what the net gets when it is scored. */
static int given_side(const Search *search) {
    Shape shape = task_of(search->job->config)->labels_pixels
                      ? shape_resized(search->native, search->resize)
                      : search->shape;
    return min_int(shape.height, shape.width);
}

/* A resize and a crop keep their proportion. A crop alone becomes a resize to its size. */
static OtherInput with_side(const Search *search, int side) {
    double factor = (double)side / given_side(search);
    bool is_whole = task_of(search->job->config)->labels_pixels;
    return (OtherInput){size_is_set(search->resize) ? scaled(search->resize, factor)
                                                    : (Size){.side = side},
                        .size = is_whole ? search->size : scaled(search->size, factor)};
}

static void set_sizes(const Search *search, const OtherInput *input) {
    Job *job = search->job;
    search->tried->resize = input->resize;
    search->tried->size = input->size;
    Shape shape = shape_cropped(shape_resized(search->native, input->resize), input->size);
    job->data.shape = job->model.input = (Shape){shape.height, shape.width, search->shape.channels};
}

/* Swapping the first filters' channels is swapping those of the normalised images. */
static void swap_channels(const Search *search) {
    const Registry *registry = &search->job->model.registry;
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

static Status measure_drift(const Search *search, Misfit *fit, Error *error) {
    Job *job = search->job;
    Weights *weights = &job->model.registry.weights;
    size_t bytes = job->model.registry.buffer_size * sizeof(double);
    double *stored = weights->buffers;
    weights->buffers = memcpy(allocate(bytes, 1), stored, bytes);
    Status status = forward_check_resident(job, evaluation_norm_batch(job->config), error);
    if (status == STATUS_OK)
        status = stats_replace(job, STATS_ADAPT, &search->probe, error);
    *fit = (Misfit){drift_overall(search->norms, stored, weights->buffers),
                    drift_size(drift_of(search->norms->items[0], stored, weights->buffers))};
    free(weights->buffers);
    weights->buffers = stored;
    return status;
}

/* The drift is infinite if the model or the memory cannot take the input. */
static Status try_input(Search *search, OtherInput input, Misfit *fit, Error *error) {
    Attempt attempt;
    TRY(attempt_begin(&attempt, search->job, error));
    set_sizes(search, &input);
    if (input.swaps_channels)
        swap_channels(search);
    Status status = attempt_end(&attempt, measure_drift(search, fit, error), error);
    if (input.swaps_channels)
        swap_channels(search);
    if (status != STATUS_OK)
        fit->overall = INFINITY;
    if (fit->overall < search->least.overall) {
        search->least = *fit;
        search->best = input;
    }
    return status == STATUS_BAD_INPUT ? STATUS_OK : status;
}

/* Smaller images cost little, so all are tried. Larger ones are tried while they fit better. */
static Status try_sides(Search *search, double given_drift, Error *error) {
    enum { PATIENCE = 2 };
    int given = given_side(search), misses = 0;
    double least = given_drift;
    for (int i = 0; i < COUNT_OF(USUAL_SIDES) && misses < PATIENCE; i++) {
        Misfit fit;
        if (USUAL_SIDES[i] == given && size_is_set(search->resize))
            continue;
        TRY(try_input(search, with_side(search, USUAL_SIDES[i]), &fit, error));
        if (USUAL_SIDES[i] > given) {
            misses = fit.overall < least ? 0 : misses + 1;
            least = fmin(least, fit.overall);
        }
    }
    return STATUS_OK;
}

static Status search_inputs(Search *search, const Dataset *sample, Error *error) {
    OtherInput given = {search->resize, .size = search->size};
    Misfit as_given, swapped;
    TRY(try_input(search, given, &as_given, error));
    if (!isfinite(as_given.overall))
        return STATUS_OK;
    TRY(try_sides(search, as_given.overall, error));
    given.swaps_channels = true;
    if (search->shape.channels == RGB)
        TRY(try_input(search, given, &swapped, error));
    if (!(search->least.overall < FITTING_SHARE * as_given.overall))
        return STATUS_OK;
    OtherInput *best = &search->best;
    best->spoils_first_norm = search->least.first > as_given.first + DRIFT_OF_NOISE;
    set_sizes(search, best);
    if (best->swaps_channels)
        swap_channels(search);
    Status status =
        evaluate(&best->scores, search->job, sample, (Evaluation){.standard_error = true}, error);
    if (best->swaps_channels)
        swap_channels(search);
    return status;
}

Status other_input_find(OtherInput *found, Job *job, const TrackedNorms *norms,
                        const Dataset *sample, Error *error) {
    *found = (OtherInput){0};
    if (!model_takes_any_size(&job->model))
        return STATUS_OK;
    const Config *config = job->config;
    Config tried = *config; /* which shares its memory */
    tried.eval.adapt_prior = 0;
    Source *source = sample->source;
    Search search = {job,
                     &tried.data,
                     norms,
                     dataset_probe(sample, job),
                     config->data.resize,
                     config->data.size,
                     job->data.shape,
                     source->facts[sample->members[0]].shape,
                     .least.overall = INFINITY};
    /* The cache holds images that are already resized, so the search goes without it. */
    Image *cached = source->cached;
    Cache *cache = job->data.cache, no_room = {0};

    source->cached = allocate(source->count, sizeof(Image));
    job->data.cache = &no_room;
    job->config = &tried;
    job->data.config = source->config = &tried.data;

    Status status = search_inputs(&search, sample, error);

    job->config = config;
    job->data.config = source->config = &config->data;
    job->data.cache = cache;
    free(source->cached);
    source->cached = cached;

    job->data.shape = job->model.input = search.shape;
    *found = search.best;
    return status;
}
