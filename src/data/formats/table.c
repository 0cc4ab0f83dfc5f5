#include "data/formats/table.h"
#include "base/temporary.h"
#include "data/decode/decode.h"
#include "io/files.h"

#include <csv.h>
#include <iconv.h>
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
    TEMPORARY char *original = *text;
    char *from = original, *to = *text = allocate(room + 1, 1);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool whole = iconv(converter, &from, size, &to, &room) != (size_t)-1;
    iconv_close(converter);
    *size = to - *text;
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

/* Where a line's first word with an image's ending stops, or 0. */
static size_t path_length(const char *line) {
    for (const char *space = line; (space = strchr(space, ' ')); space++) {
        TEMPORARY char *path = format_text("%.*s", (int)(space - line), line);
        if (has_image_ending(path))
            return space - line;
    }
    return 0;
}

/* Caffe's lists have lines like "my cats/1.png 0". Spaces after the path become one tab. */
static void spaces_to_tabs(char *line) {
    const char *from = line + strspn(line, " "), *path = from + path_length(from);
    for (bool is_quoted = false; *from; from++) {
        is_quoted ^= *from == '"';
        if (*from != ' ' || from < path || is_quoted)
            *line++ = *from;
        else if (from[1] != ' ')
            *line++ = '\t';
    }
    *line = '\0';
}

typedef struct {
    Table *table;
    char *room, **cells; /* for the next cell's text; those of this row */
    int count, filled, line, last_row_line;
} Reading;

static void add_cell(void *cell, size_t length, void *context) {
    (void)length;
    Reading *reading = context;
    if (reading->count == MAX_COLUMNS)
        return;
    char *text = reading->cells[reading->count++] = reading->room;
    reading->room = stpcpy(text, trim_spaces(cell)) + 1;
    reading->filled = *text ? reading->count : reading->filled;
}

static void end_row(int terminator, void *context) {
    (void)terminator;
    Reading *reading = context;
    Table *table = reading->table;
    size_t bytes = reading->filled * sizeof(char *);
    if (bytes) {
        table->rows = with_room(table->rows, table->count, sizeof(Strings));
        table->lines = with_room(table->lines, table->count, sizeof(int));
        table->rows[table->count] =
            (Strings){memcpy(allocate(bytes, 1), reading->cells, bytes), reading->filled};
        table->lines[table->count++] = reading->line;
    }
    reading->last_row_line = reading->line;
    reading->count = reading->filled = 0;
}

Status table_parse(Table *table, const char *text, char delimiter, int last_line, Error *error) {
    table_free(table);
    table->text = allocate(strlen(text) + 1, 1);
    TEMPORARY char **cells = allocate(MAX_COLUMNS, sizeof *cells);
    Reading reading = {table, .room = table->text, .cells = cells};
    SCOPED(csv_free) struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_APPEND_NULL | CSV_REPALL_NL);
    csv_set_delim(&parser, delimiter == ' ' ? '\t' : delimiter);
    csv_set_blk_size(&parser, 1 << 16);
    bool parsed = true;
    for (size_t length; *text && parsed; text += length) { /* line by line, to count them */
        if (reading.line++ == last_line)
            return STATUS_OK;
        length = strcspn(text, "\r\n");
        length += strncmp(text + length, "\r\n", 2) == 0 ? 2 : text[length] != '\0';
        TEMPORARY char *line = memcpy(allocate(length + 1, 1), text, length);
        if (delimiter == ' ')
            spaces_to_tabs(line);
        parsed =
            csv_parse(&parser, line, strlen(line), add_cell, end_row, &reading) == strlen(line);
    }
    if (parsed && !csv_fini(&parser, add_cell, end_row, &reading))
        return STATUS_OK;
    return BAD_INPUT(error,
                     "line %d: a quote is stray or never closed; put the whole cell in quotes, and "
                     "double each quote inside it",
                     reading.last_row_line + 1);
}

void table_free(Table *table) {
    for (int i = 0; i < table->count; i++)
        free(table->rows[i].items);
    free(table->rows);
    free(table->lines);
    free(table->text);
    *table = (Table){0};
}
