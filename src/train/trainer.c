/* Setting up a Trainer. step.c has the step itself. */
#include "train/trainer.h"

#include "base/arena.h"

#include <limits.h>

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
    *trainer = (Trainer){job, .task = task_of(job->config)};
    const Config *config = job->config;
    if (!job->model.registry.trainable_size)
        return BAD_INPUT(error, "model.freeze leaves nothing to train; take a prefix out of it");
    TRY(count_steps(trainer, error));
    TRY(job_build_net(job, &trainer->net, NET_TRAIN, norm_batch(&config->batch, &config->norm),
                      error));
    trainer->layout = layout_create(&config->batch, &config->norm, rank, ranks,
                                    job_max_resident(job, &trainer->net));
    TRY(net_plan(&trainer->net, trainer->layout.capacity, error));
    job->training_bytes = trainer->net.bytes - net_scratch_bytes(&trainer->net);
    return STATUS_OK;
}

/* `balanced` is scikit-learn's: labels / (classes × the class's labels). NULL weighs all alike. */
static double *class_weights(const Job *job) {
    const ClassWeights *asked = &job->config->loss.class_weights;
    const Dataset *set = &job->data.train;
    const Task *task = task_of(job->config);
    int classes = job->model.classes;
    if (!asked->balanced)
        return asked->list.values;
    double *weights = arena_allocate(classes, sizeof *weights);
    double all = 0;
    for (int c = 0; c < classes; c++)
        all += set->class_sizes[c];
    for (int c = 0; c < classes; c++)
        weights[c] = task->balanced_weight ? task->balanced_weight(set, c)
                     : set->class_sizes[c] ? all / (classes * set->class_sizes[c])
                                           : 0;
    return weights;
}

Status trainer_create(Trainer *trainer, Job *job, Error *error) {
    World *world = job->world;
    TRY(trainer_plan(trainer, job, world->peers.rank, world->peers.count, error));
    TRY(net_allocate(&trainer->net, trainer->layout.capacity, error));
    TRY(peers_wait(&world->peers, error)); /* all ranks must change their way of summing at once */
    world->ignores_hosts = legacy(job->config->began_with)->sums_ignore_hosts;
    for (int group = 0; group < GROUPS_OF_A_RANK; group++)
        TRY(world_split(&trainer->shared[group], world, trainer->layout.shared[group], error));
    Registry *registry = &job->model.registry;
    Slices slices = {bucket_size(registry->trainable_size),
                     world->ignores_hosts ? 1 : world->lanes};
    Peers *peers = world->ignores_hosts ? NULL : &world->peers;
    TRY(optimizer_create(&trainer->optimizer, &job->config->optim, registry, peers, slices, error));
    trainer->optimizer.kernels = &job->kernels.conv;
    trainer->optimizer.average_keeps_start = job->config->earlier.average_keeps_start;
    trainer->buckets = buckets_create(world, registry->gradients, registry->trainable_size,
                                      !trainer->optimizer.shared);
    trainer->loss = (Loss){job->model.classes, job->config->loss.label_smoothing,
                           class_weights(job), &job->config->data};
    trainer->factors = arena_allocate(trainer->layout.examples, sizeof(LossFactors));
    loader_create(&trainer->loader, job, &trainer->layout, trainer->steps_per_epoch);
    trainer->batch_statistics =
        arena_allocate(job->model.registry.buffer_size * sizeof(double) + sizeof(StepSums), 1);
    return STATUS_OK;
}

void trainer_free(Trainer *trainer) {
    loader_free(&trainer->loader);
    layout_free(&trainer->layout);
    net_free(&trainer->net);
    optimizer_free(&trainer->optimizer);
    for (int group = 0; group < GROUPS_OF_A_RANK; group++)
        world_free(&trainer->shared[group]);
}

double trainer_rate(const Trainer *trainer, int step) {
    const Config *config = trainer->job->config;
    return schedule_rate(&config->schedule, config_peak_rate(config), step, trainer->steps,
                         trainer->steps_per_epoch);
}

Traffic trainer_traffic(const Trainer *trainer) {
    Traffic total = trainer->job->world->traffic;
    for (int group = 0; group < GROUPS_OF_A_RANK; group++) {
        total.calls += trainer->shared[group].traffic.calls;
        total.bytes += trainer->shared[group].traffic.bytes;
        total.seconds += trainer->shared[group].traffic.seconds;
    }
    return total;
}
