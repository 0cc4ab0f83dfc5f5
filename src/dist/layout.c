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
    int group_size;
    int begin, end; /* this rank's */
} Cut;

static int rank_begin(const BatchConfig *batch, int rank, int ranks) {
    return share_start(batch->devices, rank, ranks) * batch->per_device;
}

/* Appends this rank's examples of a group, and returns how many they are. */
static int add_group(Layout *layout, const Cut *cut, int micro_batch, int group) {
    int size = cut->batch->per_device * cut->batch->devices, start = group * cut->group_size;
    int begin = max_int(start, cut->begin), end = min_int(start + cut->group_size, cut->end);
    for (int position = begin; position < end; position++)
        layout->positions[layout->examples++] = micro_batch * size + position;
    /* A group counts once, on the rank where it starts. */
    layout->group_weights[layout->groups++] =
        (begin == start) * running_weight(cut->norm, micro_batch, cut->batch->accumulate, group,
                                          size / cut->group_size);
    return end - begin;
}

static void add_pass(Layout *layout, PassLayout pass) {
    layout->passes[layout->pass_count++] = pass;
    layout->capacity = max_int(layout->capacity, pass.examples);
}

/* All even-numbered groups run at once, then all odd ones, so no rank waits on a chain. */
static void add_shared_passes(Layout *layout, const Cut *cut, int ranks) {
    int groups[SIDES] = {0};
    for (int rank = 1, number = -1, previous = -1; rank < ranks; rank++) {
        int border = rank_begin(cut->batch, rank, ranks), group = border / cut->group_size;
        if (border % cut->group_size == 0)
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
            PassLayout pass = {layout->examples, .first_group = layout->groups, .side = side};
            pass.examples = pass.group_size = add_group(layout, cut, a, groups[side]);
            add_pass(layout, pass);
        }
}

static void add_own_passes(Layout *layout, const Cut *cut, int max_resident) {
    int first = layout->examples, first_group = layout->groups, size = cut->group_size;
    for (int a = 0; a < cut->batch->accumulate; a++)
        for (int group = divide_up(cut->begin, size); group < cut->end / size; group++)
            add_group(layout, cut, a, group);
    int groups = layout->groups - first_group;
    int passes = divide_up(groups, max_int(1, max_resident / size));
    for (int pass = 0; pass < passes; pass++) {
        int begin = share_start(groups, pass, passes), end = share_start(groups, pass + 1, passes);
        add_pass(layout, (PassLayout){first + begin * size, (end - begin) * size,
                                      first_group + begin, size, UNSHARED});
    }
}

Layout layout_create(const BatchConfig *batch, const NormConfig *norm, int rank, int ranks,
                     int max_resident) {
    Cut cut = {batch, norm, norm_batch(batch, norm), rank_begin(batch, rank, ranks),
               rank_begin(batch, rank + 1, ranks)};
    size_t examples = (size_t)(cut.end - cut.begin) * batch->accumulate;
    Layout layout = {.positions = allocate(examples, sizeof(int)),
                     .group_weights = allocate(examples, sizeof(double)),
                     .passes = allocate(examples, sizeof(PassLayout)),
                     .shared_groups = {UNSHARED, UNSHARED}};
    add_shared_passes(&layout, &cut, ranks);
    add_own_passes(&layout, &cut, max_resident);
    return layout;
}

void layout_free(Layout *layout) {
    free(layout->positions);
    free(layout->group_weights);
    free(layout->passes);
}
