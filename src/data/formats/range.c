#include "data/formats/range.h"
#include "data/formats/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool pause_to_try_again(int *tries) {
    enum { RETRIES = 4, FIRST_MICROSECONDS = 50000 }; /* 4.25 s in all */
    int cause = errno;
    bool may_pass =
        cause == EIO || cause == ESTALE || cause == ETIMEDOUT || cause == EAGAIN || cause == EINTR;
    if (!may_pass || *tries == RETRIES)
        return false;
    usleep(FIRST_MICROSECONDS << 2 * (*tries)++);
    return true;
}

bool range_find(const char *path, FileRange *range) {
    if (archives_find(path, range))
        return true;
    struct stat about;
    for (int tries = 0; stat(path, &about) != 0;)
        if (!pause_to_try_again(&tries))
            return false;
    uint64_t time = about.st_mtim.tv_sec * UINT64_C(1000000000) + about.st_mtim.tv_nsec;
    *range = (FileRange){path, {about.st_size, time}, 0, about.st_size, -1};
    errno = EINVAL;
    return S_ISREG(about.st_mode); /* a pipe would block */
}

/* A further try opens the file anew, as the descriptor may be stale. */
ssize_t range_read(const FileRange *range, void *bytes, size_t size, uint64_t at) {
    size_t left = at < range->size ? range->size - at : 0, done = 0;
    size = size < left ? size : left;
    for (int tries = 0; done < size;) {
        bool opens = tries || range->descriptor < 0;
        int file = opens ? open(range->file, O_RDONLY | O_CLOEXEC) : range->descriptor;
        off_t from = (off_t)(range->offset + at + done);
        ssize_t got = file < 0 ? -1 : pread(file, (char *)bytes + done, size - done, from);
        if (opens && file >= 0)
            close(file);
        if (got == 0)
            break;
        if (got < 0 && !pause_to_try_again(&tries))
            return -1;
        done += got < 0 ? 0 : got;
    }
    return (ssize_t)done;
}

void range_announce(const char *path) {
    FileRange range;
    if (!range_find(path, &range))
        return;
    int file = range.descriptor < 0 ? open(range.file, O_RDONLY | O_CLOEXEC) : range.descriptor;
    posix_fadvise(file, (off_t)range.offset, (off_t)range.size, POSIX_FADV_WILLNEED);
    if (file != range.descriptor)
        close(file);
}
