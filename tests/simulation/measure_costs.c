/* Prints the Costs of simulation.h for this machine, in processor seconds. Each is measured on
 * blocks that are not in the cache, as gradients are not, and is the median of several passes. */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { BLOCK = 1 << 20, BLOCKS = 128, VALUES = BLOCK / sizeof(float), PASSES = 5 };

static float blocks[BLOCKS][VALUES], scratch[VALUES];
static int sender, receiver;

static void require(int holds, const char *what) {
    if (holds)
        return;
    perror(what);
    exit(EXIT_FAILURE);
}

static double thread_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double seconds_of(void (*work)(float *block)) {
    double seconds[PASSES];
    for (int pass = 0; pass < PASSES; pass++) {
        double start = thread_seconds();
        for (int i = 0; i < BLOCKS; i++)
            work(blocks[i]);
        seconds[pass] = (thread_seconds() - start) / BLOCKS;
    }
    qsort(seconds, PASSES, sizeof *seconds, ascending);
    return seconds[PASSES / 2];
}

static void zero(float *block) {
    memset(block, 0, BLOCK);
}

/* Open MPI has the kernel copy between a host's ranks, where a container allows that. */
static void copy(float *block) {
    struct iovec to = {scratch, BLOCK}, from = {block, BLOCK};
    if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) != BLOCK)
        memcpy(scratch, block, BLOCK);
}

static void sum(float *block) {
    for (int i = 0; i < VALUES; i++)
        block[i] += scratch[i];
}

static void send_block(float *block) {
    require(send(sender, block, BLOCK, 0) == BLOCK, "send");
}

static void receive_block(float *block) {
    require(recv(receiver, block, BLOCK, MSG_WAITALL) == BLOCK, "recv");
}

static void wake(float *block) {
    (void)block;
    usleep(500);
}

static void *measure_receiving(void *seconds) {
    *(double *)seconds = seconds_of(receive_block);
    return NULL;
}

static void connect_to_self(void) {
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    sender = socket(AF_INET, SOCK_STREAM, 0);
    require(listener >= 0 && sender >= 0 && bind(listener, (void *)&address, size) == 0 &&
                listen(listener, 1) == 0 && getsockname(listener, (void *)&address, &size) == 0 &&
                connect(sender, (void *)&address, size) == 0,
            "connecting over the loopback");
    receiver = accept(listener, NULL, NULL);
    require(receiver >= 0, "accept");
}

int main(void) {
    printf("%g ", seconds_of(zero) / BLOCK);
    printf("%g ", seconds_of(copy) / BLOCK);
    printf("%g ", seconds_of(sum) / BLOCK);
    connect_to_self();
    pthread_t thread;
    double receiving;
    require(pthread_create(&thread, NULL, measure_receiving, &receiving) == 0, "pthread_create");
    printf("%g ", seconds_of(send_block) / BLOCK);
    pthread_join(thread, NULL);
    printf("%g %g\n", receiving / BLOCK, seconds_of(wake));
    return 0;
}
