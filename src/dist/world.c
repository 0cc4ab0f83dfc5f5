#include "dist/world.h"

#include "base/machine.h"
#include "base/memory.h"
#include "base/process.h"
#include "dist/calls.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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
    if (world->peers.host) /* whose own waits all follow one of this world's */
        host_of(world)->stall_minutes = world->stall_minutes;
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

/* Between hosts, only the first rank of each takes part. */
static void all_reduce(const World *world, double *values, int count) {
    bool by_host = world->hosts > 1 && !world->ignores_hosts;
    const World *host = by_host ? host_of(world) : NULL;
    bool leads = !host || host->peers.rank == 0;
    if (host)
        MPI_Reduce(leads ? MPI_IN_PLACE : values, leads ? values : NULL, count, MPI_DOUBLE, MPI_SUM,
                   0, communicator_of(host));
    if (leads)
        MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM,
                      by_host ? MPI_Comm_f2c(world->lane) : communicator_of(world));
    if (host)
        MPI_Bcast(values, count, MPI_DOUBLE, 0, communicator_of(host));
}

static void sum_for_peers(Peers *peers, double *values, size_t count) {
    World *world = (World *)peers;
    for (size_t done = 0; done < count && peers->count > 1; done += MAX_MESSAGE) {
        size_t now = count - done < MAX_MESSAGE ? count - done : MAX_MESSAGE;
        double start = begin_waiting(world);
        all_reduce(world, values + done, (int)now);
        end_waiting(world, start, now * sizeof *values);
    }
}

static void broadcast(Peers *peers, void *bytes, size_t size, int from) {
    World *world = (World *)peers;
    for (size_t done = 0; done < size; done += MAX_MESSAGE) {
        size_t now = size - done < MAX_MESSAGE ? size - done : MAX_MESSAGE;
        double start = begin_waiting(world);
        MPI_Bcast((char *)bytes + done, (int)now, MPI_BYTE, from, communicator_of(world));
        end_waiting(world, start, now);
    }
}

World world_alone(void) {
    return (World){.peers = {.count = 1,
                             .sum = sum_for_peers,
                             .broadcast = broadcast,
                             .map = window_map,
                             .unmap = window_unmap},
                   .hosts = 1,
                   .lanes = 1};
}

static World world_of(MPI_Comm communicator) {
    World world = world_alone();
    world.communicator = MPI_Comm_c2f(communicator);
    MPI_Comm_rank(communicator, &world.peers.rank);
    MPI_Comm_size(communicator, &world.peers.count);
    return world;
}

static World world_with_hosts(MPI_Comm communicator) {
    World world = world_of(communicator);
    MPI_Comm on_host, lane;
    MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &on_host);
    World host = world_of(on_host);
    MPI_Allreduce(&host.peers.count, &world.lanes, 1, MPI_INT, MPI_MIN, communicator);
    MPI_Allreduce(&(int){host.peers.rank == 0}, &world.hosts, 1, MPI_INT, MPI_SUM, communicator);
    MPI_Comm_split(communicator, host.peers.rank, 0, &lane);
    world.lane = MPI_Comm_c2f(lane);
    if (host.peers.count > 1)
        world.peers.host = memcpy(allocate(1, sizeof host), &host, sizeof host);
    else
        MPI_Comm_free(&on_host);
    return world;
}

static void free_communicator(int handle) {
    MPI_Comm communicator = MPI_Comm_f2c(handle);
    MPI_Comm_free(&communicator);
}

static void free_hosts(const World *world) {
    World *host = host_of(world);
    if (host) {
        windows_free(host);
        free_communicator(host->communicator);
        free(host);
    }
    free_communicator(world->lane);
}

/* The ranks on one host share its cores and its memory. */
static void share_the_host(const World *host) {
    cpu_set_t cores = machine_allowed_cores();
    if (host)
        MPI_Allreduce(MPI_IN_PLACE, &cores, sizeof cores, MPI_BYTE, MPI_BOR, communicator_of(host));
    machine_share_with(host ? host->peers.count : 1, CPU_COUNT(&cores));
}

World world_start(void) {
    int provided; /* buckets.c asks for it */
    /* The lock would do for MPI_THREAD_SERIALIZED. But at that level Open MPI up to 4.1.6, and
     * 5.0.0 to 5.0.3, set UCX up for a single thread (open-mpi/ompi#12577). */
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    World world = world_with_hosts(MPI_COMM_WORLD);
    share_the_host(host_of(&world));
    return world;
}

void world_stop(const World *world) {
    if (!mpi_is_started())
        return;
    watch(world);
    free_hosts(world);
    MPI_Finalize();
    stop_watching(world);
}

Status world_split(World *part, World *world, int colour, Error *error) {
    *part = (World){0};
    TRY(peers_wait(&world->peers, error));
    if (!mpi_is_started()) {
        *part = colour < 0 ? *part : world_alone();
        return STATUS_OK;
    }
    MPI_Comm communicator;
    watch(world);
    MPI_Comm_split(communicator_of(world), colour < 0 ? MPI_UNDEFINED : colour, world->peers.rank,
                   &communicator);
    if (colour >= 0)
        *part = world_with_hosts(communicator);
    stop_watching(world);
    part->ignores_hosts = world->ignores_hosts;
    part->stall_minutes = world->stall_minutes;
    return STATUS_OK;
}

void world_free(World *world) {
    if (world->peers.count && mpi_is_started()) {
        free_hosts(world);
        free_communicator(world->communicator);
    }
    *world = (World){0};
}
