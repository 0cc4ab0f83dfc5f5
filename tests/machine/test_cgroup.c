/* Reading a cgroup's limits, from folders laid out as the kernel lays them out. */
#include "base/cgroup.h"
#include "support/support.h"

#include <math.h>

static void put(const char *folder, const char *name, const char *text) {
    run_expecting(0, "mkdir -p 'fs/%s' && echo '%s' >'fs/%s/%s'", folder, text, folder, name);
}

static void assert_limits(const char *membership, double cores, double bytes) {
    write_text("membership", membership);
    CgroupLimits limits = cgroup_limits("membership", "fs");
    if (limits.cores != cores || limits.bytes != bytes)
        fail_msg("%g cores and %g bytes, not %g and %g", limits.cores, limits.bytes, cores, bytes);
}

static void version_2_takes_the_tightest_of_all_parents(void **state) {
    (void)state;
    put("job/step/task", "cpu.max", "max 100000");
    put("job/step/task", "memory.max", "max");
    put("other", "cpu.max", "10000 100000");
    put("other", "memory.max", "4096");
    assert_limits("0::/job/step/task\n", INFINITY, INFINITY);
    put("job/step", "cpu.max", "400000 100000");
    put("job/step", "memory.max", "8000000000");
    assert_limits("0::/job/step/task\n", 4, 8e9);
    put("job", "cpu.max", "75000 50000");
    put("job", "memory.max", "9000000000");
    assert_limits("0::/job/step/task\n", 1.5, 8e9);
    put("job", "memory.high", "7000000000");
    assert_limits("0::/job/step/task\n", 1.5, 7e9);
}

static void version_1_has_a_tree_for_each_controller(void **state) {
    (void)state;
    const char *membership = "5:cpuset:/small\n4:memory:/slurm/job 7\n3:cpu,cpuacct:/a:b/c\n0::/\n";
    put("cpu/a:b/c", "cpu.cfs_quota_us", "-1");
    put("cpu/a:b/c", "cpu.cfs_period_us", "100000");
    put("cpu/small", "cpu.cfs_quota_us", "1000");
    put("cpu/small", "cpu.cfs_period_us", "100000");
    put("memory/slurm/job 7", "memory.limit_in_bytes", "9223372036854771712");
    put("memory/slurm", "memory.limit_in_bytes", "2000000000");
    assert_limits(membership, INFINITY, 2e9);
    put("cpu/a:b", "cpu.cfs_quota_us", "50000");
    put("cpu/a:b", "cpu.cfs_period_us", "100000");
    assert_limits(membership, 0.5, 2e9);
}

static void a_container_has_its_own_cgroup_at_the_root(void **state) {
    (void)state;
    put("memory", "memory.limit_in_bytes", "500000000");
    assert_limits("4:memory:/docker/0123abcd\n", INFINITY, 5e8);
    put(".", "cpu.max", "200000 100000");
    assert_limits("0::/\n", 2, INFINITY);
}

static void what_cannot_be_read_is_no_limit(void **state) {
    (void)state;
    assert_true(isinf(cgroup_limits("missing", "fs").cores));
    put("job", "cpu.max", "100000");
    put("job", "memory.max", "");
    assert_limits("\nnonsense\n1:cpu\n0::/job", INFINITY, INFINITY);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(version_2_takes_the_tightest_of_all_parents),
        scratch_test(version_1_has_a_tree_for_each_controller),
        scratch_test(a_container_has_its_own_cgroup_at_the_root),
        scratch_test(what_cannot_be_read_is_no_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
