/* Preloaded, this plays Open MPI 4.1.4 over UCX, which breaks if a second thread calls it at any
 * level below MPI_THREAD_MULTIPLE. With ONLY_SERIALIZED set, it does not grant that level. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int MPI_Query_thread(int *provided) {
    int result = PMPI_Query_thread(provided);
    if (getenv("ONLY_SERIALIZED") && *provided > MPI_THREAD_SERIALIZED)
        *provided = MPI_THREAD_SERIALIZED;
    return result;
}

static void check_thread(void) {
    if (gettid() == getpid())
        return;
    int level;
    MPI_Query_thread(&level);
    if (level != MPI_THREAD_MULTIPLE)
        abort();
    fputs("a second thread called MPI\n", stderr);
}

int MPI_Iallreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op operation,
                   MPI_Comm communicator, MPI_Request *request) {
    check_thread();
    return PMPI_Iallreduce(from, to, count, type, operation, communicator, request);
}

int MPI_Test(MPI_Request *request, int *is_done, MPI_Status *status) {
    check_thread();
    return PMPI_Test(request, is_done, status);
}
