/* What every test includes: cmocka, scratch folders, and running the program as a user does. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <jansson.h>

/* cmocka's own comparison works in float. */
#define assert_near(actual, expected, tolerance) \
    check_near(actual, expected, tolerance, #actual, __FILE__, __LINE__)
void check_near(double actual, double expected, double tolerance, const char *text,
                const char *file, int line);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);
int count_occurrences(const char *text, const char *part);

/* A test that runs in an empty working directory of its own, removed afterwards. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)
int enter_scratch(void **state);
int leave_scratch(void **state);

void write_bytes(const char *path, const void *bytes, size_t size);
void write_text(const char *path, const char *text);
/* The whole file with a NUL after it, for the caller to free. `size` may be NULL. */
char *read_bytes(const char *path, size_t *size);
bool same_bytes(const char *path, const char *other_path);
bool file_exists(const char *path);

/* What a command did. It is valid until the next command. */
typedef struct {
    int status;
    char *out, *err;
} Outcome;

/* Runs a shell command with the built programs and the tests' Python first on its PATH, so that it
 * reads as a user types it: run("mpirun -np %d cohort train c.yaml", ranks). */
const Outcome *run(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same, and fails the test with the command's messages unless it exits with `status`. */
const Outcome *run_expecting(int status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Fails the test unless `text` is one JSON value, or `object` has that number. */
json_t *parse_json(const char *text);
double number_in(const json_t *object, const char *key);
