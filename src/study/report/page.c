/* report.html: one file, with no script and nothing to fetch. */
#include "core/memory.h"
#include "io/files.h"
#include "io/text.h"
#include "study/report/figure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char HEAD[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<style>\n"
    "body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;\n"
    "  max-width: 1320px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }\n"
    "h2 { margin: 1.6em 0 .3em; font-size: 1.2em }\n"
    ".figures { display: flex; flex-wrap: wrap; gap: 1.5em }\n"
    "figure { margin: 0; max-width: 100% }\n"
    "figcaption { max-width: 640px }\n"
    "figcaption, .note { color: #555; font-size: .9em }\n"
    "svg { max-width: 100%; height: auto }\n"
    ".table, pre { overflow-x: auto }\n"
    "table { border-collapse: collapse; font-size: .88em; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: .25em .6em; text-align: left; white-space: nowrap }\n"
    "th { border-bottom: 1px solid #1a1a1a }\n"
    "tbody tr:nth-child(even), pre { background: #f3f3f3 }\n"
    "pre { padding: 1em }\n"
    ".number { text-align: right }\n"
    "</style>\n";

static void put_text(FILE *page, const char *text) {
    char *valid = text_as_utf8(text);
    for (const char *byte = valid; *byte; byte++)
        if (strchr("<>&\"'", *byte))
            fprintf(page, "&#%d;", *byte);
        else
            putc(*byte, page);
    free(valid);
}

static void put_element(FILE *page, const char *tag, const char *text) {
    fprintf(page, "<%s>", tag);
    put_text(page, text);
    fprintf(page, "</%s>\n", tag);
}

/* A column of the page: NAME_mean also shows NAME_std, and one without values is left out. */
typedef struct {
    char *title;
    bool shown, numeric;
} Column;

static Column describe_column(const json_t *table, const char *name) {
    bool is_setting = strchr(name, '.'), is_mean = !is_setting && text_ends_with(name, "_mean");
    Column column = {format_text("%.*s", (int)(strlen(name) - (is_mean ? 5 : 0)), name), 0, 0};
    for (size_t i = 0; (is_setting || !text_ends_with(name, "_std")) && i < json_array_size(table);
         i++) {
        const json_t *value = json_object_get(json_array_get(table, i), name);
        column.shown |= !json_is_null(value);
        column.numeric |= json_is_number(value);
    }
    return column;
}

static void put_value(FILE *page, const json_t *row, const char *name, const char *title) {
    const json_t *value = json_object_get(row, name);
    double number = json_number_value(value);
    int decimals = json_is_integer(value) ? 0 : strstr(name, "loss") ? 3 : 2;
    if (json_is_string(value))
        put_text(page, json_string_value(value));
    else if (json_is_number(value))
        fprintf(page, fabs(number) < 1e10 ? "%.*f" : "%.*e", decimals, number);
    char *spread_name = format_text("%s_std", title);
    const json_t *spread = json_object_get(row, spread_name);
    if (json_is_number(spread))
        fprintf(page, " ± %.*f", decimals, json_number_value(spread));
    free(spread_name);
}

static void put_row(FILE *page, json_t *row, const Column *column, bool header) {
    const char *name, *tag = header ? "th" : "td";
    json_t *value;
    fputs("<tr>", page);
    json_object_foreach (row, name, value) {
        if (column->shown) {
            fprintf(page, "<%s%s>", tag, column->numeric ? " class=\"number\"" : "");
            if (header)
                put_text(page, column->title);
            else
                put_value(page, row, name, column->title);
            fprintf(page, "</%s>", tag);
        }
        column++;
    }
    fputs("</tr>\n", page);
}

static void put_table(FILE *page, const char *heading, const char *note, json_t *table) {
    json_t *first = json_array_get(table, 0), *value;
    Column *columns = allocate(json_object_size(first), sizeof *columns);
    const char *name;
    int count = 0;
    json_object_foreach (first, name, value)
        columns[count++] = describe_column(table, name);
    fprintf(page, "<h2>%s</h2>\n<p class=\"note\">%s</p>\n<div class=\"table\"><table><thead>\n",
            heading, note);
    put_row(page, first, columns, true);
    fputs("</thead><tbody>\n", page);
    for (size_t i = 0; i < json_array_size(table); i++)
        put_row(page, json_array_get(table, i), columns, false);
    fputs("</tbody></table></div>\n", page);
    while (count > 0)
        free(columns[--count].title);
    free(columns);
}

static void put_progress(FILE *page, const json_t *results) {
    const char *const states[] = {"finished", "diverged", "damaged", "unfinished"},
                      *separator = ":";
    size_t runs = json_array_size(results);
    fprintf(page, "<p>%zu run%s", runs, plural((double)runs));
    for (int state = 0; state < COUNT_OF(states); state++) {
        int count = 0;
        for (size_t i = 0; i < runs; i++)
            count += has_text(json_array_get(results, i), "status", states[state]);
        if (count) {
            fprintf(page, "%s %d %s", separator, count, states[state]);
            separator = ",";
        }
    }
    fputs(".</p>\n", page);
}

static void put_figures(FILE *page, const Figure *figures) {
    fputs("<div class=\"figures\">\n", page);
    for (int i = 0; i < MAX_FIGURES; i++) {
        const char *svg = figures[i].svg ? strstr(figures[i].svg, "<svg") : NULL;
        if (svg)
            fprintf(page, "<figure>%s<figcaption>%s</figcaption></figure>\n", svg,
                    figures[i].caption);
        else if (figures[i].count)
            fprintf(page, "<p class=\"note\">%s.svg needs gnuplot.</p>\n", figures[i].name);
    }
    fputs("</div>\n", page);
}

Status report_write_page(const ReportData *data, json_t *results, json_t *summary,
                         const Figure *figures, const char *path, Error *error) {
    FILE *page;
    TRY(file_create(path, &page, error));
    const char *name = json_string_value(json_object_get(data->plan, "name"));
    fputs(HEAD, page);
    put_element(page, "title", name ? name : "Sweep");
    put_element(page, "h1", name ? name : "Sweep");
    put_progress(page, results);
    put_figures(page, figures);
    if (!data->events)
        put_table(page, "Summary",
                  "Mean ± standard deviation over the seeds that finished, whose number is "
                  "<i>count</i>. Accuracies are in percent.",
                  summary);
    put_table(page, data->events ? "Result" : "Runs",
              "Scores are those of the final evaluation, not the best one.", results);
    if (data->config) {
        put_element(page, "h2", "Config");
        put_element(page, "pre", data->config);
    }
    fputs("</html>\n", page);
    return file_close(path, page, error);
}
