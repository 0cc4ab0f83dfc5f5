/* The tables of a sweep or a comparison. */
#include "base/memory.h"
#include "base/text.h"
#include "study/report/page/page.h"

#include <stdlib.h>
#include <string.h>

/* A row that starts with the words for those settings. */
static json_t *start_row(json_t *settings, const ReportData *data) {
    char *name = settings_in_words(settings, data->runs);
    json_t *row = json_pack("{s:o}", "cell", *name ? text_as_json(name) : json_null());
    free(name);
    return row;
}

/* The same with a row's columns. Those that the words repeat go last, where a wide table ends. */
static json_t *named_row(json_t *settings, json_t *row, const ReportData *data) {
    json_t *named = settings ? start_row(settings, data) : json_object(), *value;
    const char *column;
    json_object_foreach (row, column, value) {
        if (settings && !key_matches(column, "@(*.*|*_batch|run)"))
            json_object_set(named, column, value);
    }
    json_object_update_missing(named, row);
    return named;
}

/* The results, where a run without final scores has its latest ones in their place. */
static json_t *with_latest_scores(const Page *page) {
    json_t *table = json_deep_copy(page->results), *row, *value;
    size_t index;
    json_array_foreach (table, index, row) {
        json_t *latest = latest_scores(page->data, json_array_get(page->data->runs, index));
        if (text_at(row, "best_by"))
            json_object_set_new(row, "best_by",
                                json_string(page->data->events[index].best_by->title));
        const char *field;
        json_object_foreach (latest, field, value) {
            if (score_named(field, page->data->of_masks) || key_matches(field, "@(stats|count)"))
                json_object_set(row, field, value);
        }
    }
    return table;
}

/* Of further kinds of statistics it shows only the headline score. Takes over `table`. */
static void put_runs(FILE *html, json_t *table, const ReportData *data, const char *also_hidden) {
    char *hidden = format_text("@(latest_!(epoch)|*.*|*_batch|step|%s", also_hidden);
    for (int i = 0; data->scores[i]; i++)
        if (data->scores[i] != data->score)
            text_append(&hidden, "|%s_*", data->scores[i]->field);
    text_append(&hidden, ")");
    put_section(html, "Runs",
                "Scores are those of the final evaluation, or of the latest in a run that has not "
                "finished. Accuracies are in percent.");
    put_table(html, table, hidden, data->of_masks);
    free(hidden);
    json_decref(table);
}

void put_compared_runs(FILE *html, const Page *page) {
    put_runs(html, with_latest_scores(page), page->data, "seed|train_*");
}

void put_runs_by_cell(FILE *html, const Page *page, const json_t *names) {
    json_t *rows = with_latest_scores(page), *table = json_array(), *run;
    for (size_t i = 0; i < json_array_size(page->summary); i++) {
        if (!is_first_of_cell(page->summary, i))
            continue;
        json_t *settings = json_copy(json_array_get(names, i));
        json_object_del(settings, STATISTICS);
        size_t index;
        json_array_foreach (json_object_get(json_array_get(page->summary, i), "runs"), index, run)
            json_array_append_new(
                table, named_row(settings, json_array_get(rows, (size_t)number_at(run, "index")),
                                 page->data));
        json_decref(settings);
    }
    json_decref(rows);
    put_runs(html, table, page->data, "");
}

void put_summary(FILE *html, const Page *page, const json_t *names) {
    json_t *table = json_array(), *row;
    size_t index;
    json_array_foreach (page->summary, index, row) {
        json_t *counted = json_object(), *value;
        const char *column;
        json_object_foreach (row, column, value) /* elsewhere `count` is of images */
            json_object_set(counted, strcmp(column, "count") ? column : "seeds", value);
        json_array_append_new(table, named_row(json_array_get(names, index), counted, page->data));
        json_decref(counted);
    }
    put_section(
        html, "Summary",
        "Mean ± standard deviation over the seeds that finished. Accuracies are in percent.");
    put_table(html, table, "@(pairs|*_diff|*_diff_low|*_diff_high)", page->data->of_masks);
    json_decref(table);
}

static const char *verdict_on(double pairs, double low, double high) {
    if (pairs < 2)
        return pairs == 1 ? "an interval needs 2 pairs" : "no pair has finished";
    return low > 0 ? "better" : high < 0 ? "worse" : "no clear difference";
}

static json_t *difference_of(const json_t *row, const char *field, bool is_baseline) {
    double low = column_at(row, field, "diff_low"), high = column_at(row, field, "diff_high");
    char *interval = isnan(low) ? NULL : format_text("%+.2f to %+.2f", low, high);
    json_t *cells =
        json_pack("{s:o, s:s?, s:O?, s:s}", "difference",
                  json_measure(is_baseline ? NAN : column_at(row, field, "diff")), "95% interval",
                  interval, "pairs", is_baseline ? NULL : json_object_get(row, "pairs"), "verdict",
                  is_baseline ? "the baseline" : verdict_on(number_at(row, "pairs"), low, high));
    free(interval);
    return cells;
}

void put_differences(FILE *html, const Page *page, const json_t *names) {
    const json_t *baseline = report_baseline(page->data, page->summary);
    if (!baseline)
        return;
    const char *field = page->data->score->field;
    json_t *table = json_array(), *row;
    size_t index;
    json_array_foreach (page->summary, index, row) {
        json_t *shown = start_row(json_array_get(names, index), page->data);
        column_set(shown, field, "mean", column_at(row, field, "mean"));
        column_set(shown, field, "std", column_at(row, field, "std"));
        json_object_update_new(shown, difference_of(row, field, row == baseline));
        json_object_set(shown, "diverged",
                        number_at(row, "diverged") > 0 ? json_object_get(row, "diverged")
                                                       : json_null());
        json_array_append_new(table, shown);
    }
    put_section(html, "Against the baseline",
                "Each seed's score minus the baseline's with the same seed, in points: the mean "
                "over those pairs, and its 95% interval by Student's <i>t</i>. Each interval holds "
                "for its own row, with no correction for the number of rows.");
    put_table(html, table, "", page->data->of_masks);
    json_decref(table);
}
