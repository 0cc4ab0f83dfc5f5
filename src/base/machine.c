#include "base/machine.h"

#include "base/cgroup.h"
#include "base/openblas.h"
#include "base/temporary.h"

#include <math.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

static int host_ranks = 1, host_cores = CPU_SETSIZE;

static CgroupLimits own_cgroup(void) {
    return cgroup_limits("/proc/self/cgroup", "/sys/fs/cgroup");
}

/* Under OMP_PROC_BIND or OMP_PLACES the first thread is pinned before main, so its affinity mask
 * shows one core. OpenMP's places still list them all. */
cpu_set_t machine_allowed_cores(void) {
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
#ifdef _OPENMP
    int places = omp_get_proc_bind() == omp_proc_bind_false ? 0 : omp_get_num_places();
    for (int place = 0; place < places; place++) {
        int count = omp_get_place_num_procs(place);
        TEMPORARY int *ids = allocate(count, sizeof *ids);
        omp_get_place_proc_ids(place, ids);
        for (int i = 0; i < count; i++)
            CPU_SET(ids[i], &allowed);
    }
#endif
    if (CPU_COUNT(&allowed) == 0)
        sched_getaffinity(0, sizeof allowed, &allowed);
    return allowed;
}

int machine_cores(void) {
    cpu_set_t allowed = machine_allowed_cores();
    return (int)fmax(1, fmin(CPU_COUNT(&allowed), ceil(own_cgroup().cores)));
}

void machine_share_with(int ranks, int cores) {
    host_ranks = ranks;
    host_cores = cores;
}

int machine_own_cores(void) {
    int share = (int)fmin(host_cores, ceil(own_cgroup().cores)) / host_ranks;
    return max_int(1, min_int(machine_cores(), share));
}

double machine_address_limit(void) {
    struct rlimit all, data;
    getrlimit(RLIMIT_AS, &all);
    getrlimit(RLIMIT_DATA, &data);
    rlim_t lower = all.rlim_cur < data.rlim_cur ? all.rlim_cur : data.rlim_cur;
    return lower == RLIM_INFINITY ? INFINITY : (double)lower;
}

static double mapped_pages(void) {
    char line[32] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (file) {
        (void)!fgets(line, sizeof line, file);
        fclose(file);
    }
    return strtod(line, NULL);
}

double machine_own_bytes(int threads) {
    double page = (double)sysconf(_SC_PAGESIZE);
    double share = fmin(1.0 / host_ranks, threads / (double)sysconf(_SC_NPROCESSORS_ONLN));
    double physical = share * (double)sysconf(_SC_PHYS_PAGES) * page;
    double unmapped = fmax(0, machine_address_limit() - mapped_pages() * page);
    return fmin(fmin(physical, own_cgroup().bytes / host_ranks), unmapped);
}

static void flush_denormals(void) {
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | 0x8040); /* FTZ and DAZ */
#elif defined(__aarch64__)
    unsigned long control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | 1ul << 24)); /* FZ */
#endif
}

int machine_use_threads(int threads) {
    /* Cohort's own threads do the work. This is first, as OpenBLAS may reset OpenMP's count too. */
    openblas_use_one_thread();
#ifdef _OPENMP
    omp_set_dynamic(0); /* the bits of a result depend on the count, so it must not vary */
    omp_set_num_threads(threads);
#endif
    threads = 0;
#pragma omp parallel reduction(+ : threads)
    {
        flush_denormals();
        threads++;
    }
    /* OMP_PROC_BIND would leave all of a host's one-thread ranks on its first core. */
    cpu_set_t allowed = machine_allowed_cores();
    if (threads == 1)
        sched_setaffinity(0, sizeof allowed, &allowed);
#ifdef _OPENMP
    omp_set_num_threads(threads);
#endif
    return threads;
}

double machine_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double machine_peak_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return 1024.0 * (double)usage.ru_maxrss;
}
