/* Writing a run's folder. */
#include "base/temporary.h"
#include "io/outputs.h"
#include "io/run_state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { METRIC_DIGITS = 15, MAX_METRICS_BYTES = INT32_MAX };

Status run_folder_claim(const char *dir, Error *error) {
    static const OutputKind RECORD = {"a run's file", NULL};
    /* A run may go on from a checkpoint alone. */
    for (RunFile file = run_wrote_folder(dir) ? FILE_LOCK : 0; file < FILE_LOCK; file++)
        TRY(output_claim_own(arena_keep(run_file_path(dir, file)),
                             file <= FILE_PREVIOUS_BEST ? &CHECKPOINT_OUTPUT : &RECORD,
                             "choose another run.dir", error));
    return STATUS_OK;
}

Status run_folder_open(RunFolder *folder, RunContents *contents, const char *dir, Error *error) {
    *folder = (RunFolder){.lock = -1, .metrics = -1, .saved_step = -1};
    *contents = (RunContents){.source = NO_FILE};
    for (int file = 0; file < RUN_FILE_COUNT; file++)
        folder->paths[file] = arena_keep(run_file_path(dir, file));
    TRY(folder_create(dir, error));
    folder->lock = open(folder->paths[FILE_LOCK], O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (folder->lock < 0 || access(dir, W_OK) != 0)
        return FAILED(error, "cannot write in the run folder %s: %s; choose another run.dir", dir,
                      strerror(errno));
    TRY(run_take_lock(folder->lock, dir, error));
    files_hold_folder(dir);
    TRY(run_read(contents, dir, READ_AS_OWNER, error));
    if (contents->source == FILE_CHECKPOINT)
        folder->saved_step = contents->checkpoint.info.step;
    for (int file = 0; file < RUN_FILE_COUNT; file++) /* what a killed job was writing */
        unlink(file_temporary_name(folder->paths[file]).text);
    file_remove_unfinished();
    return STATUS_OK;
}

void run_folder_close(RunFolder *folder) {
    if (!folder->paths[0])
        return;
    files_hold_folder(NULL);
    event_file_close(folder->events);
    if (folder->metrics >= 0)
        close(folder->metrics);
    if (folder->lock >= 0)
        close(folder->lock);
    *folder = (RunFolder){0};
}

/* Where a step's lines lie in the metrics. */
typedef struct {
    int step;
    bool drops_evaluation;
    long start, end; /* of its training scores; `end` is 0 if there are none */
    long kept;       /* the end of the last line that a run from this step keeps */
} StepLines;

static void find_step_lines(void *context, json_t *event, long end) {
    StepLines *lines = context;
    double step = json_number_value(json_object_get(event, "step"));
    bool is_evaluation = json_object_get(event, "stats");
    if (!end)
        return;
    if (!lines->end)
        *(step == lines->step && !is_evaluation ? &lines->end : &lines->start) = end;
    if (step < lines->step || (step == lines->step && !(is_evaluation && lines->drops_evaluation)))
        lines->kept = end;
}

/* Writes `to` with all of `from` but the bytes [start, end). */
static Status copy_file(const char *from, const char *to, long start, long end, Error *error) {
    TEMPORARY char *bytes = NULL;
    size_t size;
    TRY(file_read(from, end ? MAX_METRICS_BYTES : SIZE_MAX, &bytes, &size, error));
    memmove(bytes + start, bytes + end, size - end);
    return file_write(to, bytes, size - (end - start), error);
}

/* The step's evaluation may follow the line, so cutting the file short would not do. */
Status run_folder_drop_step_line(RunFolder *folder, int step, Error *error) {
    const char *path = folder->paths[FILE_METRICS];
    StepLines lines = {.step = step};
    TRY(metrics_visit(path, find_step_lines, &lines, error));
    return lines.end ? copy_file(path, path, lines.start, lines.end, error) : STATUS_OK;
}

Status run_folder_start_metrics(RunFolder *folder, int step, bool drops_evaluation, Error *error) {
    const char *path = folder->paths[FILE_METRICS];
    StepLines lines = {step, .drops_evaluation = drops_evaluation};
    TRY(metrics_visit(path, find_step_lines, &lines, error));
    folder->metrics = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (folder->metrics < 0 || ftruncate(folder->metrics, step ? lines.kept : 0) != 0)
        return file_cannot_write(path, error);
    return STATUS_OK;
}

Status run_folder_log(RunFolder *folder, json_t *event, Error *error) {
    const char *path = folder->paths[FILE_METRICS];
    SCOPED(json_decrefp) json_t *owned = event;
    TEMPORARY char *line = json_dumps(owned, JSON_REAL_PRECISION(METRIC_DIGITS));
    if (!line)
        return FAILED(error, "%s: a metric is not finite; lower optim.lr", path);
    if (dprintf(folder->metrics, "%s\n", line) <= 0)
        return file_cannot_write(path, error);
    return folder->events ? event_file_add(folder->events, event, error) : STATUS_OK;
}

/* Gives the checkpoint a second name, so that it is never missing. Where there are no hard links it
 * is missing for an instant, and the previous one stands in. */
static Status keep_as_previous(const RunFolder *folder, Error *error) {
    const char *path = folder->paths[FILE_CHECKPOINT], *previous = folder->paths[FILE_PREVIOUS];
    if (access(path, F_OK) != 0)
        return STATUS_OK;
    if (!file_sync(file_temporary_name(path).text)) /* a full disk may show only now */
        return file_cannot_write(path, error);
    if ((unlink(previous) != 0 && errno != ENOENT) ||
        (link(path, previous) != 0 && rename(path, previous) != 0))
        return file_cannot_write(previous, error);
    return STATUS_OK;
}

static Status commit(RunFolder *folder, RunFile file, int step, Status written, Error *error) {
    /* Only a valid checkpoint of another step is worth keeping. */
    if (written == STATUS_OK && file != FILE_BEST && folder->saved_step >= 0 &&
        folder->saved_step != step)
        written = keep_as_previous(folder, error);
    TRY(file_commit(folder->paths[file], written, error));
    *(file == FILE_BEST ? &folder->best_step : &folder->saved_step) = step;
    return STATUS_OK;
}

Status run_folder_link_best(RunFolder *folder, int step, bool *is_linked, Error *error) {
    *is_linked = step && folder->best_step == step &&
                 link(folder->paths[FILE_BEST],
                      file_temporary_name(folder->paths[FILE_CHECKPOINT]).text) == 0;
    folder->best_step = 0;
    return *is_linked ? commit(folder, FILE_CHECKPOINT, step, STATUS_OK, error) : STATUS_OK;
}

Status run_folder_commit(RunFolder *folder, CheckpointWriter *writer, RunFile file, int step,
                         Error *error) {
    Status written = checkpoint_finish(writer, error);
    if (folder->metrics >= 0 && fsync(folder->metrics) != 0)
        written = file_cannot_write(folder->paths[FILE_METRICS], error);
    return commit(folder, file, step, written, error);
}

Status run_folder_keep_finished(RunFolder *folder, const char *dir, RunFile checkpoint, int step,
                                Error *error) {
    const char *stem = arena_text("%s/" FINISHED_STEM "%d", dir, step);
    const char *paths[] = {folder->paths[checkpoint], folder->paths[FILE_RESULT]};
    for (int i = 0; i < COUNT_OF(paths); i++) {
        const char *ending = strrchr(paths[i], '.'), *kept = file_unused_name(stem, ending);
        /* A killed job may have kept it already. */
        if (!file_is_same(paths[i], arena_text("%s%s", stem, ending)) && link(paths[i], kept) != 0)
            TRY(copy_file(paths[i], kept, 0, 0, error));
    }
    return STATUS_OK;
}

Status run_folder_keep_best(RunFolder *folder, Error *error) {
    const char *best = folder->paths[FILE_BEST], *kept = folder->paths[FILE_PREVIOUS_BEST];
    /* If a killed job has already kept it, best.h5 may be the new one. */
    if (access(kept, F_OK) == 0 || link(best, kept) == 0 || rename(best, kept) == 0 ||
        errno == ENOENT)
        return STATUS_OK;
    return file_cannot_write(kept, error);
}

Status run_folder_restore_best(RunFolder *folder, Error *error) {
    const char *best = folder->paths[FILE_BEST], *kept = folder->paths[FILE_PREVIOUS_BEST];
    if (rename(kept, best) != 0 && errno != ENOENT)
        return file_cannot_write(best, error);
    unlink(kept); /* rename leaves both names of one file */
    return STATUS_OK;
}
