/* Everything that Cohort tells the user besides a command's result. */
#pragma once

#include <stdio.h>

/* Where it goes. NULL is silent, as on every rank but the first. */
typedef struct {
    FILE *notices;  /* standard error at the start */
    FILE *progress; /* of training; standard output at the start */
} Log;

Log log_current(void);
/* Returns the log as it was, for the caller to put back. */
Log log_redirect(Log to);

/* From now on, leaves out a notice that repeats a recent one word for word, as when the cells of a
 * sweep share their weights. Another stream starts afresh. */
void log_skip_repeats(void);

/* "cohort: TEXT", for what the user should know. */
void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* "cohort: warning: TEXT", for what is probably a mistake. Name the cause and the remedy. */
void warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
