/* MPI moves a non-blocking sum on only during a call, and one layer's backward pass takes long
 * enough for the link to run dry. So a second thread, which mostly sleeps, makes the calls.
 * Where MPI allows no second thread, the first makes them after each layer. */
#include "dist/buckets.h"

#include "base/memory.h"
#include "dist/calls.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum { WANTED_BUCKETS = 16, SMALLEST_BUCKET = 1 << 16, LARGEST_BUCKET = 1 << 20 };
enum { POLL_NANOSECONDS = 500000, NANOSECONDS = 1000000000 };

struct Buckets {
    World *world;
    real *gradients;
    size_t count, size; /* values in all, and in a bucket */

    /* Numbers of buckets, from the array's end: done ≤ started ≤ released. */
    atomic_size_t released;
    size_t started, done;
    MPI_Request requests[BUCKETS_IN_FLIGHT];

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

Buckets *buckets_create(World *world, real *gradients, size_t count) {
    Buckets *buckets = allocate(1, sizeof *buckets);
    *buckets =
        (Buckets){world, gradients, count, bucket_size(count), .wake = PTHREAD_COND_INITIALIZER};
    if (world->peers.count < 2)
        return buckets;
    int level;
    MPI_Query_thread(&level);
    buckets->allows_thread = level == MPI_THREAD_MULTIPLE;
    /* glibc keeps freed memory up to twice the largest block that it has seen freed. Without this,
     * MPI's buffers would go back to the system, and be faulted in again, in every step. */
    free(allocate(BUCKETS_IN_FLIGHT * buckets->size, sizeof(real)));
    return buckets;
}

void buckets_free(Buckets *buckets) {
    free(buckets);
}

static MPI_Request *request_of(Buckets *buckets, size_t bucket) {
    return &buckets->requests[bucket % BUCKETS_IN_FLIGHT];
}

static void start_released(Buckets *buckets) {
    while (buckets->started < buckets->released &&
           buckets->started < buckets->done + BUCKETS_IN_FLIGHT) {
        size_t bucket = buckets->started++;
        real *values = buckets->gradients + buckets->count - (bucket + 1) * buckets->size;
        MPI_Iallreduce(MPI_IN_PLACE, values, (int)buckets->size, type_of_size(sizeof(real)),
                       MPI_SUM, communicator_of(buckets->world), request_of(buckets, bucket));
    }
}

static bool oldest_is_done(Buckets *buckets) {
    int is_done = 0;
    if (buckets->done < buckets->started)
        MPI_Test(request_of(buckets, buckets->done), &is_done, MPI_STATUS_IGNORE);
    return is_done;
}

static void move_on(Buckets *buckets) {
    while (oldest_is_done(buckets))
        buckets->done++;
    start_released(buckets);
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
    while (buckets->is_polling) {
        move_on(buckets);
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
    buckets->released = buckets->count / buckets->size;
    for (size_t bucket = 0; bucket < buckets->released; bucket++) {
        double start = begin_waiting(world);
        if (bucket == buckets->done) {
            start_released(buckets);
            MPI_Wait(request_of(buckets, buckets->done++), MPI_STATUS_IGNORE);
        }
        end_waiting(world, start, buckets->size * sizeof(real));
    }
    buckets->released = buckets->started = buckets->done = 0;
    /* The short bucket has the first layer's gradients, so nothing is left to hide it behind. */
    sum_values(world, buckets->gradients, buckets->count % buckets->size, sizeof(real));
}
