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

static const char *text_of(const Cell *cell) {
    if (cell->text || !isfinite(cell->number))
        return cell->text;
    bool is_whole = cell->unit == UNIT_COUNT ||
                    (cell->unit == UNIT_EPOCHS && cell->number == round(cell->number));
    int decimals = is_whole ? 0 : cell->unit == UNIT_NONE ? 3 : 2;
    char *text = arena_text(cell->unit == UNIT_POINTS   ? "%+.*f"
                            : fabs(cell->number) < 1e10 ? "%.*f"
                                                        : "%.*e",
                            decimals, cell->number);
    if (isfinite(cell->spread))
        arena_append(&text, " ± %.*f", decimals, cell->spread);
    return text;
}

static void put_row(FILE *html, Row row, const bool *is_shown, bool as_headings) {
    fputs("<tr>", html);
    EACH (cell, row) {
        if (!is_shown[cell - row.items])
            continue;
        const char *tag = as_headings ? "th" : "td";
        const char *title = cell->title ? cell->title : capitalised(replaced(cell->name, "_", " "));
        const char *text = as_headings ? title : text_of(cell);
        const char *look = !text                         ? ""
                           : *text == '['                ? " class=\"list\""
                           : count_characters(text) > 64 ? " class=\"long\""
                                                         : "";
        fprintf(html, "<%s%s>", tag, cell->unit == UNIT_TEXT ? look : " class=\"number\"");
        put_text(html, text ? text : "");
        fprintf(html, "</%s>", tag);
    }
    fputs("</tr>\n", html);
}

void put_table(FILE *html, Table table) {
    if (!table.count)
        return;
    bool *is_shown = arena_allocate(table.items[0].count, sizeof *is_shown);
    EACH (row, table)
        EACH (cell, *row)
            is_shown[cell - row->items] |= cell->text || isfinite(cell->number);
    fputs("<div class=\"table\"><table><thead>\n", html);
    put_row(html, table.items[0], is_shown, true);
    fputs("</thead><tbody>\n", html);
    EACH (row, table)
        put_row(html, *row, is_shown, false);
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
