#include "train/loader.h"

#include "base/arena.h"
#include "base/machine.h"
#include "base/memory.h"
#include "data/index/cache.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A smaller chunk comes out of the cache in about the time that it takes to start a thread. */
enum { FEWEST_VALUES_AHEAD = 1 << 16 };
enum { THREADS_FED_BY_A_CORE = 4 };

static Examples examples_create(int capacity) {
    return (Examples){.step = -1,
                      .positions = arena_allocate(capacity, sizeof(int)),
                      .targets = arena_allocate(capacity, sizeof(Target))};
}

/* Too few spare cores would load more slowly than all the computing threads do between chunks. */
static int count_spare_cores(const Job *job) {
    int spare = machine_own_cores() - job->threads;
    return spare * THREADS_FED_BY_A_CORE >= job->threads ? min_int(spare, job->threads) : 0;
}

void loader_create(Loader *loader, const Job *job, const Layout *layout, int steps_per_epoch) {
    *loader = (Loader){.job = job,
                       .layout = layout,
                       .steps_per_epoch = steps_per_epoch,
                       .spare_cores = count_spare_cores(job),
                       .order = arena_allocate(job->data.train.count, sizeof(int)),
                       .order_epoch = -1,
                       .current = examples_create(layout->capacity),
                       .next = examples_create(layout->capacity)};
}

void loader_free(Loader *loader) {
    loader_wait(loader);
    int capacity = loader->layout ? loader->layout->capacity : 0;
    targets_release(loader->current.targets, capacity);
    targets_release(loader->next.targets, capacity);
    free(loader->next_images);
}

static int count_of(const Loader *loader, const Examples *examples) {
    return loader->layout->chunks[examples->chunk].examples;
}

static void choose_examples(Loader *loader, Examples *examples, int step, int chunk) {
    const Config *config = loader->job->config;
    examples->step = step;
    examples->chunk = chunk;
    examples->epoch = step / loader->steps_per_epoch;
    if (loader->order_epoch != examples->epoch) {
        data_order(loader->order, &loader->job->data.train, config->data.order,
                   config->data.class_run, config->train.seed, examples->epoch);
        loader->order_epoch = examples->epoch;
        malloc_trim(0); /* opening and ordering a large set leave much free memory in each rank */
    }
    int step_start = step % loader->steps_per_epoch * step_batch(&config->batch);
    const int *in_step = loader->layout->positions + loader->layout->chunks[chunk].first;
    for (int i = 0; i < count_of(loader, examples); i++)
        examples->positions[i] = step_start + in_step[i];
}

static Status load(const Loader *loader, const Examples *examples, int threads, real *images,
                   Error *error) {
    const Config *config = loader->job->config;
    Data data = loader->job->data;
    data.threads = threads;
    Draw draw = {.order = loader->order,
                 .augment = true,
                 .seed = config->train.seed,
                 .epoch = examples->epoch,
                 .step_batch = step_batch(&config->batch)};
    return data_load(&data, &data.train, &draw, examples->positions, count_of(loader, examples),
                     images, examples->targets, error);
}

static void *load_next(void *argument) {
    Loader *loader = argument;
    cpu_set_t cores = machine_allowed_cores(); /* OpenMP may have pinned the thread's parent */
    sched_setaffinity(0, sizeof cores, &cores);
    int threads = max_int(1, loader->spare_cores);
    if (load(loader, &loader->next, threads, loader->next_images, &(Error){0}) != STATUS_OK)
        loader->next.step = -1; /* so loader_take tries it again, and gets the error */
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    if (!loader->spare_cores)
        loader->displaced_seconds += (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
    return NULL;
}

static int member_at(const Loader *loader, int i) {
    return loader->job->data.train.members[loader->order[loader->next.positions[i]]];
}

static void *announce_next(void *argument) {
    const Loader *loader = argument;
    for (int i = 0; i < count_of(loader, &loader->next); i++)
        cache_announce(loader->job->data.train.source, member_at(loader, i));
    return NULL;
}

static bool next_is_cached(const Loader *loader) {
    for (int i = 0; i < count_of(loader, &loader->next); i++)
        if (!cache_holds(loader->job->data.train.source, member_at(loader, i)))
            return false;
    return true;
}

/* With no core to spare, a second thread can only fill waits for the disk. Several computing
 * threads all stand still whenever it displaces one, so beside them it starts the reads and decodes
 * nothing. */
static bool pays_to_load_ahead(const Job *job, bool has_spare_core, int examples, bool is_cached) {
    if (is_cached)
        return has_spare_core && examples * shape_size(job->data.shape) >= FEWEST_VALUES_AHEAD;
    return has_spare_core || job->threads == 1;
}

bool loader_expects_to_load_ahead(const Job *job, int capacity, bool is_cached, int ranks) {
    return pays_to_load_ahead(job, ranks == 1 && count_spare_cores(job), capacity, is_cached);
}

static void start_next(Loader *loader, int step, int chunk) {
    const Job *job = loader->job;
    bool ends_step = chunk + 1 == loader->layout->chunk_count;
    choose_examples(loader, &loader->next, step + ends_step, ends_step ? 0 : chunk + 1);
    bool is_cached = next_is_cached(loader);
    if (pays_to_load_ahead(job, loader->spare_cores, count_of(loader, &loader->next), is_cached)) {
        if (!loader->next_images)
            loader->next_images = allocate_aligned(
                loader->layout->capacity * shape_size(job->data.shape), sizeof(real));
        loader->is_running =
            loader->next_images && pthread_create(&loader->thread, NULL, load_next, loader) == 0;
    }
    if (loader->is_running)
        return;
    loader->next.step = -1;
    loader->is_running =
        !is_cached && pthread_create(&loader->thread, NULL, announce_next, loader) == 0;
}

Status loader_take(Loader *loader, int step, int chunk, real *images, Error *error) {
    loader_wait(loader);
    if (loader->next.step == step && loader->next.chunk == chunk) {
        Examples ready = loader->next;
        loader->next = loader->current;
        loader->current = ready;
        memcpy(images, loader->next_images,
               count_of(loader, &ready) * shape_size(loader->job->data.shape) * sizeof(real));
    } else {
        choose_examples(loader, &loader->current, step, chunk);
        TRY(load(loader, &loader->current, loader->job->threads, images, error));
    }
    start_next(loader, step, chunk);
    return STATUS_OK;
}

Status loader_take_targets(Loader *loader, int step, int chunk, Error *error) {
    loader_wait(loader);
    choose_examples(loader, &loader->current, step, chunk);
    return load(loader, &loader->current, loader->job->threads, NULL, error);
}

void loader_wait(Loader *loader) {
    if (loader->is_running)
        pthread_join(loader->thread, NULL);
    loader->is_running = false;
}
