#include "study/report/figures/figure.h"

#include "core/memory.h"
#include "io/files.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_FIGURE_BYTES = 1 << 28 };

Series *figure_series(Figure *figure, json_t *settings) {
    for (int i = figure->count - 1; i >= 0; i--)
        if (json_equal(figure->series[i].settings, settings))
            return &figure->series[i];
    figure->series = reallocate(figure->series, figure->count + 1, sizeof *figure->series);
    figure->series[figure->count] = (Series){.settings = json_incref(settings)};
    return &figure->series[figure->count++];
}

Series *figure_add(Figure *figure, json_t *settings, Point point) {
    Series *series = figure_series(figure, settings);
    for (int i = 0; i < series->count; i++)
        if (series->points[i].x == point.x && series->points[i].y == point.y)
            return series;
    series->points = reallocate(series->points, series->count + 1, sizeof point);
    int place = series->count++;
    for (; place > 0 && series->points[place - 1].x > point.x; place--)
        series->points[place] = series->points[place - 1];
    series->points[place] = point;
    return series;
}

void series_free(Series *series) {
    json_decref(series->settings);
    free(series->label);
    free(series->points);
}

void figure_free(Figure *figure) {
    for (int i = 0; i < figure->count; i++)
        series_free(&figure->series[i]);
    free(figure->series);
    free(figure->caption);
    free(figure->x_label);
    free(figure->y_label);
    strings_free(&figure->categories);
    strings_free(&figure->panels);
    free(figure->svg);
}

/* Sends the picture to `output`, so that no file's name need appear in the script. Returns an
 * errno if gnuplot does not start, -1 if it fails, or 0. */
static int run_gnuplot(FILE *script, FILE *output) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(script), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    char *arguments[] = {"gnuplot", "--default-settings", NULL};
    setenv("LC_ALL", "C.UTF-8", 1); /* in a locale without UTF-8, gnuplot warns for each figure */
    pid_t child;
    int failure = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ),
        status = 0;
    posix_spawn_file_actions_destroy(&actions);
    while (!failure && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status ? -1 : failure;
}

static Status draw_file(const Figure *figure, const char *format, const char *path, bool *missing,
                        Error *error) {
    if (!figure->count) {
        unlink(path); /* an earlier report's */
        return STATUS_OK;
    }
    FILE *script = tmpfile(), *output = NULL;
    if (!script)
        return file_cannot_write("a temporary file", error);
    figure_script(script, figure, format);
    Status status = fseek(script, 0, SEEK_SET) == 0 ? file_create(path, &output, error)
                                                    : file_cannot_write("a temporary file", error);
    int failure = status == STATUS_OK ? run_gnuplot(script, output) : 0;
    fclose(script);
    TRY(status);
    if (!failure)
        return file_close(path, output, error);
    fclose(output);
    *missing = failure == ENOENT;
    status =
        FAILED(error, "gnuplot could not draw %s; it needs its svg and pdfcairo terminals", path);
    return file_commit(path, status, error);
}

Status figure_draw(Figure *figure, const char *dir, Error *error) {
    char *svg = format_text("%s/%s.svg", dir, figure->name);
    char *pdf = format_text("%s/%s.pdf", dir, figure->name);
    bool missing = false;
    Status status = draw_file(figure, "svg", svg, &missing, error);
    if (status == STATUS_OK && figure->count)
        status = file_read(svg, MAX_FIGURE_BYTES, &figure->svg, &(size_t){0}, error);
    if (status == STATUS_OK)
        status = draw_file(figure, "pdf", pdf, &missing, error);
    free(svg);
    free(pdf);
    return missing ? STATUS_OK : status;
}
