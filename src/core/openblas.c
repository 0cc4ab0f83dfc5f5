#include "core/openblas.h"

#include "core/machine.h"
#include "core/memory.h"

#include <alloca.h>
#include <cblas.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BUFFER_MB = 129 }; /* with its padding; no common build has a larger one */

/* OpenBLAS starts a thread for each core as it is loaded, unless this variable is set. A setenv
 * made this early is lost when the C library starts, so the program executes itself again. */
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

void openblas_use_one_thread(void) {
    openblas_set_num_threads(1);
}

void openblas_require_buffer(void) {
    static _Thread_local bool done;
    if (done)
        return;
    done = true;
    if (isinf(machine_address_limit()))
        return;
    enum { SIDE = 128 }; /* smaller products may do without the buffer */
    size_t size = (size_t)SIDE * SIDE, bytes = (size_t)BUFFER_MB << 20;
    float *matrices = allocate(2 * size, sizeof *matrices);
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED) {
        fprintf(stderr,
                "cohort: out of memory: OpenBLAS needs %d MB of address space; raise `ulimit -v` "
                "and `ulimit -d`, or lower run.max_resident or run.cache_mb\n",
                BUFFER_MB);
        exit(EXIT_FAILURE);
    }
    munmap(trial, bytes);
    /* OpenBLAS takes the room now, while it is there, and keeps it. */
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, SIDE, SIDE, SIDE, 1, matrices, SIDE,
                matrices, SIDE, 0, matrices + size, SIDE);
    free(matrices);
}
