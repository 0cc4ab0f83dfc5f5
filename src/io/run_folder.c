#include "io/run_folder.h"

#include "core/log.h"
#include "core/memory.h"
#include "io/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* The ranks of a killed mpirun outlive it by a second or two, and hold the lock until then. */
enum { LOCK_ATTEMPTS = 30, LOCK_PAUSE_MICROSECONDS = 100000 };
enum { METRIC_DIGITS = 15 };

/* The system releases the lock when its holder dies, however that happens. */
static Status take_lock(RunFolder *folder, Error *error) {
    char *path = format_text("%s/.lock", folder->dir);
    folder->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    free(path);
    if (folder->lock < 0 || access(folder->dir, W_OK) != 0)
        return FAILED(error, "cannot write in the run folder %s: %s; choose another run.dir",
                      folder->dir, strerror(errno));
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (flock(folder->lock, LOCK_EX | LOCK_NB) == 0)
            return STATUS_OK;
        if (errno != EWOULDBLOCK) {
            notice("%s cannot be locked (%s), so make sure that no other job uses it", folder->dir,
                   strerror(errno));
            return STATUS_OK;
        }
        usleep(LOCK_PAUSE_MICROSECONDS);
    }
    return BAD_INPUT(error,
                     "%s is in use by another job that is still running; wait for it, or choose "
                     "another run.dir",
                     folder->dir);
}

Status run_folder_open(RunFolder *folder, const char *dir, Error *error) {
    *folder = (RunFolder){
        .dir = format_text("%s", dir),
        .config = format_text("%s/config.yaml", dir),
        .checkpoint = format_text("%s/checkpoint.h5", dir),
        .previous = format_text("%s/checkpoint.prev.h5", dir),
        .best = format_text("%s/best.h5", dir),
        .metrics = format_text("%s/metrics.jsonl", dir),
        .result = format_text("%s/result.json", dir),
        .diverged = format_text("%s/diverged.json", dir),
        .lock = -1,
        .metrics_file = -1,
    };
    TRY(folder_create(dir, error));
    return take_lock(folder, error);
}

void run_folder_close(RunFolder *folder) {
    if (!folder->dir)
        return;
    if (folder->metrics_file >= 0)
        close(folder->metrics_file);
    if (folder->lock >= 0)
        close(folder->lock);
    char *paths[] = {folder->dir,  folder->config,  folder->checkpoint, folder->previous,
                     folder->best, folder->metrics, folder->result,     folder->diverged};
    for (int i = 0; i < COUNT_OF(paths); i++)
        free(paths[i]);
    *folder = (RunFolder){0};
}

static bool is_absent(const char *path) {
    return access(path, F_OK) != 0 && errno == ENOENT;
}

Status run_folder_resume(RunFolder *folder, Checkpoint *checkpoint, const char **path,
                         Error *error) {
    *checkpoint = (Checkpoint){0};
    *path = NULL;
    if (is_absent(folder->checkpoint) && is_absent(folder->previous))
        return STATUS_OK;
    Status status = checkpoint_read(checkpoint, folder->checkpoint, error);
    if (status == STATUS_OK || checkpoint->format_version > CHECKPOINT_FORMAT_VERSION) {
        *path = folder->checkpoint; /* a newer program's work is not ours to replace */
        return status;
    }
    checkpoint_free(checkpoint);
    Error newest = *error;
    if (checkpoint_read(checkpoint, folder->previous, error) != STATUS_OK)
        return BAD_INPUT(error,
                         "%s has no valid checkpoint, checkpoint.prev.h5 included; restore one, "
                         "or remove the folder to start afresh. %s",
                         folder->dir, newest.message);
    warning("going back to %s, at step %d. %s", folder->previous, checkpoint->info.step,
            newest.message);
    folder->newest_is_damaged = true;
    *path = folder->previous;
    return STATUS_OK;
}

static bool is_line_up_to(const char *line, size_t length, int step) {
    json_t *event = json_loadb(line, length, 0, NULL);
    const json_t *its_step = json_object_get(event, "step");
    bool kept = json_is_number(its_step) && json_number_value(its_step) <= step;
    json_decref(event);
    return kept;
}

static Status drop_later_lines(const char *path, int step, Error *error) {
    char *text;
    size_t size, kept = 0;
    TRY(file_read(path, SIZE_MAX, &text, &size, error));
    for (char *line = text, *end; (end = memchr(line, '\n', text + size - line)); line = end + 1) {
        size_t length = end + 1 - line;
        if (step > 0 && is_line_up_to(line, length, step)) {
            memmove(text + kept, line, length);
            kept += length;
        }
    }
    Status status = kept < size ? file_write(path, text, kept, error) : STATUS_OK;
    free(text);
    return status;
}

Status run_folder_start_metrics(RunFolder *folder, int step, Error *error) {
    if (!is_absent(folder->metrics))
        TRY(drop_later_lines(folder->metrics, step, error));
    folder->metrics_file = open(folder->metrics, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    return folder->metrics_file < 0 ? file_cannot_write(folder->metrics, error) : STATUS_OK;
}

Status run_folder_log(RunFolder *folder, json_t *event, Error *error) {
    char *line = json_dumps(event, JSON_REAL_PRECISION(METRIC_DIGITS));
    json_decref(event);
    if (!line)
        return FAILED(error, "%s: a metric is not finite; lower optim.lr", folder->metrics);
    bool written = dprintf(folder->metrics_file, "%s\n", line) > 0;
    free(line);
    return written ? STATUS_OK : file_cannot_write(folder->metrics, error);
}

Status run_folder_commit(RunFolder *folder, CheckpointWriter *writer, Error *error) {
    if (folder->metrics_file >= 0 && fsync(folder->metrics_file) != 0) {
        Status status = file_cannot_write(folder->metrics, error);
        checkpoint_discard(writer);
        return status;
    }
    TRY(checkpoint_commit(writer, folder->newest_is_damaged ? NULL : folder->previous, error));
    folder->newest_is_damaged = false;
    return STATUS_OK;
}
