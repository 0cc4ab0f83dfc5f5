/* Text files from anywhere, and the rows of a CSV file, which libcsv reads. */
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

/* The rows that are not empty. Their cells are trimmed, and lack the empty ones at the end. */
typedef struct {
    Strings *rows;
    int *lines, count; /* the line on which each row ends */
    char *text;        /* which the cells point into */
} Table;

/* Replaces the table by the rows up to `last_line`. After a failure it has those before it. */
Status table_parse(Table *table, const char *text, char delimiter, int last_line, Error *error);
void table_free(Table *table);
