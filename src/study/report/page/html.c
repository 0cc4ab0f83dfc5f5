/* Text, tables and pictures as HTML. */
#include "base/text.h"
#include "study/report/page/page.h"

#include <stdlib.h>
#include <string.h>

void put_text(FILE *html, const char *text) {
    char *valid = text_as_utf8(text);
    for (const char *at = valid; *at; at++) {
        /* XML forbids these two characters, and most controls. */
        bool is_forbidden = !strncmp(at, "\xef\xbf\xbe", 3) || !strncmp(at, "\xef\xbf\xbf", 3);
        if (strchr("<>&\"'", *at))
            fprintf(html, "&#%d;", *at);
        else
            putc(is_forbidden || ((unsigned char)*at < ' ' && *at != '\n') ? ' ' : *at, html);
        at += is_forbidden ? 2 : 0;
    }
    free(valid);
}

void put_element(FILE *html, const char *tag, const char *text) {
    fprintf(html, "<%s>", tag);
    put_text(html, text);
    fprintf(html, "</%s>\n", tag);
}

void put_section(FILE *html, const char *heading, const char *note) {
    fprintf(html, "<h2>%s</h2>\n", heading);
    if (*note)
        fprintf(html, "<p class=\"note\">%s</p>\n", note);
}

static int decimals_of(const Cell *cell) {
    Unit unit = cell->column.unit;
    if (unit == UNIT_COUNT || (unit == UNIT_EPOCHS && cell->number == round(cell->number)))
        return 0;
    return unit == UNIT_NONE ? 3 : 2;
}

static void put_value(FILE *html, const Cell *cell) {
    if (cell->text)
        put_text(html, cell->text);
    else if (isfinite(cell->number))
        fprintf(html,
                cell->column.unit == UNIT_POINTS ? "%+.*f"
                : fabs(cell->number) < 1e10      ? "%.*f"
                                                 : "%.*e",
                decimals_of(cell), cell->number);
    if (isfinite(cell->spread))
        fprintf(html, " ± %.*f", decimals_of(cell), cell->spread);
}

static void put_cell(FILE *html, const Cell *cell, bool as_heading) {
    Column column = cell->column;
    const char *tag = as_heading ? "th" : "td";
    const char *look = !as_heading && cell->text && *cell->text == '[' ? " class=\"list\"" : "";
    fprintf(html, "<%s%s>", tag, column.unit == UNIT_TEXT ? look : " class=\"number\"");
    if (as_heading)
        put_text(html, column.title ? column.title : capitalised(replaced(column.name, "_", " ")));
    else
        put_value(html, cell);
    fprintf(html, "</%s>", tag);
}

static void put_row(FILE *html, Row row, const bool *is_shown, bool as_headings) {
    fputs("<tr>", html);
    for (int i = 0; i < row.count; i++)
        if (is_shown[i])
            put_cell(html, &row.cells[i], as_headings);
    fputs("</tr>\n", html);
}

void put_table(FILE *html, Table table) {
    Row first = table.count ? table.rows[0] : (Row){0};
    bool *is_shown = arena_allocate(first.count, sizeof *is_shown);
    for (int i = 0; i < table.count; i++)
        for (int c = 0; c < first.count; c++)
            is_shown[c] |= table.rows[i].cells[c].text || isfinite(table.rows[i].cells[c].number);
    fputs("<div class=\"table\"><table><thead>\n", html);
    put_row(html, first, is_shown, true);
    fputs("</thead><tbody>\n", html);
    for (int i = 0; i < table.count; i++)
        put_row(html, table.rows[i], is_shown, false);
    fputs("</tbody></table></div>\n", html);
}

void put_png(FILE *html, const void *png, size_t size) {
    static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const unsigned char *bytes = png;
    fputs("<img alt=\"\" src=\"data:image/png;base64,", html);
    for (size_t at = 0; at < size; at += 3) {
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (at + i < size ? bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            putc(at + i <= size ? DIGITS[bits >> (18 - 6 * i) & 63] : '=', html);
    }
    fputs("\">", html);
}
