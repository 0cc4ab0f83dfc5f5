/* The cores and the clock of this process. */
#pragma once

/* How many cores the affinity mask allows. */
int machine_cores(void);

/* Makes parallel loops use this many threads, each flushing denormals to zero: momentum on a dead
 * unit decays into them, and they are slow. Returns the count, which is 1 without OpenMP. */
int machine_use_threads(int threads);

/* A monotonic clock. */
double machine_seconds(void);

/* The most memory that this process has had resident. */
double machine_peak_bytes(void);
