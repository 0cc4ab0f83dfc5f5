/* MPI moves a non-blocking sum on only during a call, and one layer's backward pass takes long
 * enough for the link to run dry. So a second thread, which mostly sleeps, makes the calls.
 * Where MPI allows no second thread, the first makes them after each layer. */
#include "dist/buckets.h"

#include "base/arena.h"
#include "base/machine.h"
#include "base/memory.h"
#include "dist/calls.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum { WANTED_BUCKETS = 16, SMALLEST_BUCKET = 1 << 16, LARGEST_BUCKET = 1 << 20 };
enum { LARGEST_KEPT_BLOCK = 31 << 20 }; /* glibc takes no notice of one over 32 MiB */
enum { POLL_NANOSECONDS = 500000, NANOSECONDS = 1000000000 };

typedef enum { WITHIN_HOST, BETWEEN_HOSTS, STAGES } Stage;

struct Buckets {
    World *world;
    real *gradients;
    size_t count, size; /* values in all, and in a bucket */
    bool for_all;

    /* Numbers of buckets, from the array's end. They pass through the stages in order. */
    atomic_size_t released;
    size_t started[STAGES], done[STAGES];
    MPI_Request requests[STAGES * BUCKETS_IN_FLIGHT];

    pthread_t thread;
    pthread_cond_t wake;
    bool allows_thread, is_polling;
};

size_t bucket_size(size_t count) {
    size_t size = SMALLEST_BUCKET;
    while (size < LARGEST_BUCKET && size * WANTED_BUCKETS < count)
        size *= 2;
    return size;
}

Buckets *buckets_create(World *world, real *gradients, size_t count, bool for_all) {
    Buckets *buckets = arena_allocate(1, sizeof *buckets);
    *buckets = (Buckets){
        world, gradients, count, bucket_size(count), for_all, .wake = PTHREAD_COND_INITIALIZER};
    if (world->peers.count < 2)
        return buckets;
    for (int i = 0; i < COUNT_OF(buckets->requests); i++)
        buckets->requests[i] = MPI_REQUEST_NULL;
    int level;
    MPI_Query_thread(&level);
    buckets->allows_thread = level == MPI_THREAD_MULTIPLE;
    /* glibc keeps freed memory up to twice the largest block that it has seen freed. Without this,
     * MPI's buffers would go back to the system, and be faulted in again, in every step. */
    size_t bytes = buckets->size * sizeof(real) * STAGES * BUCKETS_IN_FLIGHT;
    free(allocate(bytes < LARGEST_KEPT_BLOCK ? bytes : LARGEST_KEPT_BLOCK, 1));
    return buckets;
}

typedef struct {
    real *values;
    int count, owner;
} Bucket;

static Bucket bucket_at(const Buckets *buckets, size_t index) {
    size_t end = buckets->count - index * buckets->size;
    size_t count = end < buckets->size ? end : buckets->size;
    return (Bucket){buckets->gradients + end - count, (int)count,
                    (int)(index % buckets->world->lanes)};
}

static MPI_Request *request_of(Buckets *buckets, Stage stage, size_t index) {
    return &buckets->requests[index % BUCKETS_IN_FLIGHT * STAGES + stage];
}

/* Where this rank has no part in a stage, its request stays null, which counts as done. */
static void start_stage(Buckets *buckets, Stage stage, size_t index) {
    const World *world = buckets->world;
    Bucket bucket = bucket_at(buckets, index);
    MPI_Request *request = request_of(buckets, stage, index);
    MPI_Datatype type = sizeof(real) == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE;
    bool owns = bucket.owner == peers_host_rank(&world->peers);
    if (world->ignores_hosts) { /* the calls of earlier releases, which decide their bits */
        if (stage == BETWEEN_HOSTS && (size_t)bucket.count == buckets->size)
            MPI_Iallreduce(MPI_IN_PLACE, bucket.values, bucket.count, type, MPI_SUM,
                           communicator_of(world), request);
        else if (stage == BETWEEN_HOSTS)
            MPI_Allreduce(MPI_IN_PLACE, bucket.values, bucket.count, type, MPI_SUM,
                          communicator_of(world));
        return;
    }
    if (stage == WITHIN_HOST && host_of(world))
        MPI_Ireduce(owns ? MPI_IN_PLACE : bucket.values, owns ? bucket.values : NULL, bucket.count,
                    type, MPI_SUM, bucket.owner, communicator_of(host_of(world)), request);
    if (stage == BETWEEN_HOSTS && world->hosts > 1 && owns)
        MPI_Iallreduce(MPI_IN_PLACE, bucket.values, bucket.count, type, MPI_SUM,
                       MPI_Comm_f2c(world->lane), request);
}

static bool oldest_is_done(Buckets *buckets, Stage stage) {
    MPI_Request *request = request_of(buckets, stage, buckets->done[stage]);
    int is_done = buckets->done[stage] < buckets->started[stage];
    if (is_done && *request != MPI_REQUEST_NULL)
        MPI_Test(request, &is_done, MPI_STATUS_IGNORE);
    return is_done;
}

static void move_on(Buckets *buckets) {
    size_t ready = buckets->released;
    for (Stage stage = 0; stage < STAGES; stage++) {
        size_t *started = &buckets->started[stage], *done = &buckets->done[stage];
        for (;; ++*done) {
            while (*started < ready && *started < *done + BUCKETS_IN_FLIGHT)
                start_stage(buckets, stage, (*started)++);
            if (!oldest_is_done(buckets, stage))
                break;
        }
        ready = *done;
    }
}

static struct timespec time_of_next_poll(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    long nanoseconds = now.tv_nsec + POLL_NANOSECONDS;
    return (struct timespec){now.tv_sec + nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS};
}

static void *poll_mpi(void *argument) {
    Buckets *buckets = argument;
    pthread_mutex_lock(&mpi_lock);
    for (move_on(buckets); buckets->is_polling; move_on(buckets)) {
        struct timespec next = time_of_next_poll();
        pthread_cond_timedwait(&buckets->wake, &mpi_lock, &next); /* gives up the lock meanwhile */
    }
    pthread_mutex_unlock(&mpi_lock);
    return NULL;
}

static void stop_polling(Buckets *buckets) {
    if (!buckets->is_polling)
        return;
    pthread_mutex_lock(&mpi_lock);
    buckets->is_polling = false;
    pthread_mutex_unlock(&mpi_lock);
    pthread_cond_signal(&buckets->wake);
    pthread_join(buckets->thread, NULL);
}

void buckets_release(Buckets *buckets, size_t first) {
    if (buckets->world->peers.count < 2)
        return;
    buckets->released = (buckets->count - first) / buckets->size;
    if (!buckets->allows_thread) {
        move_on(buckets);
    } else if (buckets->released && !buckets->is_polling) {
        buckets->is_polling = true;
        if (pthread_create(&buckets->thread, NULL, poll_mpi, buckets) != 0)
            buckets->is_polling = false; /* then buckets_finish does it all */
    }
}

void buckets_finish(Buckets *buckets) {
    World *world = buckets->world;
    if (world->peers.count < 2)
        return;
    stop_polling(buckets);
    size_t count = (buckets->count + buckets->size - 1) / buckets->size;
    buckets->released = count;
    for (size_t i = 0; i < count; i++) {
        double start = begin_waiting(world);
        for (move_on(buckets); buckets->done[BETWEEN_HOSTS] <= i; move_on(buckets))
            MPI_Waitany(COUNT_OF(buckets->requests), buckets->requests, &(int){0},
                        MPI_STATUS_IGNORE);
        end_waiting(world, start, bucket_at(buckets, i).count * sizeof(real));
    }
    buckets->released = 0;
    for (Stage stage = 0; stage < STAGES; stage++)
        buckets->started[stage] = buckets->done[stage] = 0;
    Peers *host = world->ignores_hosts ? NULL : world->peers.host;
    double start = machine_seconds();
    for (size_t i = 0; host && buckets->for_all && i < count; i++) {
        Bucket bucket = bucket_at(buckets, i);
        host->broadcast(host, bucket.values, bucket.count * sizeof(real), bucket.owner);
    }
    world->traffic.seconds += machine_seconds() - start;
}
