/* Joins the examples of a set that are copies, near-copies, or of one group. */
#include "data/index/index.h"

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

static int bits_for(int count) {
    int bits = 0;
    while (count >> bits)
        bits++;
    return bits;
}

/* Joins the examples that have the same key, unless it is 0. */
static void join_equal(int *links, const uint64_t *keys, int count) {
    size_t mask = ((size_t)2 << bits_for(count)) - 1;
    TEMPORARY int *slots = allocate(mask + 1, sizeof *slots); /* examples, counted from 1 */
    for (int i = 0; i < count; i++) {
        size_t at = keys[i] & mask;
        while (slots[at] && keys[slots[at] - 1] != keys[i])
            at = (at + 1) & mask;
        if (slots[at])
            join(links, i, slots[at] - 1);
        else if (keys[i])
            slots[at] = i + 1;
    }
}

static int compare_hashes(const void *a, const void *b, void *set) {
    uint64_t first = identity_at(set, *(const int *)a)->hash;
    uint64_t second = identity_at(set, *(const int *)b)->hash;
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
static void join_near(int *links, const Dataset *set, const int *candidates, int count, int reach) {
    int total = count * VIEWS, bits = max_int(bits_for(total) - 2, 1);
    TEMPORARY int *buckets = allocate(total, sizeof *buckets);
    /* Copies in the order of their use, which spares the processor's cache. */
    TEMPORARY View *views = allocate(total, sizeof *views), *sorted = allocate(total, sizeof(View));
    for (int i = 0; i < total; i++)
        views[i] = (View){identity_at(set, candidates[i / VIEWS])->views[i % VIEWS],
                          candidates[i / VIEWS]};
    for (int table = 0; table < TABLES; table++) {
        uint8_t places[32];
        for (int i = 0; i < COUNT_OF(places); i++)
            places[i] = hash_mix(1 + table * COUNT_OF(places) + i) % SKETCH_BITS;
        for (int i = 0; i < total; i++)
            buckets[i] = bucket_of(&views[i].sketch, places, bits);
        SCOPED(class_groups_free) ClassGroups order = class_groups_create(buckets, total);
        for (int i = 0; i < total; i++)
            sorted[i] = views[order.examples[i]];
        for (int b = 0; b < order.classes; b++)
            for (int i = order.start[b]; i < order.start[b + 1]; i++)
                for (int k = max_int(order.start[b], i - NEIGHBOURS); k < i; k++)
                    if (sketch_distance(&sorted[i].sketch, &sorted[k].sketch) <= reach)
                        join(links, sorted[i].example, sorted[k].example);
    }
}

typedef struct {
    int size, distinct; /* its examples; its different images */
    int room;           /* the size of the largest class that it touches */
} Cluster;

/* By each cluster's first example, for the caller to free. */
static Cluster *measure_clusters(int *links, const Dataset *set, const int *candidates, int count) {
    Cluster *clusters = allocate(set->count, sizeof *clusters);
    TEMPORARY int *sizes = allocate(count_classes(set->labels, set->count), sizeof *sizes);
    for (int i = 0; i < set->count; i++)
        sizes[set->labels[i]]++;
    for (int i = 0; i < count; i++)
        clusters[first_of(links, candidates[i])].distinct++;
    for (int i = 0; i < set->count; i++) {
        Cluster *cluster = &clusters[first_of(links, i)];
        cluster->size++;
        cluster->room = max_int(cluster->room, sizes[set->labels[i]]);
    }
    return clusters;
}

/* A cluster of over ten different images, and over a tenth of its class, is a crowd. It is tried
 * again with a shorter reach. Returns how many images were in crowds. */
static int join_near_copies(int *links, const Dataset *set) {
    /* One of each exact copy, in an order that names and labels do not change. */
    TEMPORARY int *candidates = allocate(set->count, sizeof *candidates);
    int count = 0, look_alikes = 0;
    for (int i = 0; i < set->count; i++)
        if (first_of(links, i) == i && sketch_distance(identity_at(set, i)->views, &(Sketch){0}))
            candidates[count++] = i;
    qsort_r(candidates, count, sizeof *candidates, compare_hashes, (void *)set);
    for (int r = 0; r < COUNT_OF(REACHES) && count; r++) {
        TEMPORARY int *trial = allocate(set->count, sizeof *trial);
        memcpy(trial, links, set->count * sizeof *trial);
        join_near(trial, set, candidates, count, REACHES[r]);
        TEMPORARY Cluster *clusters = measure_clusters(trial, set, candidates, count);
        int left = 0;
        for (int i = 0; i < count; i++) {
            int first = first_of(trial, candidates[i]);
            Cluster cluster = clusters[first];
            if (cluster.distinct > LARGEST_SURE_CLUSTER && 10 * cluster.size > cluster.room)
                candidates[left++] = candidates[i];
            else
                join(links, candidates[i], first);
        }
        count = left;
        look_alikes = max_int(look_alikes, left);
    }
    return look_alikes;
}

Units units_find(const Dataset *set, bool joins_near_copies) {
    Units units = {.first = allocate(set->count, sizeof(int))};
    TEMPORARY uint64_t *keys = allocate(set->count, sizeof *keys);
    for (int i = 0; i < set->count; i++) {
        units.first[i] = i;
        keys[i] = identity_at(set, i)->hash;
    }
    join_equal(units.first, keys, set->count);
    if (joins_near_copies)
        units.look_alikes = join_near_copies(units.first, set);
    for (int i = 0; i < set->count; i++)
        units.copies += units.first[i] != i;
    for (int i = 0; i < set->count; i++)
        keys[i] = identity_at(set, i)->group;
    join_equal(units.first, keys, set->count);
    for (int i = 0; i < set->count; i++)
        units.first[i] = first_of(units.first, i);
    return units;
}
