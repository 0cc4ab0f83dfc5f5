#include "study/report/report.h"

#include "core/log.h"
#include "core/memory.h"
#include "study/report/figure.h"

#include <stdlib.h>

static Status write_table(json_t *table, const char *dir, const char *name, Error *error) {
    char *path = format_text("%s/%s", dir, name);
    Status status = report_write_csv(table, path, error);
    free(path);
    return status;
}

static Status draw_figures(Figure *figures, const char *dir, Error *error) {
    bool undrawn = false;
    for (int i = 0; i < MAX_FIGURES && figures[i].name; i++) {
        TRY(figure_draw(&figures[i], dir, error));
        undrawn |= figures[i].count && !figures[i].svg;
    }
    if (undrawn)
        notice("gnuplot is not installed, so the report has no figures; install it "
               "(gnuplot-nox on Debian), and run `cohort report`");
    return STATUS_OK;
}

static Status write_figures_and_page(const ReportData *data, json_t *results, json_t *summary,
                                     const char *dir, Error *error) {
    Figure figures[MAX_FIGURES] = {0};
    if (data->events)
        run_figures(figures, data);
    else
        sweep_figures(figures, data, summary);
    Status drawn = draw_figures(figures, dir, error);
    char *path = format_text("%s/report.html", dir);
    Status written = report_write_page(data, results, summary, figures, path, error);
    free(path);
    for (int i = 0; i < MAX_FIGURES; i++)
        figure_free(&figures[i]);
    return written != STATUS_OK ? written : drawn;
}

static Status write_files(const ReportData *data, const char *dir, Error *error) {
    json_t *results = report_results(data), *summary = report_summary(data);
    Status status = write_table(results, dir, "results.csv", error);
    if (status == STATUS_OK)
        status = write_table(summary, dir, "summary.csv", error);
    if (status == STATUS_OK)
        status = write_figures_and_page(data, results, summary, dir, error);
    json_decref(results);
    json_decref(summary);
    return status;
}

Status report_write(const char *dir, Error *error) {
    ReportData data;
    Status status = report_data_read(&data, dir, error);
    if (status == STATUS_OK)
        status = write_files(&data, dir, error);
    report_data_free(&data);
    return status;
}
