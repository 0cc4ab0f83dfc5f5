#include "study/report/page/page.h"

#include "base/memory.h"
#include "base/release.h"
#include "base/text.h"
#include "io/files.h"
#include "study/report/report_files.h"

#include <stdlib.h>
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

static void put_progress(FILE *html, const json_t *results) {
    const char *const states[] = {"finished", "diverged", "damaged", "unfinished"},
                      *separator = ":";
    size_t runs = json_array_size(results);
    fprintf(html, "<p>%zu run%s", runs, plural((double)runs));
    for (int state = 0; state < COUNT_OF(states); state++) {
        int count = 0;
        for (size_t i = 0; i < runs; i++)
            count += has_text(json_array_get(results, i), "status", states[state]);
        if (count) {
            fprintf(html, "%s %d %s", separator, count, states[state]);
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
    json_t *names = sweep_row_settings(page->data, page->summary);
    put_progress(html, page->results);
    put_figures(html, page->figures, FIRST_CURVES);
    put_differences(html, page, names);
    const Figure *curves = &page->figures[FIRST_CURVES];
    if (curves[0].count || curves[1].count)
        put_section(html, "Learning curves", "");
    put_figures(html, curves, MAX_FIGURES - FIRST_CURVES);
    put_summary(html, page, names);
    put_runs_by_cell(html, page, names);
    json_decref(names);
}

static void put_comparison(FILE *html, const Page *page) {
    put_progress(html, page->results);
    bool seeds_differ = count_values(page->results, "seed") > 1;
    if (json_array_size(page->data->axes) || seeds_differ) {
        put_section(html, "What differs", "A cell is empty where the key has no effect.");
        put_table(html, page->results, seeds_differ ? "!(*.*|run|seed)" : "!(*.*|run)",
                  page->data->of_masks);
    } else if (json_array_size(page->results) > 1) {
        put_section(html, "What differs", "Nothing: the runs have the same settings and seed.");
    }
    put_compared_runs(html, page);
    if (seeds_differ && count_values(page->data->runs, "settings") < json_array_size(page->results))
        put_summary(html, page, NULL);
    put_section(html, "Learning curves", "");
    put_figures(html, page->figures, MAX_FIGURES);
}

static const char *state_of(const json_t *result) {
    if (has_text(result, "ended_by", "patience"))
        return "Finished early, as train.patience ran out,";
    if (has_text(result, "status", "finished"))
        return "Finished";
    if (has_text(result, "status", "diverged"))
        return "Diverged";
    if (has_text(result, "status", "damaged"))
        return "Stopped, with no valid checkpoint,";
    return json_is_true(json_object_get(result, "is_training")) ? "Still training," : "Stopped";
}

/* A row for the weights, and one for their moving average if the evaluation has that. */
static void add_evaluation(json_t *table, const ReportData *data, const char *name,
                           const json_t *scores, double epoch) {
    for (int averaged = 0; scores && averaged <= !!json_object_get(scores, "ema_loss");
         averaged++) {
        char *title = format_text("%s%s", name, averaged ? ", moving average" : "");
        json_t *row = json_pack("{s:s, s:o, s:O?}", "evaluation", title, "epoch",
                                json_measure(epoch), "stats", json_object_get(scores, "stats"));
        for (int i = 0; data->scores[i]; i++) {
            const char *field = data->scores[i]->field;
            json_object_set_new(row, field,
                                json_measure(averaged ? column_at(scores, "ema", field)
                                                      : number_at(scores, field)));
        }
        json_array_append_new(table, row);
        free(title);
    }
}

static void put_evaluations(FILE *html, const ReportData *data, const json_t *result) {
    const Events *events = data->events;
    json_t *table = json_array();
    char *best = format_text("Best epoch by %s", events->best_by->title);
    add_evaluation(table, data, best, events->best, number_at(events->best, "epoch"));
    free(best);
    const json_t *final = json_object_get(result, "evaluations"),
                 *last = final ? final : events->latest;
    for (size_t i = 0; i < json_array_size(last); i++)
        add_evaluation(table, data, final ? "Final" : "Latest", json_array_get(last, i),
                       number_at(final ? result : json_array_get(last, i), "epoch"));
    if (json_array_size(table)) {
        put_section(html, "Validation scores", "Accuracies are in percent.");
        put_table(html, table, "", data->of_masks);
    }
    json_decref(table);
}

static void put_run(FILE *html, const Page *page) {
    const ReportData *data = page->data;
    const json_t *result = json_object_get(json_array_get(data->runs, 0), "result");
    fprintf(html, "<p>%s at epoch %.4g, step %.0f.</p>\n", state_of(result),
            json_number_value(json_object_get(result, "epoch")),
            json_number_value(json_object_get(result, "step")));
    put_evaluations(html, data, result);
    put_figures(html, page->figures, MAX_FIGURES);
    put_review(html, page->review, data);
    put_section(html, "Training", "Its scores are those of the last training batches.");
    put_table(html, page->results, "!(seed|status|step|epoch|seconds|*_batch|train_*)",
              data->of_masks);
    put_section(html, "Config", "");
    put_element(html, "pre", data->config);
}

static void put_report(FILE *html, const Page *page) {
    size_t runs = json_array_size(page->data->runs), on_training_set = 0;
    for (size_t i = 0; i < runs; i++) {
        const json_t *result = json_object_get(json_array_get(page->data->runs, i), "result");
        on_training_set += json_is_true(json_object_get(result, "training_score"));
    }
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
    const char *name = text_at(page->data->plan, "name");
    fprintf(html, "%s%s%s", START, STYLE, page->data->of_masks ? MASK_STYLE : "");
    put_element(html, "title", name ? name : "Sweep");
    put_element(html, "h1", name ? name : "Sweep");
    put_body(html, page);
    fputs("</html>\n", html);
    return file_close(path, html, error);
}

Status page_write(const Page *page, const char *dir, Error *error) {
    char *report = format_text("%s/report.html", dir), *images = format_text("%s/images.html", dir);
    Status status = STATUS_OK;
    if (review_has_images(page->review))
        status = write_html(page, images, put_images, error);
    if (status == STATUS_OK)
        status = write_html(page, report, put_report, error);
    if (status == STATUS_OK && !review_has_images(page->review))
        report_file_drop(images);
    free(report);
    free(images);
    return status;
}
