#include "base/terminal.h"

#include <stdbool.h>
#include <unistd.h>

enum { DELETE = 0x7f, C1_LEAD = 0xc2, C1_FIRST = 0x80, C1_LAST = 0x9f }; /* C1, in UTF-8 */

static FILE *guard, *real_stdout;

void terminal_write(FILE *out, const char *text, size_t size) {
    const unsigned char *bytes = (const unsigned char *)text;
    char shown[BUFSIZ]; /* one write, so that the lines of several processes do not mix */
    size_t length = 0;
    for (size_t i = 0; i < size; i++) {
        bool is_c1 = bytes[i] == C1_LEAD && i + 1 < size && bytes[i + 1] >= C1_FIRST &&
                     bytes[i + 1] <= C1_LAST;
        unsigned char byte = bytes[i += is_c1];
        if (is_c1 || byte == DELETE || (byte < ' ' && byte != '\n' && byte != '\t'))
            length += snprintf(shown + length, sizeof shown - length, "\\u%04x", byte);
        else
            shown[length++] = (char)byte;
        if (i + 1 == size || length + sizeof "\\u0000" > sizeof shown) {
            fwrite(shown, 1, length, out);
            length = 0;
        }
    }
}

/* A buffer may end inside a character, so a last C1_LEAD waits for the byte after it. */
static ssize_t write_guarded(void *cookie, const char *text, size_t size) {
    (void)cookie;
    static bool has_lead;
    size_t start = 0;
    for (; has_lead && start < size; start++) {
        has_lead = (unsigned char)text[start] == C1_LEAD;
        terminal_write(real_stdout, (char[]){(char)C1_LEAD, text[start]}, has_lead ? 1 : 2);
    }
    if (start < size) {
        has_lead = (unsigned char)text[size - 1] == C1_LEAD;
        terminal_write(real_stdout, text + start, size - start - has_lead);
    }
    return fflush(real_stdout) == 0 && !ferror(real_stdout) ? (ssize_t)size : 0;
}

void terminal_guard_stdout(void) {
    guard = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_guarded});
    if (!guard)
        return;
    setvbuf(guard, NULL, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, 0);
    real_stdout = stdout;
    stdout = guard;
}

FILE *terminal_unguarded(FILE *out) {
    if (!guard || out != guard)
        return out;
    fflush(guard);
    return real_stdout;
}
