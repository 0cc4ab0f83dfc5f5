#include "study/explain/explain.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "core/layers/layers.h"
#include "run/train.h"

#include <math.h>

static void add_traffic(Traffic *total, Traffic part, double times) {
    total->calls += times * part.calls;
    total->bytes += times * part.bytes;
}

static Traffic sum_of(size_t count, size_t size) {
    return (Traffic){ceil((double)count / MAX_MESSAGE), .bytes = (double)(count * size)};
}

/* The traffic of a chunk whose norm batch spans ranks. Each norm that does sends two sums for each
 * channel and a count in forward, and again in backward if its input needs a gradient. */
static Traffic shared_chunk_traffic(const Net *net, bool splits_device) {
    Traffic traffic = {0};
    for (int i = 1; i < net->count; i++) {
        const Layer *layer = net->layers[i];
        if (layer->pools_examples && (splits_device || as_norm(layer)->kind->spans_devices))
            add_traffic(&traffic, sum_of(2 * (size_t)layer->shape.channels + 1, sizeof(double)),
                        1 + input_of(layer)->runs_backward);
    }
    return traffic;
}

static StepTraffic step_traffic(const Trainer *trainer, const Layout *layout, int rank, int ranks) {
    const Net *net = &trainer->net;
    const Config *config = trainer->job->config;
    StepTraffic step = {.rank = rank};
    if (ranks == 1)
        return step;
    size_t gradients = net->registry->trainable_size;
    step.gradients = (Traffic){ceil((double)gradients / (double)bucket_size(gradients)),
                               .bytes = (double)(gradients * sizeof(real))};
    step.buffers =
        sum_of(net->registry->buffer_size + sizeof(StepSums) / sizeof(double), sizeof(double));
    if (config->loss.dice > 0 && config->loss.average_over == AVERAGE_OVER_STEP)
        add_traffic(&step.buffers, sum_of(1, sizeof(double)), 1); /* see train/averaging.c */
    bool splits_device = layout->shared[DEVICE_GROUP] != UNSHARED;
    if (splits_device && config->loss.average_over == AVERAGE_OVER_DEVICE)
        add_traffic(&step.buffers, sum_of(config->batch.accumulate, sizeof(double)), 1);
    int shared_chunks = 0;
    for (int i = 0; i < layout->chunk_count; i++)
        shared_chunks += layout->chunks[i].parity != UNSHARED;
    add_traffic(&step.norm_statistics, shared_chunk_traffic(net, splits_device), shared_chunks);
    step.total = step.gradients;
    add_traffic(&step.total, step.buffers, 1);
    add_traffic(&step.total, step.norm_statistics, 1);
    return step;
}

/* Ranks differ where they do not divide the devices, or the sync groups, evenly. */
static Status compare_ranks(Explanation *explanation, Error *error) {
    Trainer *trainer = &explanation->trainer;
    const Config *config = trainer->job->config;
    int resident = job_max_resident(trainer->job, &trainer->net),
        ranks = explanation->placement.ranks;
    explanation->first = step_traffic(trainer, &trainer->layout, 0, ranks);
    explanation->busiest = explanation->first;
    for (int rank = 1; rank < ranks; rank++) {
        Layout layout = layout_create(&config->batch, &config->norm, rank, ranks, resident);
        StepTraffic traffic = step_traffic(trainer, &layout, rank, ranks);
        if (traffic.total.calls > explanation->busiest.total.calls)
            explanation->busiest = traffic;
        if (layout.capacity > trainer->layout.capacity) {
            layout_free(&trainer->layout);
            trainer->layout = layout;
        } else {
            layout_free(&layout);
        }
    }
    return net_plan(&trainer->net, trainer->layout.capacity, error);
}

/* The relative standard error of a variance that is estimated from this many independent Gaussian
 * values. */
static double variance_noise(double values) {
    return sqrt(2 / (values - 1));
}

static void list_sets(Explanation *explanation) {
    const Net *net = &explanation->trainer.net;
    const Config *config = explanation->trainer.job->config;
    explanation->sets = arena_allocate(net->count, sizeof(NormSet));
    for (int i = 1; i < net->count; i++) {
        const Layer *layer = net->layers[i];
        const NormLayer *norm = as_norm(layer);
        if (!norm)
            continue;
        NormSet set = {.layer = layer};
        if (!norm->uses_stored) {
            double examples = norm->kind->pools_examples ? config->batch.per_device : 1;
            if (norm->kind->spans_devices)
                examples = norm_batch(&config->batch, &config->norm);
            set.values = examples * norm->set_channels * layer->shape.height * layer->shape.width;
            set.least_noise = variance_noise(set.values);
            set.most_noise = variance_noise(examples);
        }
        explanation->sets[explanation->set_count++] = set;
    }
}

/* A step lasts as long as its busiest rank. Threads leave a little of it serial, and an example has
 * work for only a few, so ranks come first. Of two equal placements the smaller wins. */
Placement placement_recommend(const BatchConfig *batch, int hosts, int cores, int threads) {
    enum { THREADS_AN_EXAMPLE = 4 };
    const double serial = 0.02;
    Placement best = {1, 1, threads};
    double least = INFINITY;
    for (int used = 1; used <= hosts; used++)
        for (int each = 1; each * max_int(threads, 1) <= cores && used * each <= MAX_RANKS;
             each++) {
            int examples = busiest_share(batch, used * each);
            int useful = threads
                             ? threads
                             : min_int(cores / each, THREADS_AN_EXAMPLE * min_int(examples, cores));
            double time = examples * (serial + (1 - serial) / useful);
            if (time < least) {
                least = time;
                best = (Placement){used, used * each, useful};
            }
        }
    return best;
}

Status explain(Explanation *explanation, Job *job, Config *config, Placement placement,
               Error *error) {
    *explanation = (Explanation){.placement = placement};
    int ranks = placement.ranks;
    if (!config->batch.devices)
        config->batch.devices = ranks;
    Error refusal;
    if (config_check_new_run(job->config, &refusal) != STATUS_OK)
        warning("train would refuse this: %s", refusal.message);
    TRY(job_open_for_training(job, config, NULL, NULL, true, error));
    TRY(trainer_plan(&explanation->trainer, job, 0, ranks, error));
    TRY(compare_ranks(explanation, error));
    list_sets(explanation);
    explanation->warnings = training_warnings(&explanation->trainer);
    return explain_memory(&explanation->memory, &explanation->trainer, placement, error);
}

void explanation_free(Explanation *explanation) {
    trainer_free(&explanation->trainer);
    strings_free(&explanation->warnings);
}
