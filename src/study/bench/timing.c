#include "study/bench/timing.h"

#include "base/arena.h"
#include "base/machine.h"
#include "base/memory.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { WARM_UP_STEPS = 2 };

static double flop_per_example(const Net *net) {
    double multiply_adds = 0;
    for (int i = 1; i < net->count; i++) {
        const Layer *layer = net->layers[i];
        int backward = layer->runs_backward ? layer->trainable + input_of(layer)->runs_backward : 0;
        multiply_adds += layer->multiply_adds * (1 + backward);
    }
    return 2 * multiply_adds;
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* A step's examples go forward only, and the ranks share nothing but the request to stop. */
static Status infer_step(Trainer *trainer, StepSums *sums, Error *error) {
    for (int i = 0; i < trainer->layout.chunk_count; i++) {
        TRY(trainer_load_chunk(trainer, i, error));
        net_forward(&trainer->net, &(Chunk){.examples = trainer->layout.chunks[i].examples});
    }
    trainer_wait_for_loader(trainer);
    trainer->step++;
    return peers_sum(&trainer->job->world->peers, sums->requests, REQUEST_COUNT, error);
}

static Status take_step(Trainer *trainer, StepSums *sums, Error *error) {
    bool infers = trainer->net.settings.mode == NET_INFER;
    return (infers ? infer_step : trainer_step)(trainer, sums, error);
}

static Status take_steps(Numbers *times, Trainer *trainer, double seconds, int most_steps,
                         Error *error) {
    double end = machine_seconds() + seconds;
    for (StepSums sums = {0}; !sums.requests[REQUEST_STOP] && times->count < most_steps;) {
        double start = machine_seconds();
        sums = (StepSums){.requests[REQUEST_STOP] = start >= end};
        TRY(take_step(trainer, &sums, error));
        numbers_append(times, machine_seconds() - start);
    }
    return STATUS_OK;
}

/* A loading thread that shares the rank's core makes every other phase look slower than it is. */
static void charge_loading(Timing *timing, double seconds) {
    double waited = timing->phases[PHASE_DATA];
    if (seconds <= waited)
        return;
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        timing->phases[phase] *= (timing->seconds - seconds) / (timing->seconds - waited);
    timing->phases[PHASE_DATA] = seconds;
}

static void summarize(Timing *timing, const Trainer *trainer, Numbers *times, Traffic before) {
    Traffic after = trainer_traffic(trainer);
    int steps = timing->steps = times->count;
    qsort(times->values, steps, sizeof(double), ascending);
    timing->median_seconds = times->values[steps / 2];
    for (int i = 0; i < steps; i++)
        timing->seconds += times->values[i] / steps;
    timing->traffic =
        (Traffic){(after.calls - before.calls) / steps, (after.bytes - before.bytes) / steps,
                  (after.seconds - before.seconds) / steps};
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        timing->phases[phase] = trainer->net.seconds[phase] / steps;
    timing->phases[PHASE_COMMUNICATION] = timing->traffic.seconds;
    for (int group = 0; group < GROUPS_OF_A_RANK; group++) /* SyncBN waits inside the norms */
        timing->phases[PHASE_NORMS] -= trainer->shared[group].traffic.seconds / steps;
    timing->phases[PHASE_OTHER] = timing->seconds;
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        if (phase != PHASE_OTHER)
            timing->phases[PHASE_OTHER] -= timing->phases[phase];
    charge_loading(timing, trainer->loader.displaced_seconds / steps);
    timing->flop = flop_per_example(&trainer->net) * step_batch(&trainer->job->config->batch);
}

Status time_steps(Timing *timing, Trainer *trainer, double seconds, int most_steps, Error *error) {
    *timing = (Timing){0};
    trainer->steps = INT_MAX; /* so that the rate stays at its start */
    for (int i = 0; i < WARM_UP_STEPS; i++)
        TRY(take_step(trainer, &(StepSums){0}, error));
    trainer->loader.displaced_seconds = 0;
    memset(trainer->net.seconds, 0, sizeof trainer->net.seconds);
    for (int group = 0; group < GROUPS_OF_A_RANK; group++)
        trainer->shared[group].traffic = (Traffic){0};
    Traffic before = trainer_traffic(trainer);
    SCOPED(numbers_free) Numbers times = {0};
    TRY(take_steps(&times, trainer, seconds, most_steps, error));
    if (times.count)
        summarize(timing, trainer, &times, before);
    return STATUS_OK;
}

Status time_inference(Timing *timing, Trainer *trainer, double seconds, int most_steps,
                      Error *error) {
    net_free(&trainer->net);
    TRY(job_build_net(trainer->job, &trainer->net, NET_INFER, 0, error));
    trainer->net.settings.keeps_filters = true; /* as `predict` does */
    TRY(net_allocate(&trainer->net, trainer->layout.capacity, error));
    return time_steps(timing, trainer, seconds, most_steps, error);
}
