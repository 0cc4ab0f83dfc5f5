/* A CSV list of image paths and labels, as people and spreadsheets save it. */
#include "core/memory.h"
#include "data/decode/decode.h"
#include "data/formats/format.h"
#include "data/formats/labels.h"
#include "data/formats/table.h"
#include "data/image_files.h"
#include "io/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TITLE_LINES = 100 };

typedef struct {
    Source *source;
    char *folder;                  /* where relative paths start */
    int path_column, label_column; /* counted from 0 */
    int columns, first_line;       /* of the table; 0 until it is found */
    Strings labels;
} List;

static bool recognises(const Probe *probe) {
    return probe->is_text;
}

/* The column with the earliest of these headings, ignoring case and all but letters; or −1. */
static int find_column(const Strings *cells, const char *const *headings) {
    for (; *headings; headings++)
        for (int i = 0; i < cells->count; i++) {
            const char *cell = cells->items[i], *heading = *headings;
            while (*cell && (strchr(" _-", *cell) || tolower((unsigned char)*cell) == *heading))
                heading += !strchr(" _-", *cell++);
            if (!*cell && !*heading)
                return i;
        }
    return -1;
}

/* A list written on Windows has backslashes, though a name here may hold one too. */
static char *image_path(const char *folder, const char *cell) {
    char *path = path_join(*cell == '/' ? "" : folder, cell);
    if (strchr(cell, '\\') && access(path, F_OK) != 0)
        for (char *at = path + strlen(path) - strlen(cell); (at = strchr(at, '\\'));)
            *at = '/';
    return path;
}

static bool names_image(const List *list, const char *cell) {
    char *path = image_path(list->folder, cell);
    bool is_image = is_image_file(path);
    free(path);
    return is_image;
}

/* The table starts after a header with known headings, or else at the first row that names an
 * image. Whatever stands above it is a title. */
static Status find_table(void *context, const Strings *cells, int line, Error *error) {
    static const char *const paths[] = {"path",  "filepath",  "imagepath", "file", "filename",
                                        "image", "imagename", "img",       NULL};
    static const char *const labels[] = {"label",    "labels", "class", "classname",
                                         "category", "target", NULL};
    List *list = context;
    list->columns = cells->count;
    list->path_column = find_column(cells, paths);
    list->label_column = find_column(cells, labels);
    if (list->path_column >= 0 && list->label_column >= 0) {
        list->first_line = line + 1;
        return STATUS_STOPPED;
    }
    int filled = 0;
    list->path_column = -1;
    for (int i = 0; i < cells->count; i++) {
        filled += *cells->items[i] != '\0';
        if (list->path_column < 0 && names_image(list, cells->items[i]))
            list->path_column = i;
        else if (*cells->items[i])
            list->label_column = i;
    }
    if (list->path_column < 0)
        return line < MAX_TITLE_LINES ? STATUS_OK : STATUS_STOPPED;
    if (filled != 2)
        return BAD_INPUT(error, filled < 2 ? "the image has no label beside it; add one"
                                           : "it is unclear which column holds the label; head "
                                             "the columns \"path\" and \"label\"");
    list->first_line = line;
    return STATUS_STOPPED;
}

static Status add_row(void *context, const Strings *cells, int line, Error *error) {
    List *list = context;
    if (line < list->first_line)
        return STATUS_OK;
    const char *cell = list->path_column < cells->count ? cells->items[list->path_column] : "";
    const char *label = list->label_column < cells->count ? cells->items[list->label_column] : "";
    if (!*cell || !*label)
        return BAD_INPUT(error, "the row has no %s; add it, or remove the row",
                         *cell ? "label" : "path");
    if (cells->count > list->columns)
        return BAD_INPUT(error,
                         "the row has %d cells, and the table's first has %d; put a cell "
                         "that holds the separator in quotes",
                         cells->count, list->columns);
    char *path = image_path(list->folder, cell);
    if (list->labels.count == 0 && access(path, F_OK) != 0 && access(cell, F_OK) == 0) {
        *list->folder = '\0'; /* this list's paths start at the working directory */
        free(path);
        path = image_path("", cell);
    }
    /* A file's name may be any bytes, but then the file is there. */
    bool is_utf8 = text_is_utf8(label) && (text_is_utf8(cell) || access(path, F_OK) == 0);
    strings_append(&list->source->files, path);
    strings_append(&list->labels, label);
    free(path);
    if (!is_utf8)
        return BAD_INPUT(error, "the row is not UTF-8; save the list as \"CSV UTF-8\"");
    return STATUS_OK;
}

static Status read_rows(List *list, const char *text, Error *error) {
    Status status = STATUS_OK;
    for (const char *delimiter = ",;\t"; *delimiter; delimiter++) {
        Error tried = {0};
        Status found = table_visit(text, *delimiter, find_table, list, &tried);
        if (list->first_line)
            return table_visit(text, *delimiter, add_row, list, error);
        if (found == STATUS_BAD_INPUT && status == STATUS_OK)
            status = BAD_INPUT(error, "%s", tried.message);
    }
    return status ? status
                  : BAD_INPUT(error, "it is no list of images; write the header path,label and a "
                                     "row for each image, with commas, semicolons or tabs");
}

static Status open_list(Source *source, const Probe *probe, Error *error) {
    const char *slash = strrchr(probe->path, '/');
    List list = {.source = source,
                 .folder =
                     format_text("%.*s", slash ? (int)(slash + 1 - probe->path) : 0, probe->path)};
    char *text = NULL;
    Status status = table_read_text(probe->path, &text, error);
    if (status == STATUS_OK && (status = read_rows(&list, text, error)) != STATUS_OK)
        error_prefix(error, "%s", probe->path);
    if (status == STATUS_OK)
        status = labels_from_text(source, &list.labels, error);
    strings_free(&list.labels);
    free(list.folder);
    free(text);
    return status;
}

const Format list_format = {recognises, open_list, NULL, NULL};
