/* Writing a run's folder. Only the run's first rank does that. */
#pragma once

#include "io/metrics.h"
#include "io/run_state.h"

typedef struct {
    char *paths[RUN_FILE_COUNT];
    int lock, metrics; /* descriptors */
    int saved_step;    /* of checkpoint.h5, or -1 if that is missing or damaged */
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

/* Before --extend: keeps a finished run's checkpoint and result, as finished-STEP.h5 and .json. */
Status run_folder_keep_finished(RunFolder *folder, const char *dir, RunFile checkpoint, int step,
                                Error *error);

/* A run's last evaluation may fall between two periods, where a longer run has none. Before it
 * replaces best.h5, that is kept as best.prev.h5, for a run that goes on to restore. */
Status run_folder_keep_best(RunFolder *folder, Error *error);
Status run_folder_restore_best(RunFolder *folder, Error *error);
