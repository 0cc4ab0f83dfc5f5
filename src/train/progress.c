#include "train/progress.h"

#include "base/machine.h"
#include "base/terminal.h"

#include <math.h>
#include <stdarg.h>
#include <sys/ioctl.h>

Progress progress_start(FILE *out) {
    /* Under mpirun the output is a terminal of 0 columns, wherever it ends up. */
    struct winsize window = {0};
    if (out)
        ioctl(fileno(terminal_unguarded(out)), TIOCGWINSZ, &window);
    double now = machine_seconds();
    return (Progress){out, window.ws_col, .start = now, .shown = now};
}

bool progress_is_due(const Progress *progress) {
    double now = machine_seconds();
    /* A log gets a line every 5 s at first, and every 5 min in the end. */
    double pause = progress->columns ? 0.25 : fmin(300, fmax(5, (now - progress->start) / 10));
    return progress->out && now - progress->shown >= pause;
}

void progress_clear(Progress *progress) {
    if (!progress->is_drawn)
        return;
    FILE *out = terminal_unguarded(progress->out);
    fputs("\r\033[K", out);
    fflush(out);
    progress->is_drawn = false;
}

void progress_write(Progress *progress, bool is_status, const char *format, ...) {
    if (!progress->out)
        return;
    char line[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    progress_clear(progress);
    progress->is_drawn = is_status && progress->columns;
    if (progress->is_drawn)
        fprintf(progress->out, "%.*s", progress->columns - 1, line);
    else
        fprintf(progress->out, "%s\n", line);
    fflush(progress->out);
    if (is_status)
        progress->shown = machine_seconds();
}

void progress_of_task(void *progress, const char *task, int done, int total) {
    if (progress_is_due(progress))
        progress_show(progress, "%s: %d of %d", task, done, total);
}

ShortText duration_of(double seconds) {
    ShortText duration;
    long whole = lround(seconds);
    if (whole < 60)
        snprintf(duration.text, sizeof duration.text, "%ld s", whole);
    else if (whole < 3600)
        snprintf(duration.text, sizeof duration.text, "%ld min %02ld s", whole / 60, whole % 60);
    else
        snprintf(duration.text, sizeof duration.text, "%ld h %02ld min", whole / 3600,
                 whole / 60 % 60);
    return duration;
}
