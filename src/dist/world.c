#include "dist/world.h"

#include "core/machine.h"
#include "dist/calls.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

pthread_mutex_t mpi_lock = PTHREAD_MUTEX_INITIALIZER;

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

bool world_is_launched(void) {
    return launched_tasks() > 0;
}

static bool has_variable_starting(const char *prefix) {
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

/* Launchers tell MPI how to reach the other ranks in these variables; the last two are Cray's.
 * srun sets none of them unless it has a default for --mpi or is given one. */
static bool launcher_offers_mpi(void) {
    static const char *const PREFIXES[] = {"OMPI_COMM_WORLD_", "PMIX_RANK", "PMI_", "ALPS_APP_PE",
                                           "PALS_RANKID"};
    for (int i = 0; i < COUNT_OF(PREFIXES); i++)
        if (has_variable_starting(PREFIXES[i]))
            return true;
    return false;
}

static bool mpi_is_started(void) {
    int started;
    MPI_Initialized(&started);
    return started;
}

/* The watchdog counts ticks instead of reading a clock, so that a suspended job survives. */
static volatile sig_atomic_t seconds_left;

static void on_tick(int signal_number) {
    (void)signal_number;
    if (--seconds_left > 0)
        return;
    static const char MESSAGE[] =
        "cohort: another rank has stopped answering (see run.stall_minutes); check the hosts and "
        "the network, then run the same command to go on from the last checkpoint\n";
    (void)!write(STDERR_FILENO, MESSAGE, sizeof MESSAGE - 1);
    _exit(STATUS_FAILED);
}

static void tick_every(int seconds) {
    setitimer(ITIMER_REAL, &(struct itimerval){{seconds, 0}, {seconds, 0}}, NULL);
}

/* Later ranks wait a little longer, so that usually one of them reports. */
static void watch(const World *world) {
    if (!world->stall_minutes || world->peers.count < 2)
        return;
    seconds_left = (int)ceil(world->stall_minutes * 60) + 3 * min_int(world->peers.rank, 2);
    tick_every(1);
}

static void stop_watching(const World *world) {
    if (world->stall_minutes)
        tick_every(0);
}

double begin_waiting(const World *world) {
    double start = machine_seconds();
    watch(world);
    pthread_mutex_lock(&mpi_lock);
    return start;
}

void end_waiting(World *world, double start, size_t bytes) {
    pthread_mutex_unlock(&mpi_lock);
    stop_watching(world);
    world->traffic.calls++;
    world->traffic.bytes += (double)bytes;
    world->traffic.seconds += machine_seconds() - start;
}

void sum_values(World *world, void *values, size_t count, size_t size) {
    for (size_t done = 0; done < count && world->peers.count > 1; done += MAX_MESSAGE) {
        size_t now = count - done < MAX_MESSAGE ? count - done : MAX_MESSAGE;
        double start = begin_waiting(world);
        MPI_Allreduce(MPI_IN_PLACE, (char *)values + done * size, (int)now, type_of_size(size),
                      MPI_SUM, communicator_of(world));
        end_waiting(world, start, now * size);
    }
}

static void sum_for_peers(Peers *peers, double *values, size_t count) {
    sum_values((World *)peers, values, count, sizeof *values);
}

static World world_of(MPI_Comm communicator) {
    World world = {.peers.sum = sum_for_peers, .communicator = MPI_Comm_c2f(communicator)};
    if (communicator != MPI_COMM_NULL) {
        MPI_Comm_rank(communicator, &world.peers.rank);
        MPI_Comm_size(communicator, &world.peers.count);
    }
    return world;
}

/* The ranks on one host share its cores and its memory. */
static void share_the_host(void) {
    MPI_Comm host;
    int ranks;
    cpu_set_t cores = machine_allowed_cores();
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &ranks);
    MPI_Allreduce(MPI_IN_PLACE, &cores, sizeof cores, MPI_BYTE, MPI_BOR, host);
    MPI_Comm_free(&host);
    machine_share_with(ranks, CPU_COUNT(&cores));
}

/* A lone process does not start MPI. It has no use for it, and inside a one-task Slurm step MPI
 * aborts, or can be started only once. */
Status world_start(World *world, Error *error) {
    int tasks = launched_tasks(), provided;
    *world = (World){.peers = {.count = 1, .sum = sum_for_peers}};
    if (tasks != 1 && launcher_offers_mpi()) {
        /* Under another MPI's launcher, Open MPI 4 finds itself alone and would look for ssh. */
        setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
        /* Open MPI's own choice for a non-blocking sum in place is a tree, whose root moves log₂ of
         * the ranks times the data. Number 3, Rabenseifner's, moves at most twice the data. */
        setenv("OMPI_MCA_coll_libnbc_iallreduce_algorithm", "3", 0);
        /* The lock would do for MPI_THREAD_SERIALIZED. But at that level Open MPI up to 4.1.6, and
         * 5.0.0 to 5.0.3, set UCX up for a single thread (open-mpi/ompi#12577). */
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
        *world = world_of(MPI_COMM_WORLD);
        share_the_host();
        signal(SIGALRM, on_tick);
    }
    if (tasks > 1 && world->peers.count == 1)
        return BAD_INPUT(error,
                         "the launcher started %d tasks, but MPI sees 1, so each would train "
                         "alone; use the mpirun of the MPI that cohort was built with, or srun "
                         "--mpi=pmix",
                         tasks);
    return STATUS_OK;
}

void world_stop(const World *world) {
    if (!mpi_is_started())
        return;
    watch(world);
    MPI_Finalize();
    stop_watching(world);
}

Status world_split(World *part, World *world, int colour, Error *error) {
    *part = (World){0};
    TRY(peers_wait(&world->peers, error));
    if (!mpi_is_started()) {
        *part = (World){.peers = {.count = colour >= 0, .sum = sum_for_peers},
                        .stall_minutes = world->stall_minutes};
        return STATUS_OK;
    }
    MPI_Comm communicator;
    watch(world);
    MPI_Comm_split(communicator_of(world), colour < 0 ? MPI_UNDEFINED : colour, world->peers.rank,
                   &communicator);
    stop_watching(world);
    *part = world_of(communicator);
    part->stall_minutes = world->stall_minutes;
    return STATUS_OK;
}

void world_free(World *world) {
    if (world->peers.count && mpi_is_started()) {
        MPI_Comm communicator = communicator_of(world);
        MPI_Comm_free(&communicator);
    }
    *world = (World){0};
}
