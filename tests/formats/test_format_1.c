/* Files of format 1, which every release must read. See 1/job.yaml. */
#include "support/support.h"

#include <stdlib.h>

#define KEPT SOURCE_DIR "/tests/formats/1/"

static const char *const PROGRAMS[] = {"cohort", "cohort-f64"};

/* The losses are PyTorch's, in float64, from the tensors and pixels as h5py reads them. */
static void the_checkpoint_scores_the_data_set(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        const Outcome *outcome = run_expecting(0, "%s eval %s data.val=%s --json", PROGRAMS[i],
                                               KEPT "checkpoint.h5", KEPT "set.h5");
        json_t *scores = parse_json(outcome->out);
        assert_near(number_in(scores, "count"), 48, 0);
        assert_near(number_in(scores, "loss"), 0.9160229632, 1e-6);
        assert_near(number_in(scores, "ema_loss"), 0.9412190596, 1e-6);
        const json_t *last_class = json_array_get(json_object_get(scores, "per_class"), 2);
        assert_string_equal(json_string_value(json_object_get(last_class, "class")), "érable");
        json_decref(scores);
    }
}

/* It holds the same images as PNG files, from `pack --encoded`. */
static void the_checkpoint_scores_the_encoded_set(void **state) {
    (void)state;
    const char *out =
        run_expecting(0, "cohort eval " KEPT "checkpoint.h5 data.val=" KEPT "encoded.h5 --json")
            ->out;
    json_t *scores = parse_json(out);
    assert_near(number_in(scores, "count"), 48, 0);
    assert_near(number_in(scores, "loss"), 0.9160229632, 1e-6);
    json_decref(scores);
}

/* The losses are those of the unbroken job, so they need its momentum and its moving average. */
static void the_checkpoint_resumes(void **state) {
    (void)state;
    run_expecting(0, "mkdir run; cp %s run; cp %s .", KEPT "checkpoint.h5", KEPT "set.h5");
    assert_contains(run_expecting(0, "cohort train " KEPT "job.yaml")->out,
                    "resuming after step 6");
    char *text = read_bytes("run/result.json", NULL);
    json_t *result = parse_json(text);
    assert_near(number_in(result, "loss"), 0.8900778393, 1e-5);
    assert_near(number_in(result, "ema_loss"), 0.8996918848, 1e-5);
    json_decref(result);
    free(text);
}

/* The losses are those of the release's own unbroken job. */
static void a_stopped_run_goes_on(void **state) {
    (void)state;
    run_expecting(0, "cp -r %s. .", KEPT);
    assert_contains(
        run_expecting(0, "cohort-f64 train stopped-run/config.yaml run.stop_after_steps=none")->out,
        "resuming after step 4");
    char *text = read_bytes("stopped-run/result.json", NULL);
    json_t *result = parse_json(text);
    assert_near(number_in(result, "loss"), 0.973651329170921, 1e-12);
    assert_near(number_in(result, "train_loss"), 1.01183528912065, 1e-12);
    json_decref(result);
    free(text);
    run_expecting(0, "head -n 3 stopped-run/metrics.jsonl | cmp - %s",
                  KEPT "stopped-run/metrics.jsonl");
}

static void a_finished_sweep_stays_as_it_is_and_grows(void **state) {
    (void)state;
    const char *sweep = "cohort-f64 sweep sweep.yaml run.dir=finished-sweep";
    assert_contains(run_expecting(0, "cp -r %s. .; %s", KEPT, sweep)->out, "0 of 2 runs");
    run_expecting(0, "cmp finished-sweep/results.csv %s", KEPT "finished-sweep/results.csv");
    assert_contains(run_expecting(0, "echo 'seeds: [0, 1]' >>sweep.yaml; %s", sweep)->out,
                    "2 of 4 runs");
    run_expecting(0, "diff -r finished-sweep/base+seed-0 %s", KEPT "finished-sweep/base+seed-0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_checkpoint_scores_the_data_set),
        scratch_test(the_checkpoint_scores_the_encoded_set),
        scratch_test(the_checkpoint_resumes),
        scratch_test(a_stopped_run_goes_on),
        scratch_test(a_finished_sweep_stays_as_it_is_and_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
