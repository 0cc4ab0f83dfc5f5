/* What the library needs of the process that it runs in. Only `cli` reads the environment, handles
 * signals or exits, and it fills this in. With every field left at zero, all else still works. */
#pragma once

#include <signal.h>
#include <stdbool.h>

typedef struct {
    /* Ends the process with a message, where no Status can be returned. NULL: abort(). */
    void (*give_up)(const char *message);
    /* Ends the process after this many seconds, unless it is called again first. 0 cancels. */
    void (*set_deadline)(int seconds);
    volatile sig_atomic_t stop_requested; /* training should save and stop */

    bool is_launched;                  /* by a launcher such as mpirun */
    int openmp_threads, slurm_threads; /* OMP_NUM_THREADS and SLURM_CPUS_PER_TASK */
    const char *home, *temporary_folder;
    char **child_environment; /* for gnuplot */
} Process;

extern Process process;

_Noreturn void process_give_up(const char *message);
void process_set_deadline(int seconds);
