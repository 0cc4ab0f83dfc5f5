/* Text, tables and pictures as HTML. */
#include "base/memory.h"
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

typedef struct {
    const char *name;
    char *field; /* the name without _mean */
    bool is_numeric;
} Column;

static void put_value(FILE *html, const json_t *row, Column column) {
    const json_t *value = json_object_get(row, column.name);
    double number = json_number_value(value), spread = column_at(row, column.field, "std");
    bool is_whole =
        json_is_integer(value) || (strstr(column.name, "epoch") && number == round(number));
    bool is_signed = strcmp(column.name, "difference") == 0;
    bool is_loss = strstr(column.name, "loss") ||
                   (strcmp(column.name, "best_score") == 0 && has_text(row, "best_by", "loss"));
    int decimals = is_whole ? 0 : is_loss ? 3 : 2;
    if (json_is_string(value))
        put_text(html, json_string_value(value));
    else if (json_is_number(value))
        fprintf(html,
                is_signed             ? "%+.*f"
                : fabs(number) < 1e10 ? "%.*f"
                                      : "%.*e",
                decimals, number);
    if (!isnan(spread))
        fprintf(html, " ± %.*f", decimals, spread);
}

/* Without a row, the headings. */
static void put_row(FILE *html, const json_t *row, const Column *columns, int count,
                    bool of_masks) {
    const char *tag = row ? "td" : "th";
    fputs("<tr>", html);
    for (int i = 0; i < count; i++) {
        const char *text = text_at(row, columns[i].name);
        const char *look = text && *text == '[' ? " class=\"list\"" : ""; /* which may wrap */
        fprintf(html, "<%s%s>", tag, columns[i].is_numeric ? " class=\"number\"" : look);
        char *title = row ? NULL : column_in_words(columns[i].field, of_masks);
        if (row)
            put_value(html, row, columns[i]);
        else
            put_text(html, title);
        fprintf(html, "</%s>", tag);
        free(title);
    }
    fputs("</tr>\n", html);
}

void put_table(FILE *html, const json_t *table, const char *hidden, bool of_masks) {
    json_t *first = json_array_get(table, 0), *value;
    Column *columns = allocate(json_object_size(first), sizeof *columns);
    const char *name;
    int count = 0;
    json_object_foreach (first, name, value) {
        bool has_words = false, has_number = false;
        for (size_t i = 0; i < json_array_size(table); i++) {
            has_words |= text_at(json_array_get(table, i), name) != NULL;
            has_number |= !isnan(number_at(json_array_get(table, i), name));
        }
        size_t length = strlen(name) - (key_matches(name, "!(*.*)_mean") ? strlen("_mean") : 0);
        if ((has_words || has_number) && !key_matches(name, hidden) &&
            !key_matches(name, "!(*.*)_std"))
            columns[count++] = (Column){name, format_text("%.*s", (int)length, name), has_number};
    }
    fputs("<div class=\"table\"><table><thead>\n", html);
    put_row(html, NULL, columns, count, of_masks);
    fputs("</thead><tbody>\n", html);
    for (size_t i = 0; i < json_array_size(table); i++)
        put_row(html, json_array_get(table, i), columns, count, of_masks);
    fputs("</tbody></table></div>\n", html);
    while (count > 0)
        free(columns[--count].field);
    free(columns);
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
