/* What the files of this folder share to call MPI. */
#pragma once

#include "dist/world.h"

#include <mpi.h>
#include <pthread.h>

/* MPI takes one thread at a time. In a step, a thread holds this lock while it calls MPI. */
extern pthread_mutex_t mpi_lock;

static inline MPI_Comm communicator_of(const World *world) {
    return MPI_Comm_f2c(world->communicator);
}

static inline MPI_Datatype type_of_size(size_t size) {
    return size == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE;
}

/* These two go around a wait for one sum. They take the lock, run the watchdog, and add the sum to
 * the world's traffic. The first returns the time, which the second takes as `start`. */
double begin_waiting(const World *world);
void end_waiting(World *world, double start, size_t bytes);

/* A blocking all-reduce of floats or doubles, which `size` tells apart. */
void sum_values(World *world, void *values, size_t count, size_t size);

/* windows.c: a host's `map` and `unmap`, and the end of what is left, which all its ranks reach. */
void *window_map(Peers *host, size_t size);
void window_unmap(Peers *host, void *memory);
void windows_free(World *host);
