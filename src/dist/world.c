#include "dist/world.h"

#include "base/machine.h"
#include "base/process.h"
#include "dist/calls.h"

#include <math.h>

pthread_mutex_t mpi_lock = PTHREAD_MUTEX_INITIALIZER;

static bool mpi_is_started(void) {
    int started;
    MPI_Initialized(&started);
    return started;
}

/* Later ranks wait a little longer, so that usually one of them reports. */
static void watch(const World *world) {
    if (!world->stall_minutes || world->peers.count < 2)
        return;
    process_set_deadline((int)ceil(world->stall_minutes * 60) + 3 * min_int(world->peers.rank, 2));
}

static void stop_watching(const World *world) {
    if (world->stall_minutes)
        process_set_deadline(0);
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

World world_alone(void) {
    return (World){.peers = {.count = 1, .sum = sum_for_peers}};
}

World world_start(void) {
    int provided; /* buckets.c asks for it */
    /* The lock would do for MPI_THREAD_SERIALIZED. But at that level Open MPI up to 4.1.6, and
     * 5.0.0 to 5.0.3, set UCX up for a single thread (open-mpi/ompi#12577). */
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    share_the_host();
    return world_of(MPI_COMM_WORLD);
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
