/* A small checkpoint with something of every kind in it, and ways to check what is read. */
#pragma once

#include "io/weights/checkpoint.h"
#include "support/support.h"

Checkpoint sample_checkpoint(int step);
void write_sample(const char *path, int step);

bool same_array(const Array *a, const Array *b);
bool same_checkpoint(const Checkpoint *a, const Checkpoint *b);

typedef Status ReadFile(Checkpoint *checkpoint, const char *path, Error *error);
/* Fails the test unless the file is bad input, in a message that has its name and `cause`. */
void assert_refused(ReadFile *read, const char *path, const char *cause);

/* What is written to standard error in between, for the caller to free. */
int start_capture(void);
char *end_capture(int capture);
