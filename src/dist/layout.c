#include "dist/layout.h"

#include "base/memory.h"

#include <stdlib.h>

int step_batch(const BatchConfig *batch) {
    return batch->per_device * batch->devices * batch->accumulate;
}

int norm_batch(const BatchConfig *batch, const NormConfig *norm) {
    if (!norm_kind(norm_leading(norm))->pools_examples)
        return 1;
    if (!norm_is_used(norm, NORM_SYNC))
        return batch->per_device;
    return batch->per_device * (norm->sync_devices ? norm->sync_devices : batch->devices);
}

int dealt_position(const BatchConfig *batch, int slot) {
    int within = slot % (batch->per_device * batch->devices), device = within / batch->per_device;
    return batch->interleave ? slot - within + within % batch->per_device * batch->devices + device
                             : slot;
}

/* One rank's part of each micro-batch. Positions count the examples of all the devices. */
typedef struct {
    const BatchConfig *batch;
    const NormConfig *norm;
    int norm_batch_size;
    int begin, end;
} Share;

static int rank_begin(const BatchConfig *batch, int rank, int ranks) {
    int devices = batch->devices;
    if (ranks <= devices)
        return share_start(devices, rank, ranks) * batch->per_device;
    int device = (int)(((int64_t)(rank + 1) * devices - 1) / ranks);
    int first = share_start(ranks, device, devices), end = share_start(ranks, device + 1, devices);
    return device * batch->per_device + share_start(batch->per_device, rank - first, end - first);
}

int busiest_share(const BatchConfig *batch, int ranks) {
    return ranks <= batch->devices ? divide_up(batch->devices, ranks) * batch->per_device
                                   : divide_up(batch->per_device, ranks / batch->devices);
}

int idle_ranks(const BatchConfig *batch, int ranks) {
    return max_int(0, ranks - batch->per_device * batch->devices);
}

/* The weight of norm batch `index` of the `count` in a micro-batch. */
static BatchWeight weight_of(const Share *share, int micro_batch, int index, int count) {
    return (BatchWeight){share->norm->running_stats == RUNNING_MEAN ? 1.0 / count : index == 0,
                         share->batch->accumulate - 1 - micro_batch};
}

/* Appends this rank's examples of a micro-batch's norm batch `index`, and returns their count.
 * A shared batch must count once, so only the rank that has its start gives it weight. */
static int add_norm_batch(Layout *layout, const Share *share, int micro_batch, int index) {
    int all = share->batch->per_device * share->batch->devices, size = share->norm_batch_size;
    int begin = max_int(index * size, share->begin), end = min_int((index + 1) * size, share->end);
    const BatchConfig *batch = share->batch;
    for (int position = begin; position < end; position++) {
        if (position % batch->per_device == 0)
            layout->device_weights[layout->examples / layout->per_device] =
                weight_of(share, micro_batch, position / batch->per_device, batch->devices);
        layout->positions[layout->examples++] = dealt_position(batch, micro_batch * all + position);
    }
    layout->running_weights[layout->norm_batches++] =
        begin == index * size ? weight_of(share, micro_batch, index, all / size) : (BatchWeight){0};
    return end - begin;
}

static void add_chunk(Layout *layout, ChunkLayout chunk) {
    layout->chunks[layout->chunk_count++] = chunk;
    layout->capacity = max_int(layout->capacity, chunk.examples);
}

/* Every rank runs its even norm batch first, and then its odd one. In their natural order, each
 * norm batch would have to wait for the one before it, since the two have a rank in common. */
static void add_shared_chunks(Layout *layout, const Share *share, int ranks) {
    int size = share->norm_batch_size, indices[PARITIES] = {0};
    for (int rank = 1, number = -1, previous = -1; rank < ranks; rank++) {
        int border = rank_begin(share->batch, rank, ranks), index = border / size;
        if (border % size == 0)
            continue;
        number += index != previous;
        previous = index;
        if (border == share->begin || border == share->end) {
            layout->shared[number % PARITIES] = number;
            indices[number % PARITIES] = index;
        }
    }
    for (int parity = 0; parity < PARITIES; parity++) {
        if (layout->shared[parity] == UNSHARED)
            continue;
        for (int micro_batch = 0; micro_batch < share->batch->accumulate; micro_batch++) {
            ChunkLayout chunk = {layout->examples, .first_norm_batch = layout->norm_batches,
                                 .parity = parity};
            chunk.examples = chunk.norm_batch_size =
                add_norm_batch(layout, share, micro_batch, indices[parity]);
            add_chunk(layout, chunk);
        }
    }
}

/* The norm batches that lie wholly on this rank, in chunks of nearly equal size. */
static void add_own_chunks(Layout *layout, const Share *share, int max_resident) {
    int size = share->norm_batch_size;
    int first = layout->examples, first_norm_batch = layout->norm_batches;
    for (int micro_batch = 0; micro_batch < share->batch->accumulate; micro_batch++)
        for (int index = divide_up(share->begin, size); index < share->end / size; index++)
            add_norm_batch(layout, share, micro_batch, index);
    int count = layout->norm_batches - first_norm_batch;
    int chunks = divide_up(count, max_int(1, max_resident / size));
    for (int chunk = 0; chunk < chunks; chunk++) {
        int begin = share_start(count, chunk, chunks), end = share_start(count, chunk + 1, chunks);
        add_chunk(layout, (ChunkLayout){first + begin * size, (end - begin) * size,
                                        first_norm_batch + begin, size, UNSHARED});
    }
}

Layout layout_create(const BatchConfig *batch, const NormConfig *norm, int rank, int ranks,
                     int max_resident) {
    Share share = {batch, norm, norm_batch(batch, norm), rank_begin(batch, rank, ranks),
                   rank_begin(batch, rank + 1, ranks)};
    size_t examples = (size_t)(share.end - share.begin) * batch->accumulate;
    Layout layout = {.positions = allocate(examples, sizeof(int)),
                     .running_weights = allocate(examples, sizeof(BatchWeight)),
                     .device_weights = allocate(examples, sizeof(BatchWeight)),
                     .chunks = allocate(examples, sizeof(ChunkLayout)),
                     .capacity = 1,
                     .per_device = max_int(1, min_int(batch->per_device, share.end - share.begin)),
                     .shared = {UNSHARED, UNSHARED, UNSHARED}};
    if (!examples)
        return layout;
    if (layout.per_device < batch->per_device)
        layout.shared[DEVICE_GROUP] = share.begin / batch->per_device;
    add_shared_chunks(&layout, &share, ranks);
    add_own_chunks(&layout, &share, max_resident);
    return layout;
}

void layout_free(Layout *layout) {
    free(layout->positions);
    free(layout->running_weights);
    free(layout->device_weights);
    free(layout->chunks);
}
