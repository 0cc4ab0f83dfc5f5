#include "base/log.h"
#include "base/terminal.h"

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

static Log redirected;
static bool is_redirected;

Log log_current(void) {
    return is_redirected ? redirected : (Log){stderr, stdout};
}

Log log_redirect(Log to) {
    Log before = log_current();
    redirected = to;
    is_redirected = true;
    return before;
}

static void print_line(const char *label, const char *format, va_list arguments) {
    FILE *out = log_current().notices;
    if (!out)
        return;
    char text[8192];
    int start = snprintf(text, sizeof text, "cohort: %s", label);
    vsnprintf(text + start, sizeof text - start, format, arguments);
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
