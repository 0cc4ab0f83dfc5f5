/* Runs gnuplot. */
#include "study/report/figures/figure.h"

#include "base/process.h"
#include "io/files.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* The picture comes back through a pipe, as gnuplot does not notice a failed write. Returns an
 * errno if gnuplot does not start, -1 if it fails, or 0. */
static int run_gnuplot(FILE *script, FILE *picture) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(script), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    char *arguments[] = {"gnuplot", "--default-settings", NULL}, bytes[BUFSIZ];
    pid_t child;
    int failure = posix_spawnp(&child, arguments[0], &actions, NULL, arguments,
                               process.child_environment),
        status = 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    ssize_t size;
    while ((size = TEMP_FAILURE_RETRY(read(ends[0], bytes, sizeof bytes))) > 0)
        fwrite(bytes, 1, size, picture);
    close(ends[0]);
    while (!failure && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status || size < 0 ? -1 : failure;
}

Status figure_draw(char **bytes, const Figure *figure, const char *format, const char *path,
                   Error *error) {
    FILE *script = tmpfile();
    if (!script)
        return file_cannot_write(path, error);
    figure_script(script, figure, format);
    if (fseek(script, 0, SEEK_SET) != 0 || ferror(script)) {
        Status status = file_cannot_write(path, error);
        fclose(script);
        return status;
    }
    size_t size;
    FILE *stream = open_memstream(bytes, &size);
    int failure = run_gnuplot(script, stream);
    fclose(script);
    if (fclose(stream) == 0 && !failure)
        return file_write(path, arena_keep(*bytes), size, error);
    free(*bytes);
    *bytes = NULL;
    if (failure == ENOENT)
        return STATUS_OK;
    return FAILED(error, "gnuplot could not draw %s; it needs its svg and pdfcairo terminals",
                  path);
}
