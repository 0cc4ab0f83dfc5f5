#include "dist/layout.h"

#include "core/memory.h"

#include <stdlib.h>

int step_batch(const BatchConfig *batch) {
    return batch->per_device * batch->devices * batch->accumulate;
}

int norm_batch(const BatchConfig *batch, const NormConfig *norm) {
    if (!norm_kind(norm->type)->pools_examples)
        return 1;
    if (norm->type != NORM_SYNC)
        return batch->per_device;
    return batch->per_device * (norm->sync_devices ? norm->sync_devices : batch->devices);
}

/* Positions here count within one micro-batch of all the devices. */
typedef struct {
    const BatchConfig *batch;
    const NormConfig *norm;
    int norm_batch_size;
    int begin, end; /* this rank's */
} Cut;

static int rank_begin(const BatchConfig *batch, int rank, int ranks) {
    return share_start(batch->devices, rank, ranks) * batch->per_device;
}

/* Appends this rank's examples of a group, and returns how many they are. */
static int add_group(Layout *layout, const Cut *cut, int micro_batch, int group) {
    int size = cut->batch->per_device * cut->batch->devices, start = group * cut->norm_batch_size;
    int begin = max_int(start, cut->begin), end = min_int(start + cut->norm_batch_size, cut->end);
    for (int position = begin; position < end; position++)
        layout->positions[layout->examples++] = micro_batch * size + position;
    /* A group counts once, on the rank where it starts. */
    layout->running_weights[layout->groups++] =
        (begin == start) * running_weight(cut->norm, micro_batch, cut->batch->accumulate, group,
                                          size / cut->norm_batch_size);
    return end - begin;
}

static void add_chunk(Layout *layout, ChunkLayout chunk) {
    layout->chunks[layout->chunk_count++] = chunk;
    layout->capacity = max_int(layout->capacity, chunk.examples);
}

/* All even-numbered groups run at once, then all odd ones, so no rank waits on a chain. */
static void add_shared_chunks(Layout *layout, const Cut *cut, int ranks) {
    int groups[SIDES] = {0};
    for (int rank = 1, number = -1, previous = -1; rank < ranks; rank++) {
        int border = rank_begin(cut->batch, rank, ranks), group = border / cut->norm_batch_size;
        if (border % cut->norm_batch_size == 0)
            continue;
        number += group != previous;
        previous = group;
        if (border == cut->begin || border == cut->end) {
            layout->shared_groups[number % SIDES] = number;
            groups[number % SIDES] = group;
        }
    }
    for (int side = 0; side < SIDES; side++)
        for (int a = 0; a < cut->batch->accumulate && layout->shared_groups[side] != UNSHARED;
             a++) {
            ChunkLayout chunk = {layout->examples, .first_group = layout->groups, .side = side};
            chunk.examples = chunk.norm_batch_size = add_group(layout, cut, a, groups[side]);
            add_chunk(layout, chunk);
        }
}

static void add_own_chunks(Layout *layout, const Cut *cut, int max_resident) {
    int first = layout->examples, first_group = layout->groups, size = cut->norm_batch_size;
    for (int a = 0; a < cut->batch->accumulate; a++)
        for (int group = divide_up(cut->begin, size); group < cut->end / size; group++)
            add_group(layout, cut, a, group);
    int groups = layout->groups - first_group;
    int chunks = divide_up(groups, max_int(1, max_resident / size));
    for (int chunk = 0; chunk < chunks; chunk++) {
        int begin = share_start(groups, chunk, chunks),
            end = share_start(groups, chunk + 1, chunks);
        add_chunk(layout, (ChunkLayout){first + begin * size, (end - begin) * size,
                                        first_group + begin, size, UNSHARED});
    }
}

Layout layout_create(const BatchConfig *batch, const NormConfig *norm, int rank, int ranks,
                     int max_resident) {
    Cut cut = {batch, norm, norm_batch(batch, norm), rank_begin(batch, rank, ranks),
               rank_begin(batch, rank + 1, ranks)};
    size_t examples = (size_t)(cut.end - cut.begin) * batch->accumulate;
    Layout layout = {.positions = allocate(examples, sizeof(int)),
                     .running_weights = allocate(examples, sizeof(double)),
                     .chunks = allocate(examples, sizeof(ChunkLayout)),
                     .shared_groups = {UNSHARED, UNSHARED}};
    add_shared_chunks(&layout, &cut, ranks);
    add_own_chunks(&layout, &cut, max_resident);
    return layout;
}

void layout_free(Layout *layout) {
    free(layout->positions);
    free(layout->running_weights);
    free(layout->chunks);
}
