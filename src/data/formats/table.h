/* The rows of a CSV file, read with libcsv. */
#pragma once

#include "base/error.h"
#include "base/types.h"

/* The file as UTF-8 without a byte-order mark, for the caller to free. */
Status table_read_text(const char *path, char **text, Error *error);
bool starts_as_utf16(const void *bytes);
bool is_control_byte(unsigned char byte); /* other than a tab or a line's end */
Status refuse_control_bytes(const char *text, Error *error);
/* Takes spaces, tabs and no-break spaces off the end, and returns where the rest starts. */
char *trim_spaces(char *start);

/* Gets each row that is not empty: its cells, trimmed and without the empty ones at the end, and
 * the line on which it ends. STATUS_STOPPED ends the reading. */
typedef Status RowVisitor(void *context, const Strings *cells, int line, Error *error);

/* Visits the rows that end below the first `skipped_lines`. A failure's message starts with the
 * line. */
Status table_visit(const char *text, char delimiter, int skipped_lines, RowVisitor *visit,
                   void *context, Error *error);
