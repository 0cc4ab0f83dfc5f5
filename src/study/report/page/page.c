#include "study/report/page/page.h"

#include "base/release.h"

#include <string.h>

static const char HEAD[] = PAGE_START
    "<meta name=\"generator\" content=\"Cohort " COHORT_VERSION "\">\n"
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
    ".tiles { display: grid; grid-template-columns: repeat(auto-fill, 296px); gap: 1em }\n"
    ".tiles img { vertical-align: top; width: 148px; height: 148px; object-fit: contain;\n"
    "  image-rendering: pixelated }\n"
    ".tiles figcaption { color: inherit; line-height: 1.3 }\n"
    "small { color: #555 }\n"
    ".table, pre { overflow-x: auto }\n"
    "table { border-collapse: collapse; font-size: .88em; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: .25em .6em; text-align: left; overflow-wrap: normal }\n"
    "th { border-bottom: 1px solid #1a1a1a; vertical-align: bottom }\n"
    "td { white-space: nowrap }\n"
    "td.list { white-space: normal; min-width: 7em }\n"
    "td.long { white-space: normal; overflow-wrap: anywhere; min-width: 36em }\n"
    ".figures .table { max-height: 720px }\n"
    "tbody tr:nth-child(even), pre { background: #f3f3f3 }\n"
    "pre { padding: 1em }\n"
    ".number { text-align: right }\n"
    ".strips { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(600px, 100%), "
    "1fr));\n"
    "  gap: 1.2em }\n"
    ".strips img { width: 32.6%; margin-right: .7%; image-rendering: pixelated }\n"
    ".legend span { border-left: 1.2em solid; padding: 0 1em 0 .3em; white-space: nowrap }\n"
    "</style>\n";

static void put_head(FILE *html, const Page *page) {
    const char *name = as_html(page->data->name ? page->data->name : "Sweep");
    fprintf(html, "%s<title>%s</title>\n<h1>%s</h1>\n", HEAD, name, name);
}

const char *section(const char *heading, const char *note) {
    return *note ? arena_text("<h2>%s</h2>\n<p class=\"note\">%s</p>\n", heading, note)
                 : arena_text("<h2>%s</h2>\n", heading);
}

static void put_progress(FILE *html, ReportRuns runs) {
    char *counts = NULL;
    for (RunOutcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        if (count_outcomes(runs, outcome))
            arena_append(&counts, "%s%d %s", counts ? ", " : "", count_outcomes(runs, outcome),
                         OUTCOME_NAMES[outcome]);
    fprintf(html, "<p>%d run%s: %s.</p>\n", runs.count, plural(runs.count), counts ? counts : "");
}

/* In a cross-validation, means are taken and pairs are made by fold. */
static const char *by_fold(const Page *page, const char *text) {
    return page->data->has_folds ? replaced(text, "seed", "fold") : text;
}

/* Either the learning curves or the others. A `heading` is left out if there are none. */
static void put_figures(FILE *html, const Page *page, bool curves, const char *heading) {
    Figures shown = {0};
    EACH (figure, page->figures)
        if (figure->lines.count && (figure->x_kind == AXIS_EPOCHS) == curves)
            APPEND(&shown, *figure);
    if (heading && shown.count)
        fputs(section(heading, ""), html);
    fputs("<div class=\"figures\">\n", html);
    EACH (figure, shown) {
        const char *svg = figure->svg ? strstr(figure->svg, "<svg") : NULL;
        if (svg)
            fprintf(html, "<figure>%s<figcaption>%s</figcaption></figure>\n", svg,
                    by_fold(page, figure->caption));
        else
            fprintf(html, "<p class=\"note\">%s.svg needs gnuplot.</p>\n", figure->name);
    }
    fputs("</div>\n", html);
}

static void put_planned(FILE *html, const Page *page, const TablePlan *plan) {
    fputs(section(plan->heading, by_fold(page, plan->note)), html);
    put_table(html, table_of(page->data, plan));
}

/* A sweep or a comparison. */
static void put_runs(FILE *html, const Page *page) {
    const ReportData *data = page->data;
    bool is_sweep = data->kind == REPORT_SWEEP, seeds_differ = false, has_repeats = false;
    EACH (run, data->runs)
        seeds_differ |= run->seed != data->runs.items[0].seed ||
                        islessgreater(run->fold, data->runs.items[0].fold);
    EACH (row, data->summary)
        has_repeats |= row->runs.count > 1;
    put_progress(html, data->runs);
    if (data->val_sets_differ)
        fputs("<p class=\"missing\">These runs have different validation sets, so their scores "
              "cannot be compared directly. The table of runs names each one's set.</p>\n",
              html);
    if (data->has_folds && has_repeats)
        put_planned(html, page, &CROSS_VALIDATION);
    put_figures(html, page, false, NULL);
    if (data->baseline)
        put_planned(html, page, &AGAINST_BASELINE);
    if (!is_sweep && (data->axes.count || seeds_differ))
        put_planned(html, page, &DIFFERING_KEYS);
    else if (!is_sweep && data->runs.count > 1)
        fputs(section("What differs", "Nothing: the runs have the same settings and seed."), html);
    put_figures(html, page, true, "Learning curves");
    if (is_sweep || (seeds_differ && has_repeats))
        put_planned(html, page, &SUMMARY_TABLE);
    put_planned(html, page, &RUNS_TABLE);
}

static const char *state_of(const ReportRun *run) {
    static const char *const STATES[OUTCOME_COUNT] = {
        "Finished", "Diverged", "Stopped, with no valid checkpoint,", "Stopped"};
    if (same_text(text_at(run->result, "ended_by"), "patience"))
        return "Finished early, as train.patience ran out,";
    return run->is_training ? "Still training," : STATES[run->outcome];
}

static void put_run(FILE *html, const Page *page) {
    const ReportRun *run = page->data->runs.items;
    fprintf(html, "<p>%s at epoch %.4g, step %.0f.</p>\n", state_of(run), fmax(run->epoch, 0),
            fmax(run->step, 0));
    Table evaluations = table_of_evaluations(page->data);
    if (evaluations.count) {
        fputs(section("Validation scores",
                      *page->data->score->unit ? "Accuracies are in percent." : ""),
              html);
        put_table(html, evaluations);
    }
    put_figures(html, page, true, NULL);
    put_review(html, page);
    put_planned(html, page, &TRAINING_TABLE);
    fprintf(html, "%s<pre>", section("Config", "Each key that has an effect."));
    EACH (own, run->config)
        fprintf(html, "%s: %s\n", own->key, as_html(own->value));
    fputs("</pre>\n", html);
}

void put_images(FILE *html, const Page *page) {
    put_head(html, page);
    fprintf(html, "%s</html>\n", page->gallery);
}

void put_report(FILE *html, const Page *page) {
    put_head(html, page);
    int runs = page->data->runs.count, on_training_set = 0;
    EACH (run, page->data->runs)
        on_training_set += json_is_true(json_object_get(run->result, "training_score"));
    if (on_training_set)
        fprintf(html,
                "<p>%s validation set holds only training images, so its scores are training "
                "scores.</p>\n",
                on_training_set < runs ? "In some runs, the" : "The");
    (page->data->kind == REPORT_RUN ? put_run : put_runs)(html, page);
    fputs("</html>\n", html);
}
