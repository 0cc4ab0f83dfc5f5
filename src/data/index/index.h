/* What is known of each example after the scan, and which set it then goes to. */
#pragma once

#include "data/index/cache.h"
#include "data/labels/class_groups.h"

enum { SKETCH_WORDS = 4, SKETCH_BITS = 64 * SKETCH_WORDS, VIEWS = 4 };

/* Two images differ in few of these bits if they agree in their detail, and otherwise in about
 * half. All zero: the image has no detail to go by. */
typedef struct {
    uint64_t words[SKETCH_WORDS];
} Sketch;

/* What an example is known by, whatever its name, format or label. Plain bytes, so that an array of
 * them can be sent to other ranks or stored. */
typedef struct Identity {
    uint64_t hash;       /* of the decoded pixels: the same for exact copies */
    uint64_t size, time; /* the Stamp of its file, or its archive, just before it was read */
    uint64_t group;      /* a hash of its group's name, if it may be scored; or 0 */
    /* Only if a part is to be held out. Each view is moved by 1/32 of the image against the others,
     * so some pair of them still fits if a near-copy has moved a little. */
    Sketch views[VIEWS];
} Identity;

uint64_t image_hash(const Image *image);
void image_sketch(const Image *image, Sketch views[VIEWS]); /* which start zeroed */

static inline Identity *identity_at(const Dataset *set, int example) {
    return &set->source->identities[set->members[example]];
}

static inline const Facts *facts_at(const Dataset *set, int example) {
    return &set->source->facts[set->members[example]];
}

static inline const Traits *traits_at(const Dataset *set, int example) {
    return &set->source->traits[set->members[example]];
}

static inline char *path_at(const Dataset *set, int example) {
    return set->source->files.items[set->members[example]];
}

/* Reads every example once, so that bad data is found before training starts. Fills in the facts,
 * identities and traits, and warms the cache. Every peer calls it. The source may be NULL. */
Status scan_source(Source *source, Cache *cache, const DataRequest *request, Error *error);
/* Names every unreadable member in one report, which is an error unless data.skip_unreadable lets
 * the sets go on without them. */
Status drop_unreadable(Data *data, Error *error);
void data_progress(const DataProgress *progress, const char *task, int done, int total);
/* Stores the identities in a run's folder, as docs/checkpoints.md says. Synthetic data has none.
 * An index that already says the same is left alone. */
Status index_write(const Data *data, const char *path, Error *error);
/* Fills in what source->index knows of these examples, whose files may have changed since. */
void index_read(Source *source, int first, int end);
/* Sets data->census, which is empty unless the index has it for these masks. Every peer calls it.
 */
Status index_read_census(Data *data, const DataRequest *request, Error *error);
Members *index_read_members(const Source *source); /* for the caller to free; or NULL */
size_t identity_bytes(const Source *source);       /* without the sketches, if none are made */
/* Once the sets are final, leaves each host one copy of their arrays. Every peer calls it. */
Status data_share(Data *data, Error *error);

/* Takes the marked examples out of a set, and makes them the set `to` unless that is NULL. */
void dataset_remove(Dataset *set, const bool *marks, Dataset *to);
int *class_counts(const Dataset *set); /* up to its highest label, in the arena */
Hashes dataset_hashes(const Dataset *set);
int dataset_count_among(const Dataset *set, const Hashes *hashes);

/* data.group_by: appends the group of each example, or "" for one in no group; nothing if there are
 * no groups. Sets the source's group_column. */
Status groups_find(Strings *groups, const Data *data, const Dataset *set, Error *error);
/* Gives the identities their groups, and `first` the name of the first, if there is any. */
Status groups_mark(const Data *data, const Dataset *set, const char **first, Error *error);

/* A unit stays on one side of a split: a group, with every copy and near-copy of its images. */
typedef struct {
    uint64_t key;
    int example;
} Place;

typedef struct {
    Place *queue;    /* [set->count] by their units' hashes; for the caller to free */
    int look_alikes; /* examples in clusters that were too large to be copies */
} Units;

/* The identities must have their groups. Its time grows with the set's size, not the square. */
Units units_find(const Dataset *set, bool joins_near_copies);

/* Both move the held-out part of data->train into data->val. The first takes whole units that the
 * model has not trained on, after the scan; the second single examples, for a run before 0.3. */
Status hold_out_units(Data *data, const DataRequest *request, Error *error);
Status hold_out_by_position(Data *data, Error *error);

/* Takes exact copies of what the model has seen out of data->val, and then those of data->val out
 * of data->train. Where that would leave nothing to score, the scores are training scores. */
Status separate_sets(Data *data, const DataRequest *request, Error *error);
