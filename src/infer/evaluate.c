#include "infer/evaluate.h"

#include "base/arena.h"
#include "base/memory.h"

#include <stdlib.h>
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

Status evaluation_plan(size_t *bytes, Job *job, int ranks, Error *error) {
    EvalStats kinds[EVAL_STATS_COUNT + 1];
    StatsAge first = stats_age(job, 1);
    int count = job->data.val.count ? stats_scored(kinds, job->config, first) : 0;
    if (count && !job->config->eval.stats.count)
        kinds[count++] = STATS_RUNNING; /* which `auto` comes to later */
    if (!count && stats_shipped(job->config, first) == STATS_PRECISE)
        kinds[count++] = STATS_PRECISE;
    *bytes = 0;
    for (int i = 0; i < count; i++) {

        const Dataset *set = kinds[i] == STATS_PRECISE ? &job->data.train : &job->data.val;
        TRY(forward_plan(bytes, job, &(Forward){set, .how.stats = kinds[i]}, ranks, error));
    }
    return STATUS_OK;
}

Status tracked_norms_find(TrackedNorms *norms, Job *job, Error *error) {
    *norms = (TrackedNorms){0};
    TRY(job_build_net(job, &norms->net, NET_MEASURE, 0, error));
    norms->items = allocate(norms->net.count, sizeof(const NormLayer *));
    for (int i = 0; i < norms->net.count; i++) {
        const NormLayer *norm = as_norm(norms->net.layers[i]);
        if (norm && norm->running_mean && !norm->uses_stored)
            norms->items[norms->count++] = norm;
    }
    return STATUS_OK;
}

void tracked_norms_free(TrackedNorms *norms) {
    net_free(&norms->net);
    free(norms->items);
}

/* The chunk's batch_statistics hold E[x] and E[x²] of each channel, laid out like the buffers. */
static void store_measured(const NormLayer *norm, const Chunk *chunk) {
    double *means = buffer_of(&norm->layer, norm->running_mean);
    double *variances = buffer_of(&norm->layer, norm->running_var);
    for (int c = 0; c < norm->layer.shape.channels; c++) {
        Moments measured = moments_of(chunk->batch_statistics[norm->running_mean->offset + c],
                                      chunk->batch_statistics[norm->running_var->offset + c]);
        Moments blended = blend((Moments){means[c], variances[c]}, measured, chunk->stored_share);
        means[c] = (real)blended.mean;
        variances[c] = (real)blended.variance;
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
    SCOPED(numbers_free) Numbers sums = {.values = allocate(registry->buffer_size, sizeof(double))};
    forward.chunk.batch_statistics = sums.values;
    TRY(forward_run(job, &forward, error));
    TRY(peers_sum(&job->world->peers, sums.values, registry->buffer_size, error));
    SCOPED(tracked_norms_free) TrackedNorms norms = {0};
    TRY(tracked_norms_find(&norms, job, error));
    for (int i = 0; i < norms.count; i++)
        store_measured(norms.items[i], &forward.chunk);
    return STATUS_OK;
}

Status stats_measure(Job *job, Weights weights, Error *error) {
    Weights own = job->model.registry.weights;
    job->model.registry.weights = weights;
    Status status = stats_replace(job, STATS_PRECISE, NULL, error);
    job->model.registry.weights = own;
    return status;
}

Status evaluate_weights(Scores *scores, Job *job, Weights weights, const Dataset *set,
                        Evaluation how, Error *error) {
    Registry *registry = &job->model.registry;
    Weights own = registry->weights;
    registry->weights =
        (Weights){weights.parameters, allocate(registry->buffer_size, sizeof(double))};
    memcpy(registry->weights.buffers, weights.buffers, registry->buffer_size * sizeof(double));
    *scores = scores_create(job->config, set, job->model.classes, how.confusion);
    scores->stats = how.stats;
    scores->has_standard_error = how.standard_error && !scores->task->has_one_class;
    Status status = stats_replace(job, how.stats, set, error);
    if (how.stats != STATS_BATCH) { /* the buffers now hold them */
        how.stats = STATS_RUNNING;
        how.order = how.limit ? how.order : ORDER_SEQUENTIAL;
    }
    if (status == STATUS_OK)
        status = forward_run(job, &(Forward){set, how, .scores = scores}, error);
    free(registry->weights.buffers);
    registry->weights = own;
    return scores_finish(scores, status, &job->world->peers, error);
}

Status evaluate(Scores *scores, Job *job, const Dataset *set, Evaluation how, Error *error) {
    return evaluate_weights(scores, job, job->model.registry.weights, set, how, error);
}

Status attempt_begin(Attempt *attempt, Job *job, Error *error) {
    *attempt = (Attempt){job, .outer = job->world};
    TRY(world_split(&attempt->inner, job->world, 0, error));
    job->world = &attempt->inner;
    return STATUS_OK;
}

Status attempt_end(Attempt *attempt, Status status, Error *error) {
    status = peers_finish(&attempt->inner.peers, status, error);
    attempt->job->world = attempt->outer;
    if (attempt->job->data_world != &attempt->inner)
        world_free(&attempt->inner);
    return status;
}
