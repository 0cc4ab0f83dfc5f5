/* data.folds: deals the units out to the folds. */
#include "data/index/index.h"

#include <math.h>

typedef struct {
    int first, size; /* in the queue */
} Unit;

static int largest_first(const void *a, const void *b) {
    const Unit *x = a, *y = b;
    return x->size != y->size ? y->size - x->size : x->first - y->first;
}

/* As in scikit-learn's StratifiedGroupKFold, a unit goes where it evens out its classes' shares the
 * most, and among equals to the smallest fold. */
int *folds_deal(const Dataset *set, const Place *queue, int folds) {
    size_t classes = count_classes(set->labels, set->count);
    TEMPORARY Unit *units = allocate(set->count, sizeof *units);
    TEMPORARY int *sizes = allocate(classes, sizeof(int));
    TEMPORARY int *totals = allocate(folds, sizeof(int));
    TEMPORARY int *held = allocate(folds * classes, sizeof(int));
    int count = 0, *fold_of = allocate(set->count, sizeof(int));
    for (int i = 0; i < set->count; i++) {
        sizes[set->labels[i]]++;
        if (!i || queue[i].key != queue[i - 1].key)
            units[count++].first = i;
        units[count - 1].size++;
    }
    qsort(units, count, sizeof *units, largest_first);
    for (const Unit *unit = units; unit < units + count; unit++) {
        const Place *first = queue + unit->first, *end = first + unit->size;
        int best = NO_FOLD;
        double least = INFINITY;
        for (int fold = 0; fold < folds; fold++) {
            double cost = 0;
            for (const Place *at = first; at < end; at++) {
                int label = set->labels[at->example], with = ++held[fold * classes + label];
                cost += with < sizes[label] ? (double)with / sizes[label] / sizes[label] : INFINITY;
            }
            for (const Place *at = first; at < end; at++)
                held[fold * classes + set->labels[at->example]]--;
            if (cost < least || (cost == least && best != NO_FOLD && totals[fold] < totals[best])) {
                best = fold;
                least = cost;
            }
        }
        for (const Place *at = first; at < end; at++) {
            fold_of[at->example] = best;
            if (best != NO_FOLD) {
                held[best * classes + set->labels[at->example]]++;
                totals[best]++;
            }
        }
    }
    return fold_of;
}
