#include "io/run_state.h"

#include "core/log.h"
#include "core/memory.h"
#include "io/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* The ranks of a killed mpirun outlive it by a second or two, and hold the lock until then. */
enum { LOCK_ATTEMPTS = 30, LOCK_PAUSE_MICROSECONDS = 100000 };

char *run_file_path(const char *dir, RunFile file) {
    static const char *const NAMES[RUN_FILE_COUNT] = {
        "checkpoint.h5", "checkpoint.prev.h5", "best.h5",       "best.prev.h5", "config.yaml",
        "metrics.jsonl", "result.json",        "diverged.json", ".lock"};
    return format_text("%s/%s", dir, NAMES[file]);
}

static bool has_file(const char *dir, RunFile file) {
    char *path = run_file_path(dir, file);
    bool exists = access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
    free(path);
    return exists;
}

/* The system releases the lock when its holder dies, however that happens. */
Status run_take_lock(int lock, const char *dir, Error *error) {
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (flock(lock, LOCK_EX | LOCK_NB) == 0)
            return STATUS_OK;
        if (errno != EWOULDBLOCK) {
            notice("%s cannot be locked (%s), so make sure that no other job uses it", dir,
                   strerror(errno));
            return STATUS_OK;
        }
        usleep(LOCK_PAUSE_MICROSECONDS);
    }
    return BAD_INPUT(error,
                     "%s is in use by another job that is still running; wait for it, or choose "
                     "another run.dir",
                     dir);
}

static bool is_locked(const char *dir) {
    char *path = run_file_path(dir, FILE_LOCK);
    int lock = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (lock < 0)
        return false;
    bool locked = flock(lock, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(lock);
    return locked;
}

static Status read_result(RunContents *run, const char *dir, RunFile file, Error *error) {
    char *path = run_file_path(dir, file);
    json_error_t problem;
    run->result = json_load_file(path, JSON_REJECT_DUPLICATES, &problem);
    const char *outcome = json_string_value(json_object_get(run->result, "status"));
    Status status = STATUS_OK;
    if (outcome) {
        run->state = strcmp(outcome, "diverged") == 0 ? RUN_DIVERGED : RUN_FINISHED;
    } else {
        run->state = RUN_DAMAGED;
        run->damaged = file;
        status = BAD_INPUT(error, "%s is damaged (%s); remove it and run the job again", path,
                           run->result ? "it has no status" : problem.text);
    }
    free(path);
    return status;
}

static Status read_checkpoint(RunContents *run, const char *dir, RunFile file, Error *error) {
    char *path = run_file_path(dir, file);
    checkpoint_free(&run->checkpoint);
    Status status = checkpoint_read(&run->checkpoint, path, error);
    run->source = status == STATUS_OK ? file : NO_FILE;
    free(path);
    return status;
}

static Status find_checkpoint(RunContents *run, const char *dir, Error *error) {
    bool has_regular = has_file(dir, FILE_CHECKPOINT) || has_file(dir, FILE_PREVIOUS);
    /* A run that diverged before its first checkpoint may start afresh, say at a lower rate. */
    if (!has_regular && (!has_file(dir, FILE_BEST) || run->state == RUN_DIVERGED))
        return STATUS_OK;
    if (read_checkpoint(run, dir, FILE_CHECKPOINT, &run->passed_over) == STATUS_OK)
        return STATUS_OK;
    if (run->checkpoint.format_version > CHECKPOINT_FORMAT_VERSION) /* not ours to replace */
        return BAD_INPUT(error, "%s", run->passed_over.message);
    /* best.h5 can be much older, so it does not stand in for two damaged checkpoints. */
    if (read_checkpoint(run, dir, has_regular ? FILE_PREVIOUS : FILE_BEST, error) == STATUS_OK)
        return STATUS_OK;
    Error reason = has_regular ? run->passed_over : *error;
    return BAD_INPUT(error,
                     "%s has no valid checkpoint, checkpoint.prev.h5 included; restore one, or "
                     "%s. %s",
                     dir,
                     run->state == RUN_FINISHED
                         ? "delete the damaged ones, which keeps the finished run's results"
                         : "remove the folder to start afresh",
                     reason.message);
}

Status run_read(RunContents *run, const char *dir, RunReading reading, Error *error) {
    *run = (RunContents){RUN_NEW, .damaged = NO_FILE, .source = NO_FILE};
    for (RunFile file = FILE_RESULT; file <= FILE_DIVERGED; file++)
        if (has_file(dir, file)) {
            TRY(read_result(run, dir, file, error));
            return reading == READ_STATE ? STATUS_OK : find_checkpoint(run, dir, error);
        }
    if (reading != READ_AS_OWNER && is_locked(dir)) {
        run->state = RUN_RUNNING;
        return STATUS_OK;
    }
    Status status = find_checkpoint(run, dir, error);
    if (status != STATUS_OK) {
        run->state = RUN_DAMAGED;
        run->damaged = FILE_CHECKPOINT;
    } else if (run->source != NO_FILE) {
        run->state = RUN_RESUMABLE;
    }
    return status;
}

void run_contents_free(RunContents *run) {
    json_decref(run->result);
    run->result = NULL;
    checkpoint_free(&run->checkpoint);
}

static bool holds_file(const char *dir, RunFile file, const char *same_as) {
    char *path = run_file_path(dir, file);
    bool holds = file_is_same(path, same_as ? same_as : path);
    free(path);
    return holds;
}

char *run_folder_of(const char *path, RunFile first, RunFile last) {
    const char *slash = strrchr(path, '/');
    char *dir = slash ? format_text("%.*s", (int)(slash - path), path) : format_text(".");
    for (RunFile file = first; file <= last; file++)
        if (holds_file(dir, file, path) && holds_file(dir, FILE_METRICS, NULL))
            return dir;
    free(dir);
    return NULL;
}

Status run_check_output(const char *output, Error *error) {
    char *dir = run_folder_of(output, FILE_CHECKPOINT, FILE_PREVIOUS_BEST);
    Status status =
        dir ? BAD_INPUT(
                  error,
                  "writing %s would replace a checkpoint of the run in %s; name another output",
                  output, dir)
            : STATUS_OK;
    free(dir);
    return status;
}
