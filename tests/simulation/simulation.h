/* Cohort on SimGrid, which runs all ranks in one process, on a simulated clock and network.
 * scripts/dev/simulation.py starts it, in one of three ways:
 *
 *   by default          the arithmetic is real, and takes no simulated time
 *   COHORT_RECORD=FILE  the same, and the processor time of each part of each step goes to FILE
 *   COHORT_REPLAY=FILE  the messages are sent, but each computation only waits as long as FILE says
 */
#pragma once

#include <stdbool.h>

/* The linker sends other files' calls of `name` to wrapped_NAME, which may call real_NAME.
 * CMakeLists.txt looks for this at the start of a line. */
#define WRAP(name) \
    __typeof__(name) real_##name __asm__("__real_" #name), wrapped_##name __asm__("__wrap_" #name)

/* Seconds of a rank's own core, as measure_costs.c finds them. All are 0 unless replaying. */
typedef struct {
    double zero, copy, sum, send, receive; /* for a byte */
    double wake;                           /* for a turn of the polling thread */
} Costs;

extern Costs costs;
extern bool is_replaying;

/* Keeps this rank busy for that much simulated time. */
void spend(double seconds);

/* Whether this rank has a non-blocking sum under way. */
bool sums_are_under_way(void);
