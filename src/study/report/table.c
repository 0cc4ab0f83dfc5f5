#include "study/report/table.h"

#include "io/csv_write.h"
#include "io/files.h"
#include "study/report/lists.h"

void spread_add(Spread *spread, double value) {
    if (isnan(value))
        return;
    double before = value - spread->mean;
    spread->mean += before / ++spread->count;
    spread->squares += before * (value - spread->mean);
}

Row *table_add_row(Table *table) {
    table->rows = list_with_room(table->rows, table->count, sizeof(Row));
    return &table->rows[table->count++];
}

static void add_cell(Row *row, Cell cell) {
    row->cells = list_with_room(row->cells, row->count, sizeof cell);
    row->cells[row->count++] = cell;
}

void row_add_text(Row *row, const char *name, const char *title, const char *text) {
    add_cell(row, (Cell){{name, UNIT_TEXT, .title = title}, text, NAN, NAN});
}

void row_add_number(Row *row, Column column, double number) {
    add_cell(row, (Cell){column, NULL, number, NAN});
}

void row_add_spread(Row *row, Column column, Spread spread) {
    column.has_spread = true;
    add_cell(row, (Cell){column, NULL, spread_mean(spread), spread_std(spread)});
}

static void write_heading(FILE *file, const Cell *cell, char end) {
    const char *name = cell->column.name;
    if (cell->column.has_spread)
        fprintf(file, "%s_mean,%s_std%c", name, name, end);
    else
        csv_write_cell(file, name, end);
}

static void write_number(FILE *file, double number, char end) {
    if (isfinite(number))
        fprintf(file, "%.10g", number);
    putc(end, file);
}

static void write_value(FILE *file, const Cell *cell, char end) {
    if (cell->column.has_spread)
        write_number(file, cell->number, ',');
    if (cell->text)
        csv_write_cell(file, cell->text, end);
    else
        write_number(file, cell->column.has_spread ? cell->spread : cell->number, end);
}

static void write_line(FILE *file, Row row, void write_cell(FILE *, const Cell *, char)) {
    for (int i = 0; i < row.count; i++)
        write_cell(file, &row.cells[i], i + 1 < row.count ? ',' : '\n');
}

Status table_write_csv(Table table, const char *path, Error *error) {
    FILE *file;
    TRY(file_create(path, &file, error));
    write_line(file, table.rows[0], write_heading);
    for (int i = 0; i < table.count; i++)
        write_line(file, table.rows[i], write_value);
    return file_close(path, file, error);
}
