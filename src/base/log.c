#include "base/log.h"
#include "base/terminal.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

static Log redirected;
static bool is_redirected, skips_repeats;

enum { MAX_LINE = 8192, RECENT_LINES = 64 };
static char recent[RECENT_LINES][MAX_LINE];
static size_t line_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

Log log_current(void) {
    return is_redirected ? redirected : (Log){stderr, stdout};
}

Log log_redirect(Log to) {
    Log before = log_current();
    redirected = to;
    is_redirected = true;
    if (to.notices && before.notices && to.notices != before.notices)
        line_count = 0;
    return before;
}

void log_skip_repeats(void) {
    skips_repeats = true;
}

static bool is_repeat(const char *text) {
    bool found = false;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < line_count && i < RECENT_LINES && !found; i++)
        found = strcmp(recent[i], text) == 0;
    if (!found)
        snprintf(recent[line_count++ % RECENT_LINES], MAX_LINE, "%s", text);
    pthread_mutex_unlock(&lock);
    return found;
}

static void print_line(const char *label, const char *format, va_list arguments) {
    FILE *out = log_current().notices;
    if (!out)
        return;
    char text[MAX_LINE];
    int start = snprintf(text, sizeof text, "cohort: %s", label);
    vsnprintf(text + start, sizeof text - start, format, arguments);
    if (skips_repeats && is_repeat(text))
        return;
    size_t length = strlen(text);
    text[length] = '\n';
    terminal_write(out, text, length + 1);
}

void notice(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line("", format, arguments);
    va_end(arguments);
}

void warning(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line("warning: ", format, arguments);
    va_end(arguments);
}
