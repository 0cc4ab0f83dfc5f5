/* An image's file is a range of bytes: a whole file, or a member of an archive (archive.h). */
#pragma once

#include "base/types.h"

#include <sys/types.h>

typedef struct {
    uint64_t size, time; /* in bytes; in nanoseconds since 1970 */
} Stamp;

typedef struct {
    const char *file;
    Stamp stamp; /* of the whole file */
    uint64_t offset, size;
    int descriptor; /* of the file if someone keeps it open, or else -1 */
} FileRange;

/* Any thread may call all of these. They fail with errno set; EINVAL is no ordinary file. */
bool range_find(const char *path, FileRange *range);
/* Like pread, from the range's start. It is short only at the end of the range or the file. */
ssize_t range_read(const FileRange *range, void *bytes, size_t size, uint64_t at);
/* Has the system start to read a file that will soon be needed. */
void range_announce(const char *path);

/* After a failure that a network's file system may get over, waits and returns true, a few times.
 * `tries` starts at 0. */
bool pause_to_try_again(int *tries);
