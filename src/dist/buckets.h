/* Sums the gradients over the ranks while backward still runs, as DistributedDataParallel does.
 *
 * Backward finishes the gradients from the array's end to its start, so the array is cut into equal
 * buckets from its end. The cuts and their order depend on the array's size alone. So every rank
 * makes the same calls, however far it has come, and timing never changes a bit of the result.
 *
 * Of L lanes (see world.h), lane b mod L takes bucket b. A host's ranks reduce the bucket to their
 * rank in that lane, its owner, and the hosts' owners all-reduce it. So a host sends each gradient
 * out once, however many ranks it has, and only the owner gets the sum. */
#pragma once

#include "dist/world.h"

/* MPI allocates a buffer for each bucket that is on its way, so their number is limited. */
enum { BUCKETS_IN_FLIGHT = 4 };

/* The values in each bucket of an array of `count`. The bucket at its start may have fewer. */
size_t bucket_size(size_t count);

typedef struct Buckets Buckets;

/* In the arena. With `for_all`, each owner hands its sums on to the rest of its host. */
Buckets *buckets_create(World *world, real *gradients, size_t count, bool for_all);

/* Says that the gradients from index `first` on are final. It never waits. Until buckets_finish,
 * leave those gradients alone, and make no other sum over this world; its parts may make theirs. */
void buckets_release(Buckets *buckets, size_t first);
/* Releases the rest, and waits until all are summed. Every rank must reach it. */
void buckets_finish(Buckets *buckets);
