/* How many threads a rank uses. */
#include "train/job.h"

#include "base/log.h"
#include "base/machine.h"
#include "base/process.h"

/* A launcher usually starts a rank for each core, so a rank takes more only if it is told to. */
static int automatic_count(void) {
    int cores = machine_own_cores();
    int openmp = process.openmp_threads, slurm = process.slurm_threads;
    if (openmp > cores)
        notice("OMP_NUM_THREADS is %d, but this rank has %d core%s to itself, so run.threads is %d",
               openmp, cores, plural(cores), cores);
    if (openmp || slurm)
        return min_int(openmp ? openmp : slurm, cores);
    return process.is_launched ? 1 : cores;
}

int threads_start(int wanted) {
    int threads = machine_use_threads(wanted ? wanted : automatic_count());
    int cores = machine_cores();
    cpu_set_t allowed = machine_allowed_cores();
    if (threads < wanted)
#ifdef _OPENMP
        notice("run.threads is %d, but OpenMP grants only %d; unset OMP_THREAD_LIMIT, or lower "
               "run.threads",
               wanted, threads);
#else
        notice("run.threads is %d, but this build has no OpenMP and uses 1", wanted);
#endif
    else if (threads > cores && cores < CPU_COUNT(&allowed))
        warning("run.threads is %d, but the cgroup's CPU quota allows only %d core%s, which is "
                "slow; raise the quota, or lower run.threads",
                wanted, cores, plural(cores));
    else if (threads > cores)
        warning("run.threads is %d, but this rank may use only %d core%s, which is slow; give "
                "mpirun `--map-by slot:PE=%d` or `--bind-to none`, or lower run.threads",
                wanted, cores, plural(cores), wanted);
    return threads;
}
