#include "data/formats/range.h"
#include "base/memory.h"
#include "data/formats/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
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

typedef struct {
    FileRange range;
    off64_t at;
    int failure;   /* the errno that outlasted the tries */
    char buffer[]; /* most images take one read */
} Stream;

static ssize_t stream_read(void *cookie, char *bytes, size_t size) {
    Stream *stream = cookie;
    ssize_t got = stream->failure ? -1 : range_read(&stream->range, bytes, size, stream->at);
    if (got < 0)
        errno = stream->failure = stream->failure ? stream->failure : errno;
    stream->at += got < 0 ? 0 : got;
    return got;
}

static int stream_seek(void *cookie, off64_t *to, int from) {
    Stream *stream = cookie;
    off64_t start = from == SEEK_END ? (off64_t)stream->range.size : stream->at;
    if (__builtin_add_overflow(*to, from == SEEK_SET ? 0 : start, to) || *to < 0)
        return -1;
    stream->at = *to;
    return 0;
}

static int stream_close(void *cookie) {
    free(cookie);
    return 0;
}

FILE *range_open(const char *path, uint64_t *size) {
    enum { MOST_BUFFERED = 1 << 18 };
    FileRange range;
    if (!range_find(path, &range))
        return NULL;
    *size = range.size;
    size_t buffered = range.size < MOST_BUFFERED ? range.size + 1 : MOST_BUFFERED;
    Stream *stream = reallocate(NULL, sizeof *stream + buffered, 1);
    *stream = (Stream){.range = range};
    FILE *file = fopencookie(stream, "r",
                             (cookie_io_functions_t){stream_read, NULL, stream_seek, stream_close});
    if (file)
        setvbuf(file, stream->buffer, _IOFBF, buffered);
    else
        free(stream);
    return file;
}
