/* A set of ranks. All of MPI is behind this header and buckets.h. The functions of base/peers.h
 * work on a world's `peers`, and say how a failure on one rank reaches the others. */
#pragma once

#include "base/peers.h"

/* What a rank has given to sums, and how long it has waited for them. */
typedef struct {
    double calls, bytes, seconds;
} Traffic;

typedef struct World {
    Peers peers; /* its rank and count */
    Traffic traffic;
    double stall_minutes; /* a sum that takes this long ends the job; 0: never */
    int communicator;     /* MPI's handle, in its Fortran form */

    /* Sums between hosts go in lanes. Lane n joins rank n of every host, so there are as many lanes
     * as the smallest host has ranks. */
    int hosts, lanes;
    int lane;               /* the communicator of this rank's lane, if it has one */
    bool ignores_hosts;     /* then all ranks join in every sum, and each gets all of it */
    struct Window *windows; /* of a host's world: the memory that its ranks share */
} World;

/* Starts MPI, and gives all of its ranks. */
World world_start(void);
/* One rank, with no MPI. */
World world_alone(void);
void world_stop(const World *world);

/* The ranks that give the same `colour` form a world, in their present order. Those that give a
 * negative one get a world of no ranks. */
Status world_split(World *part, World *world, int colour, Error *error) MUST_CHECK;
/* If its hosts have shared memory, this waits for their ranks, so peers_finish comes first. */
void world_free(World *world);

/* MPI allocates a buffer as large as the message, so a sum goes in pieces of this many values. */
enum { MAX_MESSAGE = 1 << 22 };
