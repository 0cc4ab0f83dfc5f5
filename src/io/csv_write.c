/* CSV that a spreadsheet shows as it is, and never runs. */
#include "io/files.h"

#include <stdlib.h>
#include <string.h>

static bool is_number(const char *text) {
    char *end;
    strtod(text, &end);
    return end != text && !*end && !text[strspn(text, "+-.0123456789eE")];
}

static bool looks_like_formula(const char *text) {
    const char *start = text + strspn(text, " \n");
    return *start && strchr("=+-@\t\r", *start) && !is_number(text);
}

void csv_write_cell(FILE *file, const char *text, char end) {
    /* Spreadsheets in many languages split at semicolons and tabs too. */
    const char *quote = strpbrk(text, ",;\t\"\r\n") ? "\"" : "";
    fprintf(file, "%s%s", quote, looks_like_formula(text) ? "'" : "");
    for (; *text; text++) {
        if (*text == '"')
            putc('"', file);
        putc(*text, file);
    }
    fprintf(file, "%s%.1s", quote, &end);
}
