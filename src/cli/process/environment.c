#include "base/machine.h"
#include "base/memory.h"
#include "base/process.h"
#include "cli/process/process.h"
#include "config/config.h"

#include <alloca.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* OpenBLAS starts a thread for each core as it is loaded, unless this variable is set, and
 * each hangs if `ulimit -v` refuses its buffer. A setenv made this early is lost when the C library
 * starts, so the program executes itself again. */
static void restart_with_one_thread(int argc, char **argv, char **environment) {
    (void)argc;
    static char SETTING[] = "OPENBLAS_NUM_THREADS=1";
    if (isinf(machine_address_limit()))
        return;
    size_t count = 0;
    for (; environment[count]; count++)
        if (strcmp(environment[count], SETTING) == 0)
            return;
    char **extended = alloca((count + 2) * sizeof *extended);
    extended[0] = SETTING; /* getenv takes the first match */
    for (size_t i = 0; i <= count; i++)
        extended[i + 1] = environment[i];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    execve((const char *)getauxval(AT_EXECFN), argv, extended);
}

/* The loader calls the functions in this section before it starts any library. */
__attribute__((used, section(".preinit_array"))) static void (*const BEFORE_LIBRARIES)(
    int, char **, char **) = restart_with_one_thread;

/* How many tasks the launcher says that it started, or 0. A Slurm batch script is no launcher:
 * only srun sets the step's count. */
static int launched_tasks(void) {
    static const char *const VARIABLES[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS"};
    for (int i = 0; i < COUNT_OF(VARIABLES); i++) {
        const char *value = getenv(VARIABLES[i]);
        if (value)
            return (int)strtol(value, NULL, 10);
    }
    return 0;
}

/* Launchers tell MPI how to reach the other ranks in these variables; the last two are Cray's.
 * srun sets none of them unless it has a default for --mpi or is given one. */
static bool launcher_offers_mpi(void) {
    for (char **entry = environ; *entry; entry++)
        if (key_matches(*entry, "@(OMPI_COMM_WORLD_|PMIX_RANK|PMI_|ALPS_APP_PE|PALS_RANKID)*"))
            return true;
    return false;
}

/* 0 if it is not set. OMP_NUM_THREADS may be a list, whose first number is the outer loop's. */
static int count_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? (int)fmax(0, fmin((double)strtol(text, NULL, 10), CPU_SETSIZE)) : 0;
}

void environment_read(void) {
    process.is_launched = launched_tasks() > 0;
    process.openmp_threads = count_in("OMP_NUM_THREADS");
    process.slurm_threads = count_in("SLURM_CPUS_PER_TASK");
    process.home = getenv("HOME");
    process.temporary_folder = getenv("TMPDIR");
    /* In a locale without UTF-8, gnuplot warns for each figure. The first match counts. */
    size_t count = 0;
    while (environ[count])
        count++;
    process.child_environment = allocate(count + 2, sizeof *environ);
    process.child_environment[0] = "LC_ALL=C.UTF-8";
    memcpy(process.child_environment + 1, environ, count * sizeof *environ);
}

/* A lone process does not start MPI. It has no use for it, and inside a one-task Slurm step MPI
 * aborts, or can be started only once. */
Status launcher_join(World *world, Error *error) {
    int tasks = launched_tasks();
    *world = world_alone();
    if (tasks != 1 && launcher_offers_mpi()) {
        /* Under another MPI's launcher, Open MPI 4 finds itself alone and would look for ssh. */
        setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
        /* Open MPI's own choice for a non-blocking sum in place is a tree, whose root moves log₂ of
         * the ranks times the data. Number 3, Rabenseifner's, moves at most twice the data. */
        setenv("OMPI_MCA_coll_libnbc_iallreduce_algorithm", "3", 0);
        setenv("OMPI_MCA_coll_libnbc_ireduce_algorithm", "3", 0); /* not a chain of 8 KiB pieces */
        *world = world_start();
    }
    if (tasks > 1 && world->peers.count == 1)
        return BAD_INPUT(error,
                         "the launcher started %d tasks, but MPI sees 1, so each would train "
                         "alone; use the mpirun of the MPI that cohort was built with, or srun "
                         "--mpi=pmix",
                         tasks);
    return STATUS_OK;
}
