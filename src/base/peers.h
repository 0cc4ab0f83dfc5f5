/* Processes that work together, as seen by code that knows no MPI.
 *
 * A roll call is a collective call in which every peer reports success or its error. Each function
 * here that returns a status begins with one. A peer that fails just returns its error, as a lone
 * process would, until `main` makes the matching call in peers_finish. So the others get that
 * error from their next collective call, and none is left waiting.
 * NULL stands for a lone process. */
#pragma once

#include "base/error.h"
#include "base/types.h"

#define MUST_CHECK __attribute__((warn_unused_result))

typedef struct Peers {
    int rank, count;
    /* dist.all_reduce with no roll call, for use inside a step. Every peer must reach it. */
    void (*sum)(struct Peers *peers, double *values, size_t count);
    Status failure; /* that a roll call has found, with its message in `reason` */
    Error reason;

    struct Peers *host; /* those on this peer's host, in order; NULL if it is alone there */
    /* What the functions below do on `host`, with no roll call. */
    void (*broadcast)(struct Peers *host, void *bytes, size_t size, int from);
    void *(*map)(struct Peers *host, size_t size);
    void (*unmap)(struct Peers *host, void *memory);
} Peers;

/* Every peer ends its work here. All return the status and the message of the first that failed,
 * or else of the first that stopped early. After a failure, every later call returns it. */
Status peers_finish(Peers *peers, Status own, Error *error) MUST_CHECK;

/* The roll call alone, like dist.barrier(). */
Status peers_wait(Peers *peers, Error *error) MUST_CHECK;
/* Replaces `values` by their sum over the peers. */
Status peers_sum(Peers *peers, double *values, size_t count, Error *error) MUST_CHECK;
/* Like all_gather: each peer fills its own part of a zeroed array, and all get the whole. */
Status peers_merge(Peers *peers, void *bytes, size_t size, Error *error) MUST_CHECK;
/* Gives everyone the first peer's bytes. */
Status peers_broadcast(Peers *peers, void *bytes, size_t size, Error *error) MUST_CHECK;
/* `facts` has lines of "NAME: VALUE". Fails, and names the line, unless all have the same. */
Status peers_require_same(Peers *peers, const char *facts, Error *error) MUST_CHECK;

/* This peer's part of `total` items: [*first, *end). */
void peers_share(const Peers *peers, int total, int *first, int *end);

/* This peer's place among those of its host, and their number. */
int peers_host_rank(const Peers *peers);
int peers_host_count(const Peers *peers);
/* Gives each peer the bytes of its host's first. Hosts may differ in `size`. */
Status peers_host_broadcast(Peers *peers, void *bytes, size_t size, Error *error) MUST_CHECK;
/* Zeroed memory that a host's peers share, at an address of its own in each. They give one `size`.
 * All its pages exist, so no later access can fail. What one peer writes before a roll call, the
 * others see after it. It is NULL for a peer that is alone on its host, and for all of a host's
 * peers if /dev/shm has no room: then each must use memory of its own. */
Status peers_host_map(Peers *peers, void **memory, size_t size, Error *error) MUST_CHECK;
/* Never waits, so a peer that has failed may call it too. `memory` may be NULL. */
void peers_host_unmap(Peers *peers, void *memory);
