/* Preloaded, this makes a program read its cgroup's files from the working folder. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
FILE *fopen(const char *path, const char *mode) {
    FILE *(*real_fopen)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
    if (strcmp(path, "/proc/self/cgroup") == 0 || strstr(path, "/sys/fs/cgroup/") == path)
        path++;
    return real_fopen(path, mode);
}
