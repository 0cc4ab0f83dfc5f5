/* A set of ranks. All of MPI is behind this header. Every rank of a world makes the same calls in
 * the same order. */
#pragma once

#include "core/error.h"
#include "core/types.h"

/* What a rank has given to sums, and how long it has waited for them. */
typedef struct {
    double calls, bytes, seconds;
} Traffic;

typedef struct World {
    Peers peers; /* its rank and count, and its sum for code that knows no MPI */
    Traffic traffic;
    double stall_minutes; /* a sum that takes this long ends the job; 0: never */
    int communicator;     /* MPI's handle, in its Fortran form */
} World;

/* Starts MPI. Fails if the launcher started several tasks that MPI does not see as one job. */
Status world_start(World *world, Error *error);
void world_stop(const World *world);

/* The ranks that give the same `colour` form a world, in their present order. Those that give a
 * negative one get a world of no ranks. */
World world_split(World *world, int colour);
void world_free(World *world);

/* Whether a launcher such as mpirun started this process. */
bool world_is_launched(void);

/* MPI allocates a buffer as large as the message, so a sum goes in pieces of this many values. */
enum { MAX_MESSAGE = 1 << 22 };
void world_sum(World *world, double *values, size_t count);
void world_sum_reals(World *world, real *values, size_t count);
/* From the first rank. */
void world_broadcast(World *world, void *bytes, size_t size);

/* If any rank has failed, all return the status and get the message of the first that did. */
Status world_agree(World *world, Status status, Error *error);
