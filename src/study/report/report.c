#include "study/report/report.h"

#include "core/log.h"
#include "core/memory.h"
#include "io/files.h"
#include "study/report/page/page.h"

#include <libgen.h>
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

static Status refuse_to_replace(const char *dir, const char *name, const char *ending,
                                Error *error) {
    char *file = format_text("%s.%s", name, ending);
    Status status = folder_has(dir, file)
                        ? BAD_INPUT(error,
                                    "%s/%s is not from an earlier report, and would be replaced; "
                                    "name another folder with --out",
                                    dir, file)
                        : STATUS_OK;
    free(file);
    return status;
}

/* A folder that is not the run's or sweep's own may hold the user's files. */
static Status check_folder(const char *dir, const Figure *figures, Error *error) {
    if (is_run_or_sweep(dir))
        return BAD_INPUT(error,
                         "%s is the folder of a run or a sweep, which has a report of its own; "
                         "name another folder with --out",
                         dir);
    if (folder_has_page(dir))
        return STATUS_OK;
    TRY(refuse_to_replace(dir, "report", "html", error));
    TRY(refuse_to_replace(dir, "results", "csv", error));
    TRY(refuse_to_replace(dir, "summary", "csv", error));
    TRY(refuse_to_replace(dir, "confusion", "svg", error));
    for (int i = 0; i < MAX_FIGURES && figures[i].name; i++) {
        TRY(refuse_to_replace(dir, figures[i].name, "svg", error));
        TRY(refuse_to_replace(dir, figures[i].name, "pdf", error));
    }
    return folder_create(dir, error);
}

static Status write_files(Page *page, const ReportRequest *request, const char *out, Error *error) {
    const char *dir = request->dirs.items[0];
    ReportKind kind = page->data->kind;
    if (kind == REPORT_COMPARISON || !file_is_same(dir, out))
        TRY(check_folder(out, page->figures, error));
    TRY(write_table(page->results, out, "results.csv", error));
    TRY(write_table(page->summary, out, "summary.csv", error));
    Status drawn = draw_figures(page->figures, out, error);
    if (kind == REPORT_RUN && request->world) {
        page->review = review_run(dir, request->overrides, request->world);
        TRY(confusion_write(page->review, out, error));
    }
    TRY(page_write(page, out, error));
    return drawn;
}

static Status report_on(const ReportData *data, const ReportRequest *request, Error *error) {
    bool scores = data->kind == REPORT_RUN && request->world;
    if (!scores && request->overrides && request->overrides->count)
        return BAD_INPUT(error, "%s applies only where a report scores one run; leave it out",
                         request->overrides->items[0]);
    Page page = {data, report_results(data), .summary = report_summary(data)};
    if (data->kind == REPORT_RUN)
        run_figures(page.figures, data);
    else if (data->kind == REPORT_SWEEP)
        sweep_figures(page.figures, data, page.summary);
    else
        comparison_figures(page.figures, data);
    char *out = report_folder(request);
    Status status = write_files(&page, request, out, error);
    free(out);
    for (int i = 0; i < MAX_FIGURES; i++)
        figure_free(&page.figures[i]);
    review_free(page.review);
    json_decref(page.results);
    json_decref(page.summary);
    return status;
}

char *report_folder(const ReportRequest *request) {
    char *first = format_text("%s", request->out ? request->out : request->dirs.items[0]);
    if (request->out || request->dirs.count == 1)
        return first;
    char *beside = key_matches(first, "?(*/)@(.|..)*(/)")
                       ? format_text("%s/../comparison", first)
                       : format_text("%s/comparison", dirname(first));
    free(first);
    return beside;
}

Status report_create(const ReportRequest *request, Error *error) {
    const Strings *dirs = &request->dirs;
    ReportData data;
    Status status = dirs->count == 1 && is_run_or_sweep(dirs->items[0])
                        ? report_data_read(&data, dirs->items[0], error)
                        : report_data_compare(&data, dirs, error);
    if (status == STATUS_OK)
        status = report_on(&data, request, error);
    report_data_free(&data);
    return status;
}

Status report_write(const char *dir, Error *error) {
    char *dirs[] = {(char *)dir};
    return report_create(&(ReportRequest){.dirs = {dirs, 1}}, error);
}
