/* The examples that a diagnosis scores, and how it scores them. */
#include "base/arena.h"
#include "base/log.h"
#include "study/diagnose/diagnose.h"

#include <string.h>

Dataset dataset_sample(const Dataset *set, int most) {
    Dataset sample = {min_int(set->count, most), .source = set->source};
    int *order = sample.members = arena_allocate(set->count, sizeof *order);
    sample.labels = arena_allocate(sample.count, sizeof(int));
    /* A whole set keeps its order, so that its scores are those of `eval`. No run has an epoch −1,
     * so the sample is not what a short run happened to train on. */
    data_order(order, set, sample.count < set->count ? ORDER_SHUFFLE : ORDER_SEQUENTIAL, 0, 0, -1);
    for (int i = 0; i < sample.count; i++) {
        sample.labels[i] = set->labels[order[i]];
        sample.members[i] = set->members[order[i]];
    }
    return sample;
}

Dataset dataset_probe(const Dataset *set, const Job *job) {
    enum { EXAMPLES = 256, WHOLE_IMAGES = 16 };
    return dataset_sample(set, task_of(job->config)->labels_pixels ? WHOLE_IMAGES : EXAMPLES);
}

static bool is_measurable(const Dataset *sample, Job *job, int example) {
    const Draw whole = {0};
    Shape shape = data_shape_at(&job->data, sample, &whole, example);
    for (int i = 0; i < sample->count && evaluation_norm_batch(job->config) > 1; i++)
        if (i != example && shapes_equal(shape, data_shape_at(&job->data, sample, &whole, i)))
            return true;
    SCOPED(net_free) Net net = {0};
    return job_build_net_for(job, &net, shape, NET_MEASURE, 1, &(Error){0}) == STATUS_OK;
}

void sample_keep_measurable(Dataset *sample, Job *job) {
    if (!task_of(job->config)->labels_pixels)
        return;
    Dataset kept = *sample; /* with masks, all labels are 0 */
    kept.members = arena_allocate(sample->count, sizeof(int));
    kept.count = 0;
    for (int i = 0; i < sample->count; i++)
        if (is_measurable(sample, job, i))
            kept.members[kept.count++] = sample->members[i];
    if (!kept.count || kept.count == sample->count)
        return;
    notice("the diagnosis leaves out %d of the images, too small to have statistics of their own",
           sample->count - kept.count);
    *sample = kept;
}

Job job_variant(const Job *job, const Config *config) {
    Job variant = *job;
    variant.config = config;
    variant.model.norm = &config->norm;
    double **buffers = &variant.model.registry.weights.buffers;
    size_t bytes = job->model.registry.buffer_size * sizeof(double);
    *buffers = memcpy(arena_allocate(bytes, 1), *buffers, bytes);
    return variant;
}

Status sample_score(Scores *scores, Job *job, const Dataset *sample, Evaluation how, Error *error) {
    how.standard_error = true;
    Status status = evaluate(scores, job, sample, how, error);
    arena_keep(scores->per_class);
    return status;
}

Status sample_try(Scores *scores, Job *job, const Dataset *sample, Evaluation how, Error *error) {
    Attempt attempt;
    TRY(attempt_begin(&attempt, job, error));
    Status status = how.norm_batch ? forward_check_resident(job, how.norm_batch, error) : STATUS_OK;
    if (status == STATUS_OK)
        status = how.stats == STATS_ADAPT ? stats_replace(job, STATS_ADAPT, sample, error)
                                          : sample_score(scores, job, sample, how, error);
    status = attempt_end(&attempt, status, error);
    if (status != STATUS_OK || how.stats == STATS_ADAPT)
        *scores = (Scores){.count = status == STATUS_OK ? sample->count : 0};
    return status == STATUS_BAD_INPUT ? STATUS_OK : status;
}
