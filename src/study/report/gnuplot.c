/* A figure as a gnuplot script. */
#include "core/memory.h"
#include "io/text.h"
#include "study/report/figure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Sizes are in the pixels of the SVG, of which the PDF has 120 an inch. */
enum { WIDTH = 640, PLOT_HEIGHT = 380, DPI = 120 };
enum { LINE_HEIGHT = 21, CHARACTER_WIDTH = 8, SAMPLE_WIDTH = 80 };
enum { MAX_LABEL_CHARACTERS = 64, MAX_LABELLED_SIZES = 12 };

/* Okabe and Ito's colours, which colour-blind readers tell apart. The three lists have different
 * lengths, so that many series still differ. */
static const char *const COLOURS[] = {"0072B2", "D55E00", "009E73", "CC79A7",
                                      "E69F00", "56B4E9", "000000"};
static const char *const DASHES[] = {"solid", "(12,6)", "(3,5)", "(14,5,3,5)", "(7,10)"};
static const int MARKERS[] = {7, 4, 9, 12, 11, 6, 5, 8, 13, 10, 2, 1};

static bool starts_character(char byte) {
    return (byte & 0xc0) != 0x80;
}

static int count_characters(const char *text) {
    int characters = 0;
    for (; *text; text++)
        characters += starts_character(*text);
    return characters;
}

static const char *skip_characters(const char *text, int count) {
    while (*text && (count -= starts_character(*text)) >= 0)
        text++;
    return text;
}

static int label_width(const char *text) {
    return min_int(count_characters(text), MAX_LABEL_CHARACTERS) * CHARACTER_WIDTH;
}

/* Without its middle if it is too long: paths differ at their ends. */
static char *shorten(const char *text) {
    int excess = count_characters(text) - MAX_LABEL_CHARACTERS;
    if (excess <= 0)
        return format_text("%s", text);
    const char *gap = skip_characters(text, MAX_LABEL_CHARACTERS / 3);
    return format_text("%.*s…%s", (int)(gap - text), text, skip_characters(gap, excess + 1));
}

/* gnuplot runs backticks inside quotes, so every byte goes in octal. It also copies into the SVG
 * some things that XML forbids, which an invisible U+2060 or a space disarms. */
static void put_text(FILE *script, const char *text, bool is_tic) {
    const char *changes[][2] = {{"&#", "&\u2060#"},
                                {"]]>", "]]\u2060>"},
                                {"\xef\xbf\xbe", " "},
                                {"\xef\xbf\xbf", " "},
                                {"%", is_tic ? "%%" : "%"}};
    char *safe = shorten(text);
    for (int i = 0; i < COUNT_OF(changes); i++) {
        char *changed = text_replace(safe, changes[i][0], changes[i][1]);
        free(safe);
        safe = changed;
    }
    putc('"', script);
    for (const unsigned char *byte = (const unsigned char *)safe; *byte; byte++)
        fprintf(script, "\\%03o", *byte < ' ' ? ' ' : *byte);
    putc('"', script);
    free(safe);
}

static void put_label(FILE *script, char axis, const char *text) {
    fprintf(script, "set %clabel ", axis);
    put_text(script, text, false);
    putc('\n', script);
}

typedef struct {
    double low, high;
} Range;

static Range range_of(const Figure *figure, bool of_y) {
    Range range = {INFINITY, -INFINITY};
    for (int i = 0; i < figure->count; i++)
        for (int j = 0; j < figure->series[i].count; j++) {
            Point point = figure->series[i].points[j];
            range.low = fmin(range.low, of_y ? point.y - point.spread : point.x);
            range.high = fmax(range.high, of_y ? point.y + point.spread : point.x);
        }
    return range;
}

/* With a margin, so that no marker sits on the frame and no range is empty. */
static void put_range(FILE *script, char axis, Range range, bool is_log) {
    double span = is_log ? log(range.high / range.low) : range.high - range.low;
    double margin = 0.06 * (span > 1e-9 ? span : is_log ? 10 : fmax(fabs(range.high), 1e-3));
    double low = is_log ? range.low / exp(margin) : range.low - margin;
    fprintf(script, "set %crange [%.12g:%.12g]\n", axis, low,
            is_log ? range.high * exp(margin) : range.high + margin);
}

static void put_score_axis(FILE *script, const Figure *figure, char axis) {
    Range range = range_of(figure, true);
    bool is_log = figure->y_may_be_log && range.low > 0 && range.high > 4 * range.low;
    char *label = format_text("%s%s", figure->y_label, is_log ? ", log scale" : "");
    put_label(script, axis, label);
    free(label);
    put_range(script, axis, range, is_log);
    fprintf(script, "set grid %ctics lc rgb '#dddddd' lt 1 lw 0.7\n", axis);
    if (!is_log)
        return;
    fprintf(script, "set logscale %c\nunset m%ctics\n", axis, axis);
    if (range.high > 100 * range.low)
        return;
    const double steps[] = {1, 1.5, 2, 3, 5, 7};
    fprintf(script, "set %ctics (", axis);
    for (int i = 0; i < 4 * COUNT_OF(steps); i++)
        fprintf(script, "%s%e", i ? ", " : "",
                steps[i % COUNT_OF(steps)] *
                    pow(10, floor(log10(range.low)) + floor((double)i / COUNT_OF(steps))));
    fputs(")\n", script);
}

static void put_size_axis(FILE *script, const Figure *figure) {
    Range range = range_of(figure, false);
    if (range.low > 0)
        fputs("set logscale x 2\nunset mxtics\n", script);
    put_range(script, 'x', range, range.low > 0);
    Numbers sizes = {0};
    for (int i = 0; i < figure->count; i++)
        for (int j = 0; j < figure->series[i].count; j++) {
            int known = 0;
            while (known < sizes.count && sizes.values[known] != figure->series[i].points[j].x)
                known++;
            if (known == sizes.count)
                numbers_append(&sizes, figure->series[i].points[j].x);
        }
    for (int i = 0; sizes.count <= MAX_LABELLED_SIZES && i < sizes.count; i++)
        fprintf(script, "set xtics %s('%g' %.12e)\n", i ? "add " : "", sizes.values[i],
                sizes.values[i]);
    numbers_free(&sizes);
}

/* Categories go down the side, where long names have room. */
static void put_category_axis(FILE *script, const Figure *figure) {
    fprintf(script, "set yrange [%d-0.5:-0.5]\nset ytics scale 0\n", figure->categories.count);
    for (int i = 0; i < figure->categories.count; i++) {
        fprintf(script, "set ytics %s(", i ? "add " : "");
        put_text(script, figure->categories.items[i], true);
        fprintf(script, " %d)\n", i);
        if (i % 2)
            fprintf(script,
                    "set object rectangle from graph 0, first %d-0.5 to graph 1, first %d+0.5 "
                    "behind fc rgb '#f3f3f3' fs solid noborder\n",
                    i, i);
    }
}

static void put_axes(FILE *script, const Figure *figure) {
    bool sideways = figure->x_kind == AXIS_CATEGORIES;
    fputs("set border 3 lw 1\nset tics nomirror out scale 0.7\nset format '%g'\n", script);
    put_score_axis(script, figure, sideways ? 'x' : 'y');
    if (!sideways)
        put_label(script, 'x', figure->x_label);
    if (sideways)
        put_category_axis(script, figure);
    else if (figure->x_kind == AXIS_SIZES)
        put_size_axis(script, figure);
    else
        fprintf(script, "set xrange [0:%.12g]\n", fmax(1.02 * range_of(figure, false).high, 1e-6));
}

static void put_terminal(FILE *script, const char *format, int width, int height) {
    if (strcmp(format, "svg") == 0)
        fprintf(script,
                "set terminal svg size %d,%d font 'Helvetica,14' noenhanced background 'white'\n",
                width, height);
    else
        fprintf(script,
                "set terminal pdfcairo size %g,%g font 'Helvetica,12' noenhanced linewidth 0.8 "
                "pointscale 0.75\n",
                (double)width / DPI, (double)height / DPI);
}

/* The page grows with the legend above the plot, and with the categories beside it. */
static void put_page(FILE *script, const Figure *figure, const char *format) {
    int entry = 0, side = 0, height = PLOT_HEIGHT;
    for (int i = 0; i < figure->count; i++)
        entry = max_int(entry, label_width(figure->series[i].label));
    for (int i = 0; i < figure->categories.count; i++)
        side = max_int(side, label_width(figure->categories.items[i]) + 2 * LINE_HEIGHT);
    if (side)
        height = max_int(200, 90 + figure->categories.count * (22 + 10 * figure->count));
    int width = max_int(WIDTH, max_int(side + WIDTH / 2, entry + SAMPLE_WIDTH + LINE_HEIGHT));
    int rows = entry ? divide_up(figure->count, width / (entry + SAMPLE_WIDTH)) : 0;
    int top = (rows + 1) * LINE_HEIGHT;
    height += top;
    put_terminal(script, format, width, height);
    fprintf(script, "set tmargin at screen %g\n", 1 - (double)top / height);
    if (side)
        fprintf(script, "set lmargin at screen %g\n", (double)side / width);
    if (rows) /* gnuplot takes text for a fifth wider than it is */
        fprintf(
            script,
            "set key at screen 0.5, 0.99 center top maxrows %d Left reverse samplen 4 width %g\n",
            rows, 2 - 0.2 * entry / CHARACTER_WIDTH);
    else
        fputs("unset key\n", script);
}

static void put_data(FILE *script, const Figure *figure, int index) {
    const Series *series = &figure->series[index];
    double shift =
        figure->x_kind == AXIS_CATEGORIES ? (index + 1.0) / (figure->count + 1) - 0.5 : 0;
    fprintf(script, "$series%d << END\n", index);
    for (int i = 0; i < series->count; i++)
        fprintf(script, "%.12g %.12g %.12g\n", series->points[i].x + shift, series->points[i].y,
                series->points[i].spread);
    fputs("END\n", script);
}

static void put_series(FILE *script, const Figure *figure, int index) {
    const Series *series = &figure->series[index];
    const char *colour = COLOURS[index % COUNT_OF(COLOURS)];
    bool sideways = figure->x_kind == AXIS_CATEGORIES;
    const char *columns = sideways ? "2:1" : "1:2";
    if (figure->x_kind != AXIS_LINEAR)
        fprintf(script,
                "$series%d using %s:($3 > 0 ? $3 : NaN) with %cerrorbars lc rgb '#%s' lw 1.2 "
                "pt -1 notitle, ",
                index, columns, sideways ? 'x' : 'y', colour);
    fprintf(script, "$series%d using %s with %s lc rgb '#%s' lw 1.8 dt %s ", index, columns,
            sideways           ? "points"
            : series->is_curve ? "lines"
                               : "linespoints",
            colour, DASHES[index % COUNT_OF(DASHES)]);
    if (!series->is_curve)
        fprintf(script, "pt %d ps 0.75 ", MARKERS[index % COUNT_OF(MARKERS)]);
    fputs("title ", script);
    put_text(script, series->label, false);
}

void figure_script(FILE *script, const Figure *figure, const char *format) {
    fputs("set encoding utf8\n", script);
    fputs("set pointintervalbox 0\n", script); /* or a marker blanks out the bars near it */
    put_page(script, figure, format);
    put_axes(script, figure);
    for (int i = 0; i < figure->count; i++)
        put_data(script, figure, i);
    for (int i = 0; i < figure->count; i++) {
        fputs(i ? ", " : "plot ", script);
        put_series(script, figure, i);
    }
    putc('\n', script);
}
