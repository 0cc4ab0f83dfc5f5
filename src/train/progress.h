/* A status line: redrawn in place in a terminal, and now and then a new line in a log. */
#pragma once

#include "base/types.h"

#include <stdio.h>

typedef struct {
    FILE *out;   /* NULL: silent */
    int columns; /* 0 in a log */
    bool is_drawn;
    double start, shown; /* times */
} Progress;

Progress progress_start(FILE *out);
/* Whether it is time for progress_show. */
bool progress_is_due(const Progress *progress);
void progress_write(Progress *progress, bool is_status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define progress_show(progress, ...) progress_write(progress, true, __VA_ARGS__)
#define progress_print(progress, ...) progress_write(progress, false, __VA_ARGS__) /* it stays */
void progress_clear(Progress *progress);

/* A DataProgress callback, whose context is a Progress. */
void progress_of_task(void *progress, const char *task, int done, int total);

ShortText duration_of(double seconds); /* "42 s", "7 min 05 s", "3 h 20 min" */
