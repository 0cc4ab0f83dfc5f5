/* The orders in which an epoch visits a set. */
#include "base/temporary.h"
#include "core/random.h"
#include "data/data.h"
#include "data/labels/class_groups.h"

#include <string.h>

const char *order_names(int index) {
    static const char *const names[] = {"shuffle random", "sequential", "balanced", "by_class"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

/* The classes that have examples take turns, and each deals its own out like a pack of cards. So
 * a rare example repeats only when all of its class have been seen. */
static void order_balanced(int *order, int count, ClassGroups *groups, Random *random) {
    TEMPORARY int *turns = allocate(groups->classes, sizeof *turns);
    int present = 0;
    for (int c = 0; c < groups->classes; c++)
        if (groups->start[c + 1] > groups->start[c])
            turns[present++] = c;
    random_shuffle(random, turns, present);
    for (int turn = 0; turn < present; turn++) {
        int *examples = groups->examples + groups->start[turns[turn]];
        int size = groups->start[turns[turn] + 1] - groups->start[turns[turn]];
        for (int i = turn, dealt = 0; i < count; i += present, dealt++) {
            if (dealt % size == 0)
                random_shuffle(random, examples, size);
            order[i] = examples[dealt % size];
        }
    }
    random_shuffle(random, order, count);
}

/* What is left of each class after its whole runs goes last, so that runs stay aligned. */
static void order_by_class(int *order, int count, ClassGroups *groups, int run, Random *random) {
    TEMPORARY int *runs = allocate(count / run, sizeof *runs);
    int run_count = 0, last = count;
    for (int c = 0; c < groups->classes; c++) {
        int at = groups->start[c], end = groups->start[c + 1];
        random_shuffle(random, groups->examples + at, end - at);
        for (; end - at >= run; at += run)
            runs[run_count++] = at;
        for (; at < end; at++)
            order[--last] = groups->examples[at];
    }
    random_shuffle(random, runs, run_count);
    for (int i = 0; i < run_count; i++)
        memcpy(order + (size_t)i * run, groups->examples + runs[i], run * sizeof *order);
}

void data_order(int *order, const Dataset *set, Order kind, int class_run, uint32_t seed,
                int epoch) {
    Random random = random_stream(seed, "order", epoch, 0);
    for (int i = 0; i < set->count; i++)
        order[i] = i;
    if (kind == ORDER_SHUFFLE)
        random_shuffle(&random, order, set->count);
    if (kind == ORDER_SHUFFLE || kind == ORDER_SEQUENTIAL)
        return;
    SCOPED(class_groups_free) ClassGroups groups = class_groups_create(set->labels, set->count);
    if (kind == ORDER_BALANCED)
        order_balanced(order, set->count, &groups, &random);
    else
        order_by_class(order, set->count, &groups, class_run, &random);
}
