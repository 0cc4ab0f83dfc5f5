#include "infer/evaluate.h"

#include "base/temporary.h"

#include <string.h>

Status stats_check(const NormConfig *norm, EvalStats stats, Error *error) {
    const NormKind *kind = norm_kind(norm_leading(norm));
    if (stats == STATS_RUNNING || kind->pools_examples ||
        (kind->has_buffers && stats == STATS_RESET))
        return STATUS_OK;
    return BAD_INPUT(error, "norm.type=%s has no `%s` statistics: %s",
                     choice_name(norm_type_names, norm->type).text,
                     choice_name(eval_stats_names, stats).text,
                     kind->has_buffers
                         ? "it keeps its stored ones fixed; add norm.type=batch to measure new ones"
                         : "it stores none and treats each example alone, in training as in "
                           "evaluation, so there is nothing to measure or repair");
}

Status tracked_norms_find(TrackedNorms *norms, Job *job, Error *error) {
    *norms = (TrackedNorms){0};
    TRY(job_build_net(job, &norms->net, NET_MEASURE, 0, error));
    norms->items = arena_allocate(norms->net.count, sizeof(const NormLayer *));
    for (int i = 0; i < norms->net.count; i++) {
        const NormLayer *norm = as_norm(norms->net.layers[i]);
        if (norm && norm->running_mean && !norm->uses_stored)
            norms->items[norms->count++] = norm;
    }
    return STATUS_OK;
}

void tracked_norms_free(TrackedNorms *norms) {
    net_free(&norms->net);
}

/* The chunk's batch_statistics hold E[x] and E[x²] of each channel, laid out like the buffers. */
static void store_measured(double *buffers, const Tensor *mean, const Tensor *variance,
                           const Chunk *chunk) {
    for (size_t c = 0; c < mean->size; c++) {
        size_t m = mean->offset + c, v = variance->offset + c;
        Moments measured = moments_of(chunk->batch_statistics[m], chunk->batch_statistics[v]);
        Moments blended = blend((Moments){buffers[m], buffers[v]}, measured, chunk->stored_share);
        buffers[m] = (real)blended.mean;
        buffers[v] = (real)blended.variance;
    }
}

Status stats_replace(Job *job, EvalStats stats, const Dataset *test, Error *error) {
    const Config *config = job->config;
    Registry *registry = &job->model.registry;
    for (int t = 0; stats == STATS_RESET && t < registry->count; t++)
        if (registry->tensors[t]->role != ROLE_PARAMETER)
            tensor_initialize(registry->tensors[t], registry->weights, 0);
    if (stats != STATS_PRECISE && stats != STATS_ADAPT)
        return STATUS_OK;
    Forward forward = {test, .how.stats = stats};
    double prior = config->eval.adapt_prior;
    if (stats == STATS_ADAPT)
        forward.chunk.stored_share = prior / (prior + test->count);
    else /* as at the end of training, with Renorm's final limits */
        forward = (Forward){&job->data.train,
                            {stats, config->eval.precise_examples, .order = config->data.order},
                            .chunk.progress = 1};
    TEMPORARY double *sums = allocate(registry->buffer_size, sizeof *sums);
    forward.chunk.batch_statistics = sums;
    TRY(forward_run(job, &forward, error));
    TRY(peers_sum(&job->world->peers, sums, registry->buffer_size, error));
    for (int t = 0; t < registry->count; t++) /* a running_var follows its running_mean */
        if (registry->tensors[t]->role == ROLE_MEAN && is_tracked(registry->tensors[t]))
            store_measured(registry->weights.buffers, registry->tensors[t],
                           registry->tensors[t + 1], &forward.chunk);
    return STATUS_OK;
}

Status evaluate(Scores *scores, Job *job, const Dataset *set, Evaluation how, Error *error) {
    const Registry *registry = &job->model.registry;
    TEMPORARY double *buffers = allocate(registry->buffer_size, sizeof *buffers);
    memcpy(buffers, registry->weights.buffers, registry->buffer_size * sizeof *buffers);
    Job copy = job_with_weights(*job, (Weights){registry->weights.parameters, buffers});
    *scores = scores_create(job->config, set, job->model.classes, how.confusion);
    scores->stats = how.stats;
    scores->has_standard_error = how.standard_error && !scores->task->has_one_class;
    Status status = stats_replace(&copy, how.stats, set, error);
    if (how.stats != STATS_BATCH) { /* the buffers now hold them */
        how.stats = STATS_RUNNING;
        how.order = how.limit ? how.order : ORDER_SEQUENTIAL;
    }
    if (status == STATUS_OK)
        status = forward_run(&copy, &(Forward){set, how, .scores = scores}, error);
    return scores_finish(scores, status, &job->world->peers, error);
}

Status attempt_begin(Attempt *attempt, Job *job, Error *error) {
    TRY(peers_wait(&job->world->peers, error));
    *attempt = (Attempt){job, job->world, *job->world};
    job->world = &attempt->inner;
    return STATUS_OK;
}

Status attempt_end(Attempt *attempt, Status status, Error *error) {
    attempt->job->world = attempt->outer;
    return peers_finish(&attempt->inner.peers, status, error);
}
