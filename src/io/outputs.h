/* The one door for what a command writes. It replaces only what Cohort wrote of the same kind, or
 * with --force any other file; but never an input, nor a file of a run. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *name; /* "a checkpoint" */
    /* Whether Cohort, in any release, wrote this ordinary file. NULL if none can be its own. */
    bool (*recognise)(const char *path);
} OutputKind;

extern const OutputKind CHECKPOINT_OUTPUT, EXPORT_OUTPUT;

/* --force */
void outputs_force(void);
bool outputs_are_forced(void);

/* Names an input, before the outputs are claimed. */
void output_protect(const char *input);

/* Asks for a path, before any work. It writes nothing. */
Status output_claim(const char *path, const OutputKind *kind, Error *error);
/* The same for a run or a sweep, which may replace its own files. `remedy` names another place. */
Status output_claim_own(const char *path, const OutputKind *kind, const char *remedy, Error *error);

/* A config or a list names more inputs, so readers say what they open, from any thread. If that is
 * a claimed file, it fails output_check_unread, which file_commit calls. */
void output_note_read(const char *path);
Status output_check_unread(const char *path, Error *error);
