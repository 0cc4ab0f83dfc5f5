#include "support/support.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* TESTS='a_resumed_*' runs only the tests of a program that match. */
__attribute__((constructor)) static void choose_tests(void) {
    cmocka_set_test_filter(getenv("TESTS"));
}

void check_near(double actual, double expected, double tolerance, const char *text,
                const char *file, int line) {
    if (fabs(actual - expected) <= tolerance)
        return;
    print_error("%s is %.15g, not within %g of %.15g\n", text, actual, tolerance, expected);
    _fail(file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line) {
    if (strstr(text, part))
        return;
    print_error("\"%s\" is not in:\n%s\n", part, text);
    _fail(file, line);
}

int count_occurrences(const char *text, const char *part) {
    int count = 0;
    for (const char *at = strstr(text, part); at; at = strstr(at + 1, part))
        count++;
    return count;
}

int enter_scratch(void **state) {
    char *path = strdup("/tmp/cohort-test-XXXXXX");
    *state = path;
    return mkdtemp(path) ? chdir(path) : -1;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    return remove(path);
}

int leave_scratch(void **state) {
    int failed = chdir("/") || nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return -failed;
}

void write_bytes(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void write_text(const char *path, const char *text) {
    write_bytes(path, text, strlen(text));
}

char *read_bytes(const char *path, size_t *size) {
    struct stat info;
    if (stat(path, &info) != 0)
        fail_msg("%s does not exist", path);
    char *bytes = calloc(info.st_size + 1, 1);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    assert_int_equal(fread(bytes, 1, info.st_size, file), info.st_size);
    fclose(file);
    if (size)
        *size = info.st_size;
    return bytes;
}

bool same_bytes(const char *path, const char *other_path) {
    size_t size, other_size;
    char *bytes = read_bytes(path, &size), *other = read_bytes(other_path, &other_size);
    bool same = size == other_size && memcmp(bytes, other, size) == 0;
    free(bytes);
    free(other);
    return same;
}

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

/* Open MPI keeps its files apart from those of other tests. */
static const char ENVIRONMENT[] =
    ". '" SOURCE_DIR "/tests/support/mpi.sh';"
    " export PATH='" BUILD_DIR ":" SOURCE_DIR "/.venv-test/bin':\"$PATH\""
    " OPENBLAS_NUM_THREADS=1 OMPI_MCA_orte_tmpdir_base=\"$PWD\" PRTE_MCA_prte_tmpdir_base=\"$PWD\""
    " OMPI_MCA_odls_base_sigkill_timeout=0 OMP_WAIT_POLICY=passive ASAN_OPTIONS=detect_leaks=1";

static const Outcome *run_formatted(const char *format, va_list arguments) {
    static Outcome outcome;
    char *command, *line;
    assert_true(vasprintf(&command, format, arguments) >= 0);
    assert_true(asprintf(&line, "%s; (%s\n) </dev/null >.out 2>.err", ENVIRONMENT, command) >= 0);
    int status = system(line);
    free(command);
    free(line);
    free(outcome.out);
    free(outcome.err);
    outcome = (Outcome){WEXITSTATUS(status), read_bytes(".out", NULL), read_bytes(".err", NULL)};
    return &outcome;
}

const Outcome *run(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const Outcome *outcome = run_formatted(format, arguments);
    va_end(arguments);
    return outcome;
}

const Outcome *run_expecting(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const Outcome *outcome = run_formatted(format, arguments);
    va_end(arguments);
    if (outcome->status != status)
        fail_msg("`%s` exited %d, not %d:\n%s", format, outcome->status, status, outcome->err);
    return outcome;
}

json_t *parse_json(const char *text) {
    json_error_t error;
    json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!value)
        fail_msg("not JSON (%s):\n%s", error.text, text);
    return value;
}

double number_in(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    if (!json_is_number(value))
        fail_msg("no number named %s", key);
    return json_number_value(value);
}
