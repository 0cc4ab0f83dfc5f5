/* Preloaded, this makes one machine look like several hosts.
 *
 *   FAKE_HOSTS=0001      the host of each rank: here three on one, and one on another
 *   FAKE_SMALL_SHM=1     the ranks that find /dev/shm full, as digits
 *   FAKE_COUNT_BYTES=1   each rank prints the bytes that it gave to sums which span hosts
 *   FAKE_WATCH_FILES=1   each rank prints the HDF5 files that it creates and the tensors it reads
 */
#include <dlfcn.h>
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

static long bytes_between_hosts;

static int own_rank(void) {
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static int host_of(int rank) {
    const char *hosts = getenv("FAKE_HOSTS");
    return hosts ? hosts[rank] : 0;
}

int MPI_Comm_split_type(MPI_Comm communicator, int type, int key, MPI_Info info, MPI_Comm *part) {
    (void)type, (void)info;
    return PMPI_Comm_split(communicator, host_of(own_rank()), key, part);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int statvfs(const char *restrict path, struct statvfs *restrict disk) {
    int (*real)(const char *, struct statvfs *), started;
    *(void **)&real = dlsym(RTLD_NEXT, "statvfs");
    int result = real(path, disk);
    const char *ranks = getenv("FAKE_SMALL_SHM");
    PMPI_Initialized(&started);
    if (started && ranks && strcmp(path, "/dev/shm") == 0 && strchr(ranks, '0' + own_rank()))
        disk->f_bavail = 0;
    return result;
}

hid_t H5Fcreate(const char *filename, unsigned flags, hid_t fcpl_id, hid_t fapl_id) {
    hid_t (*real)(const char *, unsigned, hid_t, hid_t);
    *(void **)&real = dlsym(RTLD_NEXT, "H5Fcreate");
    if (getenv("FAKE_WATCH_FILES"))
        fprintf(stderr, "creates %s\n", filename);
    return real(filename, flags, fcpl_id, fapl_id);
}

hid_t H5Oopen(hid_t loc_id, const char *name, hid_t lapl_id) {
    hid_t (*real)(hid_t, const char *, hid_t);
    *(void **)&real = dlsym(RTLD_NEXT, "H5Oopen");
    if (getenv("FAKE_WATCH_FILES"))
        fprintf(stderr, "reads %s\n", name);
    return real(loc_id, name, lapl_id);
}

static void count_bytes(int count, MPI_Datatype type, MPI_Comm communicator) {
    MPI_Group group, world;
    int ranks, size, spans = 0;
    PMPI_Comm_group(communicator, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_size(group, &ranks);
    for (int i = 0, rank; i < ranks; i++) {
        PMPI_Group_translate_ranks(group, 1, &i, world, &rank);
        spans |= host_of(rank) != host_of(own_rank());
    }
    PMPI_Group_free(&group);
    PMPI_Group_free(&world);
    PMPI_Type_size(type, &size);
    bytes_between_hosts += (long)spans * count * size;
}

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op operation,
                  MPI_Comm communicator) {
    count_bytes(count, type, communicator);
    return PMPI_Allreduce(from, to, count, type, operation, communicator);
}

int MPI_Iallreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op operation,
                   MPI_Comm communicator, MPI_Request *request) {
    count_bytes(count, type, communicator);
    return PMPI_Iallreduce(from, to, count, type, operation, communicator, request);
}

__attribute__((destructor)) static void print_bytes(void) {
    if (getenv("FAKE_COUNT_BYTES"))
        fprintf(stderr, "bytes between hosts: %ld\n", bytes_between_hosts);
}
