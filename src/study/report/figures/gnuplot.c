/* A figure as a gnuplot script. */
#include "base/memory.h"
#include "study/report/figures/figure.h"

#include <math.h>
#include <string.h>

/* Sizes are in the pixels of the SVG, of which the PDF has 120 an inch. */
enum {
    WIDTH = 640,
    PLOT_HEIGHT = 390,
    PANEL_WIDTH = 430,
    PANEL_HEIGHT = 320,
    PAGE_WIDTH = 1300,
    DPI = 120
};
enum { LEFT_MARGIN = 48, RIGHT_MARGIN = 20, BOTTOM_MARGIN = 76 };
enum { LINE_HEIGHT = 21, CHARACTER_WIDTH = 8, SAMPLE_WIDTH = 80 };
enum { MAX_LABEL_CHARACTERS = 64, MAX_LABELLED_SIZES = 12, MAX_MARKERS = 20, FEW_MARKERS = 7 };

static int label_width(const char *text) {
    return min_int(count_characters(text), MAX_LABEL_CHARACTERS) * CHARACTER_WIDTH;
}

/* gnuplot runs backticks inside quotes, so every byte goes in octal. It also copies into the SVG
 * some things that XML forbids, which an invisible U+2060 or a space disarms. */
static void put_text(FILE *script, const char *text, bool is_tic) {
    const char *changes[][2] = {{"&#", "&\u2060#"},
                                {"]]>", "]]\u2060>"},
                                {"\xef\xbf\xbe", " "},
                                {"\xef\xbf\xbf", " "},
                                {"%", is_tic ? "%%" : "%"}};
    char *safe = shortened(text, MAX_LABEL_CHARACTERS);
    for (int i = 0; i < COUNT_OF(changes); i++)
        safe = replaced(safe, changes[i][0], changes[i][1]);
    putc('"', script);
    for (const unsigned char *byte = (const unsigned char *)safe; *byte; byte++)
        fprintf(script, "\\%03o", *byte < ' ' ? ' ' : *byte);
    putc('"', script);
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
    Range range = of_y && figure->is_difference ? (Range){0, 0} : (Range){INFINITY, -INFINITY};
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

static bool is_logarithmic(const Figure *figure) {
    Range range = range_of(figure, true);
    return figure->y_may_be_log && range.low > 0 && range.high > 4 * range.low;
}

static void put_score_axis(FILE *script, const Figure *figure, char axis) {
    Range range = range_of(figure, true);
    bool is_log = is_logarithmic(figure);
    put_label(script, axis, arena_text("%s%s", figure->y_label, is_log ? ", log scale" : ""));
    put_range(script, axis, range, is_log);
    fprintf(script, "set grid %ctics lc rgb '#dddddd' lt 1 lw 0.7\n", axis);
    if (figure->is_difference)
        fprintf(script, "set %czeroaxis lt 1 lc rgb '#555555' lw 1.2\n", axis == 'x' ? 'y' : 'x');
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
    SCOPED(numbers_free) Numbers sizes = {0};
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
    if (figure->best_epoch > 0)
        fprintf(script,
                "set arrow from first %.12g, graph 0 rto 0, graph 1 nohead back lc rgb '#777777' "
                "dt (3,3)\n"
                "set label 'best' at first %.12g, graph 1 center offset 0,0.5 tc rgb '#555555'\n",
                figure->best_epoch, figure->best_epoch);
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

/* All the panels have one size, which grows with the legend above and the categories beside. */
typedef struct {
    int columns, rows;
    int width, height, left, top; /* of a panel, and of its margins */
    int title, entry;             /* the height of a title, and the width of the longest label */
    int entries_in_row;
} Panels;

static int count_lines(const Figure *figure, int panel) {
    int count = 0;
    for (int i = 0; i < figure->count; i++)
        count += figure->series[i].panel == panel;
    return count;
}

/* In characters, roughly: gnuplot has not chosen the tics yet. */
static int longest_tic(const Figure *figure) {
    Range range = range_of(figure, true);
    double largest = fmax(fabs(range.low), fabs(range.high));
    double step = (range.high > range.low ? range.high - range.low : largest / 10) / 10;
    if (is_logarithmic(figure))
        step = range.low;
    double digits = fmax(1, ceil(log10(largest))) + fmax(0, 1 + ceil(-log10(step)));
    return (int)fmin(fmax(digits + (range.low < 0), 4), 8);
}

static Panels lay_out(const Figure *figure) {
    int panels = figure->panels.count, lines = 0, side = 0;
    Panels layout = {.title = *figure->panels.items[0] ? LINE_HEIGHT + 4 : 0};
    for (int i = 0; i < figure->count && !figure->rows_are_series; i++)
        layout.entry = max_int(layout.entry, label_width(figure->series[i].label));
    for (int i = 0; i < figure->categories.count; i++)
        side = max_int(side, label_width(figure->categories.items[i]) + LINE_HEIGHT);
    layout.left = side ? side : LEFT_MARGIN + 9 * longest_tic(figure);
    layout.width = max_int(
        panels > 1 ? PANEL_WIDTH : WIDTH,
        max_int(side + PANEL_WIDTH - LINE_HEIGHT, layout.entry + SAMPLE_WIDTH + LINE_HEIGHT));
    for (int i = 0; i < panels; i++) {
        lines = max_int(lines, count_lines(figure, i));
        layout.width = max_int(layout.width, label_width(figure->panels.items[i]));
    }
    layout.rows = divide_up(panels, max_int(1, PAGE_WIDTH / layout.width));
    layout.columns = divide_up(panels, layout.rows);
    layout.width = max_int(layout.width, min_int(WIDTH, PAGE_WIDTH / layout.columns));
    layout.entries_in_row = layout.width / (layout.entry + SAMPLE_WIDTH);
    int legend = layout.entry ? divide_up(lines, layout.entries_in_row) : 0;
    layout.top = layout.title + (legend + 1) * LINE_HEIGHT + (figure->best_epoch > 0 ? 8 : 0);
    int category = figure->rows_are_series ? 28 : 22 + 10 * lines;
    layout.height =
        layout.top + (side ? max_int(150, BOTTOM_MARGIN + figure->categories.count * category)
                      : panels > 1 ? PANEL_HEIGHT
                                   : PLOT_HEIGHT);
    return layout;
}

/* gnuplot measures the page from 0 to 1, and upwards. */
static void put_panel(FILE *script, const Figure *figure, Panels layout, int panel) {
    double across = 1.0 / (layout.columns * layout.width),
           down = 1.0 / (layout.rows * layout.height);
    int row = panel / layout.columns, column = panel % layout.columns;
    double left = (double)column / layout.columns, top = 1 - (double)row / layout.rows;
    double middle = left + layout.width * across / 2;
    fprintf(script, "set margins at screen %g, at screen %g, at screen %g, at screen %g\n",
            left + layout.left * across, left + (layout.width - RIGHT_MARGIN) * across,
            top - (layout.height - BOTTOM_MARGIN) * down, top - layout.top * down);
    fputs("set label 99 ", script);
    put_text(script, figure->panels.items[panel], false);
    fprintf(script, " at screen %g, %g center font 'Helvetica Bold'\n", middle, top - 16 * down);
    if (layout.entry) /* gnuplot takes text for a fifth wider than it is */
        fprintf(script,
                "set key at screen %g, %g center top maxrows %d Left reverse samplen 4 width %g\n",
                middle, top - (layout.title + 4) * down,
                divide_up(count_lines(figure, panel), layout.entries_in_row),
                2 - 0.2 * layout.entry / CHARACTER_WIDTH);
    else
        fputs("unset key\n", script);
}

/* Series that share a place are set a little apart, where their bars would hide each other. */
static double shifted(const Figure *figure, int index, double x) {
    int panel = figure->series[index].panel, before = 0;
    for (int i = 0; i < index; i++)
        before += figure->series[i].panel == panel;
    double shift = (before + 1.0) / (count_lines(figure, panel) + 1) - 0.5;
    if (figure->x_kind == AXIS_CATEGORIES)
        return figure->rows_are_series ? x : x + shift;
    Range range = figure->is_difference ? range_of(figure, false) : (Range){0};
    return range.low > 0 ? x * pow(range.high / range.low, 0.07 * shift) : x;
}

static void put_data(FILE *script, const Figure *figure, int index) {
    const Series *series = &figure->series[index];
    fprintf(script, "$series%d << END\n", index);
    for (int i = 0; i < series->count; i++)
        fprintf(script, "%.12g %.12g %.12g\n", shifted(figure, index, series->points[i].x),
                series->points[i].y, series->points[i].spread);
    fputs("END\n", script);
}

/* A band or bars, if it has any spread. */
static void put_spread(FILE *script, const Figure *figure, int index) {
    const Series *series = &figure->series[index];
    bool has_spread = false, sideways = figure->x_kind == AXIS_CATEGORIES;
    for (int i = 0; i < series->count; i++)
        has_spread |= series->points[i].spread > 0;
    if (has_spread && figure->x_kind == AXIS_EPOCHS)
        fprintf(script,
                "$series%d using 1:($2-$3):($2+$3) with filledcurves fc rgb '#%06X' "
                "fs transparent solid 0.15 noborder notitle, ",
                index, series->style.colour);
    else if (has_spread)
        fprintf(script,
                "$series%d using %s:($3 > 0 ? $3 : NaN) with %cerrorbars lc rgb '#%06X' lw 1.2 "
                "pt -1 notitle, ",
                index, sideways ? "2:1" : "1:2", sideways ? 'x' : 'y', series->style.colour);
}

static void put_series(FILE *script, const Figure *figure, int index) {
    const Series *series = &figure->series[index];
    Style style = series->style;
    bool sideways = figure->x_kind == AXIS_CATEGORIES;
    fprintf(script, "$series%d using %s lc rgb '#%06X' lw 1.8 dt %s ", index,
            sideways           ? "2:1 with points"
            : series->unmarked ? "1:2 with lines"
                               : "1:2 with linespoints",
            style.colour, style.dash);
    if (!series->unmarked)
        fprintf(script, "pt %d ps 0.8 ", style.marker);
    if (!series->unmarked && figure->x_kind == AXIS_EPOCHS && series->count > MAX_MARKERS)
        fprintf(script, "pointnumber %d ", FEW_MARKERS);
    fputs("title ", script);
    put_text(script, series->label, false);
    fputs(", ", script);
}

void figure_script(FILE *script, const Figure *figure, const char *format) {
    Panels layout = lay_out(figure);
    fputs("set encoding utf8\n", script);
    fputs("set pointintervalbox 0\n", script); /* or a marker blanks out the bars near it */
    put_terminal(script, format, layout.columns * layout.width, layout.rows * layout.height);
    put_axes(script, figure);
    for (int i = 0; i < figure->count; i++)
        put_data(script, figure, i);
    fputs("set multiplot\n", script);
    for (int panel = 0; panel < figure->panels.count; panel++) {
        put_panel(script, figure, layout, panel);
        fputs("plot ", script);
        for (int i = 0; i < figure->count; i++)
            if (figure->series[i].panel == panel)
                put_spread(script, figure, i);
        for (int i = 0; i < figure->count; i++)
            if (figure->series[i].panel == panel)
                put_series(script, figure, i);
        putc('\n', script);
    }
    fputs("unset multiplot\n", script);
}
