/* Has gnuplot draw a figure. */
#include "base/process.h"
#include "config/options.h"
#include "io/files.h"
#include "study/report/figures/figure.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Sizes are in the pixels of the SVG, of which the PDF has 120 an inch. */
enum { WIDTH = 640, PLOT_HEIGHT = 410, PANEL_WIDTH = 430, PANEL_HEIGHT = 340, PAGE_WIDTH = 1300 };
enum { LINE_HEIGHT = 21, CHARACTER_WIDTH = 8, SAMPLE_WIDTH = 80, DPI = 120 };
enum { MAX_LABELLED_SIZES = 12, MAX_MARKERS = 20, FEW_MARKERS = 7 };

static int label_width(const char *text) {
    return count_characters(text) * CHARACTER_WIDTH;
}

/* For use between double quotes. gnuplot runs backticks there, so every byte goes in octal. It also
 * copies into the SVG two sequences that XML forbids, which an invisible U+2060 disarms. */
static const char *escaped(const char *text) {
    text = replaced(replaced(printable(text), "&#", "&\u2060#"), "]]>", "]]\u2060>");
    char *octal = arena_allocate(strlen(text) + 1, 4);
    for (size_t i = 0; text[i]; i++)
        sprintf(octal + 4 * i, "\\%03o", text[i] == '\n' ? ' ' : (unsigned char)text[i]);
    return octal;
}

static Bounds range_of(const Figure *figure, bool of_y) {
    Bounds range =
        of_y && figure->is_difference ? (Bounds){0} : (Bounds){INFINITY, .high = -INFINITY};
    EACH (line, figure->lines)
        EACH (point, line->points) {
            range.low = fmin(range.low, of_y ? point->y - point->spread : point->x);
            range.high = fmax(range.high, of_y ? point->y + point->spread : point->x);
        }
    return range;
}

/* With a margin, so that no marker sits on the frame and no range is empty. */
static void put_range(FILE *script, char axis, Bounds range, bool is_log) {
    double span = is_log ? log(range.high / range.low) : range.high - range.low;
    double margin = 0.06 * (span > 1e-9 ? span : is_log ? 10 : fmax(fabs(range.high), 1e-3));
    double low = is_log ? range.low / exp(margin) : range.low - margin;
    fprintf(script, "set %crange [%.12g:%.12g]\n", axis, low,
            is_log ? range.high * exp(margin) : range.high + margin);
}

static void put_score_axis(FILE *script, const Figure *figure, char axis) {
    Bounds range = range_of(figure, true);
    bool is_log = figure->y_may_be_log && range.low > 0 && range.high > 4 * range.low;
    fprintf(script, "set %clabel \"%s%s\"\n", axis, escaped(figure->y_label),
            is_log ? ", log scale" : "");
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
    Bounds range = range_of(figure, false);
    if (range.low > 0)
        fputs("set logscale x 2\nunset mxtics\n", script);
    put_range(script, 'x', range, range.low > 0);
    Texts tics = {0};
    EACH (line, figure->lines)
        EACH (point, line->points)
            texts_add(&tics, arena_text("'%g' %.12e", point->x, point->x));
    for (int i = 0; tics.count <= MAX_LABELLED_SIZES && i < tics.count; i++)
        fprintf(script, "set xtics %s(%s)\n", i ? "add " : "", tics.items[i]);
}

/* Categories go down the side, where long names have room. */
static void put_category_axis(FILE *script, const Figure *figure) {
    fprintf(script, "set yrange [%d-0.5:-0.5]\nset ytics scale 0\n", figure->categories.count);
    for (int i = 0; i < figure->categories.count; i++) {
        fprintf(script, "set ytics %s(\"%s\" %d)\n", i ? "add " : "",
                escaped(replaced(figure->categories.items[i], "%", "%%")), i);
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
        fprintf(script, "set xlabel \"%s\"\n", escaped(figure->x_label));
    if (sideways)
        put_category_axis(script, figure);
    else if (figure->x_kind == AXIS_SIZES)
        put_size_axis(script, figure);
    else
        fprintf(script, "set xrange [0:%.12g]\n", fmax(1.02 * range_of(figure, false).high, 1e-6));
    if (figure->best_epoch > 0)
        fprintf(
            script,
            "set arrow from first %.12g, graph 0 rto 0, graph 1 nohead back lc rgb '#777777' "
            "dt (3,3)\n"
            "set label 'best' at first %.12g, graph 1 right offset -0.3,-0.6 tc rgb '#555555'\n",
            figure->best_epoch, figure->best_epoch);
}

static int count_lines(const Figure *figure, int panel) {
    int count = 0;
    EACH (line, figure->lines)
        count += line->panel == panel;
    return count;
}

/* All the panels have one size, which grows with the legend above and the categories beside. */
static void put_layout(FILE *script, const Figure *figure, const char *format) {
    int panels = figure->panels.count, lines = 0, entry = 0, side = 0;
    EACH (line, figure->lines) {
        lines = max_int(lines, count_lines(figure, line->panel));
        entry = max_int(entry, figure->has_row_for_each_point ? 0 : label_width(line->label));
    }
    EACH (category, figure->categories)
        side = max_int(side, label_width(*category));
    side = max_int(side, side * 3 / 2 - WIDTH / 2); /* gnuplot overestimates long names */
    int width = max_int(panels > 1 ? PANEL_WIDTH : WIDTH,
                        side + max_int(PANEL_WIDTH, entry + 2 * SAMPLE_WIDTH));
    EACH (title, figure->panels)
        width = max_int(width, label_width(*title));
    int rows = divide_up(panels, max_int(1, PAGE_WIDTH / width)), columns = divide_up(panels, rows);
    width = max_int(width, min_int(WIDTH, PAGE_WIDTH / columns));
    int abreast = (width - side - SAMPLE_WIDTH) / (entry + SAMPLE_WIDTH); /* in the legend */
    int legend = entry ? divide_up(lines, abreast) : 0;
    int category = figure->has_row_for_each_point ? 28 : 22 + 10 * lines;
    int height = figure->categories.count ? 130 + figure->categories.count * category
                 : panels > 1             ? PANEL_HEIGHT
                                          : PLOT_HEIGHT;
    height += (legend + (panels > 1)) * LINE_HEIGHT;
    if (same_text(format, "svg"))
        fprintf(script,
                "set terminal svg size %d,%d font 'Helvetica,14' noenhanced background 'white'\n",
                columns * width, rows * height);
    else
        fprintf(script,
                "set terminal pdfcairo size %g,%g font 'Helvetica,12' noenhanced linewidth 0.8 "
                "pointscale 0.75\n",
                (double)columns * width / DPI, (double)rows * height / DPI);
    fputs(entry ? "set key above Left reverse samplen 4\n" : "unset key\n", script);
    if (entry && side) /* gnuplot would fill the whole width, but centre on the plot */
        fprintf(script, "set key maxcols %d\n", abreast);
    fprintf(script, "set title font 'Helvetica Bold'\nset multiplot layout %d,%d\n", rows, columns);
}

/* Lines that share a place are set a little apart, where their bars would hide each other. */
static void put_data(FILE *script, const Figure *figure, const Line *line) {
    int before = 0;
    for (const Line *other = figure->lines.items; other < line; other++)
        before += other->panel == line->panel;
    double shift = (before + 1.0) / (count_lines(figure, line->panel) + 1) - 0.5;
    bool sideways = figure->x_kind == AXIS_CATEGORIES;
    Bounds range = figure->is_difference && !sideways ? range_of(figure, false) : (Bounds){0};
    double factor = range.low > 0 ? pow(range.high / range.low, 0.07 * shift) : 1;
    double offset = sideways && !figure->has_row_for_each_point ? shift : 0;
    fprintf(script, "$line%td << END\n", line - figure->lines.items);
    EACH (point, line->points)
        fprintf(script, "%.12g %.12g %.12g\n", point->x * factor + offset, point->y, point->spread);
    fputs("END\n", script);
}

/* After its band or bars, if it has any spread. */
static void put_line(FILE *script, const Figure *figure, const Line *line) {
    const char *data = arena_text("$line%td using", line - figure->lines.items);
    Style style = line->style;
    bool has_spread = false, sideways = figure->x_kind == AXIS_CATEGORIES;
    const char *columns = sideways ? "2:1" : "1:2";
    EACH (point, line->points)
        has_spread |= point->spread > 0;
    if (has_spread && figure->x_kind == AXIS_EPOCHS)
        fprintf(script,
                "%s 1:($2-$3):($2+$3) with filledcurves fc rgb '#%06X' fs transparent solid 0.15 "
                "noborder notitle, ",
                data, style.colour);
    else if (has_spread)
        fprintf(script,
                "%s %s:($3 > 0 ? $3 : NaN) with %cerrorbars lc rgb '#%06X' lw 1.2 pt -1 notitle, ",
                data, columns, sideways ? 'x' : 'y', style.colour);
    const char *kind = sideways ? "points" : line->unmarked ? "lines" : "linespoints";
    fprintf(script, "%s %s with %s lc rgb '#%06X' lw 1.8 dt %s ", data, columns, kind, style.colour,
            style.dash);
    if (!line->unmarked)
        fprintf(script, "pt %d ps 0.8 ", style.marker);
    if (!line->unmarked && figure->x_kind == AXIS_EPOCHS && line->points.count > MAX_MARKERS)
        fprintf(script, "pointnumber %d ", FEW_MARKERS);
    fprintf(script, "title \"%s\", ", escaped(line->label));
}

static void put_script(FILE *script, const Figure *figure, const char *format) {
    fputs("set encoding utf8\n", script);
    fputs("set pointintervalbox 0\n", script); /* or a marker blanks out the bars near it */
    EACH (line, figure->lines)
        put_data(script, figure, line);
    put_layout(script, figure, format);
    put_axes(script, figure);
    for (int panel = 0; panel < figure->panels.count; panel++) {
        fprintf(script, "set title \"%s\"\n", escaped(figure->panels.items[panel]));
        int longest = 0;
        EACH (line, figure->lines)
            longest = max_int(longest, line->panel == panel ? label_width(line->label) : 0);
        if (longest && !figure->has_row_for_each_point) /* gnuplot takes text for a fifth wider */
            fprintf(script, "set key width %g\n", 2 - 0.2 * longest / CHARACTER_WIDTH);
        fputs("plot ", script);
        EACH (line, figure->lines)
            if (line->panel == panel)
                put_line(script, figure, line);
        putc('\n', script);
    }
    fputs("unset multiplot\n", script);
}

/* The picture comes back through a pipe, as gnuplot does not notice a failed write. Returns an
 * errno if gnuplot does not start, -1 if it fails, or 0. */
static int run_gnuplot(FILE *script, FILE *picture) {
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(script), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    char *words[] = {"gnuplot", "--default-settings", NULL}, bytes[BUFSIZ];
    pid_t child;
    int failure = posix_spawnp(&child, words[0], &actions, NULL, words, process.child_environment);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    ssize_t size;
    while ((size = TEMP_FAILURE_RETRY(read(ends[0], bytes, sizeof bytes))) > 0)
        fwrite(bytes, 1, size, picture);
    close(ends[0]);
    if (!failure)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status || size < 0 ? -1 : failure;
}

Status figure_draw(char **bytes, const Figure *figure, const char *format, const char *path,
                   Error *error) {
    SCOPED(stream_release) FILE *script = tmpfile();
    if (script)
        put_script(script, figure, format);
    if (!script || fseek(script, 0, SEEK_SET) != 0 || ferror(script))
        return file_cannot_write(path, error);
    char *picture = NULL;
    size_t size;
    FILE *stream = open_memstream(&picture, &size);
    int failure = run_gnuplot(script, stream);
    bool is_drawn = fclose(stream) == 0 && !failure;
    arena_keep(picture);
    if (is_drawn)
        return file_write(path, *bytes = picture, size, error);
    if (failure == ENOENT)
        return STATUS_OK;
    return FAILED(error, "gnuplot could not draw %s; it needs its svg and pdfcairo terminals",
                  path);
}
