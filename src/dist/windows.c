/* Memory that a host's ranks share, in MPI's shared windows. */
#include "base/memory.h"
#include "dist/calls.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { ALIGNMENT = 64, MPI_BYTES_A_RANK = 8 << 20 /* its own use of /dev/shm, which grows */ };

typedef struct Window {
    MPI_Win handle;
    void *memory; /* NULL once this rank is done with it */
    struct Window *next;
} Window;

static bool all_agree(World *host, bool yes) {
    double noes = !yes;
    host->peers.sum(&host->peers, &noes, 1);
    return noes == 0;
}

/* If MPI fails to make a window on one rank, the others hang. So try what it is going to need. */
static bool has_room(size_t size) {
    struct statvfs disk;
    struct rlimit file;
    void *trial = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial != MAP_FAILED && munmap(trial, size) == 0 && statvfs("/dev/shm", &disk) == 0 &&
           disk.f_bavail * disk.f_frsize >= size && access("/dev/shm", W_OK) == 0 &&
           getrlimit(RLIMIT_FSIZE, &file) == 0 && file.rlim_cur >= size;
}

/* A write to a page that /dev/shm has no room for raises SIGBUS, but a read() into it only fails.
 */
static bool fill_with_zeros(char *begin, const char *end) {
    int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    if (zeros < 0)
        return false;
    for (ssize_t got; begin < end && (got = read(zeros, begin, end - begin)) > 0;)
        begin += got;
    close(zeros);
    return begin == end;
}

/* Freeing a window waits for all ranks, so it is put off until they are known to be together. */
static void free_unused(World *host, bool all) {
    for (Window **link = &host->windows, *window; (window = *link);) {
        if (all || all_agree(host, !window->memory)) {
            *link = window->next;
            MPI_Win_free(&window->handle);
            free(window);
        } else {
            link = &window->next;
        }
    }
}

void *window_map(Peers *peers, size_t size) {
    World *host = (World *)peers;
    free_unused(host, false);
    if (!all_agree(host, has_room(size + (size_t)peers->count * MPI_BYTES_A_RANK)))
        return NULL;
    MPI_Win handle;
    MPI_Aint whole = peers->rank ? 0 : (MPI_Aint)size + ALIGNMENT;
    char *memory;
    /* A site may have turned shared windows off. */
    MPI_Comm_set_errhandler(communicator_of(host), MPI_ERRORS_RETURN);
    int result =
        MPI_Win_allocate_shared(whole, 1, MPI_INFO_NULL, communicator_of(host), &memory, &handle);
    MPI_Comm_set_errhandler(communicator_of(host), MPI_ERRORS_ARE_FATAL);
    if (!all_agree(host, result == MPI_SUCCESS))
        return NULL;
    MPI_Win_shared_query(handle, 0, &whole, &(int){0}, &memory);
    memory += -(uintptr_t)memory % ALIGNMENT;
    /* Each rank touches a part, which spreads the pages over the host's NUMA nodes. */
    if (!all_agree(host, fill_with_zeros(memory + size * peers->rank / peers->count,
                                         memory + size * (peers->rank + 1) / peers->count))) {
        MPI_Win_free(&handle);
        return NULL;
    }
    Window *window = allocate(1, sizeof *window);
    *window = (Window){handle, memory, host->windows};
    host->windows = window;
    return memory;
}

void window_unmap(Peers *host, void *memory) {
    for (Window *window = ((World *)host)->windows; window; window = window->next)
        if (window->memory == memory)
            window->memory = NULL;
}

void windows_free(World *host) {
    free_unused(host, true);
}
