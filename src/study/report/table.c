#include "study/report/table.h"

#include "io/files.h"

void add_text(Row *row, const char *name, const char *title, const char *text) {
    const char *heading =
        row->is_csv ? name : capitalised(title ? title : replaced(name, "_", " "));
    APPEND(row, (Cell){heading, .text = text});
}

void add_number(Row *row, const char *name, const char *title, int decimals, double number) {
    const char *text = row->is_csv
                           ? arena_text("%.10g", number)
                           : arena_text(fabs(number) < 1e10 ? "%.*f" : "%.*e", decimals, number);
    add_text(row, name, title, isfinite(number) ? text : NULL);
    LAST(*row).is_number = true;
}

void add_score(Row *row, const ScoreColumn *score, const char *name, const char *title,
               double number) {
    add_number(row, replaced(name, "#", score->field), replaced(title, "#", score->title),
               decimals_of(score, number), number);
}

void add_spread(Row *row, const ScoreColumn *score, const char *name, const char *title,
                Spread spread) {
    add_score(row, score, arena_text("%s_mean", name), title, spread.mean);
    if (row->is_csv)
        add_score(row, score, arena_text("%s_std", name), title, spread.std);
    else if (isfinite(spread.std))
        LAST(*row).text =
            arena_text("%s ± %.*f", LAST(*row).text, decimals_of(score, spread.mean), spread.std);
}

Status table_write_csv(Table table, const char *path, Error *error) {
    FILE *file;
    TRY(file_create(path, &file, error));
    EACH (cell, table.items[0])
        csv_write_cell(file, cell->heading, cell == &LAST(table.items[0]) ? '\n' : ',');
    EACH (row, table)
        EACH (cell, *row)
            csv_write_cell(file, cell->text ? cell->text : "", cell == &LAST(*row) ? '\n' : ',');
    return file_close(path, file, error);
}

static void put_cell(FILE *html, const char *tag, const char *text, bool is_number) {
    const char *look = is_number                     ? " class=\"number\""
                       : *text == '['                ? " class=\"list\""
                       : count_characters(text) > 64 ? " class=\"long\""
                                                     : "";
    fprintf(html, "<%s%s>%s</%s>", tag, look, as_html(text), tag);
}

void put_table(FILE *html, Table table) {
    if (!table.count)
        return;
    bool *is_shown = arena_allocate(table.items[0].count, sizeof *is_shown);
    EACH (row, table)
        EACH (cell, *row)
            is_shown[cell - row->items] |= cell->text != NULL;
    fputs("<div class=\"table\"><table><thead>\n<tr>", html);
    EACH (cell, table.items[0])
        if (is_shown[cell - table.items[0].items])
            put_cell(html, "th", cell->heading, cell->is_number);
    fputs("</tr>\n</thead><tbody>\n", html);
    EACH (row, table) {
        fputs("<tr>", html);
        EACH (cell, *row)
            if (is_shown[cell - row->items])
                put_cell(html, "td", cell->text ? cell->text : "", cell->is_number);
        fputs("</tr>\n", html);
    }
    fputs("</tbody></table></div>\n", html);
}
