#include "study/report/page/page.h"

#include "base/release.h"
#include "io/files.h"
#include "study/report/report_files.h"

#include <string.h>

static const char START[] =
    PAGE_START "<meta name=\"generator\" content=\"Cohort " COHORT_VERSION "\">\n";
static const char STYLE[] =
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<style>\n"
    "body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;\n"
    "  max-width: 1320px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }\n"
    "h2 { margin: 1.6em 0 .3em; font-size: 1.2em }\n"
    ".figures { display: flex; flex-wrap: wrap; align-items: start; gap: 1.5em; margin-top: 1em }\n"
    "figure { margin: 0; max-width: 100% }\n"
    "figcaption { max-width: 640px }\n"
    "figcaption, .note { color: #555; font-size: .9em }\n"
    ".missing { border-left: 4px solid #e69f00; padding-left: .8em }\n"
    "svg { max-width: 100%; height: auto }\n"
    ".mistakes { display: grid; grid-template-columns: repeat(auto-fill, 148px); gap: 1em }\n"
    ".mistakes img { display: block; width: 148px; height: 148px; object-fit: contain;\n"
    "  image-rendering: pixelated }\n"
    ".mistakes figcaption { color: inherit; line-height: 1.3 }\n"
    "small { color: #555 }\n"
    ".table, pre { overflow-x: auto }\n"
    "table { border-collapse: collapse; font-size: .88em; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: .25em .6em; text-align: left; overflow-wrap: normal }\n"
    "th { border-bottom: 1px solid #1a1a1a; vertical-align: bottom }\n"
    "td { white-space: nowrap }\n"
    "td.list { white-space: normal; min-width: 7em }\n"
    ".figures .table { max-height: 720px }\n"
    "tbody tr:nth-child(even), pre { background: #f3f3f3 }\n"
    "pre { padding: 1em }\n"
    ".number { text-align: right }\n"
    "</style>\n";
static const char MASK_STYLE[] =
    "<style>\n"
    ".masks { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(600px, 100%), "
    "1fr));\n"
    "  gap: 1.2em }\n"
    ".masks img { width: 32.6%; margin-right: .7%; image-rendering: pixelated }\n"
    ".legend span { border-left: 1.2em solid; padding: 0 1em 0 .3em; white-space: nowrap }\n"
    "</style>\n";

static void put_progress(FILE *html, ReportRuns runs) {
    const char *separator = ":";
    fprintf(html, "<p>%d run%s", runs.count, plural(runs.count));
    for (RunOutcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        int count = 0;
        for (int i = 0; i < runs.count; i++)
            count += runs.items[i]->outcome == outcome;
        if (count) {
            fprintf(html, "%s %d %s", separator, count, OUTCOME_NAMES[outcome]);
            separator = ",";
        }
    }
    fputs(".</p>\n", html);
}

static void put_figures(FILE *html, const Figure *figures, int count) {
    fputs("<div class=\"figures\">\n", html);
    for (int i = 0; i < count; i++) {
        const char *svg = figures[i].svg ? strstr(figures[i].svg, "<svg") : NULL;
        if (svg)
            fprintf(html, "<figure>%s<figcaption>%s</figcaption></figure>\n", svg,
                    figures[i].caption);
        else if (figures[i].count)
            fprintf(html, "<p class=\"note\">%s.svg needs gnuplot.</p>\n", figures[i].name);
    }
    fputs("</div>\n", html);
}

static void put_sweep(FILE *html, const Page *page) {
    put_progress(html, page->data->runs);
    put_figures(html, page->figures, FIRST_CURVES);
    if (page->summary.baseline)
        put_differences(html, page->data, page->summary);
    const Figure *curves = &page->figures[FIRST_CURVES];
    if (curves[0].count || curves[1].count)
        put_section(html, "Learning curves", "");
    put_figures(html, curves, MAX_FIGURES - FIRST_CURVES);
    put_summary(html, page->data, page->summary);
    put_runs_by_cell(html, page->data, page->summary);
}

static void put_comparison(FILE *html, const Page *page) {
    const ReportData *data = page->data;
    bool seeds_differ = false, has_repeats = false;
    for (int i = 0; i < data->runs.count; i++)
        seeds_differ |= data->runs.items[i]->seed != data->runs.items[0]->seed;
    for (int i = 0; i < page->summary.count; i++)
        has_repeats |= page->summary.rows[i].runs.count > 1;
    put_progress(html, data->runs);
    if (data->axes.count || seeds_differ)
        put_what_differs(html, data, seeds_differ);
    else if (data->runs.count > 1)
        put_section(html, "What differs", "Nothing: the runs have the same settings and seed.");
    put_compared_runs(html, data);
    if (seeds_differ && has_repeats)
        put_summary(html, data, page->summary);
    put_section(html, "Learning curves", "");
    put_figures(html, page->figures, MAX_FIGURES);
}

static const char *state_of(const ReportRun *run) {
    static const char *const STATES[OUTCOME_COUNT] = {
        "Finished", "Diverged", "Stopped, with no valid checkpoint,", "Stopped"};
    if (same_text(text_at(run->result, "ended_by"), "patience"))
        return "Finished early, as train.patience ran out,";
    return run->is_training ? "Still training," : STATES[run->outcome];
}

/* A row for the weights, and one for their moving average if the evaluation has that. */
static void add_evaluation(Table *table, const ReportData *data, const char *name,
                           const json_t *scores, double epoch) {
    for (int averaged = 0; scores && averaged <= !!json_object_get(scores, "ema_loss");
         averaged++) {
        Row *row = table_add_row(table);
        row_add_text(row, "evaluation", NULL,
                     averaged ? arena_text("%s, moving average", name) : name);
        row_add_number(row, (Column){"epoch", .unit = UNIT_EPOCHS}, epoch);
        add_scores(row, data, scores, averaged ? "ema_" : "");
    }
}

static void put_evaluations(FILE *html, const ReportData *data, const ReportRun *run) {
    const Events *events = &run->events;
    Table table = {0};
    add_evaluation(&table, data, arena_text("Best epoch by %s", events->best_by->title),
                   events->best, number_at(events->best, "epoch"));
    const json_t *final = json_object_get(run->result, "evaluations"), *scores;
    for (size_t i = 0; (scores = json_array_get(final ? final : events->latest, i)); i++)
        add_evaluation(&table, data, final ? "Final" : "Latest", scores,
                       final ? run->epoch : number_at(scores, "epoch"));
    if (table.count) {
        put_section(html, "Validation scores", "Accuracies are in percent.");
        put_table(html, table);
    }
}

static void put_run(FILE *html, const Page *page) {
    const ReportData *data = page->data;
    const ReportRun *run = data->runs.items[0];
    fprintf(html, "<p>%s at epoch %.4g, step %.0f.</p>\n", state_of(run), fmax(run->epoch, 0),
            fmax(run->step, 0));
    put_evaluations(html, data, run);
    put_figures(html, page->figures, MAX_FIGURES);
    put_review(html, page->review, data);
    Table training = {0};
    Row *row = table_add_row(&training);
    add_batch_sizes(row, run);
    row_add_number(row, SEED_COLUMN, run->seed);
    add_progress(row, run, true);
    add_training_scores(row, data, run);
    put_section(html, "Training", "Its scores are those of the last training batches.");
    put_table(html, training);
    put_section(html, "Config", "");
    put_element(html, "pre", data->config);
}

static void put_report(FILE *html, const Page *page) {
    int runs = page->data->runs.count, on_training_set = 0;
    for (int i = 0; i < runs; i++)
        on_training_set +=
            json_is_true(json_object_get(page->data->runs.items[i]->result, "training_score"));
    if (on_training_set)
        fprintf(html,
                "<p>%s validation set holds only training images, so its scores are training "
                "scores.</p>\n",
                on_training_set < runs ? "In some runs, the" : "The");
    if (page->data->kind == REPORT_RUN)
        put_run(html, page);
    else if (page->data->kind == REPORT_SWEEP)
        put_sweep(html, page);
    else
        put_comparison(html, page);
}

static Status write_html(const Page *page, const char *path, void put_body(FILE *, const Page *),
                         Error *error) {
    FILE *html;
    TRY(file_create(path, &html, error));
    const char *name = page->data->name ? page->data->name : "Sweep";
    fprintf(html, "%s%s%s", START, STYLE, page->data->task->labels_pixels ? MASK_STYLE : "");
    put_element(html, "title", name);
    put_element(html, "h1", name);
    put_body(html, page);
    fputs("</html>\n", html);
    return file_close(path, html, error);
}

Status page_write(const Page *page, const char *dir, Error *error) {
    const char *images = arena_text("%s/images.html", dir);
    if (review_has_images(page->review))
        TRY(write_html(page, images, put_images, error));
    TRY(write_html(page, arena_text("%s/report.html", dir), put_report, error));
    if (!review_has_images(page->review))
        report_file_drop(images);
    return STATUS_OK;
}
