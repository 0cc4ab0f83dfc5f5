#include "base/student.h"
#include "support/support.h"

#include "base/memory.h"
#include "study/report/figures/figure.h"
#include "study/report/report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Adds a run to the plan's list. `result` is its result.json, or NULL. Takes both values over. */
static void add_run(json_t *runs, json_t *settings, int seed, json_t *result) {
    char *dir = format_text("run%zu", json_array_size(runs));
    char *path = format_text("%s/result.json", dir);
    json_array_append_new(runs, json_pack("{s:s, s:i, s:o, s:i, s:i}", "dir", dir, "seed", seed,
                                          "settings", settings, "step_batch", 32, "norm_batch", 2));
    if (result) {
        mkdir(dir, 0777);
        assert_int_equal(json_dump_file(result, path, 0), 0);
    }
    json_decref(result);
    free(path);
    free(dir);
}

static json_t *scores(const char *stats, double top1) {
    return json_pack("{s:s, s:f, s:f, s:i}", "stats", stats, "top1", top1, "loss", 0.5, "count",
                     100);
}

static json_t *finished(double top1) {
    json_t *result = json_pack("{s:s, s:i, s:f, s:[o]}", "status", "finished", "step", 10,
                               "train_top1", 90.0, "evaluations", scores("running", top1));
    json_object_update_new(result, scores("running", top1));
    return result;
}

static json_t *cell(const char *norm, const char *per_device) {
    return json_pack("{s:s, s:s}", "norm.type", norm, "batch.per_device", per_device);
}

/* `wishes` is the JSON of "report". The axes are the keys of the runs' settings. */
static void write_plan(const char *name, json_t *runs, const char *wishes) {
    json_t *axes = json_array(), *run, *value;
    size_t index;
    const char *key;
    Texts seen = {0};
    json_array_foreach (runs, index, run) {
        json_object_foreach (json_object_get(run, "settings"), key, value) {
            if (!texts_have(seen, key))
                json_array_append_new(axes, json_string(key));
            texts_add(&seen, key);
        }
    }
    json_t *plan = json_pack("{s:i, s:s, s:o, s:o, s:o}", "format_version", 1, "name", name, "axes",
                             axes, "report", parse_json(wishes), "runs", runs);
    assert_int_equal(json_dump_file(plan, "sweep.json", 0), 0);
    json_decref(plan);
}

static Status report_write(char *dir, Error *error) {
    return report_create(&(ReportRequest){.dirs = {&dir, 1}}, error);
}

static void report(void) {
    Error error = {0};
    if (report_write(".", &error) != STATUS_OK)
        fail_msg("%s", error.message);
}

static int count_in(const char *path, const char *part) {
    char *text = read_bytes(path, NULL);
    int count = count_occurrences(text, part);
    free(text);
    return count;
}

typedef struct {
    ReportData data;
    const Figure *figures;
    int count;
} Drawn;

static Drawn draw_sweep(void) {
    Drawn drawn = {0};
    assert_int_equal(report_data_read(&drawn.data, ".", &(Error){0}), STATUS_OK);
    report_data_hide_paths(&drawn.data);
    Figures figures = figures_of(&drawn.data);
    drawn.figures = figures.items;
    drawn.count = figures.count;
    return drawn;
}

/* The first figure as "label: x=y x=y; label: …", with a category's name for its x. */
static void assert_figure(const char *expected) {
    Drawn drawn = draw_sweep();
    const Figure *figures = drawn.figures;
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (int i = 0; i < figures[0].lines.count; i++) {
        const Line *series = &figures[0].lines.items[i];
        fprintf(stream, "%s%s:", i ? "; " : "", series->label);
        EACH (point, series->points)
            if (figures[0].x_kind == AXIS_CATEGORIES)
                fprintf(stream, " [%s]=%g", figures[0].categories.items[(int)point->x], point->y);
            else
                fprintf(stream, " %g=%g", point->x, point->y);
    }
    fclose(stream);
    assert_string_equal(text, expected);
    free(text);
}

static void write_mixed_sweep(void) {
    json_t *runs = json_array(), *with_precise = finished(70);
    json_array_append_new(json_object_get(with_precise, "evaluations"), scores("precise", 75));
    add_run(runs, cell("batch", "8"), 0, finished(80));
    add_run(runs, cell("batch", "8"), 1, finished(82));
    add_run(runs, cell("batch", "8"), 2, finished(87));
    add_run(runs, cell("batch", "2"), 0, with_precise);
    add_run(runs, cell("batch", "2"), 1, json_pack("{s:s, s:i}", "status", "diverged", "step", 3));
    add_run(runs, cell("group", "8"), 0, finished(79));
    add_run(runs, cell("group", "2"), 0, NULL);
    write_plan("mixed", runs, "{\"x\": null, \"series\": null}");
}

static void a_sweep_is_summed_up_over_seeds(void **state) {
    (void)state;
    write_mixed_sweep();
    report();
    char *results = read_bytes("results.csv", NULL), *summary = read_bytes("summary.csv", NULL);
    assert_int_equal(count_occurrences(results, "\n"), 1 + 7);
    assert_contains(results,
                    "run,norm.type,batch.per_device,step_batch,norm_batch,seed,status,step,"
                    "epoch,seconds,train_top1,train_loss,stats,top1,top5,"
                    "balanced_accuracy,loss,count,top1_precise,");
    assert_contains(results, "\nrun3,batch,2,32,2,0,finished,10,,,90,,running,70,,,0.5,100,75,");
    assert_contains(results, "\nrun4,batch,2,32,2,1,diverged,3,,,,,,,");
    assert_contains(results, "\nrun6,group,2,32,2,0,unfinished,,");
    assert_contains(summary, ",stats,count,diverged,unfinished,top1_mean,top1_std,");
    assert_contains(summary, "\nbatch,8,32,2,running,3,0,0,83,3.605551275,"); /* √13 */
    assert_contains(summary, "\nbatch,2,32,2,running,1,1,0,70,,");
    assert_contains(summary, "\nbatch,2,32,2,precise,1,1,0,75,,");
    assert_contains(summary, "\ngroup,2,32,2,,0,0,1,,,");
    free(results);
    free(summary);

    assert_figure("BatchNorm: 2=30 8=17; GroupNorm: 8=21; BatchNorm, precise statistics: 2=25");
    assert_int_equal(count_in("error.svg", ">Images per device<"), 1);
    assert_int_equal(count_in("error.pdf", "%PDF"), 1);
    assert_int_equal(count_in("report.html", "<svg"), 2);
    assert_int_equal(count_in("report.html", "7 runs: 5 finished, 1 diverged, 1 unfinished"), 1);
    assert_int_equal(count_in("report.html", "83.00 ± 3.61"), 1);
}

static void different_settings_never_share_a_point(void **state) {
    (void)state;
    json_t *runs = json_array();
    for (int i = 0; i < 4; i++) {
        json_t *settings = cell("batch", i % 2 ? "4" : "8");
        json_object_set_new(settings, "batch.devices", json_string(i % 2 ? "2" : "1"));
        json_object_set_new(settings, "optim.lr", json_string(i / 2 ? "0.1" : "0.2"));
        add_run(runs, settings, 0, finished(80 + i));
    }
    write_plan("rates", json_incref(runs),
               "{\"x\": \"batch.per_device\", \"series\": \"norm.type\"}");
    assert_figure("BatchNorm, rate 0.2: 4=19 8=20; BatchNorm, rate 0.1: 4=17 8=18");
    write_plan("rates", runs,
               "{\"x\": \"step_batch\", \"series\": [\"optim.lr\", \"batch.devices\"]}");
    assert_figure("1 device, rate 0.2: 32=20; 2 devices, rate 0.2: 32=19; 1 device, rate 0.1: "
                  "32=18; 2 devices, rate 0.1: 32=17");
}

static void settings_that_are_not_numbers_are_categories(void **state) {
    (void)state;
    json_t *runs = json_array();
    add_run(runs, json_pack("{ss}", "norm.type", "renorm"), 0, finished(80));
    add_run(runs, json_pack("{ssss}", "norm.type", "sync", "norm.sync_devices", "2"), 0,
            finished(81));
    write_plan("remedies", runs, "{}");
    assert_figure("Batch Renorm: [Batch Renorm]=20; SyncBN: [SyncBN, over 2 devices]=19");
}

static void labels_are_words(void **state) {
    (void)state;
    json_t *runs = json_array(), *with_precise = finished(70);
    json_array_append_new(json_object_get(with_precise, "evaluations"), scores("precise", 75));
    add_run(runs, cell("batch", "32"), 0, finished(80));
    add_run(runs, cell("batch", "2"), 0, with_precise);
    add_run(runs, cell("none", "2"), 0, finished(77));
    write_plan("remedies", runs, "{\"x\": \"norm.type\"}");
    assert_figure(
        "BatchNorm: [BatchNorm, 32 per device]=20 [BatchNorm, 2 per device]=30 "
        "[BatchNorm, 2 per device, precise statistics]=25; Fixup: [Fixup, 2 per device]=23");

    const char *const paths[] = {"data/clean.h5", "a/hazy.h5", "b/hazy.h5"};
    runs = json_array();
    for (int i = 0; i < COUNT_OF(paths); i++)
        add_run(runs, json_pack("{ss}", "data.val", paths[i]), 0, finished(80 + i));
    write_plan("shifts", runs, "{}");
    assert_figure(": [scored on clean.h5]=20 [scored on hazy.h5]=19 [scored on hazy.h5 (2)]=18");
}

/* The values in these two are SciPy's: t.ppf, and ttest_rel's confidence_interval. */
static void the_t_quantile_is_scipys(void **state) {
    (void)state;
    const double quantiles[][2] = {{1, 12.706204736174694},  {2, 4.302652729749462},
                                   {3, 3.1824463052837078},  {4, 2.7764451051977934},
                                   {9, 2.262157162798205},   {30, 2.0422724563012378},
                                   {999, 1.9623414611334493}};
    for (int i = 0; i < COUNT_OF(quantiles); i++)
        assert_near(student_t_95((int)quantiles[i][0]), quantiles[i][1], 1e-10);
}

static void differences_pair_the_seeds_that_both_cells_finished(void **state) {
    (void)state;
    const struct {
        const char *norm;
        int seed;
        double top1; /* 0: it diverged */
    } scored[] = {{"group", 2, 76.25}, {"group", 0, 70.5}, {"group", 1, 74}, {"group", 3, 99},
                  {"batch", 0, 80},    {"batch", 1, 82},   {"batch", 2, 87}, {"batch", 3, 0},
                  {"sync", 0, 81},     {"sync", 1, 0},     {"sync", 2, 89},  {"frn", 1, 81},
                  {"none", 3, 60}};
    json_t *runs = json_array();
    for (int i = 0; i < COUNT_OF(scored); i++)
        add_run(runs, cell(scored[i].norm, "8"), scored[i].seed,
                scored[i].top1 > 0 ? finished(scored[i].top1)
                                   : json_pack("{ss}", "status", "diverged"));
    write_plan("paired", runs,
               "{\"baseline\": {\"norm.type\": \"batch\", \"batch.per_device\": \"8\"}}");
    report();
    assert_int_equal(
        count_in("summary.csv", "train_loss_std,pairs,top1_diff,top1_diff_low,top1_diff_high,"), 1);
    const char *const in_csv[] = {",3,-9.416666667,-12.83705759,-5.996275743,", ",3,0,,,",
                                  ",2,1.5,-4.853102368,7.853102368,", ",1,-1,,,"};
    for (int i = 0; i < COUNT_OF(in_csv); i++)
        assert_int_equal(count_in("summary.csv", in_csv[i]), 1);
    const char *const on_page[] = {">-9.42<",
                                   ">-12.84 to -6.00<",
                                   ">worse<",
                                   ">-4.85 to +7.85<",
                                   ">no clear difference<",
                                   ">the baseline<",
                                   ">an interval needs 2 pairs<",
                                   ">no pair has finished<"};
    for (int i = 0; i < COUNT_OF(on_page); i++)
        assert_int_equal(count_in("report.html", on_page[i]), 1);
    Drawn drawn = draw_sweep();
    assert_string_equal(drawn.figures[2].name, "difference");
    assert_near(drawn.figures[2].lines.items[0].points.items[0].spread, 12.83705759 - 9.416666667,
                1e-8);
}

/* A finished run whose top-1 grows by 10 in each of 3 epochs, to `top1`. */
static void add_learning_run(json_t *runs, json_t *settings, int seed, double top1) {
    char *path = format_text("run%zu/metrics.jsonl", json_array_size(runs));
    add_run(runs, settings, seed, finished(top1));
    FILE *metrics = fopen(path, "w");
    for (int epoch = 1; epoch <= 3; epoch++)
        fprintf(metrics,
                "{\"event\":\"step\",\"step\":%d,\"epoch\":%d,\"loss\":%d}\n"
                "{\"event\":\"eval\",\"step\":%d,\"epoch\":%d,\"stats\":\"running\",\"top1\":%g}\n",
                epoch, epoch, 4 - epoch, epoch, epoch, top1 - 10 * (3 - epoch));
    fclose(metrics);
    free(path);
}

static void many_learning_curves_become_panels(void **state) {
    (void)state;
    const char *const norms[] = {"batch", "sync", "group"}, *const sizes[] = {"8", "4", "2"};
    json_t *runs = json_array();
    for (int i = 0; i < 18; i++)
        add_learning_run(runs, cell(norms[i / 6], sizes[i / 2 % 3]), i % 2, 60 + 2 * i);
    write_plan("panels", runs, "{}");
    Drawn drawn = draw_sweep();
    const Figure *curves = &drawn.figures[3];
    assert_int_equal(drawn.figures[0].panels.count, 1);
    assert_int_equal(curves->panels.count, 3);
    const Line *last = &curves->lines.items[8];
    assert_string_equal(curves->panels.items[last->panel], "2 per device");
    assert_string_equal(last->label, "GroupNorm");
    assert_int_equal(last->points.count, 3);
    assert_near(last->points.items[0].y, 100 - (72 + 74) / 2.0, 1e-12);
    assert_near(last->points.items[0].spread, sqrt(2), 1e-12);
    report();
    assert_int_equal(count_in("curves.svg", ">GroupNorm<"), 3);
    assert_int_equal(count_in("training_curves.svg", ">4 per device<"), 1);
}

static void a_norm_looks_the_same_wherever_it_stands(void **state) {
    (void)state;
    const char *const norms[] = {"group", "batch", "none", "frn"};
    Style seen[COUNT_OF(norms)] = {0};
    for (int first = 0; first < COUNT_OF(norms); first++) { /* with ever fewer norms before it */
        json_t *runs = json_array();
        for (int i = 2 * first; i < 2 * COUNT_OF(norms); i++)
            add_learning_run(runs, cell(norms[i / 2], i % 2 ? "2" : "8"), 0, 60 + i);
        write_plan("looks", runs,
                   first % 2 ? "{\"series\": \"norm.type\"}" : "{\"x\": \"norm.type\"}");
        Drawn drawn = draw_sweep();
        for (int f = 0; f < drawn.count; f++)
            for (int i = 0; i < drawn.figures[f].lines.count; i++) {
                const Line *series = &drawn.figures[f].lines.items[i];
                int norm = 0;
                while (!setting_is(series->settings, "norm.type", norms[norm]))
                    norm++;
                seen[norm] = seen[norm].dash ? seen[norm] : series->style;
                assert_int_equal(series->style.colour, seen[norm].colour);
                /* A second line of a norm has the marker's outline, which gnuplot numbers one
                 * lower. */
                assert_in_range(series->style.marker, seen[norm].marker - 1, seen[norm].marker);
            }
    }
    for (int i = 0; i < COUNT_OF(norms); i++)
        for (int j = 0; j < i; j++)
            assert_true(seen[i].colour != seen[j].colour && seen[i].marker != seen[j].marker);
}

static void a_run_shows_its_curves(void **state) {
    (void)state;
    write_text("config.yaml", "train:\n  seed: 7 # <b>\n");
    FILE *metrics = fopen("metrics.jsonl", "w");
    for (int step = 1; step <= 20000; step++)
        fprintf(
            metrics,
            "{\"event\":\"step\",\"step\":%d,\"epoch\":%g,\"loss\":%g,\"top1\":%d,\"lr\":0.1}\n",
            step, step / 1e4, 1.0 / step, step % 97);
    fputs("{\"event\":\"eval\",\"step\":20000,\"epoch\":2,\"stats\":\"precise\",\"top1\":50,"
          "\"loss\":null}\n{\"event\":\"st",
          metrics);
    fclose(metrics);
    report();
    assert_int_equal(count_in("results.csv", ",7,unfinished,20000,2,"), 1);
    assert_int_equal(count_in("accuracy.svg", ">Validation, precise statistics<"), 1);
    assert_int_equal(count_in("loss.svg", "Validation"), 0);
    assert_int_equal(count_in("report.html", "<svg"), 3);
    assert_int_equal(count_in("report.html", "<b>"), 0);
    size_t size;
    free(read_bytes("accuracy.svg", &size));
    assert_true(size < 30000);
}

static void the_best_epoch_follows_best_by(void **state) {
    (void)state;
    const double evaluations[][3] = {{70, 50, 0.9}, {60, 65, 0.8}, {70, 55, 0.7}, {41.5, 40, 1}};
    FILE *metrics = fopen("metrics.jsonl", "w");
    for (int i = 0; i < 2 * COUNT_OF(evaluations); i++) { /* the second kind has no say */
        const double *own = evaluations[i / 2];
        fprintf(metrics,
                "{\"event\":\"eval\",\"step\":%d,\"epoch\":%d,\"stats\":\"%s\",\"top1\":%g,"
                "\"balanced_accuracy\":%g,\"loss\":%g}\n",
                i / 2 + 1, i / 2 + 1, i % 2 ? "precise" : "running", i % 2 ? 90 + i : own[0],
                own[1], own[2]);
    }
    fclose(metrics);
    const char *const cases[][2] = {
        {"", "top-1 accuracy</td><td class=\"number\">1<"},
        {"data.val: v.h5\neval.best_by: balanced_accuracy",
         "balanced accuracy</td><td class=\"number\">2<"},
        {"data.val: v.h5\neval.best_by: loss", "loss</td><td class=\"number\">3<"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        write_text("config.yaml", cases[i][0]);
        report();
        assert_int_equal(count_in("report.html", cases[i][1]), 1);
        assert_int_equal(count_in("report.html", ">41.50<"), 1);
        assert_int_equal(count_in("results.csv", ",4,41.5,,40,1\n"), 1);
    }
}

static void a_run_that_has_only_begun_has_tables(void **state) {
    (void)state;
    write_text("config.yaml", "");
    report();
    assert_int_equal(count_in("results.csv", "unfinished"), 1);
    assert_false(file_exists("loss.svg"));
}

static void a_figure_that_has_become_empty_loses_its_files(void **state) {
    (void)state;
    write_text("config.yaml", "");
    write_text("metrics.jsonl", "{\"event\": \"step\", \"step\": 1, \"epoch\": 1, \"loss\": 2}\n");
    write_text("accuracy.svg", "mine");
    report();
    assert_true(file_exists("loss.svg") && file_exists("loss.pdf"));
    write_text("metrics.jsonl", "");
    report();
    assert_int_equal(count_in("accuracy.svg", "mine"), 1);
    assert_false(file_exists("loss.svg") || file_exists("loss.pdf"));
}

static void users_text_stays_text(void **state) {
    (void)state;
    const char *texts[] = {"`touch ran` 100%s @x $y x_1^2",
                           "</text><script>a()</script> &#x0; ]]> \x01 \xef\xbf\xbf",
                           "=1+1'\n\"\nsystem('touch ran')"};
    json_t *runs = json_array();
    for (int i = 0; i < 9; i++)
        add_run(runs, json_pack("{ssss}", "data.val", texts[i % 3], "data.train", texts[i / 3]), 0,
                finished(80 + i));
    write_plan("</title><script>", runs, "{}");
    report();
    assert_false(file_exists("ran"));
    assert_int_equal(count_in("error.svg", texts[0]), 2); /* a category and a series */
    const char *forbidden[] = {"<script", "&#x0;", "]]>", "\x01", "\xef\xbf\xbf"};
    for (int i = 0; i < COUNT_OF(forbidden); i++)
        assert_int_equal(count_in("error.svg", forbidden[i]), 0);
    assert_int_equal(count_in("report.html", "<script"), 0);
    assert_int_equal(count_in("results.csv", "=1+1"), 6);
    assert_int_equal(count_in("results.csv", "\"'=1+1"), 6);
}

static void a_long_label_is_shown_whole(void **state) {
    (void)state;
    for (int length = 200; length <= 2000; length *= 10) {
        char *name = arena_text("%0*d.h5", length, 1);
        json_t *runs = json_array();
        for (int i = 0; i < 4; i++)
            add_run(runs,
                    json_pack("{ssss}", "data.val", i % 2 ? name : "a", "data.train",
                              i / 2 ? name : "b"),
                    0, finished(80 + i));
        write_plan("long", runs, "{}");
        report();
        assert_int_equal(count_in("error.svg", name), 2); /* a category and a series */
    }
}

static Status report_with_path(const char *path, Error *error) {
    char *usual = format_text("%s", getenv("PATH"));
    setenv("PATH", path, true);
    Status status = report_write(".", error);
    setenv("PATH", usual, true);
    free(usual);
    return status;
}

static void tables_do_not_need_gnuplot(void **state) {
    (void)state;
    write_mixed_sweep();
    Error error = {0};
    assert_int_equal(report_with_path(".", &error), STATUS_OK);
    assert_int_equal(count_in("summary.csv", "\n"), 1 + 5);
    assert_int_equal(count_in("report.html", "error.svg needs gnuplot"), 2);
    assert_false(file_exists("error.svg") || file_exists("error.svg.partial"));

    write_text("gnuplot", "#!/bin/sh\necho half; exit 1\n");
    chmod("gnuplot", 0777);
    assert_int_equal(report_with_path(".", &error), STATUS_FAILED);
    assert_contains(error.message, "gnuplot could not draw ./error.svg");
    assert_false(file_exists("error.svg"));
}

static void assert_refused(const char *cause) {
    Error error = {0};
    assert_int_equal(report_write(".", &error), STATUS_BAD_INPUT);
    assert_contains(error.message, cause);
}

static void other_folders_are_refused(void **state) {
    (void)state;
    assert_refused("neither sweep.json nor config.yaml");
    write_mixed_sweep();
    write_text("run1/result.json", "{\"status\":");
    assert_refused("run1/result.json is damaged");
    write_text("sweep.json", "{\"format_version\": 1, \"axes\": [], \"runs\": [7]}");
    assert_refused("sweep.json is damaged");
    write_text("sweep.json", "{\"format_version\": 2}");
    assert_refused("format_version 2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_sweep_is_summed_up_over_seeds),
        scratch_test(different_settings_never_share_a_point),
        scratch_test(settings_that_are_not_numbers_are_categories),
        scratch_test(labels_are_words),
        cmocka_unit_test(the_t_quantile_is_scipys),
        scratch_test(differences_pair_the_seeds_that_both_cells_finished),
        scratch_test(many_learning_curves_become_panels),
        scratch_test(a_norm_looks_the_same_wherever_it_stands),
        scratch_test(a_run_shows_its_curves),
        scratch_test(the_best_epoch_follows_best_by),
        scratch_test(a_run_that_has_only_begun_has_tables),
        scratch_test(a_figure_that_has_become_empty_loses_its_files),
        scratch_test(users_text_stays_text),
        scratch_test(a_long_label_is_shown_whole),
        scratch_test(tables_do_not_need_gnuplot),
        scratch_test(other_folders_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
