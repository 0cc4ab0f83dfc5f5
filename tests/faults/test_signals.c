/* Stopping a job early: by signal, by its time limit, and by the watchdog. */
#include "jobs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATIENCE = 30 }; /* seconds */

/* The job must have said once where it stopped, and have saved and logged just that far. */
static int stopped_step(const Outcome *outcome, int status) {
    assert_int_equal(count_occurrences(outcome->err, "cohort: "), 1);
    assert_int_equal(outcome->status, status);
    char *message = strdup(outcome->err), *metrics = read_bytes("run/metrics.jsonl", NULL);
    int step = saved_step("run/checkpoint.h5");
    char expected[64];
    snprintf(expected, sizeof expected, "stopped after step %d of", step);
    assert_contains(message, expected);
    assert_int_equal(count_occurrences(metrics, "\"event\": \"step\""), step);
    free(message);
    free(metrics);
    return step;
}

/* One step later, since a signal also cuts an evaluation short, which the next launch makes up for.
 */
static void assert_as_if_unbroken(const char *command, int step) {
    run_expecting(75, "%s run.stop_after_steps=1", command);
    run_expecting(75, "%s run.dir=unbroken run.stop_after_steps=%d", command, step + 1);
    assert_true(same_bytes("run/checkpoint.h5", "unbroken/checkpoint.h5"));
}

static void each_signal_saves_a_lone_process(void **state) {
    (void)state;
    stopped_step(interfere(TRAIN, "kill -USR1 $job", PATIENCE), 75);
    stopped_step(interfere(TRAIN, "kill -TERM $job", PATIENCE), 75);
    assert_as_if_unbroken(TRAIN, stopped_step(interfere(TRAIN, "kill -INT $job", PATIENCE), 75));
}

static void a_signal_to_mpirun_or_one_rank_saves_all(void **state) {
    (void)state;
    stopped_step(interfere(TRAIN_ON_TWO, "kill -USR1 $job", PATIENCE), 75);
    stopped_step(interfere(TRAIN_ON_TWO, "kill -TERM $(cat rank1)", PATIENCE), 75);
    int step = stopped_step(interfere(TRAIN_ON_TWO, "kill -INT $(cat rank0)", PATIENCE), 75);
    assert_as_if_unbroken(TRAIN_ON_TWO, step);
}

/* On SIGTERM Open MPI's mpirun waits, passes it on, waits as long again, kills the ranks and exits
 * 1. MPICH's passes it on and lets them stop. */
static void mpiruns_deadline_leaves_a_whole_checkpoint(void **state) {
    (void)state;
    int status = strstr(run("mpirun --version")->out, "HYDRA") ? 75 : 1;
    /* After an evaluation that was cut short, the next launch would save the same step again. */
    const char *hasty = TRAIN_ON_TWO " data.val=none";
    const char *waiting = "OMPI_MCA_odls_base_sigkill_timeout=1 " TRAIN_ON_TWO " data.val=none";
    assert_int_equal(interfere(waiting, "kill -TERM $job", PATIENCE)->status, status);
    int step = saved_step("run/checkpoint.h5");
    assert_int_equal(interfere(hasty, "kill -TERM $job", PATIENCE)->status, status);
    assert_true(saved_step("run/checkpoint.h5") > step);
}

static void the_time_limit_holds_for_each_launch(void **state) {
    (void)state;
    int step = stopped_step(run(TRAIN " run.max_minutes=0.005"), 75);
    assert_true(stopped_step(run(TRAIN_ON_TWO " run.max_minutes=0.005"), 75) > step);
}

/* The first rank holds the folder's lock, so it must be gone too. The net is wide enough for the
 * other to wait for a bucket of gradients. */
static void a_stopped_rank_ends_the_job(void **state) {
    (void)state;
    const Outcome *outcome =
        interfere(TRAIN_ON_TWO " run.stall_minutes=0.03 norm.type=batch model.width=2",
                  "kill -STOP $(cat rank0)", PATIENCE);
    assert_int_equal(outcome->status, 1);
    assert_int_equal(count_occurrences(outcome->err, "another rank has stopped answering"), 1);
    assert_contains(
        run_expecting(75, TRAIN " run.stop_after_steps=1 norm.type=batch model.width=2")->out,
        "resuming after");
}

/* The first rank is suspended while it waits for the second, for longer than it would wait. */
static void a_suspended_job_goes_on(void **state) {
    (void)state;
    const char *suspend = "kill -STOP $(cat rank1); sleep 0.2; kill -STOP $(cat rank0); sleep 3.2;"
                          "kill -CONT $(cat rank1 rank0); kill -USR1 $job";
    stopped_step(interfere(TRAIN_ON_TWO " run.stall_minutes=0.05", suspend, PATIENCE), 75);
}

/* Ctrl-C reaches the whole pipeline, so the reader is gone before the job has saved. The job
 * evaluates, and so prints, after every step. */
static void ctrl_c_saves_a_job_whose_output_is_piped(void **state) {
    (void)state;
    run_expecting(0, "mkfifo pipe");
    const Outcome *outcome =
        interfere("cat pipe >log & reader=$!; " TRAIN " eval.every=0.01 >pipe 2>&1",
                  "kill $reader; sleep 0.5; kill -INT $job", PATIENCE);
    assert_int_equal(outcome->status, 75);
    char *metrics = read_bytes("run/metrics.jsonl", NULL);
    assert_int_equal(count_occurrences(metrics, "\"event\": \"step\""),
                     saved_step("run/checkpoint.h5"));
    free(metrics);
}

static void an_interrupted_command_leaves_no_partial_file(void **state) {
    (void)state;
    run_expecting(128 + 15, "cohort pack synthetic set.h5 data.synthetic.size=4 data.resize=512 & "
                            "until [ -e set.h5.*.partial ]; do kill -0 $! || exit 1; sleep 0.01; "
                            "done; kill $!; wait $!");
    assert_string_equal(run("ls")->out, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(each_signal_saves_a_lone_process),
        scratch_test(a_signal_to_mpirun_or_one_rank_saves_all),
        scratch_test(mpiruns_deadline_leaves_a_whole_checkpoint),
        scratch_test(the_time_limit_holds_for_each_launch),
        scratch_test(a_stopped_rank_ends_the_job),
        scratch_test(a_suspended_job_goes_on),
        scratch_test(ctrl_c_saves_a_job_whose_output_is_piped),
        scratch_test(an_interrupted_command_leaves_no_partial_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
