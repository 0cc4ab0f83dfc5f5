#include "study/report/rows.h"

#include "base/memory.h"
#include "infer/scores.h"
#include "io/csv_write.h"
#include "io/files.h"

#include <stdlib.h>
#include <string.h>

const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

double number_at(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

double column_at(const json_t *row, const char *field, const char *suffix) {
    char *column = format_text("%s_%s", field, suffix);
    double value = number_at(row, column);
    free(column);
    return value;
}

void column_set(json_t *row, const char *field, const char *suffix, double value) {
    char *column = format_text("%s_%s", field, suffix);
    json_object_set_new(row, column, json_measure(value));
    free(column);
}

bool has_text(const json_t *object, const char *key, const char *text) {
    const char *found = text_at(object, key);
    return found && strcmp(found, text) == 0;
}

bool list_has(const json_t *list, const json_t *value) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), value))
            return true;
    return false;
}

json_t *split_by(const json_t *rows, const char *column) {
    json_t *parts = json_object(), *row;
    size_t index;
    json_array_foreach (rows, index, row) {
        json_t *value = json_object_get(row, column);
        char *key = json_dumps(value ? value : json_null(), JSON_ENCODE_ANY | JSON_SORT_KEYS);
        if (!json_object_get(parts, key))
            json_object_set_new(parts, key, json_array());
        json_array_append(json_object_get(parts, key), row);
        free(key);
    }
    return parts;
}

size_t count_values(const json_t *rows, const char *column) {
    json_t *parts = split_by(rows, column);
    size_t count = json_object_size(parts);
    json_decref(parts);
    return count;
}

void spread_add(Spread *spread, double value) {
    if (isnan(value))
        return;
    double before = value - spread->mean;
    spread->mean += before / ++spread->count;
    spread->squares += before * (value - spread->mean);
}

static void write_line(FILE *file, json_t *row, bool header) {
    size_t left = 0;
    const char *column;
    json_t *value;
    json_object_foreach (row, column, value)
        left += is_column(value);
    json_object_foreach (row, column, value) {
        char number[32] = "";
        if (json_is_number(value))
            snprintf(number, sizeof number, "%.10g", json_number_value(value));
        const char *text = json_is_string(value) ? json_string_value(value) : number;
        if (is_column(value))
            csv_write_cell(file, header ? column : text, --left ? ',' : '\n');
    }
}

Status report_write_csv(json_t *table, const char *path, Error *error) {
    FILE *file;
    TRY(file_create(path, &file, error));
    write_line(file, json_array_get(table, 0), true);
    for (size_t i = 0; i < json_array_size(table); i++)
        write_line(file, json_array_get(table, i), false);
    return file_close(path, file, error);
}
