/* The limits that a container, systemd or Slurm puts on this process through its cgroups. */
#pragma once

/* Each is infinite if there is no limit. All processes in the cgroup share them. */
typedef struct {
    double cores; /* the CPU quota, which may be a fraction */
    double bytes;
} CgroupLimits;

/* The tightest limits of the process's cgroups and their parents, in version 1 or 2.
 * `membership` is /proc/self/cgroup and `mount` is /sys/fs/cgroup, except in tests. */
CgroupLimits cgroup_limits(const char *membership, const char *mount);
