#include "study/diagnose/sample.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "infer/forward.h"
#include "tasks/task.h"

#include <stdlib.h>

Dataset dataset_sample(const Dataset *set, int most) {
    Dataset sample = {min_int(set->count, most), .source = set->source};
    sample.labels = arena_allocate(sample.count, sizeof(int));
    sample.members = arena_allocate(sample.count, sizeof(int));
    int *order = allocate(set->count, sizeof *order);
    /* A whole set keeps its order, so that its scores are those of `eval`. No run has an epoch −1,
     * so the sample is not what a short run happened to train on. */
    data_order(order, set, sample.count < set->count ? ORDER_SHUFFLE : ORDER_SEQUENTIAL, 0, 0, -1);
    for (int i = 0; i < sample.count; i++) {
        sample.labels[i] = set->labels[order[i]];
        sample.members[i] = set->members[order[i]];
    }
    free(order);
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
    bool *keeps = arena_allocate(sample->count, sizeof *keeps);
    int kept = 0;
    for (int i = 0; i < sample->count; i++) {
        keeps[i] = is_measurable(sample, job, i);
        kept += keeps[i];
    }
    if (kept && kept < sample->count) {
        notice("the diagnosis leaves out %d of the images, too small to have statistics of their "
               "own",
               sample->count - kept);
        for (int i = 0, next = 0; i < sample->count; i++)
            if (keeps[i])
                sample->members[next++] = sample->members[i]; /* with masks, all labels are 0 */
        sample->count = kept;
    }
}
