#include "io/run_state.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* The ranks of a killed mpirun outlive it by a second or two, and hold the lock until then. */
enum { LOCK_ATTEMPTS = 30, LOCK_PAUSE_MICROSECONDS = 100000 };

static const char *const NAMES[RUN_FILE_COUNT] = {
    "checkpoint.h5", "checkpoint.prev.h5", "best.h5",       "best.prev.h5",  "config.yaml",
    "metrics.jsonl", "result.json",        "diverged.json", "data-index.h5", ".lock"};

char *run_file_path(const char *dir, RunFile file) {
    return format_text("%s/%s", dir, NAMES[file]);
}

/* A sweep asks for these again and again, so they are not in the arena. */
static FilePath run_file(const char *dir, RunFile file) {
    return path_format("%s/%s", dir, NAMES[file]);
}

static bool has_file(const char *dir, RunFile file) {
    return access(run_file(dir, file).text, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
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
    int lock = open(run_file(dir, FILE_LOCK).text, O_RDONLY | O_CLOEXEC);
    if (lock < 0)
        return false;
    bool locked = flock(lock, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(lock);
    return locked;
}

static Status read_result(RunContents *run, const char *dir, RunFile file, Error *error) {
    FilePath path = run_file(dir, file);
    json_error_t problem;
    run->result = json_load_file(path.text, JSON_REJECT_DUPLICATES, &problem);
    const char *outcome = json_string_value(json_object_get(run->result, "status"));
    if (outcome) {
        run->state = strcmp(outcome, "diverged") == 0 ? RUN_DIVERGED : RUN_FINISHED;
        return STATUS_OK;
    }
    run->state = RUN_DAMAGED;
    run->damaged = file;
    return BAD_INPUT(error, "%s is damaged (%s); remove it and run the job again", path.text,
                     run->result ? "it has no status" : problem.text);
}

static Status read_checkpoint(RunContents *run, const char *dir, RunFile file, Error *error) {
    checkpoint_free(&run->checkpoint);
    Status status = checkpoint_read(&run->checkpoint, run_file(dir, file).text, error);
    run->source = status == STATUS_OK ? file : NO_FILE;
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

Status run_keep_only_best(const char *dir, Error *error) {
    if (!has_file(dir, FILE_CHECKPOINT))
        return STATUS_OK;
    SCOPED(run_contents_free) RunContents run = {0};
    TRY(read_checkpoint(&run, dir, has_file(dir, FILE_BEST) ? FILE_BEST : FILE_CHECKPOINT, error));
    arrays_free(&run.checkpoint.sections[SECTION_OPTIMIZER]);
    TRY(checkpoint_write(&run.checkpoint, run_file(dir, FILE_BEST).text, error));
    unlink(run_file(dir, FILE_PREVIOUS_BEST).text);
    unlink(run_file(dir, FILE_PREVIOUS).text);
    unlink(run_file(dir, FILE_CHECKPOINT).text); /* last, so that a killed job does this again */
    return STATUS_OK;
}

void run_contents_free(RunContents *run) {
    json_decref(run->result);
    run->result = NULL;
    checkpoint_free(&run->checkpoint);
}

char *run_folder_of(const char *path, RunFile first, RunFile last) {
    FilePath copy = path_format("%s", path);
    const char *dir = dirname(copy.text);
    for (RunFile file = first; file <= last; file++)
        if (file_is_same(run_file(dir, file).text, path) &&
            access(run_file(dir, FILE_METRICS).text, F_OK) == 0)
            return format_text("%s", dir);
    return NULL;
}

/* A stored config lists every key, in a layout that every release has kept. */
static bool is_stored_config(const char *path) {
    FileHead head = file_head(path);
    return (file_starts_with(path, "# Begun with Cohort ") ||
            file_starts_with(path, "model:\n  arch: ")) &&
           strstr(head.bytes, "\nnorm:\n  type: ") && strstr(head.bytes, "\n  init: ");
}

bool run_wrote_folder(const char *dir) {
    FilePath metrics = run_file(dir, FILE_METRICS);
    bool has_events = file_starts_with(metrics.text, "{\"event\": \"step\", \"step\": ") ||
                      file_starts_with(metrics.text, "{\"event\": \"eval\", \"step\": ");
    bool has_lock = has_file(dir, FILE_LOCK),
         has_config = is_stored_config(run_file(dir, FILE_CONFIG).text);
    bool has_saved = has_file(dir, FILE_CHECKPOINT) || has_file(dir, FILE_PREVIOUS);
    bool has_begun = has_config && (has_lock || has_file(dir, FILE_METRICS));
    return (has_saved && (has_lock || has_config)) ||
           (has_events ? has_saved || has_config || !has_file(dir, FILE_CONFIG)
                       : has_begun && !file_head(metrics.text).bytes[0]);
}

bool run_owns_path(const char *path) {
    FilePath copy = path_format("%s", path);
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    bool has_run_name =
        fnmatch("@(train.log|events.out.tfevents.*|" FINISHED_STEM "+([0-9-]).@(h5|json))", name,
                FNM_EXTMATCH) == 0;
    for (RunFile file = 0; file < RUN_FILE_COUNT; file++)
        has_run_name |= strcmp(name, NAMES[file]) == 0;
    return has_run_name ? run_wrote_folder(dirname(copy.text))
                        : strcmp(name, "sweep.json") == 0 && is_sweep_plan(path);
}

bool is_sweep_plan(const char *path) {
    SCOPED(json_decrefp)
    json_t *plan = *file_head(path).bytes ? json_load_file(path, 0, NULL) : NULL;
    return json_object_get(plan, "format_version") && json_object_get(plan, "runs") &&
           json_object_get(plan, "axes");
}
