/* Memory that a host's ranks share: a file in /dev/shm that each of them maps. MPI's shared windows
 * hang if they fail on one rank, and cannot be freed by a rank that has failed alone. */
#include "dist/calls.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { HEADER = 64 }; /* holds the mapping's size, and keeps what follows aligned for vectors */
enum { MPI_BYTES_A_RANK = 8 << 20 }; /* its own use of /dev/shm, which grows */

static bool all_agree(Peers *host, bool yes) {
    double noes = !yes;
    host->sum(host, &noes, 1);
    return noes == 0;
}

void *host_map(Peers *host, size_t size) {
    size += HEADER;
    char path[] = "/dev/shm/cohort-XXXXXX";
    int file = host->rank == 0 ? mkostemp(path, O_CLOEXEC) : -1;
    host->broadcast(host, path, sizeof path, 0);
    if (host->rank > 0)
        file = open(path, O_RDWR | O_CLOEXEC);
    struct statvfs disk;
    bool has_room = statvfs("/dev/shm", &disk) == 0 &&
                    disk.f_bavail * disk.f_frsize >= size + (size_t)host->count * MPI_BYTES_A_RANK;
    bool all_can = all_agree(host, file >= 0 && has_room);
    if (host->rank == 0 && file >= 0) /* while it is empty, so that a killed job leaves nothing */
        unlink(path);
    /* A write to a page that has no room would raise SIGBUS, so all pages are taken now. Each rank
     * takes a part, which spreads them over the host's NUMA nodes. */
    size_t begin = size * host->rank / host->count, end = size * (host->rank + 1) / host->count;
    char *memory = MAP_FAILED;
    if (all_can && posix_fallocate(file, (off_t)begin, (off_t)(end - begin)) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file >= 0)
        close(file);
    if (all_agree(host, memory != MAP_FAILED)) {
        *(size_t *)memory = size;
        return memory + HEADER;
    }
    if (memory != MAP_FAILED)
        munmap(memory, size);
    return NULL;
}

void host_unmap(Peers *host, void *memory) {
    (void)host;
    size_t *header = (size_t *)((char *)memory - HEADER);
    munmap(header, *header);
}
