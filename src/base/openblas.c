#include "base/openblas.h"

#include "base/machine.h"
#include "base/process.h"
#include "base/temporary.h"

#include <cblas.h>
#include <math.h>
#include <sys/mman.h>

enum { BUFFER_MB = 129 }; /* with its padding; no common build has a larger one */

void openblas_require_buffer(void) {
    static _Thread_local bool done;
    if (done)
        return;
    done = true;
    if (isinf(machine_address_limit()))
        return;
    enum { SIDE = 128 }; /* smaller products may do without the buffer */
    size_t size = (size_t)SIDE * SIDE, bytes = (size_t)BUFFER_MB << 20;
    TEMPORARY float *matrices = allocate(2 * size, sizeof *matrices);
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED)
        process_give_up(
            format_text("out of memory: OpenBLAS needs %d MB of address space; raise `ulimit -v` "
                        "and `ulimit -d`, or lower run.max_resident or run.cache_mb",
                        BUFFER_MB));
    munmap(trial, bytes);
    /* OpenBLAS takes the room now, while it is there, and keeps it. */
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, SIDE, SIDE, SIDE, 1, matrices, SIDE,
                matrices, SIDE, 0, matrices + size, SIDE);
}

void openblas_use_one_thread(void) {
    openblas_set_num_threads(1);
}
