/* Preloaded, this watches the reads of the files whose paths contain $WATCH.
 *
 * It appends an "r" for each read to the file `reads`, and an "a" for each that is announced.
 *   FAIL_AFTER=N FAILURES=M   after N reads of a process, the next M fail with EIO */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool note(int file, char letter) {
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    const char *watched = getenv("WATCH");
    if (!watched || readlink(link, path, sizeof path - 1) < 0 || !strstr(path, watched))
        return false;
    int log = open("reads", O_WRONLY | O_CREAT | O_APPEND, 0644);
    return write(log, &letter, 1) == 1 && close(log) == 0;
}

static long number(const char *name) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pread(int file, void *bytes, size_t size, off_t at) {
    static atomic_long reads;
    long late = note(file, 'r') ? reads++ - number("FAIL_AFTER") : -1;
    if (late < 0 || late >= number("FAILURES"))
        return syscall(SYS_pread64, file, bytes, size, at);
    errno = EIO;
    return -1;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pread64(int file, void *bytes, size_t size, off64_t at) {
    return pread(file, bytes, size, at);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int posix_fadvise(int file, off_t at, off_t size, int advice) {
    (void)at, (void)size, (void)advice;
    note(file, 'a');
    return 0;
}
