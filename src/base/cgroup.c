#include "base/cgroup.h"

#include "base/temporary.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Word number `index` of a file's first line. "max", -1 and a missing file all mean no limit. */
static double read_limit(const char *folder, const char *name, int index) {
    TEMPORARY char *path = format_text("%s/%s", folder, name);
    char line[64] = "", *rest = line;
    FILE *file = fopen(path, "r");
    if (!file)
        return INFINITY;
    (void)!fgets(line, sizeof line, file);
    fclose(file);
    while (index-- && rest)
        strsep(&rest, " ");
    double value = rest ? strtod(rest, NULL) : 0;
    return value > 0 ? value : INFINITY;
}

static void limit_cores(CgroupLimits *limits, double quota, double period) {
    if (isfinite(period))
        limits->cores = fmin(limits->cores, quota / period);
}

static void apply_folder(CgroupLimits *limits, const char *folder) {
    static const char *const MEMORY_FILES[] = {"memory.max", "memory.high",
                                               "memory.limit_in_bytes"};
    for (int i = 0; i < COUNT_OF(MEMORY_FILES); i++)
        limits->bytes = fmin(limits->bytes, read_limit(folder, MEMORY_FILES[i], 0));
    limit_cores(limits, read_limit(folder, "cpu.max", 0), read_limit(folder, "cpu.max", 1));
    limit_cores(limits, read_limit(folder, "cpu.cfs_quota_us", 0),
                read_limit(folder, "cpu.cfs_period_us", 0));
}

/* A container may have its own cgroup mounted as the root, and still see the host's path for it.
 * The folders on that path are then missing, and the walk finds the limits at its end. */
static void apply_with_parents(CgroupLimits *limits, const char *mount, const char *controller,
                               const char *cgroup) {
    TEMPORARY char *folder = format_text("%s/%s%s/", mount, controller, cgroup);
    char *below_root = folder + strlen(mount) + 1 + strlen(controller);
    for (char *slash; (slash = strrchr(below_root, '/'));) {
        *slash = '\0';
        apply_folder(limits, folder);
    }
}

CgroupLimits cgroup_limits(const char *membership, const char *mount) {
    CgroupLimits limits = {INFINITY, INFINITY};
    FILE *file = fopen(membership, "r");
    if (!file)
        return limits;
    TEMPORARY char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        /* "4:cpu,cpuacct:/PATH" in version 1, and "0::/PATH" in version 2. */
        line[strcspn(line, "\n")] = '\0';
        char *cgroup = line;
        strsep(&cgroup, ":");
        char *controllers = strsep(&cgroup, ":");
        for (char *name; cgroup && (name = strsep(&controllers, ","));)
            if (!*name || strcmp(name, "cpu") == 0 || strcmp(name, "memory") == 0)
                apply_with_parents(&limits, mount, name, cgroup);
    }
    fclose(file);
    return limits;
}
