/* Faults of disks, files and launchers, met by the whole program. */
#include "jobs.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define STEPS(count) " run.stop_after_steps=" #count

static void flip_a_bit(const char *path) {
    size_t size;
    char *bytes = read_bytes(path, &size);
    bytes[size / 2] ^= 1;
    write_bytes(path, bytes, size);
    free(bytes);
}

static void a_damaged_checkpoint_costs_only_its_steps(void **state) {
    (void)state;
    run_expecting(75, TRAIN STEPS(10));
    run_expecting(0, "cp run/checkpoint.h5 whole.h5");
    /* HDF5 itself leaks the header of an object that fails its checksum. */
    write_text("hdf5.supp", "leak:libhdf5\n");
    setenv("LSAN_OPTIONS", "suppressions=hdf5.supp", 1);
    for (int truncates = 0; truncates < 2; truncates++) {
        if (truncates)
            assert_int_equal(truncate("run/checkpoint.h5", 50000), 0);
        else
            flip_a_bit("run/checkpoint.h5");
        assert_contains(run_expecting(75, TRAIN STEPS(5))->err,
                        "warning: going back to run/checkpoint.prev.h5, at step 5");
        assert_true(same_bytes("run/checkpoint.h5", "whole.h5"));
        assert_string_equal(run("wc -l <run/metrics.jsonl")->out, "11\n"); /* and one evaluation */
    }
    flip_a_bit("run/checkpoint.h5");
    flip_a_bit("run/checkpoint.prev.h5");
    run_expecting(0, "cp -r run before");
    const char *refusal = run_expecting(2, TRAIN_ON_TWO)->err;
    assert_int_equal(count_occurrences(refusal, "run has no valid checkpoint"), 1);
    run_expecting(0, "diff -r before run");
    unsetenv("LSAN_OPTIONS");
}

static void a_full_disk_ends_the_job_and_keeps_its_checkpoint(void **state) {
    (void)state;
    const Outcome *outcome = interfere(TRAIN_ON_TWO, "prlimit --fsize=50000 -p $(cat rank0)", 30);
    assert_int_equal(outcome->status, 1);
    assert_int_equal(count_occurrences(outcome->err, ".h5: File too large"), 1);
    run_expecting(1, "ls run | grep partial");
    outcome = run_expecting(75, TRAIN STEPS(1));
    assert_contains(outcome->out, "resuming after step");
    assert_int_equal(count_occurrences(outcome->err, "warning"), 0);
}

/* h5py takes such a lock on a file that it has open. */
static void saving_works_beside_a_reader_and_without_locks(void **state) {
    (void)state;
    run_expecting(75, TRAIN STEPS(5));
    run_expecting(75, "flock --shared run/checkpoint.h5 " TRAIN STEPS(10));
    const Outcome *outcome = run_expecting(
        75, "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=%s " TRAIN STEPS(10),
        PLAIN_FILE_SYSTEM);
    assert_contains(outcome->err, "run cannot be locked");
    assert_int_equal(saved_step("run/checkpoint.h5"), 25);
    assert_int_equal(saved_step("run/checkpoint.prev.h5"), 20);
}

static void a_read_only_folder_fails_before_the_first_step(void **state) {
    (void)state;
    const char *obeying_permissions =
        getuid() ? "" : "setpriv --bounding-set=-dac_override --inh-caps=-dac_override";
    const Outcome *outcome = run_expecting(1, "mkdir -m 555 run; %s " TRAIN, obeying_permissions);
    assert_contains(outcome->err, "cannot write in the run folder run: Permission denied");
    assert_string_equal(outcome->out, "");
    write_text("s.yaml", "base: " SOURCE_DIR "/tests/faults/job.yaml");
    assert_contains(run_expecting(1, "%s cohort sweep s.yaml", obeying_permissions)->err,
                    "Permission denied");
}

/* Each rank reads its own copy, as from a local disk. It is larger than the cache. The net is wide
 * enough for its gradients to go in buckets. */
static void a_read_error_on_one_rank_names_it_and_the_file(void **state) {
    (void)state;
#define ON_DEMAND                                                                       \
    TRAIN " data.train=set.h5 data.val=none run.cache_mb=1 data.resize=32 data.size=8 " \
          "model.width=2"
    const char *command = "mpirun -np 1 " ON_DEMAND " : -np 1 -wdir other " ON_DEMAND;
    run_expecting(0, "mkdir other; cohort pack synthetic set.h5 data.synthetic.examples=512 "
                     "data.synthetic.classes=4");
    assert_contains(run_expecting(2, "%s", command)->err, "rank 1: cannot open the data set.h5");

    run_expecting(0, "cp set.h5 other");
    const Outcome *outcome = interfere(command, "truncate -s 10000 other/set.h5", 10);
    assert_int_equal(outcome->status, 1);
    assert_int_equal(count_occurrences(outcome->err, "cohort: rank 1: set.h5"), 1);
}

static void tasks_that_mpi_does_not_see_are_refused(void **state) {
    (void)state;
    assert_contains(run_expecting(2, "SLURM_STEP_NUM_TASKS=4 " TRAIN STEPS(1))->err,
                    "the launcher started 4 tasks, but MPI sees 1");
    run_expecting(2, "PMI_SIZE=4 " TRAIN STEPS(1));
    assert_false(file_exists("run"));
    run_expecting(75, "SLURM_NTASKS=4 " TRAIN STEPS(1)); /* a batch script that runs one process */
}

/* The first job is suspended meanwhile, only to spare the processor. */
static void a_live_folder_is_refused_and_a_killed_jobs_is_not(void **state) {
    (void)state;
    const Outcome *outcome = interfere(
        TRAIN, "kill -STOP $job; " TRAIN STEPS(1) "; echo second: $?; kill -KILL $job", 30);
    assert_contains(outcome->err, "run is in use by another job");
    assert_contains(outcome->out, "second: 2");
    assert_contains(run_expecting(75, TRAIN STEPS(1))->out, "resuming after step");
}

static void more_threads_than_cores_get_a_warning(void **state) {
    (void)state;
    const char *warning =
        run_expecting(75, "taskset -c %d " TRAIN " run.threads=8" STEPS(1), sched_getcpu())->err;
#ifdef _OPENMP
    assert_contains(warning, "may use only 1 core");
    assert_contains(warning, "`--map-by slot:PE=8` or `--bind-to none`");
#else
    assert_contains(warning, "this build has no OpenMP");
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_damaged_checkpoint_costs_only_its_steps),
        scratch_test(a_full_disk_ends_the_job_and_keeps_its_checkpoint),
        scratch_test(saving_works_beside_a_reader_and_without_locks),
        scratch_test(a_read_only_folder_fails_before_the_first_step),
        scratch_test(a_read_error_on_one_rank_names_it_and_the_file),
        scratch_test(tasks_that_mpi_does_not_see_are_refused),
        scratch_test(a_live_folder_is_refused_and_a_killed_jobs_is_not),
        scratch_test(more_threads_than_cores_get_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
