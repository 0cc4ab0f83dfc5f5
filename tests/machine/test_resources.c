/* How the program fits itself to OpenMP's variables, launchers, cgroups and `ulimit`. */
#include "support/support.h"

#include <sched.h>
#include <string.h>

#define JOB SOURCE_DIR "/tests/faults/job.yaml run.threads=auto"
#define CLEAN "unset OMP_NUM_THREADS OPENBLAS_NUM_THREADS; "
#define IN_CGROUP "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=" FAKE_CGROUP " "

static void limit_cgroup(const char *file, const char *text) {
    run_expecting(0,
                  "mkdir -p proc/self sys/fs/cgroup/job && echo 0::/job/step >proc/self/cgroup && "
                  "echo %s >sys/fs/cgroup/job/%s",
                  text, file);
}

/* Leaves this test and its commands two cores, and no limit from the real cgroup. */
static void use_two_cores(void) {
    cpu_set_t cores;
    assert_int_equal(sched_getaffinity(0, sizeof cores, &cores), 0);
    for (int core = 0; CPU_COUNT(&cores) > 2; core++)
        CPU_CLR(core, &cores);
    assert_int_equal(sched_setaffinity(0, sizeof cores, &cores), 0);
#ifndef _OPENMP
    CPU_ZERO(&cores);
#endif
    if (CPU_COUNT(&cores) < 2)
        skip();
}

/* `message` is part of what the command must say, or NULL if it must say nothing. */
static void assert_threads(const char *before, const char *keys, int threads, const char *message) {
    const Outcome *outcome = run_expecting(
        0, CLEAN "%s env " IN_CGROUP "cohort bench " JOB " %s --seconds 0 --json", before, keys);
    json_t *json = parse_json(outcome->out);
    int used = (int)number_in(json, "threads");
    json_decref(json);
    if (used != threads || (message ? !strstr(outcome->err, message) : *outcome->err))
        fail_msg("`%s` gave %d threads, not %d, and said: %s", before, used, threads, outcome->err);
}

static void threads_follow_openmps_variables(void **state) {
    (void)state;
    use_two_cores();
    assert_threads("", "", 2, NULL);
    assert_threads("OMP_PROC_BIND=true", "", 2, NULL);
    assert_threads("OMP_PLACES=threads", "run.threads=2", 2, NULL);
    assert_threads("OMP_DYNAMIC=true", "", 2, NULL);
    assert_threads("OMP_NUM_THREADS=1", "", 1, NULL);
    assert_threads("OMP_NUM_THREADS=1,2", "", 1, NULL);
    assert_threads("OMP_NUM_THREADS=1", "run.threads=2", 2, NULL);
    assert_threads("OMP_NUM_THREADS=64", "", 2, "OMP_NUM_THREADS is 64, but this rank has 2 cores");
    assert_threads("OMP_THREAD_LIMIT=1", "", 1, NULL);
    assert_threads("OMP_THREAD_LIMIT=1", "run.threads=2", 1, "unset OMP_THREAD_LIMIT");
}

static void a_launched_rank_takes_more_threads_only_when_told(void **state) {
    (void)state;
    use_two_cores();
    assert_threads("mpirun -np 1", "", 1, NULL);
    assert_threads("OMP_NUM_THREADS=2 mpirun -np 1", "", 2, NULL);
    assert_threads("OMP_NUM_THREADS=2 mpirun -np 2", "", 1, "1 core to itself");
    assert_threads("SLURM_STEP_NUM_TASKS=1", "", 1, NULL);
    assert_threads("SLURM_STEP_NUM_TASKS=1 SLURM_CPUS_PER_TASK=2", "", 2, NULL);
    assert_threads("SLURM_CPUS_PER_TASK=1", "", 1, NULL);
}

static void threads_follow_the_cpu_quota(void **state) {
    (void)state;
    use_two_cores();
    limit_cgroup("cpu.max", "50000 100000");
    assert_threads("", "", 1, NULL);
    assert_threads("", "run.threads=2", 2, "CPU quota allows only 1 core");
    limit_cgroup("cpu.max", "150000 100000");
    assert_threads("", "", 2, NULL);
}

/* What `explain` expects a rank to keep of 6 MB of images. */
static double cached_bytes(const char *launcher, const char *keys) {
    json_t *json = parse_json(run_expecting(0,
                                            "%s env " IN_CGROUP "cohort explain " JOB " %s --json "
                                            "data.synthetic.size=32 data.synthetic.examples=1000",
                                            launcher, keys)
                                  ->out);
    double bytes = number_in(json_object_get(json, "memory"), "data");
    json_decref(json);
    return bytes;
}

static void the_cache_is_a_quarter_of_a_ranks_part_of_the_memory_limit(void **state) {
    (void)state;
    assert_true(cached_bytes("", "") > 6e6);
    limit_cgroup("memory.max", "16777216");
    assert_near(cached_bytes("", ""), cached_bytes("", "run.cache_mb=4"), 0);
    assert_near(cached_bytes("mpirun -np 2", ""), cached_bytes("mpirun -np 2", "run.cache_mb=2"),
                0);
    assert_true(cached_bytes("", "run.cache_mb=100") > 6e6);
}

/* As in `srun -n1 bash -c 'cohort …; cohort …'`, where MPI would abort. */
static void a_one_task_step_runs_any_number_of_commands(void **state) {
    (void)state;
    run_expecting(0, "export SLURM_JOBID=7 SLURM_JOB_ID=7 SLURM_STEPID=0 SLURM_STEP_ID=0 "
                     "SLURM_PROCID=0 SLURM_NODELIST=node SLURM_STEP_NUM_TASKS=1;"
                     "cohort train " JOB " train.steps=1 && cohort inspect run/checkpoint.h5");
    run_expecting(0, "mpirun -np 1 sh -c 'cohort explain " JOB "; cohort explain " JOB "'");
}

/* The limits run from too little to load the libraries up to plenty. im2col's products are large
 * enough to need OpenBLAS's buffer on any CPU. */
static void a_limit_on_address_space_hangs_nothing(void **state) {
    (void)state;
    if (SANITIZED) /* which reserves terabytes */
        skip();
    static const char *const COMMANDS[] = {
        "--version", "train " JOB " train.steps=1 data.val=none model.width=4 run.isa=im2col"};
    for (const char *flag = "vd"; *flag; flag++)
        for (int i = 0; i < 2; i++)
            for (int megabytes = 50; megabytes <= 800; megabytes += megabytes < 400 ? 50 : 400) {
                const Outcome *outcome =
                    run(CLEAN "rm -rf run; ulimit -%c %d000; OMP_NUM_THREADS=2 timeout -s KILL 30 "
                              "cohort %s",
                        *flag, megabytes, COMMANDS[i]);
                bool refused = outcome->status < 128 && *outcome->err; /* not by a signal */
                if (outcome->status != 0 && (!refused || megabytes == 800))
                    fail_msg("`ulimit -%c %d000; cohort %s` exited %d: %s", *flag, megabytes,
                             COMMANDS[i], outcome->status, outcome->err);
            }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(threads_follow_openmps_variables),
        scratch_test(a_launched_rank_takes_more_threads_only_when_told),
        scratch_test(threads_follow_the_cpu_quota),
        scratch_test(the_cache_is_a_quarter_of_a_ranks_part_of_the_memory_limit),
        scratch_test(a_one_task_step_runs_any_number_of_commands),
        scratch_test(a_limit_on_address_space_hangs_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
