/* One training step. In PyTorch with DistributedDataParallel it would be:
 *
 *     for images, labels in this_ranks_chunks:
 *         loss = criterion(model(images), labels)    # the norms note their batch statistics
 *         (loss * len(images) / step_batch).backward()
 *     all_reduce(gradients); all_reduce(batch_statistics)
 *     update the running statistics; optimizer.step(); optimizer.zero_grad()
 */
#include "core/machine.h"
#include "train/trainer.h"

#include <math.h>
#include <string.h>

/* Fills the net's first layer and trainer->targets, as a DataLoader would. */
static Status load_chunk(Trainer *trainer, const ChunkLayout *chunk, Error *error) {
    const Job *job = trainer->job;
    const Config *config = job->config;
    double start = machine_seconds();
    Draw draw = {.order = trainer->order,
                 .augment = true,
                 .seed = config->train.seed,
                 .epoch = trainer->step / trainer->steps_per_epoch,
                 .step_batch = step_batch(&config->batch)};
    if (trainer->order_epoch != draw.epoch) {
        data_order(trainer->order, &job->data.train, config->data.order, config->data.class_run,
                   draw.seed, draw.epoch);
        trainer->order_epoch = draw.epoch;
    }
    int step_start = trainer->step % trainer->steps_per_epoch * draw.step_batch;
    for (int i = 0; i < chunk->examples; i++)
        trainer->positions[i] = step_start + trainer->layout.positions[chunk->first + i];
    Status status =
        data_load(&job->data, &job->data.train, &draw, trainer->positions, chunk->examples,
                  net_images(&trainer->net)->output, trainer->targets, error);
    trainer->net.seconds[PHASE_DATA] += machine_seconds() - start;
    return status;
}

/* Adds the chunk's part to the gradients, the batch statistics and the totals. */
static void forward_and_backward(Trainer *trainer, const ChunkLayout *layout, LossTotals *totals) {
    const Config *config = trainer->job->config;
    Chunk chunk = {.examples = layout->examples,
                   .norm_batch_size = layout->norm_batch_size,
                   .peers =
                       layout->parity == UNSHARED ? NULL : &trainer->shared[layout->parity].peers,
                   .running_weights = trainer->layout.running_weights + layout->first_norm_batch,
                   .batch_statistics = trainer->batch_statistics,
                   .progress = (double)trainer->step / trainer->steps,
                   .seed = config->train.seed,
                   .epoch = trainer->order_epoch,
                   .positions = trainer->positions};
    net_forward(&trainer->net, &chunk);
    /* The loss is a mean over the whole step batch, so the ranks' gradients need only be summed. */
    double scale = 1.0 / step_batch(&config->batch);
    const Layer *logits = net_logits(&trainer->net);
    for (size_t n = 0, classes = trainer->loss.classes; n < (size_t)chunk.examples; n++)
        loss_add(totals, logits->gradient + n * classes, scale, &trainer->loss,
                 logits->output + n * classes, trainer->targets[n]);
    net_backward(&trainer->net, &chunk);
}

static void sum_over_ranks(Trainer *trainer, StepSums *sums) {
    World *world = trainer->job->world;
    const Registry *registry = &trainer->job->model.registry;
    world_sum_reals(world, registry->gradients, registry->trainable_size);
    double *after_statistics = trainer->batch_statistics + registry->buffer_size;
    memcpy(after_statistics, sums, sizeof *sums);
    world->peers.sum(&world->peers, trainer->batch_statistics,
                     registry->buffer_size + sizeof *sums / sizeof(double));
    memcpy(sums, after_statistics, sizeof *sums);
}

/* Every rank has the same sums, so every rank makes the same update and none sends its weights. */
static void update(Trainer *trainer, const LossTotals *totals) {
    const Config *config = trainer->job->config;
    double start = machine_seconds();
    running_update(&trainer->job->model.registry, &config->norm, trainer->batch_statistics,
                   config->batch.accumulate);
    /* With class weights the loss is a mean over their total, which is known only now. Without
     * them that total is the step batch, and this is 1. */
    double scale = totals->weight ? step_batch(&config->batch) / totals->weight : 0;
    optimizer_update(&trainer->optimizer, trainer->step, trainer_rate(trainer, trainer->step),
                     scale);
    trainer->step++;
    trainer->net.seconds[PHASE_UPDATE] += machine_seconds() - start;
}

static Status diverge(Trainer *trainer, const char *what, int step, Error *error) {
    trainer->diverged = true;
    return FAILED(error,
                  "training diverged: %s is not finite at step %d; lower optim.lr, or add "
                  "schedule.warmup_epochs or optim.clip_norm",
                  what, step);
}

static Status check_finite(Trainer *trainer, bool parameters_too, Error *error) {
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
    return check_finite(trainer, true, error);
}

Status trainer_step(Trainer *trainer, StepSums *sums, Error *error) {
    memset(trainer->batch_statistics, 0, trainer->job->model.registry.buffer_size * sizeof(double));
    Status loaded = STATUS_OK;
    for (int i = 0; i < trainer->layout.chunk_count; i++) {
        if (loaded == STATUS_OK)
            loaded = load_chunk(trainer, &trainer->layout.chunks[i], error);
        /* A rank that could not load goes on all the same, since SyncBN on other ranks waits for
         * it. Its vote then has the whole step thrown away. */
        forward_and_backward(trainer, &trainer->layout.chunks[i], &sums->totals);
    }
    sums->votes[VOTE_FAILED] = loaded != STATUS_OK;
    sum_over_ranks(trainer, sums);

    if (loaded != STATUS_OK)
        return STATUS_FAILED;
    if (sums->votes[VOTE_FAILED]) /* this returns the other rank's error */
        return peers_wait(&trainer->job->world->peers, error);
    if (!isfinite(sums->totals.loss))
        return diverge(trainer, "the loss", trainer->step + 1, error);
    update(trainer, &sums->totals);
    return check_finite(trainer, false, error);
}
