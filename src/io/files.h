/* Whole files, read at once or replaced at once. */
#pragma once

#include "base/error.h"
#include "base/types.h"

#include <limits.h>
#include <stdio.h>

/* A path that needs no freeing. One that fills it is too long for the system, which says so. */
typedef struct {
    char text[PATH_MAX + 1];
} FilePath;
FilePath path_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The word, in quotes if the shell needs them, in the arena. */
const char *shell_word(const char *word);

/* For SCOPED: closes a stream that was only read, unless it is NULL. */
void stream_release(FILE **file);

/* The file's bytes and a NUL, for the caller to free. A file over `limit` bytes is refused. */
Status file_read(const char *path, size_t limit, char **bytes, size_t *size, Error *error);

/* A file's first bytes, followed by zeros. A pipe or a missing file has none. */
typedef struct {
    char bytes[4096];
} FileHead;
FileHead file_head(const char *path);
bool file_starts_with(const char *path, const char *text);

/* Waits until a file or folder is on the disk. */
bool file_sync(const char *path);

/* FOLDER/NAME: for the caller to free, and in the arena. */
char *path_join(const char *folder, const char *name);
const char *path_in_folder(const char *folder, const char *name);
bool path_is_folder(const char *path);

/* Like `mkdir -p`. */
Status folder_create(const char *path, Error *error);

/* Whether both paths lead to one file or folder. */
bool file_is_same(const char *path, const char *other);

/* STEM.EXTENSION if that is free, or else with -2, -3 … after the stem. It is in the arena. */
const char *file_unused_name(const char *stem, const char *extension);

/* Fails as writing `path` would, if its folder is missing or read-only, before long work. */
Status file_check_folder(const char *path, Error *error);

/* An output is written under a temporary name beside it, and appears only when complete. The name
 * is this process's own, so that several may write one file at once. */
FilePath file_temporary_name(const char *path);
/* In a folder that this process has locked, it is plain NAME.partial, which the next holder can
 * clear away. NULL gives the folder up. */
void files_hold_folder(const char *dir);
/* Removes the one that is being written. A signal handler may call it. */
void file_remove_unfinished(void);
/* If `written` is STATUS_OK, syncs the temporary file and renames it to `path`; if not, removes it
 * and returns `written`. */
Status file_commit(const char *path, Status written, Error *error);

/* A stream to the temporary file. Closing it commits the file, unless any write has failed. */
Status file_create(const char *path, FILE **file, Error *error);
Status file_close(const char *path, FILE *file, Error *error);

/* Writes one cell of CSV, then `end`: ',' or '\n'. Text that a spreadsheet would take for a formula
 * gets an apostrophe before it; a number such as -1.5e-3 stays as it is. */
void csv_write_cell(FILE *file, const char *text, char end);

/* Writes and commits. */
Status file_write(const char *path, const void *bytes, size_t size, Error *error);

/* The failure to open an input, or to write an output, with errno as its cause. */
Status file_cannot_open(const char *path, Error *error);
Status file_cannot_write(const char *path, Error *error);
