/* The resident memory of a rank that trains. */
#include "data/index/cache.h"
#include "infer/evaluate.h"
#include "study/explain/explain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Between what Debian 12's and conda-forge's builds measure, and next to nothing for a large model:
 * the pages that the program and its libraries touch, HDF5's included, and those that Open MPI adds
 * once it has peers. */
static const double PROGRAM_BYTES = 23e6, PEERS_BYTES = 7e6;

enum { MALLOC_OVERHEAD = 16 };

/* A mask keeps its image's own size. A file is taken to hold 8 bits, unless it has colours. */
static double mask_bytes(const Source *masks, Shape image) {
    SampleType type = !masks->files.count               ? masks->example.type
                      : masks->class_list.colours.count ? SAMPLE_U16
                                                        : SAMPLE_U8;
    return (double)image.height * image.width * (double)sample_bytes(type) + MALLOC_OVERHEAD;
}

/* Adds the set's tables, which are always kept, and its images, as the cache would keep them. */
static void add_set(double *tables, double *images, const Dataset *set) {
    const Source *source = set->source;
    for (int i = 0; i < set->count; i++) {
        Facts facts = source->facts[set->members[i]];
        Image native = {facts.shape, .type = facts.type};
        Image resized = {shape_resized(facts.shape, source->config->resize), .type = facts.type};
        *images += fmin((double)image_bytes(&native), (double)image_bytes(&resized));
        *images += MALLOC_OVERHEAD + (source->masks ? mask_bytes(source->masks, facts.shape) : 0);
        *tables += sizeof(Facts) + sizeof(Image) + 4 * sizeof(int); /* labels, members, order */
        if (source->files.count)
            *tables += (double)(strlen(source->files.items[set->members[i]]) + sizeof(char *) +
                                MALLOC_OVERHEAD);
    }
}

/* A host's ranks pool their room. */
static double data_bytes(bool *is_cached, const Job *job, int host_ranks) {
    double tables = 0, images = 0;
    add_set(&tables, &images, &job->data.train);
    add_set(&tables, &images, &job->data.val);
    Cache *cache = cache_create(job->config->run.cache_mb, job->threads);
    double room = (double)cache->room * host_ranks;
    free(cache);
    *is_cached = tables + images <= room;
    return fmax(tables, fmin(tables + images, room));
}

/* The loader's copy of the next chunk, where it has a thread for that, and the chunks' masks. */
static double loader_bytes(const Trainer *trainer, bool is_cached, int ranks) {
    const Job *job = trainer->job;
    Shape shape = job->data.shape;
    bool loads_ahead =
        loader_expects_to_load_ahead(job, trainer->layout.capacity, is_cached, ranks);
    double masks = task_of(job->config)->labels_pixels ? (1 + loads_ahead) * sizeof(uint16_t) : 0;
    double images = loads_ahead ? (double)shape.channels * sizeof(real) : 0;
    return (double)trainer->layout.capacity * shape.height * shape.width * (images + masks);
}

/* Scoring a mask takes its labels in 16 bits, and those and the predictions as `int`s. */
static double scoring_bytes(const Dataset *set) {
    double pixels = 0;
    for (int i = 0; i < set->count && set->source->masks; i++) {
        Shape shape = set->source->facts[set->members[i]].shape;
        pixels = fmax(pixels, (double)shape.height * shape.width);
    }
    return pixels * (sizeof(uint16_t) + 2 * sizeof(int));
}

static Status transient_bytes(double *most, const Trainer *trainer, int ranks, Error *error) {
    Job *job = trainer->job;
    const Registry *registry = &job->model.registry;
    /* MPI has a buffer for each bucket in flight. Saving copies one tensor at a time, and HDF5
     * copies that twice more to checksum it. */
    size_t in_flight = BUCKETS_IN_FLIGHT * bucket_size(registry->trainable_size);
    double reals = ranks > 1 ? fmin((double)registry->trainable_size, (double)in_flight) : 0;
    for (int i = 0; i < registry->count; i++)
        reals = fmax(reals, 3 * (double)registry->tensors[i]->size);
    size_t evaluation; /* has a net of its own, in place of the training net */
    TRY(evaluation_plan(&evaluation, job, ranks, error));
    *most = fmax(reals * sizeof(real),
                 (double)evaluation + scoring_bytes(&job->data.val) - (double)trainer->net.bytes);
    return STATUS_OK;
}

Status explain_memory(MemoryUse *memory, const Trainer *trainer, Placement placement,
                      Error *error) {
    int ranks = placement.ranks, host_ranks = divide_up(ranks, placement.hosts);
    Job *job = trainer->job;
    const Registry *registry = &job->model.registry;
    double shared = (double)optimizer_shared_bytes(&job->config->optim, registry);
    bool is_cached;
    double data = data_bytes(&is_cached, job, host_ranks);
    *memory = (MemoryUse){
        .program = PROGRAM_BYTES + (ranks > 1 ? PEERS_BYTES : 0),
        .data = data + loader_bytes(trainer, is_cached, ranks),
        .weights = (double)(registry->parameter_size * sizeof(real) +
                            registry->buffer_size * sizeof(double)),
        .optimizer =
            shared - (double)((registry->parameter_size - registry->trainable_size) * sizeof(real)),
        .activations = (double)trainer->net.bytes,
    };
    TRY(transient_bytes(&memory->transient, trainer, ranks, error));
    memory->total = memory->program + memory->data + memory->weights + memory->optimizer +
                    memory->activations + memory->transient;
    memory->host = shared + data + host_ranks * (memory->total - shared - data);
    return STATUS_OK;
}
