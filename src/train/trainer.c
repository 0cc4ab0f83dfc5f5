#include "train/trainer.h"

#include "core/machine.h"
#include "core/memory.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static Status count_steps(Trainer *trainer, Error *error) {
    const Config *config = trainer->job->config;
    const BatchConfig *batch = &config->batch;
    int examples = trainer->job->data.train.count;
    if (step_batch(batch) > examples)
        return BAD_INPUT(error,
                         "%s has %d training examples, fewer than the step batch of %d (%d a "
                         "device × %d devices × %d accumulated); lower one of the batch keys",
                         config->data.train, examples, step_batch(batch), batch->per_device,
                         batch->devices, batch->accumulate);
    trainer->steps_per_epoch = examples / step_batch(batch);
    double steps = (double)config->train.epochs * trainer->steps_per_epoch;
    if (steps >= INT_MAX)
        return BAD_INPUT(error, "train.epochs comes to %.3g steps, over the limit of %d; lower it",
                         steps, INT_MAX);
    trainer->steps = config->train.epochs ? (int)steps : config->train.steps;
    return STATUS_OK;
}

Status trainer_plan(Trainer *trainer, Job *job, int rank, int ranks, Error *error) {
    *trainer = (Trainer){.job = job, .order_epoch = -1};
    const Config *config = job->config;
    if (ranks > config->batch.devices)
        return BAD_INPUT(error,
                         "there are %d ranks, but batch.devices is %d; a rank needs a device, so "
                         "start at most %d or raise batch.devices",
                         ranks, config->batch.devices, config->batch.devices);
    if (!job->model.registry.trainable_size)
        return BAD_INPUT(error, "model.freeze leaves nothing to train; take a prefix out of it");
    TRY(count_steps(trainer, error));
    TRY(job_build_net(job, &trainer->net, NET_TRAIN, norm_batch(&config->batch, &config->norm),
                      error));
    trainer->layout = layout_create(&config->batch, &config->norm, rank, ranks,
                                    job_max_resident(job, &trainer->net));
    return net_plan(&trainer->net, trainer->layout.capacity, error);
}

/* `balanced` is scikit-learn's: examples / (classes × the class's examples). */
static double *class_weights(const Job *job) {
    const Numbers *list = &job->config->loss.class_weights.list;
    const Dataset *set = &job->data.train;
    int classes = job->model.classes;
    if (!list->count && !job->config->loss.class_weights.balanced)
        return NULL;
    double *weights = allocate(classes, sizeof *weights);
    if (list->count)
        return memcpy(weights, list->values, classes * sizeof *weights);
    for (int i = 0; i < set->count; i++)
        weights[set->labels[i]]++;
    for (int c = 0; c < classes; c++)
        weights[c] = weights[c] ? set->count / (classes * weights[c]) : 0;
    return weights;
}

static size_t batch_statistics_size(const Trainer *trainer) {
    return trainer->job->model.registry.buffer_size + sizeof(StepSums) / sizeof(double);
}

Status trainer_create(Trainer *trainer, Job *job, Error *error) {
    World *world = job->world;
    TRY(trainer_plan(trainer, job, world->peers.rank, world->peers.count, error));
    int capacity = trainer->layout.capacity;
    TRY(net_allocate(&trainer->net, capacity, error));
    for (int side = 0; side < SIDES; side++)
        TRY(world_split(&trainer->shared[side], world, trainer->layout.shared_groups[side], error));
    optimizer_create(&trainer->optimizer, &job->config->optim, &job->model.registry);
    trainer->class_weights = class_weights(job);
    trainer->loss =
        (Loss){job->model.classes, job->config->loss.label_smoothing, trainer->class_weights};
    trainer->order = allocate(job->data.train.count, sizeof(int));
    trainer->positions = allocate(capacity, sizeof(int));
    trainer->targets = allocate(capacity, sizeof(Target));
    trainer->batch_statistics = allocate(batch_statistics_size(trainer), sizeof(double));
    return STATUS_OK;
}

void trainer_free(Trainer *trainer) {
    layout_free(&trainer->layout);
    net_free(&trainer->net);
    optimizer_free(&trainer->optimizer);
    for (int side = 0; side < SIDES; side++)
        world_free(&trainer->shared[side]);
    free(trainer->class_weights);
    free(trainer->order);
    free(trainer->positions);
    free(trainer->targets);
    free(trainer->batch_statistics);
}

double trainer_rate(const Trainer *trainer, int step) {
    const Config *config = trainer->job->config;
    double rate = config->optim.lr;
    if (config->optim.lr_reference_batch)
        rate *= (double)step_batch(&config->batch) / config->optim.lr_reference_batch;
    return rate *
           schedule_factor(&config->schedule, step, trainer->steps, trainer->steps_per_epoch);
}

static Status load_chunk(Trainer *trainer, const ChunkLayout *chunk, Error *error) {
    const Job *job = trainer->job;
    const Config *config = job->config;
    double start = machine_seconds();
    Draw draw = {trainer->order, .augment = true, config->train.seed,
                 trainer->step / trainer->steps_per_epoch, step_batch(&config->batch)};
    if (trainer->order_epoch != draw.epoch)
        data_order(trainer->order, &job->data.train, config->data.order, config->data.class_run,
                   draw.seed, trainer->order_epoch = draw.epoch);
    for (int i = 0; i < chunk->examples; i++)
        trainer->positions[i] = trainer->step % trainer->steps_per_epoch * draw.step_batch +
                                trainer->layout.positions[chunk->first + i];
    Status status =
        data_load(&job->data, &job->data.train, &draw, trainer->positions, chunk->examples,
                  net_images(&trainer->net)->output, trainer->targets, error);
    trainer->net.seconds[PHASE_DATA] += machine_seconds() - start;
    return status;
}

static void run_chunk(Trainer *trainer, const ChunkLayout *layout, LossTotals *totals) {
    const Config *config = trainer->job->config;
    Chunk chunk = {.examples = layout->examples,
                   .norm_batch_size = layout->norm_batch_size,
                   .peers = layout->side == UNSHARED ? NULL : &trainer->shared[layout->side].peers,
                   .running_weights = trainer->layout.running_weights + layout->first_group,
                   .batch_statistics = trainer->batch_statistics,
                   .progress = (double)trainer->step / trainer->steps,
                   .seed = config->train.seed,
                   .epoch = trainer->order_epoch,
                   .positions = trainer->positions};
    net_forward(&trainer->net, &chunk);
    const Layer *logits = net_logits(&trainer->net);
    for (size_t n = 0, classes = trainer->loss.classes; n < (size_t)chunk.examples; n++)
        loss_add(totals, logits->gradient + n * classes, 1.0 / step_batch(&config->batch),
                 &trainer->loss, logits->output + n * classes, trainer->targets[n]);
    net_backward(&trainer->net, &chunk);
}

static Status diverge(Trainer *trainer, const char *what, int step, Error *error) {
    trainer->diverged = true;
    return FAILED(error,
                  "training diverged: %s is not finite at step %d; lower optim.lr, or add "
                  "schedule.warmup_epochs or optim.clip_norm",
                  what, step);
}

static Status check_tensors(Trainer *trainer, bool parameters_too, Error *error) {
    const Registry *registry = &trainer->job->model.registry;
    for (int i = 0; i < registry->count; i++) {
        const Tensor *tensor = registry->tensors[i];
        if ((parameters_too || tensor->role != ROLE_PARAMETER) &&
            !tensor_is_finite(tensor, registry->weights))
            return diverge(trainer, tensor->name, trainer->step, error);
    }
    return STATUS_OK;
}

Status trainer_check_weights(Trainer *trainer, Error *error) {
    return check_tensors(trainer, true, error);
}

static void update(Trainer *trainer, const LossTotals *totals) {
    const Config *config = trainer->job->config;
    double start = machine_seconds();
    running_update(&trainer->job->model.registry, &config->norm, trainer->batch_statistics,
                   config->batch.accumulate);
    /* Only now is the step's total of class weights known, which the loss is a mean over. */
    double scale = totals->weight ? step_batch(&config->batch) / totals->weight : 0;
    optimizer_update(&trainer->optimizer, trainer->step, trainer_rate(trainer, trainer->step),
                     scale);
    trainer->step++;
    trainer->net.seconds[PHASE_UPDATE] += machine_seconds() - start;
}

Status trainer_step(Trainer *trainer, StepSums *sums, Error *error) {
    World *world = trainer->job->world;
    Registry *registry = &trainer->job->model.registry;
    memset(trainer->batch_statistics, 0, registry->buffer_size * sizeof(double));
    Status loaded = STATUS_OK;
    for (int i = 0; i < trainer->layout.chunk_count; i++) {
        if (loaded == STATUS_OK)
            loaded = load_chunk(trainer, &trainer->layout.chunks[i], error);
        /* Even without data, since other ranks wait for this one's part in their statistics. */
        run_chunk(trainer, &trainer->layout.chunks[i], &sums->totals);
    }
    sums->votes[VOTE_FAILED] = loaded != STATUS_OK;

    world_sum_reals(world, registry->gradients, registry->trainable_size);
    memcpy(trainer->batch_statistics + registry->buffer_size, sums, sizeof *sums);
    world->peers.sum(&world->peers, trainer->batch_statistics, batch_statistics_size(trainer));
    memcpy(sums, trainer->batch_statistics + registry->buffer_size, sizeof *sums);

    if (sums->votes[VOTE_FAILED])
        return loaded == STATUS_OK ? peers_wait(&world->peers, error) : STATUS_FAILED;
    if (!isfinite(sums->totals.loss))
        return diverge(trainer, "the loss", trainer->step + 1, error);
    update(trainer, &sums->totals);
    return check_tensors(trainer, false, error);
}

Traffic trainer_traffic(const Trainer *trainer) {
    Traffic total = trainer->job->world->traffic;
    for (int side = 0; side < SIDES; side++) {
        total.calls += trainer->shared[side].traffic.calls;
        total.bytes += trainer->shared[side].traffic.bytes;
        total.seconds += trainer->shared[side].traffic.seconds;
    }
    return total;
}
