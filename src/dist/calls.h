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

static inline World *host_of(const World *world) {
    return (World *)world->peers.host;
}

/* These two go around a wait for one sum. They take the lock, run the watchdog, and add the sum to
 * the world's traffic. The first returns the time, which the second takes as `start`. */
double begin_waiting(const World *world);
void end_waiting(World *world, double start, size_t bytes);

/* windows.c: a host's `map` and `unmap`, and the end of what is left, which all its ranks reach. */
void *window_map(Peers *peers, size_t size);
void window_unmap(Peers *host, void *memory);
void windows_free(World *host);
