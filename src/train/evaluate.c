#include "train/evaluate.h"

#include "core/memory.h"

#include <stdlib.h>
#include <string.h>

/* A forward pass over some of a set. */
typedef struct {
    const Dataset *set;
    int limit; /* 0: all */
    NetMode mode;
    Order order;
    bool augment;
    Chunk chunk;    /* its batch_statistics, stored_share and progress */
    Scores *scores; /* or NULL */
    int examples;   /* filled in: how many went through, on all ranks */
} Walk;

static int norm_batch_size_of(const Job *job, const Walk *walk) {
    const Config *config = job->config;
    if (walk->mode == NET_INFER)
        return 1;
    int size = config->eval.norm_batch ? config->eval.norm_batch
                                       : norm_batch(&config->batch, &config->norm);
    return min_int(size, walk->set->count);
}

/* Whole groups up to the limit, spread evenly, since a set in file order is often sorted. */
static int *choose_positions(Walk *walk, int norm_batch_size) {
    int count = walk->set->count, groups = count / norm_batch_size;
    int chosen = walk->limit && walk->limit < count ? max_int(1, walk->limit / norm_batch_size) : 0;
    walk->examples = chosen ? chosen * norm_batch_size : count;
    int *positions = allocate(walk->examples, sizeof *positions);
    for (int i = 0; i < walk->examples; i++)
        positions[i] = chosen ? share_start(groups, i / norm_batch_size, chosen) * norm_batch_size +
                                    i % norm_batch_size
                              : i;
    return positions;
}

/* The chunks are the same for any number of ranks, which take them in turn. */
static Status run_chunks(Job *job, Walk *walk, Net *net, const int *positions, int norm_batch_size,
                         Error *error) {
    const Config *config = job->config;
    const Peers *peers = &job->world->peers;
    int *order = allocate(walk->set->count, sizeof *order);
    data_order(order, walk->set, walk->order, config->data.class_run, config->train.seed, 0);
    Draw draw = {order, walk->augment, .seed = config->train.seed};
    Target *targets = allocate(net->capacity, sizeof *targets);
    double *running_weights = allocate(net->capacity, sizeof *running_weights);
    Chunk chunk = walk->chunk;
    chunk.running_weights = running_weights;
    Status status = STATUS_OK;
    for (int first = 0, turn = 0; first < walk->examples; first += chunk.examples, turn++) {
        chunk.norm_batch_size =
            min_int(norm_batch_size, walk->examples - first); /* the last may be short */
        chunk.examples = min_int(net->capacity, walk->examples - first);
        chunk.examples -= chunk.examples % chunk.norm_batch_size;
        if (turn % peers->count != peers->rank)
            continue;
        status = data_load(&job->data, walk->set, &draw, positions + first, chunk.examples,
                           net_images(net)->output, targets, error);
        if (status != STATUS_OK)
            break;
        for (int group = 0; group < chunk.examples / chunk.norm_batch_size; group++)
            running_weights[group] = (double)chunk.norm_batch_size / walk->examples;
        net_forward(net, &chunk);
        for (size_t n = 0; walk->scores && n < (size_t)chunk.examples; n++)
            scores_add(walk->scores, net_logits(net)->output + n * job->model.classes,
                       targets[n].label);
    }
    free(order);
    free(targets);
    free(running_weights);
    return status == STATUS_OK ? STATUS_OK : STATUS_FAILED;
}

/* A net for the walk's largest chunk, only planned unless `allocates`. Free it in any case. */
static Status net_for(Net *net, Job *job, const Walk *walk, bool allocates, Error *error) {
    int norm_batch_size = norm_batch_size_of(job, walk);
    Status status = job_build_net(job, net, walk->mode, norm_batch_size, error);
    if (status == STATUS_OK) {
        int groups = min_int(job_max_resident(job, net), walk->examples) / norm_batch_size;
        net_plan(net, max_int(1, groups) * norm_batch_size);
        if (allocates)
            status = net_allocate(net, net->capacity, error);
    }
    if (status != STATUS_OK && walk->mode == NET_MEASURE)
        error_prefix(error, "evaluation measures batches of %d, which eval.norm_batch changes",
                     norm_batch_size);
    return status;
}

static Status take_walk(Job *job, Walk *walk, Error *error) {
    int norm_batch_size = norm_batch_size_of(job, walk),
        *positions = choose_positions(walk, norm_batch_size);
    Net net;
    Status status = net_for(&net, job, walk, true, error);
    if (status == STATUS_OK)
        status = run_chunks(job, walk, &net, positions, norm_batch_size, error);
    net_free(&net);
    free(positions);
    return status;
}

Status stats_check(const NormConfig *norm, EvalStats stats, Error *error) {
    const NormKind *kind = norm_kind(norm->type);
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

int stats_available(EvalStats kinds[EVAL_STATS_COUNT], const Config *config) {
    int count = 0;
    Error unused;
    kinds[0] = STATS_RUNNING;
    for (int i = 0; i < config->eval.stats.count; i++)
        if (stats_check(&config->norm, config->eval.stats.kinds[i], &unused) == STATUS_OK)
            kinds[count++] = config->eval.stats.kinds[i];
    return max_int(count, 1);
}

Status evaluation_plan(size_t *bytes, Job *job, Error *error) {
    EvalStats kinds[EVAL_STATS_COUNT];
    int count = job->data.val.count ? stats_available(kinds, job->config) : 0;
    Status status = STATUS_OK;
    *bytes = 0;
    for (int i = 0; i < count && status == STATUS_OK; i++) {
        bool measures = kinds[i] != STATS_RUNNING && kinds[i] != STATS_RESET;
        const Dataset *set = kinds[i] == STATS_PRECISE ? &job->data.train : &job->data.val;
        Walk walk = {set, .mode = measures ? NET_MEASURE : NET_INFER, .examples = set->count};
        Net net;
        status = net_for(&net, job, &walk, false, error);
        if (*bytes < net.bytes)
            *bytes = net.bytes;
        net_free(&net);
    }
    return status;
}

/* batch_statistics: E[x] and E[x²] of each channel. A layer's variance is declared right after its
 * mean. */
static void store_measured(Registry *registry, const double *batch_statistics,
                           double stored_share) {
    for (int t = 1; t < registry->count; t++) {
        const Tensor *means = registry->tensors[t - 1], *variances = registry->tensors[t];
        for (size_t c = 0; variances->role == ROLE_VARIANCE && !means->frozen && c < means->size;
             c++) {
            double *mean = registry->weights.buffers + means->offset + c;
            double *variance = registry->weights.buffers + variances->offset + c;
            Moments measured = moments_of(batch_statistics[means->offset + c],
                                          batch_statistics[variances->offset + c]);
            Moments blended = blend((Moments){*mean, *variance}, measured, stored_share);
            *mean = (real)blended.mean;
            *variance = (real)blended.variance;
        }
    }
}

Status stats_replace(Job *job, EvalStats stats, const Dataset *test, Error *error) {
    const Config *config = job->config;
    Registry *registry = &job->model.registry;
    for (int t = 0; stats == STATS_RESET && t < registry->count; t++)
        if (registry->tensors[t]->role != ROLE_PARAMETER)
            tensor_initialize(registry->tensors[t], registry->weights, 0);
    Walk walk;
    if (stats == STATS_PRECISE) { /* as training ended, Renorm's limits included */
        walk = (Walk){&job->data.train, config->eval.precise_examples,
                      NET_MEASURE,      config->data.order,
                      .augment = true,  .chunk.progress = 1};
    } else if (stats == STATS_ADAPT) {
        walk = (Walk){test, .mode = NET_MEASURE, .order = ORDER_SHUFFLE};
        walk.chunk.stored_share =
            config->eval.adapt_prior / (config->eval.adapt_prior + test->count);
    } else {
        return STATUS_OK;
    }
    walk.chunk.batch_statistics = allocate(registry->buffer_size, sizeof(double));
    Status status = take_walk(job, &walk, error);
    if (status == STATUS_OK)
        status = peers_sum(&job->world->peers, walk.chunk.batch_statistics, registry->buffer_size,
                           error);
    if (status == STATUS_OK)
        store_measured(registry, walk.chunk.batch_statistics, walk.chunk.stored_share);
    free(walk.chunk.batch_statistics);
    return status;
}

Status evaluate_weights(Scores *scores, Job *job, Weights weights, const Dataset *set,
                        Evaluation how, Error *error) {
    Registry *registry = &job->model.registry;
    Weights own = registry->weights;
    registry->weights =
        (Weights){weights.parameters, allocate(registry->buffer_size, sizeof(double))};
    memcpy(registry->weights.buffers, weights.buffers, registry->buffer_size * sizeof(double));
    *scores = scores_create(how.stats, job->model.classes, how.confusion);
    bool own_batches = how.stats == STATS_BATCH;
    Walk walk = {set, how.limit, own_batches ? NET_MEASURE : NET_INFER,
                 own_batches || how.limit ? how.order : ORDER_SEQUENTIAL, .scores = scores};
    Status status = stats_replace(job, how.stats, set, error);
    if (status == STATUS_OK)
        status = take_walk(job, &walk, error);
    if (status == STATUS_OK)
        status = scores_finish(scores, &job->world->peers, error);
    free(registry->weights.buffers);
    registry->weights = own;
    return status;
}

Status evaluate(Scores *scores, Job *job, const Dataset *set, Evaluation how, Error *error) {
    return evaluate_weights(scores, job, job->model.registry.weights, set, how, error);
}
