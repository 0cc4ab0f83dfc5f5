/* Failures travel up as a status and a message; `main` prints the message, once. */
#pragma once

#include <stdbool.h>

/* These are the program's exit statuses too. */
typedef enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1,    /* I/O, divergence */
    STATUS_BAD_INPUT = 2, /* usage, config or data */
    STATUS_STOPPED = 75,  /* early, with a checkpoint */
} Status;

typedef struct {
    char message[4096]; /* names the file, the cause and the remedy */
} Error;

void error_set(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Puts "CONTEXT: " before the message, for a caller that knows more about where it happened. */
void error_prefix(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* "%d rank%s", count, plural(count) */
static inline const char *plural(double count) {
    return count == 1 ? "" : "s";
}

/* return BAD_INPUT(error, "%s: …", path); */
#define BAD_INPUT(error, ...) (error_set(error, __VA_ARGS__), STATUS_BAD_INPUT)
#define FAILED(error, ...) (error_set(error, __VA_ARGS__), STATUS_FAILED)

#define TRY(call)               \
    do {                        \
        Status tried = (call);  \
        if (tried != STATUS_OK) \
            return tried;       \
    } while (0)
