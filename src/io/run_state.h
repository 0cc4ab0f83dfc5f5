/* A run's folder. `train`, `sweep` and `report` all learn its state from one reader. */
#pragma once

#include "io/files.h"
#include "io/weights/checkpoint.h"

#include <jansson.h>

/* The checkpoints come first, in the order in which a run falls back on them. */
typedef enum {
    FILE_CHECKPOINT,
    FILE_PREVIOUS,
    FILE_BEST,
    FILE_PREVIOUS_BEST, /* no run falls back on it; see run_folder_keep_best */
    FILE_CONFIG,
    FILE_METRICS,
    FILE_RESULT,
    FILE_DIVERGED,
    FILE_INDEX,
    FILE_LOCK,
    RUN_FILE_COUNT,
    NO_FILE = -1,
} RunFile;

/* Then the step, and .h5 or .json: what --extend has kept of a finished run. */
#define FINISHED_STEM "finished-"

/* "DIR/checkpoint.h5" and so on, for the caller to free. */
char *run_file_path(const char *dir, RunFile file);

/* The run folder in which `path` is one of the files from `first` to `last`, for the caller to
 * free; or NULL. */
char *run_folder_of(const char *path, RunFile first, RunFile last);
/* Whether a run, and not the user, wrote the files in `dir` that have the names of a run's. */
bool run_wrote_folder(const char *dir);
/* Whether `path` is, or would be, a file of a run or a sweep. */
bool run_owns_path(const char *path);
bool is_sweep_plan(const char *path);

typedef enum {
    RUN_NEW,     /* it holds no weights and no result, so nothing can be lost */
    RUN_RUNNING, /* a live job holds its lock */
    RUN_RESUMABLE,
    RUN_FINISHED,
    RUN_DIVERGED,
    RUN_DAMAGED,
} RunState;

static inline bool run_has_ended(RunState state) {
    return state == RUN_FINISHED || state == RUN_DIVERGED;
}

typedef struct {
    RunState state;
    json_t *result;  /* of a run that has ended */
    RunFile damaged; /* what made it RUN_DAMAGED */
    RunFile source;  /* of `checkpoint`, or NO_FILE */
    Checkpoint checkpoint;
    Error passed_over; /* why the source is not FILE_CHECKPOINT */
} RunContents;

typedef enum {
    READ_STATE,      /* reads a checkpoint only where the state depends on it */
    READ_CHECKPOINT, /* also that of a run that has ended */
    READ_AS_OWNER,   /* the same, for the job that holds the lock */
} RunReading;

/* Changes nothing. Fails if the run is damaged, or if none of the checkpoints that it reads is
 * valid. Call run_contents_free whatever it returns. */
Status run_read(RunContents *run, const char *dir, RunReading reading, Error *error);
void run_contents_free(RunContents *run);

/* Waits a few seconds for the lock on a descriptor of FILE_LOCK, and fails if a job keeps it. */
Status run_take_lock(int lock, const char *dir, Error *error);

/* `end` is the offset just past the event's line, or 0 if that line has no newline yet. */
typedef void EventVisitor(void *context, json_t *event, long end);

/* Reads metrics.jsonl a line at a time. Skips what is not an event, such as the line that a killed
 * job was writing. A missing file has no events, but one that cannot be read to its end is a
 * failure. */
Status metrics_visit(const char *path, EventVisitor *visit, void *context, Error *error);

/* The copy in TensorBoard's format. Each launch writes a new event file with all the lines so far,
 * and empties the old ones. So the folder holds each step once, and a TensorBoard that is running
 * sees the run begin again and forgets the steps that a kill has undone. */
typedef struct EventFile EventFile;

/* Call event_file_close whatever this returns. */
Status event_file_create(EventFile **created, const char *dir, const char *metrics_path,
                         Error *error);
/* Adds the numbers of one more line, if it is not NULL, and flushes the file. */
Status event_file_add(EventFile *events, json_t *line, Error *error);
void event_file_close(EventFile *events); /* it may be NULL */

/* For writing the folder, which only the run's first rank does. */
typedef struct {
    char *paths[RUN_FILE_COUNT];
    int lock, metrics; /* descriptors */
    int saved_step;    /* of checkpoint.h5, or -1 if that is missing or damaged */
    int best_step;     /* of best.h5, if that was the last to be written; else 0 */
    EventFile *events; /* or NULL */
} RunFolder;

/* Fails if a run in `dir` would replace a file of the user's. It writes nothing. */
Status run_folder_claim(const char *dir, Error *error);

/* Creates the folder if need be, makes sure that it is writable and that no live job has it, and
 * reads it. Call run_folder_close and run_contents_free whatever it returns; zeroed ones may be
 * closed too. */
Status run_folder_open(RunFolder *folder, RunContents *contents, const char *dir, Error *error);
void run_folder_close(RunFolder *folder);

/* Before the next: drops the line of training scores at `step`, if there is one. */
Status run_folder_drop_step_line(RunFolder *folder, int step, Error *error);
/* Opens the metrics for a run that goes on from `step`. It drops the later lines, and also that
 * step's evaluation if `drops_evaluation`. */
Status run_folder_start_metrics(RunFolder *folder, int step, bool drops_evaluation, Error *error);
/* Appends one line, also to the event file if there is one, and releases `event`. */
Status run_folder_log(RunFolder *folder, json_t *event, Error *error);

/* Commits a writer of FILE_CHECKPOINT or FILE_BEST, after the metrics up to it are on the disk. */
Status run_folder_commit(RunFolder *folder, CheckpointWriter *writer, RunFile file, int step,
                         Error *error);

/* If best.h5 has just been written at this step, makes it the checkpoint too, by a hard link.
 * `is_linked` is false if not, or if the file system has no such links. */
Status run_folder_link_best(RunFolder *folder, int step, bool *is_linked, Error *error);

/* Before --extend: keeps a finished run's checkpoint and result, as finished-STEP.h5 and .json. */
Status run_folder_keep_finished(RunFolder *folder, const char *dir, RunFile checkpoint, int step,
                                Error *error);

/* Leaves a finished run only best.h5, without the optimiser's state. A run with no validation set
 * has its last weights there. */
Status run_keep_only_best(const char *dir, Error *error);

/* A run's last evaluation may fall between two periods, where a longer run has none. Before it
 * replaces best.h5, that is kept as best.prev.h5, for a run that goes on to restore. */
Status run_folder_keep_best(RunFolder *folder, Error *error);
Status run_folder_restore_best(RunFolder *folder, Error *error);
