#include "data/formats/table.h"

#include "base/memory.h"
#include "io/files.h"

#include <csv.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TABLE_BYTES = 1 << 30, MAX_COLUMNS = 16384 }; /* the second is a spreadsheet's */

bool starts_as_utf16(const void *bytes) {
    return strncmp(bytes, "\xff\xfe", 2) == 0 || strncmp(bytes, "\xfe\xff", 2) == 0;
}

bool is_control_byte(unsigned char byte) {
    return byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
}

Status refuse_control_bytes(const char *text, Error *error) {
    for (; *text; text++)
        if (is_control_byte(*text))
            return BAD_INPUT(error, "it holds the control byte 0x%02X, which is no text; remove it",
                             *text);
    return STATUS_OK;
}

static bool convert_utf16(char **text, size_t *size) {
    size_t room = 2 * *size;
    char *converted = allocate(room + 1, 1), *from = *text, *to = converted;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool whole = iconv(converter, &from, size, &to, &room) != (size_t)-1;
    iconv_close(converter);
    free(*text);
    *text = converted;
    *size = to - converted;
    return whole;
}

Status table_read_text(const char *path, char **text, Error *error) {
    size_t size;
    TRY(file_read(path, MAX_TABLE_BYTES, text, &size, error));
    if (starts_as_utf16(*text) && !convert_utf16(text, &size))
        return BAD_INPUT(error, "%s starts as UTF-16 but does not go on so; save it in UTF-8",
                         path);
    if (strlen(*text) != size) {
        int line = 1;
        for (const char *at = *text; *at; at++)
            line += *at == '\n';
        return BAD_INPUT(error,
                         "%s: line %d: it holds the control byte 0x00, which is no text; "
                         "remove it, or save the file in UTF-8",
                         path, line);
    }
    if (strncmp(*text, "\xef\xbb\xbf", 3) == 0)
        memmove(*text, *text + 3, size - 2);
    return STATUS_OK;
}

typedef struct {
    RowVisitor *visit;
    void *context;
    Error *error;
    Status status;
    Strings cells;
    int line, last_row_line, skipped_lines;
} Reading;

/* The length of the space, tab or no-break space that ends at `end`, or 0. */
static size_t space_before(const char *start, const char *end) {
    if (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        return 1;
    return end - start >= 2 && strncmp(end - 2, "\xc2\xa0", 2) == 0 ? 2 : 0;
}

char *trim_spaces(char *start) {
    char *end = start + strlen(start);
    while (space_before(start, end))
        end -= space_before(start, end);
    *end = '\0';
    while (*start == ' ' || *start == '\t' || strncmp(start, "\xc2\xa0", 2) == 0)
        start += *start == '\xc2' ? 2 : 1;
    return start;
}

static void add_cell(void *cell, size_t length, void *context) {
    (void)length;
    Reading *reading = context;
    if (reading->cells.count < MAX_COLUMNS)
        strings_append(&reading->cells, trim_spaces(cell));
}

static void end_row(int terminator, void *context) {
    (void)terminator;
    Reading *reading = context;
    Strings cells = reading->cells;
    while (cells.count && !*cells.items[cells.count - 1])
        cells.count--;
    if (cells.count && reading->line > reading->skipped_lines && reading->status == STATUS_OK)
        reading->status = reading->visit(reading->context, &cells, reading->line, reading->error);
    reading->last_row_line = reading->line;
    strings_free(&reading->cells);
}

Status table_visit(const char *text, char delimiter, int skipped_lines, RowVisitor *visit,
                   void *context, Error *error) {
    Reading reading = {
        .visit = visit, .context = context, .error = error, .skipped_lines = skipped_lines};
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_APPEND_NULL | CSV_REPALL_NL);
    csv_set_delim(&parser, delimiter);
    csv_set_blk_size(&parser, 1 << 16);
    bool parsed = true;
    while (*text && parsed && reading.status == STATUS_OK) { /* line by line, to count them */
        size_t length = strcspn(text, "\r\n");
        length += strncmp(text + length, "\r\n", 2) == 0 ? 2 : text[length] != '\0';
        reading.line++;
        parsed = csv_parse(&parser, text, length, add_cell, end_row, &reading) == length;
        text += length;
    }
    if (reading.status == STATUS_OK &&
        !(parsed && !csv_fini(&parser, add_cell, end_row, &reading))) {
        reading.line = reading.last_row_line + 1;
        reading.status = BAD_INPUT(error, "a quote is stray or never closed; put the whole cell in "
                                          "quotes, and double each quote inside it");
    }
    if (reading.status == STATUS_BAD_INPUT)
        error_prefix(error, "line %d", reading.line);
    csv_free(&parser);
    strings_free(&reading.cells);
    return reading.status;
}
