#include "study/report/report.h"

#include "base/log.h"
#include "io/files.h"
#include "io/run_state.h"
#include "study/report/page/page.h"
#include "study/report/report_files.h"

#include <libgen.h>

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

static Status claim_page_and_tables(const char *dir, const char *remedy, Error *error) {
    TRY(report_file_claim(dir, "report", "html", remedy, error));
    TRY(report_file_claim(dir, "results", "csv", remedy, error));
    return report_file_claim(dir, "summary", "csv", remedy, error);
}

static Status claim_figure(const char *dir, const char *name, const char *remedy, Error *error) {
    TRY(report_file_claim(dir, name, "svg", remedy, error));
    return report_file_claim(dir, name, "pdf", remedy, error);
}

Status report_claim_for_sweep(const char *dir, Error *error) {
    static const char *const FIGURES[] = {"error", "training_error", "difference", "curves",
                                          "training_curves"};
    static const char REMEDY[] = "choose another run.dir";
    for (int i = 0; i < COUNT_OF(FIGURES); i++)
        TRY(claim_figure(dir, FIGURES[i], REMEDY, error));
    return claim_page_and_tables(dir, REMEDY, error);
}

static Status claim_files(Page *page, const ReportRequest *request, const char *out, Error *error) {
    static const char REMEDY[] = "name another folder with --out";
    const char *dir = request->dirs.items[0];
    ReportKind kind = page->data->kind;
    if ((kind == REPORT_COMPARISON || !file_is_same(dir, out)) &&
        (run_wrote_folder(out) || folder_has(out, "sweep.json")))
        return BAD_INPUT(error,
                         "%s is the folder of a run or a sweep, which has a report of its own; %s",
                         out, REMEDY);
    TRY(claim_page_and_tables(out, REMEDY, error));
    for (int i = 0; i < MAX_FIGURES && page->figures[i].name; i++)
        if (page->figures[i].count)
            TRY(claim_figure(out, page->figures[i].name, REMEDY, error));
    if (kind == REPORT_RUN && request->world)
        TRY(review_run(&page->review, dir, request->overrides, request->world, error));
    if (review_has_matrix(page->review))
        TRY(report_file_claim(out, "confusion", "svg", REMEDY, error));
    if (review_has_images(page->review))
        TRY(report_file_claim(out, "images", "html", REMEDY, error));
    return folder_create(out, error);
}

static Status write_page(Page *page, const char *out, Error *error) {
    Status drawn = draw_figures(page->figures, out, error);
    if (drawn != STATUS_OK && folder_has(out, "report.html")) /* that one has its figures */
        return drawn;
    if (page->review)
        TRY(confusion_write(page->review, out, error));
    TRY(page_write(page, out, error));
    return drawn;
}

const char *report_folder(const ReportRequest *request) {
    char *first = arena_text("%s", request->out ? request->out : request->dirs.items[0]);
    if (request->out || request->dirs.count == 1)
        return first;
    return key_matches(first, "?(*/)@(.|..)*(/)") ? arena_text("%s/../comparison", first)
                                                  : arena_text("%s/comparison", dirname(first));
}

Status report_create(const ReportRequest *request, Error *error) {
    const Strings *dirs = &request->dirs;
    ReportData data;
    TRY(dirs->count == 1 && is_run_or_sweep(dirs->items[0])
            ? report_data_read(&data, dirs->items[0], error)
            : report_data_compare(&data, dirs, error));
    bool scores = data.kind == REPORT_RUN && request->world;
    if (!scores && request->overrides && request->overrides->count)
        return BAD_INPUT(error, "%s applies only where a report scores one run; leave it out",
                         request->overrides->items[0]);
    Page page = {&data, .summary = summarize_runs(&data)};
    /* The CSVs are for scripts, so they are made while the paths are still whole. */
    Table results = results_table(&data), summary = summary_table(&data, page.summary);
    report_data_hide_paths(&data);
    if (data.kind == REPORT_RUN) {
        run_figures(page.figures, &data);
    } else if (data.kind == REPORT_SWEEP) {
        sweep_figures(page.figures, &data, page.summary);
    } else {
        report_data_label_runs(&data);
        comparison_figures(page.figures, &data);
    }
    const char *out = report_folder(request);
    TRY(claim_files(&page, request, out, error));
    TRY(table_write_csv(results, arena_text("%s/results.csv", out), error));
    TRY(table_write_csv(summary, arena_text("%s/summary.csv", out), error));
    return write_page(&page, out, error);
}

Status report_write(const char *dir, Error *error) {
    char *dirs[] = {(char *)dir};
    return report_create(&(ReportRequest){.dirs = {dirs, 1}}, error);
}
