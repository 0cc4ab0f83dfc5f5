/* The one reader of a run folder: `train`, `sweep` and `report` all learn its state here. */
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
