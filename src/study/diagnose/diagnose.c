/* The measurements behind a diagnosis. */
#include "study/diagnose/diagnose.h"

#include "core/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Up to `most` examples of a set, drawn at random. Free its labels and members. */
static Dataset sample_of(const Dataset *set, int most) {
    Dataset sample = {min_int(set->count, most), .source = set->source};
    sample.labels = allocate(sample.count, sizeof(int));
    sample.members = allocate(sample.count, sizeof(int));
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

static Drift drift_of(const Tensor *means, const Tensor *variances, const double *stored,
                      const double *measured, double eps) {
    double shifts = 0, logs = 0, channels = (double)means->size;
    for (size_t c = 0; c < means->size; c++) {
        size_t mean = means->offset + c, variance = variances->offset + c;
        shifts += pow(stored[mean] - measured[mean], 2) / (measured[variance] + eps);
        logs += pow(log((stored[variance] + eps) / (measured[variance] + eps)), 2);
    }
    return (Drift){sqrt(shifts / channels), exp(sqrt(logs / channels))};
}

/* A layer's variance is declared right after its mean. */
static void compare_layers(Diagnosis *diagnosis, ScoredSet set, const Job *job,
                           const double *stored) {
    const Registry *registry = &job->model.registry;
    diagnosis->layer_count = 0;
    for (int t = 1; t < registry->count; t++) {
        const Tensor *means = registry->tensors[t - 1], *variances = registry->tensors[t];
        if (variances->role != ROLE_VARIANCE || variances->frozen)
            continue;
        LayerDrift *layer = &diagnosis->layers[diagnosis->layer_count++];
        if (!layer->name)
            layer->name =
                format_text("%.*s", (int)(strrchr(means->name, '.') - means->name), means->name);
        layer->drift[set] =
            drift_of(means, variances, stored, registry->weights.buffers, job->config->norm.eps);
    }
}

/* A net that leans on the class mates in its batch shows it only in training's own batches. */
static Status score_batches(Scores *scores, Job *job, ScoredSet set, const Dataset *sample,
                            Error *error) {
    Order order = job->config->data.order;
    if (set == ON_TRAIN && (order == ORDER_SEQUENTIAL || order == ORDER_BY_CLASS))
        return evaluate(scores, job, &job->data.train,
                        (Evaluation){STATS_BATCH, sample->count, .order = order}, error);
    return evaluate(scores, job, sample, (Evaluation){.stats = STATS_BATCH}, error);
}

/* Leaves the last statistics that it used in the job's buffers. */
static Status score_kind(Diagnosis *diagnosis, Job *job, EvalStats stats, const Dataset *samples,
                         const double *stored, Error *error) {
    const Registry *registry = &job->model.registry;
    for (ScoredSet set = ON_TRAIN; (int)set < diagnosis->sets; set++) {
        Scores *scores = &diagnosis->scores[set][stats];
        if (set == ON_TRAIN || stats == STATS_ADAPT) { /* the other kinds serve both sets */
            memcpy(registry->weights.buffers, stored, registry->buffer_size * sizeof(double));
            TRY(stats_replace(job, stats, &samples[set], error));
        }
        if (stats == (set == ON_TRAIN ? STATS_PRECISE : STATS_ADAPT))
            compare_layers(diagnosis, set, job, stored);
        TRY(stats == STATS_BATCH ? score_batches(scores, job, set, &samples[set], error)
                                 : evaluate(scores, job, &samples[set], (Evaluation){0}, error));
        scores->stats = stats;
    }
    return STATUS_OK;
}

Status diagnose(Diagnosis *diagnosis, Job *job, int examples, Error *error) {
    const Registry *registry = &job->model.registry;
    *diagnosis = (Diagnosis){job->data.val.count ? SET_COUNT : 1,
                             .layers = allocate(registry->count, sizeof(LayerDrift))};
    Dataset samples[SET_COUNT] = {sample_of(&job->data.train, examples),
                                  sample_of(&job->data.val, examples)};
    size_t bytes = registry->buffer_size * sizeof(double);
    double *stored = memcpy(allocate(bytes, 1), registry->weights.buffers, bytes);
    Status status = STATUS_OK;
    for (int stats = 0; stats < EVAL_STATS_COUNT && status == STATUS_OK; stats++)
        if (stats_check(&job->config->norm, stats, &(Error){0}) == STATUS_OK)
            status = score_kind(diagnosis, job, stats, samples, stored, error);
    memcpy(registry->weights.buffers, stored, bytes);
    free(stored);
    for (int set = 0; set < SET_COUNT; set++) {
        free(samples[set].labels);
        free(samples[set].members);
    }
    if (status == STATUS_OK)
        diagnosis_judge(diagnosis);
    return status;
}

void diagnosis_free(Diagnosis *diagnosis) {
    for (int set = 0; set < SET_COUNT; set++)
        for (int stats = 0; stats < EVAL_STATS_COUNT; stats++)
            scores_free(&diagnosis->scores[set][stats]);
    for (int i = 0; i < diagnosis->layer_count; i++)
        free(diagnosis->layers[i].name);
    free(diagnosis->layers);
}
