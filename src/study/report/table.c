#include "study/report/table.h"

#include "io/files.h"

void add_text(Row *row, const char *name, const char *title, const char *text) {
    APPEND(row, (Cell){name, title, UNIT_TEXT, text, NAN, NAN, false});
}

void add_number(Row *row, const char *name, const char *title, Unit unit, double number) {
    APPEND(row, (Cell){name, title, unit, NULL, number, NAN, false});
}

void add_score(Row *row, const ScoreColumn *score, double number) {
    add_number(row, score->field, capitalised(score->title),
               is_percentage(score) ? UNIT_PERCENT : UNIT_NONE, number);
}

static const char *in_digits(double number) {
    return isfinite(number) ? arena_text("%.10g", number) : "";
}

static void write_line(FILE *file, Row row, bool as_headings) {
    EACH (cell, row) {
        char end = cell == &row.items[row.count - 1] ? '\n' : ',';
        if (cell->has_spread && as_headings)
            fprintf(file, "%s_mean,%s_std%c", cell->name, cell->name, end);
        else if (cell->has_spread)
            fprintf(file, "%s,%s%c", in_digits(cell->number), in_digits(cell->spread), end);
        else if (as_headings || cell->text)
            csv_write_cell(file, as_headings ? cell->name : cell->text, end);
        else
            fprintf(file, "%s%c", in_digits(cell->number), end);
    }
}

Status table_write_csv(Table table, const char *path, Error *error) {
    FILE *file;
    TRY(file_create(path, &file, error));
    write_line(file, table.items[0], true);
    EACH (row, table)
        write_line(file, *row, false);
    return file_close(path, file, error);
}
