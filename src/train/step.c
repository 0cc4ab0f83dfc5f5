/* One training step. In PyTorch-like pseudocode:
 *
 *     for images, labels in this_ranks_chunks:
 *         loss = cross_entropy(model(images), labels, reduction="sum") / step_batch
 *         loss.backward()  # the last one starts all_reduce(gradients), bucket by bucket
 *     wait for the gradients; all_reduce(batch_statistics)
 *     update the running statistics; optimizer.step(); optimizer.zero_grad()
 *
 * Unlike in PyTorch, BatchNorm normalises each norm batch of a chunk separately, and its running
 * statistics change only at the end of the step. */
#include "base/machine.h"
#include "train/trainer.h"

#include <math.h>
#include <string.h>

Status trainer_load_chunk(Trainer *trainer, int chunk, Error *error) {
    double start = machine_seconds();
    Status status =
        loader_take(&trainer->loader, trainer->step, chunk, image_of(&trainer->net, 0), error);
    trainer->net.seconds[PHASE_DATA] += machine_seconds() - start;
    return status;
}

void trainer_wait_for_loader(Trainer *trainer) {
    double start = machine_seconds();
    loader_wait(&trainer->loader);
    trainer->net.seconds[PHASE_DATA] += machine_seconds() - start;
}

static void start_summing(void *buckets, size_t first_gradient) {
    buckets_release(buckets, first_gradient);
}

/* Adds the chunk's part to the gradients, the batch statistics and the totals. */
static void forward_and_backward(Trainer *trainer, const ChunkLayout *layout, LossTotals *totals) {
    const Config *config = trainer->job->config;
    const Examples *examples = &trainer->loader.current;
    /* Earlier chunks only add to the gradients, as under DDP's no_sync(). */
    bool is_last = layout == &trainer->layout.chunks[trainer->layout.chunk_count - 1];
    int per_device = trainer->layout.per_device;
    Chunk chunk = {.examples = layout->examples,
                   .per_device = {per_device,
                                  trainer->layout.device_weights + layout->first / per_device,
                                  trainer_group(trainer, DEVICE_GROUP)},
                   .synced = {layout->norm_batch_size,
                              trainer->layout.running_weights + layout->first_norm_batch,
                              trainer_group(trainer, layout->parity)},
                   .batch_statistics = trainer->batch_statistics,
                   .progress = (double)trainer->step / trainer->steps,
                   .seed = config->train.seed,
                   .epoch = examples->epoch,
                   .positions = examples->positions,
                   .gradients_done = is_last ? start_summing : NULL,
                   .context = trainer->buckets};
    net_forward(&trainer->net, &chunk);
    /* The loss is a mean over the whole step batch, so the ranks' gradients need only be summed. */
    for (int n = 0; n < chunk.examples; n++)
        trainer->task->add_loss(totals, logits_gradient_of(&trainer->net, n),
                                trainer->factors[layout->first + n], &trainer->loss,
                                logits_of(&trainer->net, n), examples->targets[n]);
    net_backward(&trainer->net, &chunk);
}

static void sum_over_ranks(Trainer *trainer, StepSums *sums) {
    World *world = trainer->job->world;
    const Registry *registry = &trainer->job->model.registry;
    buckets_finish(trainer->buckets);
    double *after_statistics = trainer->batch_statistics + registry->buffer_size;
    memcpy(after_statistics, sums, sizeof *sums);
    world->peers.sum(&world->peers, trainer->batch_statistics,
                     registry->buffer_size + sizeof *sums / sizeof(double));
    memcpy(sums, after_statistics, sizeof *sums);
}

/* Every host has the same sums, so every host makes the same update and none sends its weights. */
static void update(Trainer *trainer, const LossTotals *totals) {
    const Config *config = trainer->job->config;
    double start = machine_seconds();
    running_update(&trainer->job->model.registry, trainer->batch_statistics,
                   config->batch.accumulate);
    /* Backward divided by the step batch. CrossEntropyLoss(weight=…) divides by the sum of the
     * examples' class weights, which is known only now. Without class weights, `scale` is 1. */
    double scale = totals->weight ? step_batch(&config->batch) / totals->weight : 0;
    optimizer_update(&trainer->optimizer, trainer->step, trainer_rate(trainer, trainer->step),
                     scale);
    trainer->step++;
    trainer->net.seconds[PHASE_UPDATE] += machine_seconds() - start;
}

Status trainer_diverge(Trainer *trainer, const char *what, int step, Error *error) {
    trainer->diverged = true;
    return FAILED(error,
                  "training diverged: %s is not finite at step %d; lower optim.lr, or add "
                  "schedule.warmup_epochs or optim.clip_norm",
                  what, step);
}

Status trainer_check_finite(Trainer *trainer, bool parameters_too, Error *error) {
    const Registry *registry = &trainer->job->model.registry;
    for (int i = 0; i < registry->count; i++) {
        const Tensor *tensor = registry->tensors[i];
        if ((parameters_too || tensor->role != ROLE_PARAMETER) &&
            !tensor_is_finite(tensor, registry->weights))
            return trainer_diverge(trainer, tensor->name, trainer->step, error);
    }
    return STATUS_OK;
}

Status trainer_step(Trainer *trainer, StepSums *sums, Error *error) {
    memset(trainer->batch_statistics, 0, trainer->job->model.registry.buffer_size * sizeof(double));
    bool is_averaged = trainer_share_out_loss(trainer);
    Status loaded = STATUS_OK;
    for (int i = 0; i < trainer->layout.chunk_count; i++) {
        if (loaded == STATUS_OK)
            loaded = trainer_load_chunk(trainer, i, error);
        /* If loading fails, run on whatever the input holds, so that SyncBN's all-reduces still
         * match on all ranks. REQUEST_FAIL then makes every rank skip the update. */
        forward_and_backward(trainer, &trainer->layout.chunks[i], &sums->totals);
    }
    sums->requests[REQUEST_FAIL] = loaded != STATUS_OK;
    sum_over_ranks(trainer, sums);
    trainer_wait_for_loader(trainer);
    if (is_averaged)
        sums->totals.weight = 1;

    if (loaded != STATUS_OK)
        return STATUS_FAILED;
    if (sums->requests[REQUEST_FAIL]) /* the roll call fetches the other rank's error */
        return peers_wait(&trainer->job->world->peers, error);
    if (!isfinite(sums->totals.loss))
        return trainer_diverge(trainer, "the loss", trainer->step + 1, error);
    update(trainer, &sums->totals);
    return trainer_check_finite(trainer, false, error);
}
