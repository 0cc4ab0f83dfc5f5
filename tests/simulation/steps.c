/* Records what a step's parts take on one rank, and replays that on many.
 *
 * A part ends after each layer's pass, before the update, and after it, so all of a step's time is
 * in some part. A recording has a line of seconds for each step. A replay's file has the Costs, the
 * jitter, and one such line. */
#include "base/arena.h"
#include "base/memory.h"
#include "core/layers/layers.h"
#include "core/random.h"
#include "exchange/state.h"
#include "simulation.h"
#include "train/trainer.h"

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WARM_UP_STEPS = 2 };                /* as in study/bench/timing.c */
static const double POLL_SECONDS = 500e-6; /* as in dist/buckets.c */

Costs costs;
bool is_replaying;

static FILE *recording;
static Numbers parts;
static int next_part;
static bool has_data; /* so any further shared memory is the optimiser's */

/* Each rank's speed varies by `jitter` from step to step, and as much again from part to part. */
static double jitter, slowness = 1;
static Random dice;

__attribute__((constructor)) static void read_replay(void) {
    const char *path = getenv("COHORT_REPLAY");
    if (!(is_replaying = path != NULL))
        return;
    FILE *file = fopen(path, "r");
    xbt_assert(file, "cannot read %s", path);
    int found = fscanf(file, "%lf %lf %lf %lf %lf %lf %lf", &costs.zero, &costs.copy, &costs.sum,
                       &costs.send, &costs.receive, &costs.wake, &jitter);
    xbt_assert(found == 7, "%s lacks the costs", path);
    for (double seconds; fscanf(file, "%lf", &seconds) == 1;)
        numbers_append(&parts, seconds);
    fclose(file);
}

/* SimGrid allows a rank no second thread, so `compute` stops now and then to do that thread's work.
 */
static struct {
    Buckets *buckets; /* from the first release until the wait for the sums */
    size_t first;
    double next_turn; /* after this much more computing */
} polling;

WRAP(MPI_Query_thread);
int wrapped_MPI_Query_thread(int *level) {
    *level = MPI_THREAD_SINGLE;
    return MPI_SUCCESS;
}

WRAP(buckets_release);
void wrapped_buckets_release(Buckets *buckets, size_t first) {
    polling.first = first;
    real_buckets_release(buckets, first);
    if (sums_are_under_way())
        polling.buckets = buckets;
}

WRAP(buckets_finish);
void wrapped_buckets_finish(Buckets *buckets) {
    polling.buckets = NULL;
    real_buckets_finish(buckets);
}

static void compute(double seconds) {
    for (; sums_are_under_way() && seconds > polling.next_turn; polling.next_turn = POLL_SECONDS) {
        seconds -= polling.next_turn;
        spend(polling.next_turn + costs.wake);
        real_buckets_release(polling.buckets, polling.first);
    }
    if (sums_are_under_way())
        polling.next_turn -= seconds;
    else if (polling.buckets) /* its turns find nothing to do */
        seconds *= 1 + costs.wake / POLL_SECONDS;
    spend(seconds);
}

static double seconds_of_next_part(void) {
    xbt_assert(next_part < parts.count, "the recording is of a smaller net");
    if (next_part == 0)
        slowness = exp(jitter * random_normal(&dice));
    return parts.values[next_part++] * slowness * exp(jitter * random_normal(&dice));
}

/* Processor time, so that other programs on the machine count as little as they can. */
static void record_part(char separator) {
    static double start;
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    double end = (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
    fprintf(recording, "%.7f%c", end - start, separator);
    start = end;
}

typedef struct {
    LayerType timed;
    const LayerType *own;
} TimedType;

static void time_pass(Layer *layer, const Chunk *chunk, bool is_forward) {
    const LayerType *own = ((const TimedType *)layer->type)->own;
    if (recording) {
        (is_forward ? own->forward : own->backward)(layer, chunk);
        record_part(' ');
        return;
    }
    compute(seconds_of_next_part());
    const NormLayer *norm = as_norm(layer);
    if (!norm || !layer->pools_examples || (!is_forward && !input_of(layer)->gradient))
        return;
    /* What core/layers/norm.c sums. test_simulation.c checks that the two agree. */
    Peers *peers = (norm->kind->spans_devices ? chunk->synced : chunk->per_device).peers;
    size_t count = 2 * (size_t)layer->shape.channels + 1;
    if (peers)
        peers->sum(peers, memset(layer->net->workspace.scratch, 0, count * sizeof(double)), count);
}

static void time_forward(Layer *layer, const Chunk *chunk) {
    time_pass(layer, chunk, true);
}

static void time_backward(Layer *layer, const Chunk *chunk) {
    time_pass(layer, chunk, false);
}

WRAP(trainer_create);
Status wrapped_trainer_create(Trainer *trainer, Job *job, Error *error) {
    has_data = true;
    TRY(real_trainer_create(trainer, job, error));
    const char *path = getenv("COHORT_RECORD");
    if (path && !(recording = fopen(path, "w")))
        return FAILED(error, "cannot write %s", path);
    const Net *net = &trainer->net;
    for (int i = 1; i < net->count && (recording || is_replaying); i++) {
        TimedType *type = arena_allocate(1, sizeof *type);
        *type = (TimedType){*net->layers[i]->type, net->layers[i]->type};
        type->timed.forward = time_forward;
        type->timed.backward = time_backward;
        net->layers[i]->type = &type->timed;
    }
    if (is_replaying) /* for a finite loss */
        memset(logits_of(net, 0), 0,
               net->capacity * shape_size(net_logits(net)->shape) * sizeof(real));
    dice = random_stream(0, "jitter", job->world->peers.rank, 0);
    return STATUS_OK;
}

/* A replay has nothing to warm up, and a step of many ranks takes long to simulate. */
WRAP(trainer_step);
Status wrapped_trainer_step(Trainer *trainer, StepSums *sums, Error *error) {
    static int steps;
    if (is_replaying && steps++ < WARM_UP_STEPS)
        return STATUS_OK;
    return real_trainer_step(trainer, sums, error);
}

/* A rank updates the slices that it owns, and zeroes the rest of its gradients. */
static void replay_update(const Optimizer *optimizer) {
    compute(seconds_of_next_part());
    Slices slices = optimizer->slices;
    size_t all = optimizer->registry->trainable_size, own = optimizer->shared ? 0 : all;
    size_t rank = peers_host_rank(optimizer->peers);
    for (size_t i = 0, done = 0; optimizer->shared && done < all; i++, done += slices.size)
        if (i % slices.owners == rank)
            own += all - done < slices.size ? all - done : slices.size;
    spend(seconds_of_next_part() * own / all + costs.zero * (all - own) * sizeof(real));
    xbt_assert(next_part == parts.count, "the recording is of a larger net");
    next_part = 0;
    if (optimizer->shared)
        optimizer->peers->host->sum(optimizer->peers->host, &(double){0}, 1);
}

WRAP(optimizer_update);
void wrapped_optimizer_update(Optimizer *optimizer, int step, double lr, double scale) {
    if (is_replaying) {
        replay_update(optimizer);
        return;
    }
    if (recording)
        record_part(' ');
    real_optimizer_update(optimizer, step, lr, scale);
    if (recording) {
        record_part('\n');
        fflush(recording);
    }
}

/* A replay does not touch the weights, gradients or momentum, so they take next to no memory. */
WRAP(state_load);
Status wrapped_state_load(Registry *registry, const Checkpoint *weights, const char *path,
                          const Strings *reset, uint32_t seed, Error *error) {
    if (!is_replaying)
        return real_state_load(registry, weights, path, reset, seed, error);
    registry->weights = weights_create(registry);
    return STATUS_OK;
}

WRAP(allocate_reals);
real *wrapped_allocate_reals(size_t count) {
    return is_replaying ? allocate(count, sizeof(real)) : real_allocate_reals(count);
}

WRAP(peers_host_map);
Status wrapped_peers_host_map(Peers *peers, void **memory, size_t size, Error *error) {
    if (!is_replaying || !has_data || peers_host_count(peers) == 1)
        return real_peers_host_map(peers, memory, size, error);
    /* The first rank copies the weights in. SimGrid's memory folds that onto a few pages. */
    *memory = peers_host_rank(peers) == 0 ? SMPI_SHARED_MALLOC(size) : arena_allocate(size, 1);
    return STATUS_OK;
}
