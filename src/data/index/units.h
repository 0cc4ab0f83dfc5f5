/* A unit is what stays on one side of a split: a group, with every copy and near-copy of its
 * images. */
#pragma once

#include "data/index/groups.h"
#include "data/index/identity.h"

typedef struct {
    int *first;      /* [set->count] the first example of each one's unit */
    int copies;      /* examples that are a copy or a near-copy of an earlier one */
    int look_alikes; /* examples in clusters that were too large to be copies */
} Units;

/* The identities must have their groups. Its time grows with the set's size, and not with the
 * square. Free `first`. */
Units units_find(const Dataset *set, bool joins_near_copies);

static inline uint64_t hash_at(const Dataset *set, int example) {
    return set->source->identities[set->members[example]].hash;
}
