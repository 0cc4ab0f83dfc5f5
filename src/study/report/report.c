/* A report from start to end, and which files in its folder it may replace. */
#include "study/report/report.h"

#include "base/log.h"
#include "base/text.h"
#include "io/outputs.h"
#include "io/run_state.h"
#include "study/report/page/page.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

static bool is_page_or_table(const char *path) {
    FileHead head = file_head(path);
    if (text_ends_with(path, ".html"))
        return file_starts_with(path, PAGE_START) && strstr(head.bytes, "max-width: 1320px");
    head.bytes[strcspn(head.bytes, "\n")] = '\0';
    return key_matches(head.bytes, "*step_batch,norm_batch,seed,?(fold,)status,*") ||
           strstr(head.bytes, "step_batch,norm_batch,stats,count,diverged,");
}

bool folder_has_report(const char *dir) {
    return is_page_or_table(arena_text("%s/report.html", dir)) ||
           is_page_or_table(arena_text("%s/results.csv", dir));
}

/* A figure bears only the mark of what drew it, so it must also lie beside a report. */
static bool is_report_file(const char *path) {
    if (!key_matches(path, "*.@(svg|pdf)"))
        return is_page_or_table(path);
    static const char CAIRO[] = "\n%\xb5\xed\xae\xfb\n";
    FileHead head = file_head(path);
    bool is_plot =
        strstr(head.bytes, "<desc>Produced by GNUPLOT") && strstr(head.bytes, "fill=\"#ffffff\"");
    bool is_matrix = strstr(head.bytes, "font-family='Helvetica, Arial, sans-serif'");
    bool is_marked = is_plot || is_matrix || strstr(head.bytes, CAIRO);
    return is_marked && folder_has_report(dirname(arena_text("%s", path)));
}

/* Fails if one of the files is the user's. `names` has spaces between them. */
static Status claim(const char *dir, const char *names, const char *remedy, Error *error) {
    static const OutputKind KIND = {"part of a report", is_report_file};
    for (char *rest = arena_text("%s", names); rest;)
        TRY(output_claim_own(path_in_folder(dir, strsep(&rest, " ")), &KIND, remedy, error));
    return STATUS_OK;
}

static const char ALWAYS_WRITTEN[] = "report.html results.csv summary.csv";

Status report_claim_for_sweep(const char *dir, Error *error) {
    static const char FIGURES[] =
        "error.svg error.pdf training_error.svg training_error.pdf difference.svg difference.pdf "
        "curves.svg curves.pdf training_curves.svg training_curves.pdf";
    return claim(dir, arena_text("%s %s", FIGURES, ALWAYS_WRITTEN), "choose another run.dir",
                 error);
}

static const char OTHER_FOLDER[] = "name another folder with --out";

/* Scoring a run takes long, so the files that do not depend on it are claimed before. */
static Status claim_early(const Page *page, const char *dir, const char *out, Error *error) {
    if ((page->data->kind == REPORT_COMPARISON || !file_is_same(dir, out)) &&
        (run_wrote_folder(out) || folder_has(out, "sweep.json")))
        return BAD_INPUT(error,
                         "%s is the folder of a run or a sweep, which has a report of its own; %s",
                         out, OTHER_FOLDER);
    TRY(claim(out, ALWAYS_WRITTEN, OTHER_FOLDER, error));
    EACH (figure, page->figures)
        if (figure->lines.count)
            TRY(claim(out, replaced("#.svg #.pdf", "#", figure->name), OTHER_FOLDER, error));
    return STATUS_OK;
}

/* Removes an earlier report's file that this one does not have, and says whether it was one. */
static bool drop(const char *path) {
    return is_report_file(path) && unlink(path) == 0;
}

static Status write_figures(Figures figures, const char *dir, Error *error) {
    bool undrawn = false;
    EACH (figure, figures) {
        char *svg = arena_text("%s/%s.svg", dir, figure->name);
        char *pdf = arena_text("%s/%s.pdf", dir, figure->name);
        if (figure->lines.count) {
            TRY(figure_draw(&figure->svg, figure, "svg", svg, error));
            TRY(figure_draw(&(char *){NULL}, figure, "pdf", pdf, error));
            undrawn |= !figure->svg;
        } else if (drop(svg)) {
            drop(pdf);
        }
    }
    if (undrawn)
        notice("gnuplot is not installed, so the report has no figures; install it "
               "(gnuplot-nox on Debian), and run `cohort report`");
    return STATUS_OK;
}

/* A part that this report does not have is dropped. */
static Status write_part(const Page *page, const char *dir, const char *name, bool exists,
                         void put(FILE *, const Page *), Error *error) {
    const char *path = path_in_folder(dir, name);
    if (!exists) {
        drop(path);
        return STATUS_OK;
    }
    FILE *file;
    TRY(file_create(path, &file, error));
    put(file, page);
    return file_close(path, file, error);
}

static Status write_pages(const Page *page, const char *out, Error *error) {
    Status drawn = write_figures(page->figures, out, error);
    if (drawn != STATUS_OK && folder_has(out, "report.html")) /* that one has its figures */
        return drawn;
    TRY(write_part(page, out, "confusion.svg", page->scores.confusion, put_confusion, error));
    TRY(write_part(page, out, "images.html", page->gallery, put_images, error));
    TRY(write_part(page, out, "report.html", true, put_report, error));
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
    bool is_one = dirs->count == 1 && (folder_has(dirs->items[0], "sweep.json") ||
                                       folder_has(dirs->items[0], "config.yaml"));
    TRY(is_one ? report_data_read(&data, dirs->items[0], error)
               : report_data_compare(&data, dirs, error));
    bool scores = data.kind == REPORT_RUN && request->world;
    if (!scores && request->overrides && request->overrides->count)
        return BAD_INPUT(error, "%s applies only where a report scores one run; leave it out",
                         request->overrides->items[0]);
    summarize(&data);
    if (data.val_sets_differ)
        notice("the runs have different validation sets, so their scores cannot be compared "
               "directly; see val_set in results.csv");
    /* The CSVs are for scripts, so they are made while the paths are still whole. */
    Table results = table_of(&data, &RESULTS_CSV), summary = table_of(&data, &SUMMARY_CSV);
    report_data_hide_paths(&data);
    SCOPED(trained_close) Trained trained = {0};
    Page page = {&data, figures_of(&data), "the report was made with --no-data",
                 .trained = &trained};
    const char *out = report_folder(request);
    TRY(claim_early(&page, dirs->items[0], out, error));
    if (scores)
        TRY(review_run(&page, dirs->items[0], request->overrides, request->world, error));
    if (page.scores.confusion)
        TRY(claim(out, "confusion.svg", OTHER_FOLDER, error));
    if (page.gallery)
        TRY(claim(out, "images.html", OTHER_FOLDER, error));
    TRY(folder_create(out, error));
    TRY(table_write_csv(results, path_in_folder(out, "results.csv"), error));
    TRY(table_write_csv(summary, path_in_folder(out, "summary.csv"), error));
    return write_pages(&page, out, error);
}
