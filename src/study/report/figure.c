#include "study/report/figure.h"

#include "core/memory.h"
#include "io/files.h"
#include "io/text.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_FIGURE_BYTES = 1 << 28 };

Series *figure_add(Figure *figure, const char *label, Point point) {
    int index = 0;
    while (index < figure->count && strcmp(figure->series[index].label, label) != 0)
        index++;
    if (index == figure->count) {
        figure->series = reallocate(figure->series, ++figure->count, sizeof *figure->series);
        figure->series[index] = (Series){.label = format_text("%s", label)};
    }
    Series *series = &figure->series[index];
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

void label_add_statistics(char **label, const json_t *scores) {
    const char *kind = json_string_value(json_object_get(scores, "stats"));
    if (kind && strcmp(kind, "running") != 0)
        text_append(label, "%s%s statistics", **label ? ", " : "", kind);
}

void figure_free(Figure *figure) {
    for (int i = 0; i < figure->count; i++) {
        free(figure->series[i].label);
        free(figure->series[i].points);
    }
    free(figure->series);
    strings_free(&figure->categories);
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
