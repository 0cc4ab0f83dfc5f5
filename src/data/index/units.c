/* Joins the examples of a set that are copies, near-copies, or of one group. */
#include "data/index/index.h"

#include <math.h>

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

static int compare_places(const void *a, const void *b) {
    uint64_t first = ((const Place *)a)->key, second = ((const Place *)b)->key;
    return (first > second) - (first < second);
}

/* Joins the examples that have the same hash, or the same group, unless it is 0. Returns them in
 * that order, for the caller to free. */
static Place *join_equal(int *links, const Dataset *set, bool by_group) {
    Place *places = allocate(set->count, sizeof *places);
    for (int i = 0; i < set->count; i++)
        places[i] = (Place){by_group ? identity_at(set, i)->group : identity_at(set, i)->hash, i};
    qsort(places, set->count, sizeof *places, compare_places);
    for (int i = 1; i < set->count; i++)
        if (places[i].key && places[i].key == places[i - 1].key)
            join(links, places[i].example, places[i - 1].example);
    return places;
}

typedef struct {
    Sketch sketch;
    int example;
} View;

static int sketch_distance(const Sketch *a, const Sketch *b) {
    int distance = 0;
    for (int i = 0; i < SKETCH_WORDS; i++)
        distance += __builtin_popcountll(a->words[i] ^ b->words[i]);
    return distance;
}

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
    int total = count * VIEWS, bits = max_int(ilogb(total) - 1, 1);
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

/* A cluster of over ten different images, and over a tenth of its class, is a crowd. It is tried
 * again with a shorter reach. Returns how many images were in crowds. */
static int join_near_copies(int *links, const Dataset *set, const Place *by_hash) {
    /* One of each exact copy, in an order that names and labels do not change. */
    TEMPORARY int *candidates = allocate(set->count, sizeof *candidates);
    int count = 0, look_alikes = 0, *class_sizes = class_counts(set);
    for (const Place *at = by_hash; at < by_hash + set->count; at++)
        if (links[at->example] == at->example &&
            sketch_distance(identity_at(set, at->example)->views, &(Sketch){0}))
            candidates[count++] = at->example;
    for (int r = 0; r < COUNT_OF(REACHES) && count; r++) {
        TEMPORARY int *trial = allocate(set->count, sizeof *trial);
        memcpy(trial, links, set->count * sizeof *trial);
        join_near(trial, set, candidates, count, REACHES[r]);
        TEMPORARY Cluster *clusters = allocate(set->count, sizeof *clusters); /* at their firsts */
        for (int i = 0; i < count; i++)
            clusters[first_of(trial, candidates[i])].distinct++;
        for (int i = 0; i < set->count; i++) {
            Cluster *cluster = &clusters[first_of(trial, i)];
            cluster->size++;
            cluster->room = max_int(cluster->room, class_sizes[set->labels[i]]);
        }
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

/* A unit's hash is the least of its images', mixed again so that large units do not come first. */
Units units_find(const Dataset *set, bool joins_near_copies) {
    TEMPORARY int *links = allocate(set->count, sizeof *links);
    for (int i = 0; i < set->count; i++)
        links[i] = i;
    Units units = {.queue = join_equal(links, set, false)};
    if (joins_near_copies)
        units.look_alikes = join_near_copies(links, set, units.queue);
    free(join_equal(links, set, true));
    TEMPORARY uint64_t *least = allocate(set->count, sizeof *least);
    for (int i = set->count - 1; i >= 0; i--)
        least[first_of(links, units.queue[i].example)] = units.queue[i].key;
    for (int i = 0; i < set->count; i++)
        units.queue[i] = (Place){hash_mix(least[first_of(links, i)]), i};
    qsort(units.queue, set->count, sizeof(Place), compare_places);
    return units;
}
