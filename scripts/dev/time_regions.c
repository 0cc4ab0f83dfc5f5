/* Preloaded by estimate_threads.py, in front of GCC's OpenMP library. For each parallel region of
 * the main thread it prints a line: the address of the region's function, the CPU seconds since the
 * region before, and each thread's CPU seconds inside. A step has no barrier within a region. */
#include <dlfcn.h>
#include <link.h>
#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { MOST_THREADS = 1024 };

typedef void Body(void *data);

/* What the compiler calls, and no header declares. */
void GOMP_parallel(Body *body, void *data, unsigned threads, unsigned flags);
bool GOMP_loop_nonmonotonic_dynamic_next(long *first, long *end);
bool GOMP_loop_nonmonotonic_dynamic_start(long start, long stop, long step, long chunk, long *first,
                                          long *end);
void GOMP_loop_end_nowait(void);

static struct {
    Body *body;
    int threads;
    double seconds[MOST_THREADS], left_at;
} region;

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void timed_body(void *data) {
    double start = cpu_seconds();
    region.body(data);
    region.seconds[omp_get_thread_num()] = cpu_seconds() - start;
    if (omp_get_thread_num() == 0)
        region.threads = omp_get_num_threads();
}

void GOMP_parallel(Body *body, void *data, unsigned threads, unsigned flags) {
    double serial = cpu_seconds() - region.left_at;
    void (*parallel)(Body *, void *, unsigned, unsigned) = dlsym(RTLD_NEXT, "GOMP_parallel");
    if (omp_get_level() > 0 || gettid() != getpid()) {
        parallel(body, data, threads, flags);
        return;
    }
    region.body = body;
    parallel(timed_body, data, threads, flags);
    printf("%zx %.9f", (size_t)body - _r_debug.r_map->l_addr, serial);
    for (int i = 0; i < region.threads; i++)
        printf(" %.9f", region.seconds[i]);
    printf("\n");
    region.left_at = cpu_seconds();
}

/* On few cores, the first threads to run would take all of a dynamic loop. So deal it in turn. */
static _Thread_local struct { long next, end, size; } loop;

bool GOMP_loop_nonmonotonic_dynamic_next(long *first, long *end) {
    *first = loop.next;
    *end = loop.next + loop.size < loop.end ? loop.next + loop.size : loop.end;
    loop.next += loop.size * omp_get_num_threads();
    return *first < *end;
}

bool GOMP_loop_nonmonotonic_dynamic_start(long start, long stop, long step, long chunk, long *first,
                                          long *end) {
    loop.size = step * chunk;
    loop.next = start + loop.size * omp_get_thread_num();
    loop.end = stop;
    return GOMP_loop_nonmonotonic_dynamic_next(first, end);
}

void GOMP_loop_end_nowait(void) {
    void (*end)(void) = dlsym(RTLD_NEXT, "GOMP_loop_end_nowait");
    if (!loop.size) /* another kind of loop */
        end();
    loop.size = 0;
}
