/* preview, report, sweep, inspect, diagnose and recalibrate, with masks. */
#include "base/memory.h"
#include "cli/patches.h"
#include "data/fixtures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIAGNOSE "cohort diagnose run.threads=1 "

static void train(const char *overrides) {
    run_expecting(0, "rm -rf r; cohort train c.yaml %s", overrides);
}

static double evaluated(const char *path, const char *field) {
    json_t *scores = parse_json(run_expecting(0, "cohort eval %s run.threads=1 --json", path)->out);
    double score = number_in(scores, field);
    json_decref(scores);
    return score;
}

static void assert_shows(const char *text, const char *format, double value) {
    char part[128];
    snprintf(part, sizeof part, format, value);
    assert_contains(text, part);
}

/* A class is the channel that is brightest, so wherever a flip has put it, a mask must follow. */
static void preview_shows_each_mask_beside_its_image(void **state) {
    (void)state;
    enum { ZOOM = 2, TOP = 28, LEFT = 4, NEXT = ZOOM * 47 + 4, ROW = ZOOM * 33 + 8 };
    patches_set_up();
    write_text("classes.txt", "red 255 0 0\ngreen 0 255 0\nblue 0 0 255\n");
    run_expecting(
        0, "cohort preview c.yaml sheet.png data.augment=[flip,vflip] data.classes=classes.txt");
    Image sheet = read_stored("sheet.png");
    int top = sheet.shape.height - 6 * ROW, ignored = 0;
    assert_true(top >= TOP);
    for (int y = 0; y < 6 * 33; y++)
        for (int x = LEFT; x < LEFT + ZOOM * 47; x += ZOOM) {
            int row = top + y / 33 * ROW + y % 33 * ZOOM;
            bool is_ignored =
                sample_at(&sheet, row, x + NEXT, 0) * sample_at(&sheet, row, x + NEXT, 1) > 0;
            ignored += is_ignored;
            for (int c = 0; c < 3 && !is_ignored; c++) {
                double own = sample_at(&sheet, row, x, c),
                       mask = sample_at(&sheet, row, x + NEXT, c);
                assert_near(mask, own >= 30 ? 255 : 0, 0);
                assert_near(sample_at(&sheet, row, x + 2 * NEXT, c), (own + mask) / 2, 0.5);
            }
        }
    assert_int_equal(ignored, 6 * 47);
    free(sheet.samples);
}

static void a_runs_page_agrees_with_eval_and_predict(void **state) {
    (void)state;
    patches_set_up();
    patches_write("val", (Patches){3, .seed = 3, .height = 61, .width = 40});
    run_expecting(0, "cp val/masks/8.png val/masks/7.png"); /* a wrong mask, for the page to find */
    train("'data.classes=[<i>a, b&c, d]' data.size=32 eval.every=2.5");
    run_expecting(
        0,
        "cohort report r run.threads=1 && cohort eval r/best.h5 run.threads=1 --json >eval.json && "
        "cohort predict r/best.h5 val --out out run.threads=1 && "
        "python '" SOURCE_DIR "/tests/cli/check_mask_page.py' r eval.json out val/images/7.png");
    assert_contains(run_expecting(0, "cat r/events.out.* | tr -cd 'a-z/'")->out, "val/miou");
    double best = evaluated("r/best.h5", "miou");
    assert_shows(run_expecting(0, "cohort inspect r/best.h5")->out, "best mIoU   %.2f%%", best);
    json_t *json = parse_json(run_expecting(0, "cohort inspect r/checkpoint.h5 --json")->out);
    assert_near(number_in(json, "best_miou"), best, 1e-9);
    json_decref(json);
}

static double summary_cell(int row, const char *column) {
    return strtod(run_expecting(0,
                                "python -c \"import csv; "
                                "print(list(csv.DictReader(open('s/summary.csv')))[%d]['%s'])\"",
                                row, column)
                      ->out,
                  NULL);
}

static void a_sweep_is_compared_in_miou(void **state) {
    (void)state;
    patches_set_up();
    write_text("s.yaml", "base: c.yaml\nseeds: [0, 1]\ngrid: {norm.type: [batch, group]}\n"
                         "report: {baseline: {norm.type: batch}}\n");
    char *out =
        format_text("%s", run_expecting(0, "cohort sweep s.yaml run.dir=s train.epochs=1")->out);
    double mean = 0, difference = 0;
    for (int i = 0; i < 4; i++) {
        char *path =
            format_text("s/%s+seed-%d/checkpoint.h5", i % 2 ? "norm.type-group" : "base", i / 2);
        double miou = evaluated(path, "miou");
        assert_shows(out, "finished, mIoU %.2f%%", miou);
        mean += i % 2 ? miou / 2 : 0;
        difference += (i % 2 ? miou : -miou) / 2;
        free(path);
    }
    free(out);
    assert_near(summary_cell(1, "miou_mean"), mean, 1e-6);
    assert_near(summary_cell(1, "miou_diff"), difference, 1e-6);
    char *page = read_bytes("s/report.html", NULL);
    assert_shows(page, ">%+.2f</td>", difference);
    assert_contains(page, "Pixel accuracy");
    assert_null(strstr(page, "op-1"));
    free(page);
    /* Each cell's check takes the same initial weights apart anew. */
    run_expecting(0,
                  "cohort sweep s.yaml run.dir=t model.init=s/base+seed-0/checkpoint.h5 --dry-run");
}

static json_t *expect_verdict(const char *verdict, const char *arguments) {
    const char *out = run_expecting(0, DIAGNOSE "%s --json", arguments)->out;
    json_t *json = parse_json(out);
    if (strcmp(json_string_value(json_object_get(json, "verdict")), verdict) != 0)
        fail_msg("the verdict is not %s:\n%s", verdict, out);
    return json;
}

static double on_val(const json_t *json, const char *stats, const char *field) {
    return number_in(
        json_object_get(json_object_get(json_object_get(json, "scores"), "val"), stats), field);
}

/* Runs one of the verdict's commands, and returns the mIoU of its result. */
static double miou_after(const json_t *json, int index, const char *part) {
    const json_t *finding = json_array_get(json_object_get(json, "findings"), 0);
    const json_t *remedy = json_array_get(json_object_get(finding, "remedies"), index);
    const char *command = json_string_value(json_object_get(remedy, "command"));
    assert_non_null(command);
    assert_contains(command, part);
    assert_contains(run_expecting(0, "%s run.threads=1", command)->out, "mIoU");
    return evaluated(json_string_value(json_object_get(remedy, "result")), "miou");
}

static void a_healthy_run_has_the_jackknifes_error_on_any_ranks(void **state) {
    (void)state;
    enum { COUNT = 12 };
    patches_set_up();
    train("");
    run_expecting(0, "cohort predict r/checkpoint.h5 val --out out run.threads=1");
    double without[COUNT], mean = 0, squares = 0;
    for (int i = 0; i < COUNT; i++)
        mean += (without[i] = miou_of_files("val", "out", COUNT, i)) / COUNT;
    for (int i = 0; i < COUNT; i++)
        squares += pow(without[i] - mean, 2);
    json_t *json =
        parse_json(run_expecting(0, "mpirun -np 2 " DIAGNOSE "r/checkpoint.h5 --json")->out);
    assert_string_equal(json_string_value(json_object_get(json, "verdict")), "healthy");
    assert_near(on_val(json, "running", "miou_standard_error"), sqrt(squares * (COUNT - 1) / COUNT),
                1e-9);
    assert_true(number_in(json_array_get(json_object_get(json, "by_norm_batch"), 4), "miou") > 80);
    json_decref(json);
    /* Imported, it scores well at a norm batch of 1, as any image with all the classes lets it. */
    run_expecting(0, "cohort export r/checkpoint.h5 w.safetensors");
    json_decref(expect_verdict("healthy", "w.safetensors data.train=train data.val=val"));
}

static void stale_statistics_and_a_shift_are_found_and_repaired(void **state) {
    (void)state;
    patches_set_up();
    train("norm.momentum=0.001 eval.stats=running");
    json_t *json = expect_verdict("statistics", "r/checkpoint.h5");
    double repaired = miou_after(json, 0, "recalibrate");
    assert_near(repaired, on_val(json, "precise", "miou"), 1e-6);
    assert_true(repaired > on_val(json, "running", "miou") + 20);
    json_decref(json);

    patches_write("val", (Patches){12, .seed = 2, .tint = 40});
    json = expect_verdict("shift", "r/checkpoint-precise.h5 eval.adapt_prior=0");
    assert_true(miou_after(json, 0, "eval.stats=adapt") > on_val(json, "running", "miou") + 20);
    run_expecting(0, "cohort recalibrate r/checkpoint-precise.h5 unlabelled.h5 eval.stats=adapt "
                     "eval.adapt_prior=0 data.val=val/images run.threads=1");
    assert_near(evaluated("unlabelled.h5", "miou"), on_val(json, "adapt", "miou"), 1e-6);
    json_decref(json);
}

/* The encoder shrinks it to one pixel, and no other image of its size can share its batch. */
static void one_tiny_image_does_not_stop_a_diagnosis(void **state) {
    (void)state;
    patches_set_up();
    train("");
    patches_write("val", (Patches){1, .seed = 3, .height = 30, .width = 30});
    const Outcome *outcome = run_expecting(0, DIAGNOSE "r/checkpoint.h5");
    assert_contains(outcome->err, "leaves out 1 of the images");
    assert_contains(outcome->out, "verdict: healthy");
}

/* Alone in its batch an image loses its tint, which stored statistics cannot take away. */
static void a_norm_batch_of_one_is_depended_on(void **state) {
    (void)state;
    patches_set_up();
    patches_write("train", (Patches){32, .seed = 1, .tint_spread = 150});
    patches_write("val", (Patches){12, .seed = 2, .tint_spread = 150});
    train("batch.per_device=1 batch.accumulate=4 norm.decoder=batch");
    json_t *json = expect_verdict("batch_dependence", "r/checkpoint.h5");
    assert_near(miou_after(json, 1, "eval.stats=batch"), on_val(json, "batch", "miou"), 0.01);
    miou_after(json, 0, "norm.type=group");
    assert_null(
        strstr(run_expecting(0, "cohort inspect r-group/checkpoint.h5")->out, "running_mean"));
    json_decref(json);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(preview_shows_each_mask_beside_its_image),
        scratch_test(a_runs_page_agrees_with_eval_and_predict),
        scratch_test(a_sweep_is_compared_in_miou),
        scratch_test(a_healthy_run_has_the_jackknifes_error_on_any_ranks),
        scratch_test(stale_statistics_and_a_shift_are_found_and_repaired),
        scratch_test(one_tiny_image_does_not_stop_a_diagnosis),
        scratch_test(a_norm_batch_of_one_is_depended_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
