/* `cohort report` on runs that were really trained: one run's page, and comparisons. */
#include "../data/fixtures.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

static const char CONFIG[] = "model: {arch: resnet8, width: 0.25}\n"
                             "batch.per_device: 16\n"
                             "data: {train: set, val: set}\n"
                             "train.epochs: 3\nrun.threads: 1\n";

/* Noise, so that most images are got wrong. Names are meant to break a page. */
static void write_set(void) {
    const char *const classes[] = {"<script>a&amp;", "\"b' \x01 ]]>", "猫"};
    for (int i = 0; i < 60; i++) {
        Image image = noise_image((Shape){8, 8, 3}, SAMPLE_U8, i);
        char *path = format_text("set/%s/<i>%d.png", classes[i % 3], i);
        write_png(path, &image, 0);
        free(path);
        free(image.samples);
    }
    write_text("c.yaml", CONFIG);
}

static int count_in(const char *path, const char *part) {
    char *text = read_bytes(path, NULL);
    int count = count_occurrences(text, part);
    free(text);
    return count;
}

static void a_page_agrees_with_eval_and_predict(void **state) {
    (void)state;
    write_set();
    run_expecting(0, "cohort train c.yaml run.dir=r && cohort eval r/best.h5 --json >eval.json && "
                     "cohort predict r/best.h5 set >predicted.csv");
    const char *said = run_expecting(0, "cohort report r")->err;
    assert_contains(said, "a training score");
    assert_int_equal(count_occurrences(said, "\n"), 1);
    run_expecting(0, "python '" SOURCE_DIR "/tests/cli/check_page.py' r eval.json predicted.csv");
}

static void assert_page_lacks_classes(const char *arguments, const char *cause) {
    run_expecting(0, "rm -f r/report.html && cohort report r %s", arguments);
    char *page = read_bytes("r/report.html", NULL);
    const char *missing = strstr(page, "are missing: ");
    assert_non_null(missing);
    assert_contains(missing, cause);
    assert_contains(page, "Best epoch by top-1 accuracy");
    assert_null(strstr(page, "<img"));
    assert_false(file_exists("r/confusion.svg") || file_exists("r/images.html"));
    free(page);
}

static void a_page_says_what_is_missing(void **state) {
    (void)state;
    write_set();
    run_expecting(0, "cohort train c.yaml run.dir=r && mv set moved");
    assert_page_lacks_classes("", "data.val=PATH");
    assert_page_lacks_classes("--no-data", "--no-data");
    assert_contains(run_expecting(2, "cohort report r data.val=mistyped")->err, "mistyped");
    run_expecting(0, "cohort report r data.val=moved");
    assert_int_equal(count_in("r/report.html", "class=\"missing\""), 0);
    run_expecting(0, "rm r/best.h5 moved/*/'<i>7.png' && cohort report r data.val=moved");
    assert_int_equal(count_in("r/report.html", "From checkpoint.h5, of epoch 3,"), 1);
    assert_int_equal(count_in("r/report.html", "not the validation images that training scored"),
                     1);
    assert_page_lacks_classes("&& echo >r/best.h5 && cohort report r", "cannot be read");
    assert_page_lacks_classes("&& rm r/*.h5 && cohort report r", "has no checkpoint");
}

static void train_three(void) {
    write_set();
    run_expecting(0, "cohort train c.yaml run.dir=runs/a && "
                     "cohort train c.yaml run.dir='runs/<b>' optim.lr=0.01 run.log_every=2");
    run_expecting(75, "cohort train c.yaml run.dir=runs/more/stopped run.stop_after_steps=7");
}

static void a_comparison_lists_only_what_differs(void **state) {
    (void)state;
    train_three();
    assert_contains(run_expecting(0, "cohort report runs/a/ 'runs/<b>'")->out,
                    "runs/comparison/report.html");
    assert_int_equal(count_in("runs/comparison/results.csv", "run,optim.lr,step_batch,"), 1);
    assert_int_equal(count_in("runs/comparison/accuracy.svg", ">a: rate 0.1<"), 1);
    assert_int_equal(count_in("runs/comparison/accuracy.svg", ">&lt;b>: rate 0.01<"), 1);
    assert_int_equal(count_in("runs/comparison/report.html", "<b>"), 0);
    assert_int_equal(count_in("runs/comparison/report.html", "model.arch"), 0);

    run_expecting(0, "cohort report runs && cohort report runs/* runs/a --out all/of/them");
    assert_true(same_bytes("runs/results.csv", "all/of/them/results.csv"));
    assert_int_equal(count_in("runs/report.html", "3 runs: 2 finished, 1 unfinished"), 1);
    char *latest = format_text(
        "%s", run_expecting(0, "grep '\"eval\"' runs/more/stopped/metrics.jsonl | tail -n 1")->out);
    json_t *scores = parse_json(latest);
    char *shown = format_text(">%.3f<", number_in(scores, "loss"));
    char *page = read_bytes("runs/report.html", NULL);
    assert_contains(strstr(page, "more/stopped</td><td>unfinished"), shown);
    json_decref(scores);
    free(latest);
    free(shown);
    free(page);

    write_text("runs/results.csv", "mine");
    const char *const refused[][2] = {
        {"runs/a runs/more --out runs/a", "has a report of its own"},
        {"runs/a set", "set has neither sweep.json nor config.yaml"},
        {"runs/a nowhere", "cannot open nowhere"},
        {"runs data.val=set", "applies only where a report scores one run"},
        {"runs", "runs/results.csv is not part of a report that Cohort wrote"}};
    for (int i = 0; i < COUNT_OF(refused); i++)
        assert_contains(run_expecting(2, "cohort report %s", refused[i][0])->err, refused[i][1]);
    assert_int_equal(count_in("runs/results.csv", "mine"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_page_agrees_with_eval_and_predict),
        scratch_test(a_page_says_what_is_missing),
        scratch_test(a_comparison_lists_only_what_differs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
