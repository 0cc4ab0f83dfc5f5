/* Scores of how well each class's examples are ranked above the others: scikit-learn's
 * roc_auc_score and average_precision_score. Each rank keeps its own examples' outputs, and they
 * are gathered a few classes at a time. Only a class's own examples are sorted. */
#include "data/labels/class_groups.h"
#include "data/labels/targets.h"
#include "tasks/task.h"

#include <math.h>

enum { BLOCK = 16 }; /* classes */

real *scores_keep(Scores *scores, Target target) {
    Ranking *own = &scores->ranking;
    own->examples = with_room(own->examples, own->count, sizeof(int));
    own->keys = with_room(own->keys, own->count, scores->classes * sizeof(real));
    own->examples[own->count] = target.example;
    return own->keys + (size_t)own->count++ * scores->classes;
}

static int higher_first(const void *a, const void *b) {
    real x = *(const real *)a, y = *(const real *)b;
    return (x < y) - (x > y);
}

static int count_higher(const real *sorted, int count, real key) {
    int low = count && key < sorted[count - 1] ? count : 0; /* as most are */
    for (int high = count; low < high;)
        if (sorted[(low + high) / 2] > key)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return low;
}

/* The examples that so many positives lie above. */
typedef struct {
    int all, positives;
} Level;

/* 0 without positives, as in scikit-learn. */
static double average_precision(const Level *levels, int count) {
    double sum = 0, all = 0, positives = 0;
    for (const Level *level = levels; level < levels + count; level++) {
        all += level->all;
        positives += level->positives;
        sum += level->positives ? level->positives * positives / all : 0;
    }
    return 100 * sum / fmax(positives, 1);
}

/* Unless `changes` is NULL, it gets what leaving out each part does to the average precision. */
static void rank_class(const Scores *scores, int label, const real *keys, const int *examples,
                       const ClassGroups *parts, double *changes) {
    int count = scores->count, positives = 0;
    ClassScores *own = &scores->per_class[label];
    double pairs = 0;
    TEMPORARY real *sorted = allocate(count, sizeof *sorted);
    TEMPORARY bool *is_positive = allocate(count, sizeof *is_positive);
    TEMPORARY int *level_of = allocate(count, sizeof *level_of);
    for (int i = 0; i < count; i++)
        if ((is_positive[i] = example_has_class(scores->set, examples[i], label)))
            sorted[positives++] = keys[i];
    qsort(sorted, positives, sizeof *sorted, higher_first);
    TEMPORARY Level *levels = allocate(positives + 1, sizeof *levels);
    for (int i = 0; i < count; i++) {
        level_of[i] = count_higher(sorted, positives, keys[i]);
        levels[level_of[i]].all++;
        levels[level_of[i]].positives += is_positive[i];
    }
    for (int i = 0; i < count; i++) { /* a tie counts half */
        bool ties = level_of[i] < positives && sorted[level_of[i]] == keys[i];
        pairs += is_positive[i] ? 0 : level_of[i] + ties * levels[level_of[i]].positives / 2.0;
    }
    own->auc = 100 * pairs / positives / (count - positives);
    own->map = average_precision(levels, positives);
    for (int part = 0; changes && part < parts->classes; part++)
        for (int step = -1; step <= 1; step += 2) { /* takes the part out, and puts it back */
            for (int at = parts->start[part]; at < parts->start[part + 1]; at++) {
                int i = parts->examples[at];
                levels[level_of[i]].all += step;
                levels[level_of[i]].positives += step * is_positive[i];
            }
            if (step < 0)
                changes[part] = average_precision(levels, positives) - own->map;
        }
}

Status scores_rank(Scores *scores, Peers *peers, Error *error) {
    const Ranking *own = &scores->ranking;
    size_t count = scores->count, first = 0;
    bool resamples = scores->task->ranks == RANKS_FOR_HEADLINE;
    TEMPORARY int *counts = allocate(peers->count, sizeof *counts);
    counts[peers->rank] = own->count;
    TRY(peers_merge(peers, counts, peers->count * sizeof *counts, error));
    for (int rank = 0; rank < peers->rank; rank++)
        first += counts[rank];
    TEMPORARY int *examples = allocate(count, sizeof *examples);
    for (int i = 0; i < own->count; i++)
        examples[first + i] = own->examples[i];
    TRY(peers_merge(peers, examples, count * sizeof *examples, error));
    TEMPORARY int *part_of = allocate(count, sizeof *part_of);
    for (size_t i = 0; i < count; i++)
        part_of[i] = scores->parts.of_example[examples[i]];
    SCOPED(class_groups_free) ClassGroups parts = class_groups_create(part_of, scores->count);
    for (int start = 0; start < scores->classes; start += BLOCK) {
        size_t block = min_int(BLOCK, scores->classes - start);
        TEMPORARY real *keys = allocate(block * count, sizeof *keys);
        TEMPORARY double *changes = allocate(block * parts.classes, sizeof *changes);
        for (size_t i = 0; i < (size_t)own->count; i++)
            for (size_t c = 0; c < block; c++)
                keys[c * count + first + i] = own->keys[i * scores->classes + start + c];
        TRY(peers_merge(peers, keys, block * count * sizeof *keys, error));
#pragma omp parallel for schedule(dynamic)
        for (size_t c = 0; c < block; c++)
            rank_class(scores, start + (int)c, keys + c * count, examples, &parts,
                       resamples ? changes + c * parts.classes : NULL);
        for (size_t i = 0; resamples && i < block * parts.classes; i++)
            part_sums(&scores->parts, (int)(i % parts.classes))[1] -= changes[i];
    }
    return STATUS_OK;
}
