#include "sample.h"

#include "io/run_state.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* These two take the C library's place, to play a file system without locks or hard links. */
static bool is_plain_file_system(void) {
    errno = ENOSYS;
    return getenv("PLAIN_FILE_SYSTEM");
}

int flock(int fd, int operation) {
    return is_plain_file_system() ? -1 : (int)syscall(SYS_flock, fd, operation);
}

int link(const char *from, const char *to) {
    return is_plain_file_system() ? -1 : linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

static Status open_folder(RunFolder *folder, Error *error) {
    RunContents contents;
    Status status = run_folder_open(folder, &contents, "runs/a", error);
    run_contents_free(&contents);
    return status;
}

static RunFolder open_run(void) {
    RunFolder folder;
    assert_int_equal(open_folder(&folder, &(Error){0}), STATUS_OK);
    return folder;
}

static Status save(RunFolder *folder, int step, Error *error) {
    Checkpoint sample = sample_checkpoint(step);
    CheckpointWriter *writer = checkpoint_create(folder->paths[FILE_CHECKPOINT], &sample.info);
    for (int i = 0; i < sample.sections[SECTION_PARAMETERS].count; i++)
        checkpoint_put(writer, SECTION_PARAMETERS, &sample.sections[SECTION_PARAMETERS].items[i]);
    checkpoint_free(&sample);
    return run_folder_commit(folder, writer, FILE_CHECKPOINT, step, error);
}

static void save_steps(int first, int last) {
    RunFolder folder = open_run();
    for (int step = first; step <= last; step++)
        assert_int_equal(save(&folder, step, &(Error){0}), STATUS_OK);
    run_folder_close(&folder);
}

static int step_in(const char *path) {
    Checkpoint checkpoint;
    assert_int_equal(checkpoint_read(&checkpoint, path, &(Error){0}), STATUS_OK);
    int step = checkpoint.info.step;
    checkpoint_free(&checkpoint);
    return step;
}

/* 0 in a new run, and -1 if the folder is refused. */
static int resumed_step(Error *error) {
    RunContents run;
    Status status = run_read(&run, "runs/a", READ_AS_OWNER, error);
    int step = status != STATUS_OK ? -1 : run.checkpoint.info.step;
    assert_int_equal(run.state, step < 0 ? RUN_DAMAGED : step ? RUN_RESUMABLE : RUN_NEW);
    assert_int_equal(status, step < 0 ? STATUS_BAD_INPUT : STATUS_OK);
    run_contents_free(&run);
    return step;
}

static RunState state_of_run(void) {
    RunContents run;
    run_read(&run, "runs/a", READ_STATE, &(Error){0});
    run_contents_free(&run);
    return run.state;
}

static void a_folder_has_one_state(void **state) {
    (void)state;
    assert_int_equal(state_of_run(), RUN_NEW);
    RunFolder folder = open_run();
    assert_int_equal(state_of_run(), RUN_RUNNING);
    run_folder_close(&folder);
    assert_int_equal(state_of_run(), RUN_NEW);
    save_steps(1, 1);
    assert_int_equal(state_of_run(), RUN_RESUMABLE);
    assert_int_equal(rename("runs/a/checkpoint.h5", "runs/a/best.h5"), 0);
    assert_int_equal(state_of_run(), RUN_RESUMABLE);
    write_text("runs/a/best.h5", "");
    assert_int_equal(state_of_run(), RUN_DAMAGED);
    write_text("runs/a/diverged.json", "{\"status\": \"diverged\"}");
    assert_int_equal(state_of_run(), RUN_DIVERGED);
    write_text("runs/a/result.json", "{\"status\": \"finished\"}");
    assert_int_equal(state_of_run(), RUN_FINISHED);
    write_text("runs/a/result.json", "{\"status\": \"fin");
    assert_int_equal(state_of_run(), RUN_DAMAGED);
}

static void assert_child_succeeds(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void the_last_two_checkpoints_are_kept(void **state) {
    (void)state;
    RunFolder folder = open_run();
    assert_int_equal(resumed_step(&(Error){0}), 0);
    run_folder_close(&folder);
    run_folder_close(&folder);
    save_steps(1, 3);
    assert_int_equal(step_in("runs/a/checkpoint.h5"), 3);
    assert_int_equal(step_in("runs/a/checkpoint.prev.h5"), 2);
}

static void a_damaged_checkpoint_gives_way_to_the_previous(void **state) {
    (void)state;
    for (int damage = 0; damage < 3; damage++) {
        save_steps(1, 2);
        RunFolder folder = open_run();
        size_t size;
        char *bytes = read_bytes(folder.paths[FILE_CHECKPOINT], &size);
        bytes[size / 2] ^= damage == 0;
        write_bytes(folder.paths[FILE_CHECKPOINT], bytes, damage == 1 ? size - 1 : size);
        if (damage == 2)
            unlink(folder.paths[FILE_CHECKPOINT]);
        run_folder_close(&folder);
        assert_int_equal(resumed_step(&(Error){0}), 1);

        folder = open_run();
        assert_int_equal(save(&folder, 3, &(Error){0}), STATUS_OK);
        assert_int_equal(step_in(folder.paths[FILE_PREVIOUS]), 1);
        assert_int_equal(save(&folder, 4, &(Error){0}), STATUS_OK);
        assert_int_equal(step_in(folder.paths[FILE_PREVIOUS]), 3);
        run_folder_close(&folder);

        free(bytes);
    }
}

static void without_a_valid_checkpoint_nothing_starts_afresh(void **state) {
    (void)state;
    RunFolder folder = open_run();
    const char *paths[] = {folder.paths[FILE_CHECKPOINT], folder.paths[FILE_PREVIOUS]};
    for (int i = 0; i < COUNT_OF(paths); i++) {
        Error error = {0};
        write_text(paths[i], "");
        assert_int_equal(resumed_step(&error), -1);
        assert_contains(error.message, "runs/a has no valid checkpoint");
    }
    run_folder_close(&folder);
}

static void kill_while_saving(int rounds) {
    save_steps(1, 1);
    for (int round = 0, reached = 1; round < rounds; round++) {
        pid_t child = fork();
        if (child == 0) {
            save_steps(reached, 1 << 30);
            _exit(1);
        }
        usleep(500 + 370 * round);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        RunFolder folder = open_run(); /* the dead job's lock is gone */
        int step = resumed_step(&(Error){0});
        assert_true(step >= reached);
        reached = step;
        run_folder_close(&folder);
    }
}

static void a_kill_during_a_save_loses_no_checkpoint(void **state) {
    (void)state;
    kill_while_saving(40);
}

static void saving_needs_neither_locks_nor_links(void **state) {
    (void)state;
    setenv("PLAIN_FILE_SYSTEM", "1", true);
    kill_while_saving(20);
    save_steps(1, 2);
    unsetenv("PLAIN_FILE_SYSTEM");
    assert_int_equal(step_in("runs/a/checkpoint.prev.h5"), 1);
}

static void a_full_disk_loses_no_checkpoint(void **state) {
    (void)state;
    save_steps(1, 2);
    struct stat whole;
    assert_int_equal(stat("runs/a/checkpoint.h5", &whole), 0);
    for (off_t room = whole.st_size - 1; room > 0; room -= 3000) {
        pid_t child = fork();
        if (child == 0) {
            RunFolder folder = open_run();
            signal(SIGXFSZ, SIG_IGN);
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, room});
            Error error = {0};
            _exit(save(&folder, 3, &error) != STATUS_FAILED ||
                  !strstr(error.message, "checkpoint.h5: File too large"));
        }
        assert_child_succeeds(child);
        assert_int_equal(step_in("runs/a/checkpoint.h5"), 2);
        assert_int_equal(step_in("runs/a/checkpoint.prev.h5"), 1);
        assert_false(file_exists("runs/a/checkpoint.h5.partial"));
    }
}

static void a_reader_does_not_hinder_saving(void **state) {
    (void)state;
    save_steps(1, 1);
    int reader = open("runs/a/checkpoint.h5", O_RDONLY);
    assert_int_equal(flock(reader, LOCK_SH), 0); /* as h5py does */
    save_steps(2, 4);
    assert_int_equal(step_in("runs/a/checkpoint.h5"), 4);
    close(reader);
}

static void a_read_only_folder_fails_at_once(void **state) {
    (void)state;
    save_steps(1, 1);
    chmod(".", 0755);
    chmod("runs/a/.lock", 0666);
    chmod("runs/a", 0555);
    pid_t child = fork();
    if (child == 0) {
        enum { NOBODY = 65534 };
        RunFolder folder;
        Error error = {0};
        _exit((getuid() == 0 && setuid(NOBODY) != 0) ||
              open_folder(&folder, &error) != STATUS_FAILED ||
              !strstr(error.message, "runs/a: Permission denied"));
    }
    assert_child_succeeds(child);
    chmod("runs/a", 0755);
}

static void a_live_folder_is_refused(void **state) {
    (void)state;
    RunFolder first = open_run(), second;
    Error error = {0};
    assert_int_equal(open_folder(&second, &error), STATUS_BAD_INPUT);
    assert_contains(error.message, "runs/a is in use by another job");
    run_folder_close(&second);
    run_folder_close(&first);
}

static void assert_metrics_after(int step, const char *expected) {
    RunFolder folder = open_run();
    Error error = {0};
    assert_int_equal(run_folder_start_metrics(&folder, step, false, &error), STATUS_OK);
    json_t *event = json_pack("{sisf}", "step", step + 1, "loss", 0.1);
    assert_int_equal(run_folder_log(&folder, event, &error), STATUS_OK);
    char *text = read_bytes(folder.paths[FILE_METRICS], NULL);
    assert_string_equal(text, expected);
    free(text);
    run_folder_close(&folder);
}

static void metrics_go_on_from_the_checkpoint(void **state) {
    (void)state;
    assert_metrics_after(0, "{\"step\": 1, \"loss\": 0.1}\n");
    write_text("runs/a/metrics.jsonl", "{\"step\":1}\n{\"step\":2}\n{\"step\":3}\n{\"step\":2}");
    assert_metrics_after(2, "{\"step\":1}\n{\"step\":2}\n{\"step\": 3, \"loss\": 0.1}\n");
    assert_metrics_after(0, "{\"step\": 1, \"loss\": 0.1}\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_folder_has_one_state),
        scratch_test(the_last_two_checkpoints_are_kept),
        scratch_test(a_damaged_checkpoint_gives_way_to_the_previous),
        scratch_test(without_a_valid_checkpoint_nothing_starts_afresh),
        scratch_test(a_kill_during_a_save_loses_no_checkpoint),
        scratch_test(saving_needs_neither_locks_nor_links),
        scratch_test(a_full_disk_loses_no_checkpoint),
        scratch_test(a_reader_does_not_hinder_saving),
        scratch_test(a_read_only_folder_fails_at_once),
        scratch_test(a_live_folder_is_refused),
        scratch_test(metrics_go_on_from_the_checkpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
