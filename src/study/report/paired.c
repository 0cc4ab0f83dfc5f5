/* Differences from the baseline, seed by seed. Runs with one seed start from the same weights and
 * see the same order, so the noise that they share cancels. */
#include "study/report/data.h"
#include "study/student.h"

/* Of a cell's rows, the first has its first kind of statistics. */
json_t *report_baseline(const ReportData *data, const json_t *summary) {
    const json_t *settings = json_object_get(json_object_get(data->plan, "report"), "baseline");
    size_t index;
    json_t *row;
    json_array_foreach (summary, index, row) {
        const json_t *run = json_array_get(json_object_get(row, "runs"), 0);
        if (json_equal(json_object_get(run, "settings"), settings))
            return row;
    }
    return NULL;
}

/* NaN unless the row's run with that seed has finished. */
static double score_of_seed(const json_t *row, const json_t *seed, const char *field) {
    size_t index;
    json_t *run;
    json_array_foreach (json_object_get(row, "finished"), index, run) {
        if (json_equal(json_object_get(run, "seed"), seed))
            return number_at(evaluation_of(run, json_object_get(row, "stats")), field);
    }
    return NAN;
}

static Spread differences_of(const json_t *row, const json_t *baseline, const char *field) {
    Spread differences = {0};
    size_t index;
    json_t *run;
    json_array_foreach (json_object_get(row, "finished"), index, run) {
        double own = number_at(evaluation_of(run, json_object_get(row, "stats")), field);
        spread_add(&differences,
                   own - score_of_seed(baseline, json_object_get(run, "seed"), field));
    }
    return differences;
}

void report_add_differences(json_t *summary, const ReportData *data, const json_t *baseline) {
    size_t index;
    json_t *row;
    json_array_foreach (summary, index, row) {
        for (int i = 0; data->scores[i]; i++) {
            const char *field = data->scores[i]->field;
            Spread pairs = differences_of(row, baseline, field);
            double margin =
                pairs.count > 1 && row != baseline
                    ? student_t_95((int)pairs.count - 1) * spread_std(pairs) / sqrt(pairs.count)
                    : NAN;
            if (i == 0)
                json_object_set_new(row, "pairs", json_integer((json_int_t)pairs.count));
            column_set(row, field, "diff", pairs.count ? pairs.mean : NAN);
            column_set(row, field, "diff_low", pairs.mean - margin);
            column_set(row, field, "diff_high", pairs.mean + margin);
        }
    }
}
