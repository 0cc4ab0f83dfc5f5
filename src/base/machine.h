/* The cores, the memory and the clock of this process. */
#pragma once

#include <sched.h>

/* The cores that this process may run on, before OpenMP pins its threads to them. */
cpu_set_t machine_allowed_cores(void);

/* How many threads can run at once: the allowed cores, or fewer under a cgroup's CPU quota. */
int machine_cores(void);

/* Says how many ranks this host has, and how many cores they may use between them. Until then the
 * process counts as alone. */
void machine_share_with(int ranks, int cores);

/* machine_cores, but no more than an equal share among the host's ranks. */
int machine_own_cores(void);

/* The memory that a process with this many threads can count on: its cores' part of the host's,
 * within its rank's part of a cgroup's limit and what is left under `ulimit -v`. */
double machine_own_bytes(int threads);

/* The lower of `ulimit -v` and `ulimit -d`, in bytes, or infinity. */
double machine_address_limit(void);

/* Makes parallel loops use this many threads, each flushing denormals to zero: momentum on a dead
 * unit decays into them, and they are slow. Returns the count that OpenMP grants, which is lower
 * under OMP_THREAD_LIMIT, and 1 in a build without it. */
int machine_use_threads(int threads);

/* A monotonic clock. */
double machine_seconds(void);

/* The most memory that this process has had resident. */
double machine_peak_bytes(void);
