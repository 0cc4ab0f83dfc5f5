#include "data/index/units.h"

#include "base/memory.h"
#include "data/labels/class_groups.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_SURE_CLUSTER = 10, TABLES = 32, NEIGHBOURS = 16 };

/* Bits in which the sketches of near-copies may differ. The first allows for a small movement. The
 * second is for images that are all much alike, and still allows for JPEG. */
static const int REACHES[] = {48, 20};

/* Disjoint sets, each known by its first example. */
static int first_of(int *links, int example) {
    while (links[example] != example)
        example = links[example] = links[links[example]];
    return example;
}

static void join(int *links, int a, int b) {
    a = first_of(links, a);
    b = first_of(links, b);
    links[max_int(a, b)] = min_int(a, b);
}

static int *links_copy(const int *links, int count) {
    return memcpy(allocate(count, sizeof *links), links, count * sizeof *links);
}

static int bits_for(int count) {
    int bits = 0;
    while (count >> bits)
        bits++;
    return bits;
}

/* Joins the examples that have the same key, unless it is 0. */
static void join_equal(int *links, const uint64_t *keys, int count) {
    size_t mask = ((size_t)2 << bits_for(count)) - 1;
    int *slots = allocate(mask + 1, sizeof *slots); /* examples, counted from 1 */
    for (int i = 0; i < count; i++) {
        size_t at = keys[i] & mask;
        while (slots[at] && keys[slots[at] - 1] != keys[i])
            at = (at + 1) & mask;
        if (slots[at])
            join(links, i, slots[at] - 1);
        else if (keys[i])
            slots[at] = i + 1;
    }
    free(slots);
}

typedef struct {
    const Identity *identity;
    int example;
} Candidate;

static int compare_candidates(const void *a, const void *b) {
    uint64_t first = ((const Candidate *)a)->identity->hash;
    uint64_t second = ((const Candidate *)b)->identity->hash;
    return (first > second) - (first < second);
}

typedef struct {
    Sketch sketch;
    int example;
} View;

/* Some bits of a sketch, other ones for each table. */
static int bucket_of(const Sketch *sketch, const uint8_t *places, int bits) {
    int bucket = 0;
    for (int i = 0; i < bits; i++)
        bucket = 2 * bucket + (int)(sketch->words[places[i] / 64] >> places[i] % 64 & 1);
    return bucket;
}

/* Near-copies share a bucket in some table, and others seldom do. In a crowded bucket only close
 * neighbours are compared, which still chains the crowd together. */
static void join_near(int *links, const Candidate *candidates, int count, int reach) {
    int total = count * VIEWS, bits = max_int(bits_for(total) - 2, 1);
    int *buckets = allocate(total, sizeof *buckets);
    /* Copies in the order of their use, which spares the processor's cache. */
    View *views = allocate(total, sizeof *views), *sorted = allocate(total, sizeof *sorted);
    for (int i = 0; i < total; i++)
        views[i] =
            (View){candidates[i / VIEWS].identity->views[i % VIEWS], candidates[i / VIEWS].example};
    for (int table = 0; table < TABLES; table++) {
        uint8_t places[32];
        for (int i = 0; i < COUNT_OF(places); i++)
            places[i] = hash_mix(1 + table * COUNT_OF(places) + i) % SKETCH_BITS;
        for (int i = 0; i < total; i++)
            buckets[i] = bucket_of(&views[i].sketch, places, bits);
        ClassGroups order = class_groups_create(buckets, total);
        for (int i = 0; i < total; i++)
            sorted[i] = views[order.examples[i]];
        for (int b = 0; b < order.classes; b++)
            for (int i = order.start[b]; i < order.start[b + 1]; i++)
                for (int k = max_int(order.start[b], i - NEIGHBOURS); k < i; k++)
                    if (sketch_distance(&sorted[i].sketch, &sorted[k].sketch) <= reach)
                        join(links, sorted[i].example, sorted[k].example);
        class_groups_free(&order);
    }
    free(sorted);
    free(views);
    free(buckets);
}

/* Marks the first example of each cluster that has over ten different images, and over a tenth of
 * the largest class that it touches. The caller frees the marks. */
static bool *find_crowds(int *links, const Dataset *set, const Candidate *candidates, int count) {
    int *distinct = allocate(set->count, sizeof(int)), *sizes = allocate(set->count, sizeof(int));
    int *room = allocate(set->count, sizeof(int));
    for (int i = 0; i < count; i++)
        distinct[first_of(links, candidates[i].example)]++;
    ClassGroups classes = class_groups_create(set->labels, set->count);
    for (int c = 0; c < classes.classes; c++)
        for (int i = classes.start[c]; i < classes.start[c + 1]; i++) {
            int first = first_of(links, classes.examples[i]);
            sizes[first]++;
            room[first] = max_int(room[first], classes.start[c + 1] - classes.start[c]);
        }
    bool *crowds = allocate(set->count, sizeof *crowds);
    for (int i = 0; i < set->count; i++)
        crowds[i] = distinct[i] > LARGEST_SURE_CLUSTER && 10 * (int64_t)sizes[i] > room[i];
    class_groups_free(&classes);
    free(room);
    free(sizes);
    free(distinct);
    return crowds;
}

/* One of each exact copy, in an order that names and labels do not change. */
static Candidate *find_candidates(int *links, const Dataset *set, int *count) {
    Candidate *candidates = allocate(set->count, sizeof *candidates);
    *count = 0;
    for (int i = 0; i < set->count; i++) {
        const Identity *identity = &set->source->identities[set->members[i]];
        if (first_of(links, i) == i && sketch_distance(identity->views, &(Sketch){0}))
            candidates[(*count)++] = (Candidate){identity, i};
    }
    qsort(candidates, *count, sizeof *candidates, compare_candidates);
    return candidates;
}

/* Returns how many images were in crowds. */
static int join_near_copies(int *links, const Dataset *set) {
    int count, look_alikes = 0;
    Candidate *candidates = find_candidates(links, set, &count);
    for (int r = 0; r < COUNT_OF(REACHES) && count; r++) {
        int *trial = links_copy(links, set->count), left = 0;
        join_near(trial, candidates, count, REACHES[r]);
        bool *crowds = find_crowds(trial, set, candidates, count);
        for (int i = 0; i < count; i++) {
            int first = first_of(trial, candidates[i].example);
            if (crowds[first])
                candidates[left++] = candidates[i];
            else
                join(links, candidates[i].example, first);
        }
        count = left;
        look_alikes = max_int(look_alikes, left);
        free(crowds);
        free(trial);
    }
    free(candidates);
    return look_alikes;
}

Units units_find(const Dataset *set, bool joins_near_copies) {
    Units units = {.first = allocate(set->count, sizeof(int))};
    uint64_t *keys = allocate(set->count, sizeof *keys);
    for (int i = 0; i < set->count; i++) {
        units.first[i] = i;
        keys[i] = hash_at(set, i);
    }
    join_equal(units.first, keys, set->count);
    if (joins_near_copies)
        units.look_alikes = join_near_copies(units.first, set);
    for (int i = 0; i < set->count; i++)
        units.copies += units.first[i] != i;
    for (int i = 0; i < set->count; i++)
        keys[i] = set->source->identities[set->members[i]].group;
    join_equal(units.first, keys, set->count);
    for (int i = 0; i < set->count; i++)
        units.first[i] = first_of(units.first, i);
    free(keys);
    return units;
}
