/* Preloaded, this plays a file system without locks or hard links. */
#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

int flock(int fd, int operation) {
    (void)fd, (void)operation;
    errno = ENOSYS;
    return -1;
}

int link(const char *from, const char *to) {
    (void)from, (void)to;
    errno = EPERM;
    return -1;
}
