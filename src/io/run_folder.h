/* A run's folder, as its first rank keeps it. */
#pragma once

#include "io/checkpoint.h"

#include <jansson.h>

typedef struct {
    char *dir;
    char *config, *checkpoint, *previous, *best, *metrics, *result, *diverged; /* paths */
    int lock, metrics_file;                                                    /* descriptors */
    bool newest_is_damaged; /* then the next save must not make it the previous one */
} RunFolder;

/* Creates the folder if need be, and makes sure that it is writable and that no live job has it.
 * Call run_folder_close whatever it returns; a zeroed RunFolder may be closed too. */
Status run_folder_open(RunFolder *folder, const char *dir, Error *error);
void run_folder_close(RunFolder *folder);

/* Reads the newest valid checkpoint, and points `path` at its name, or at NULL in a new run.
 * Warns when it falls back to the previous one. Fails if there are some and none is valid. */
Status run_folder_resume(RunFolder *folder, Checkpoint *checkpoint, const char **path,
                         Error *error);

/* Opens the metrics for a run that goes on from `step`: drops later lines, and a torn last one. */
Status run_folder_start_metrics(RunFolder *folder, int step, Error *error);
/* Appends one line, and releases `event`. */
Status run_folder_log(RunFolder *folder, json_t *event, Error *error);

/* Commits a writer that was created for folder->checkpoint, after the metrics up to it are safe. */
Status run_folder_commit(RunFolder *folder, CheckpointWriter *writer, Error *error);
