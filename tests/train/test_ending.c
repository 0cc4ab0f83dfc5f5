/* Where a run ends: later by --extend, or sooner by train.patience. */
#include "runs.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* It logs every 3 steps and evaluates every 6. */
#define TRAIN "cohort train c.yaml data.val=synthetic schedule.type=constant"

static void assert_same_events(const char *kind) {
    json_t *events = read_events("run", kind), *whole = read_events("whole", kind);
    assert_true(json_array_size(whole) > 0 && json_equal(events, whole));
    json_decref(events);
    json_decref(whole);
}

/* best.h5 may be from before the run grew, and then names the old length. */
static void assert_same_as_whole(void) {
    assert_true(same_bytes("run/checkpoint.h5", "whole/checkpoint.h5"));
    assert_same_events("step");
    assert_same_events("eval");
    run_expecting(
        0, "grep -v seconds whole/result.json >a; grep -v seconds run/result.json | diff a -");
    assert_int_equal(file_exists("run/best.prev.h5"), file_exists("whole/best.prev.h5"));
    Checkpoint best = read_weights("run/best.h5"), whole = read_weights("whole/best.h5");
    assert_int_equal(best.info.step, whole.info.step);
    for (int s = 0; s < SECTION_COUNT; s++)
        assert_near(largest_difference(&best.sections[s], &whole.sections[s]), 0, 0);
    checkpoint_free(&best);
    checkpoint_free(&whole);
}

static int saved_step(const char *path) {
    Checkpoint checkpoint = read_weights(path);
    int step = checkpoint.info.step;
    checkpoint_free(&checkpoint);
    return step;
}

static double in_result(const char *key) {
    json_t *result = read_json("run/result.json");
    double number = number_in(result, key);
    json_decref(result);
    return number;
}

static void an_extended_run_is_one_that_was_that_long_from_the_start(void **state) {
    (void)state;
    static const struct {
        const char *job, *first, *then;
    } CASES[] = {
        /* Inside the warm-up, before the milestone, and off both periods. */
        {"mpirun -np 2 " TRAIN " schedule.type=step schedule.milestones=[2] optim.ema=0.9 "
         "schedule.warmup_epochs=1.5 data.augment=[crop,mixup] eval.stats=[running,batch]",
         "train.steps=7", "train.steps=20"},
        /* The line to drop lies before an evaluation that stays. */
        {TRAIN " run.log_every=5 optim.type=adamw", "train.epochs=1", "train.epochs=2"},
        /* The last tenth reaches back into the short run. */
        {TRAIN, "train.steps=41", "train.epochs=7"},
    };
    write_tiny_config();
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        const char *job = CASES[i].job;
        run_expecting(0, "rm -rf run whole; %s %s run.dir=whole", job, CASES[i].then);
        run_expecting(0, "%s %s && %s %s --extend", job, CASES[i].first, job, CASES[i].then);
        assert_same_as_whole();
    }
}

/* The loss falls until the milestone. The rate is then so high that step 7 stays the best, but the
 * long run never evaluates that step. */
#define SPOILT                                                                                \
    TRAIN " eval.best_by=loss eval.stats=batch schedule.type=step schedule.milestones=[1.2] " \
          "schedule.gamma=1000"

static void a_last_evaluation_off_the_period_is_undone_wherever_a_kill_falls(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(0, SPOILT " train.steps=12 run.dir=whole && " SPOILT " train.steps=7");
    assert_int_equal(saved_step("whole/best.h5"), 6);
    assert_int_equal(saved_step("run/best.h5"), 7);
    assert_near(in_result("best_step"), 7, 0);
    run_expecting(0, "mv run short");
    /* A folder in the place of a file's temporary one ends the job there. */
    static const char *const STOPS[] = {"checkpoint.h5", "config.yaml", "metrics.jsonl"};
    for (int i = 0; i < COUNT_OF(STOPS); i++) {
        run_expecting(1,
                      "rm -rf run; cp -r short run; mkdir run/%s.partial; " SPOILT
                      " train.steps=12 --extend",
                      STOPS[i]);
        run_expecting(0, "rmdir run/*.partial; " SPOILT " train.steps=12 %s",
                      i < 2 ? "--extend" : "");
        assert_same_as_whole();
    }
    /* The short run ends inside its last evaluation. */
    run_expecting(75, "rm -r run; " SPOILT " train.steps=7 run.stop_after_steps=6");
    run_expecting(1, "mkdir run/best.h5.partial; " SPOILT " train.steps=7");
    run_expecting(0, "rmdir run/*.partial; " SPOILT " train.steps=12 --extend");
    assert_same_as_whole();
}

static void extending_is_asked_for_and_changes_nothing_else(void **state) {
    (void)state;
    static const char *const REFUSALS[][2] = {
        {"train.steps=9", "--extend"},
        {"train.patience=2", "--extend"},
        {"train.steps=7 --extend", "cannot shorten a run: run has 8 steps"},
        {"train.steps=9 optim.lr=1 --extend", "optim.lr: stored 0.01, now 1"},
    };
    write_tiny_config();
    assert_contains(run_expecting(2, TRAIN " --extend")->err, "run holds no run for --extend");
    assert_false(file_exists("run"));
    run_expecting(0, TRAIN " && cp -r run before");
    for (int i = 0; i < COUNT_OF(REFUSALS); i++)
        assert_contains(run_expecting(2, TRAIN " %s", REFUSALS[i][0])->err, REFUSALS[i][1]);
    assert_contains(run_expecting(0, TRAIN " --extend")->out, "already finished");
    run_expecting(0, "diff -r before run && rm run/*.h5");
    assert_contains(run_expecting(2, TRAIN " train.steps=9 --extend")->err, "no checkpoint left");
    assert_true(same_bytes("run/result.json", "before/result.json"));
}

/* 0.01 × (1 + cos(7π/8)) / 2, and 0.01 × (1 + cos(8π/16)) / 2 */
static void cosine_and_renorm_say_what_changes(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(0, "cohort train c.yaml norm.type=renorm");
    const char *notices =
        run_expecting(0, "cohort train run/config.yaml train.steps=16 --extend")->err;
    assert_contains(notices, "the rate jumps from 0.000381 to 0.005");
    assert_contains(notices, "Renorm's limits");
    assert_near(in_result("step"), 16, 0);
}

static void a_run_of_the_release_grows(void **state) {
    (void)state;
    run_expecting(0, "cp -r " SOURCE_DIR
                     "/tests/formats/1/. . && cp -r finished-sweep/base+seed-0 run");
    int steps = saved_step("run/checkpoint.h5");
    run_expecting(0, "cohort-f64 train run/config.yaml run.dir=run train.steps=%d --extend",
                  steps + 1);
    assert_near(in_result("step"), steps + 1, 0);
    run_expecting(0,
                  "head -n 8 run/metrics.jsonl | cmp - finished-sweep/base+seed-0/metrics.jsonl");
}

/* Works the rule out from the logged scores. Returns the step at which patience runs out, or 0. */
static int follow_patience(const char *dir, const char *by, int patience, int *best_step) {
    json_t *events = read_events(dir, "eval"), *event;
    double best = 0, sign = strcmp(by, "loss") == 0 ? -1 : 1;
    size_t i, best_index = 0;
    int end = 0;
    json_array_foreach (events, i, event) {
        if (!end && (i == 0 || sign * number_in(event, by) > best)) {
            best = sign * number_in(event, by);
            best_index = i;
            *best_step = (int)number_in(event, "step");
        }
        if (!end && i == best_index + patience)
            end = (int)number_in(event, "step");
    }
    json_decref(events);
    return end;
}

#define NOISY TRAIN " optim.lr=0.3 eval.every=0.3 train.steps=60"

static void patience_ends_the_run_by_the_chosen_score(void **state) {
    (void)state;
    static const char *const SCORES[] = {"top1", "balanced_accuracy", "loss"};
    write_tiny_config();
    run_expecting(0, NOISY " data.synthetic.examples=50 train.seed=1 run.dir=free");
    int ends[COUNT_OF(SCORES)];
    for (int i = 0; i < COUNT_OF(SCORES); i++) {
        int best_step = 0;
        ends[i] = follow_patience("free", SCORES[i], 3, &best_step);
        assert_in_range(ends[i], 8, 58);
        assert_contains(run_expecting(0,
                                      "rm -rf run; " NOISY " data.synthetic.examples=50 "
                                      "train.seed=1 train.patience=3 eval.best_by=%s",
                                      SCORES[i])
                            ->out,
                        "train.patience ends the run");
        assert_near(in_result("step"), ends[i], 0);
        assert_near(in_result("best_step"), best_step, 0);
        assert_int_equal(saved_step("run/checkpoint.h5"), ends[i]);
        assert_int_equal(saved_step("run/best.h5"), best_step);
    }
    assert_int_not_equal(ends[0], ends[2]);
}

static void patience_survives_a_resume_on_several_ranks_and_can_grow(void **state) {
    (void)state;
    static const char JOB[] = "mpirun -np 2 " NOISY " eval.best_by=loss";
    write_tiny_config();
    run_expecting(0, "%s train.patience=3 run.dir=whole", JOB);
    int end = saved_step("whole/checkpoint.h5");
    assert_in_range(end, 8, 58);
    run_expecting(75, "%s train.patience=3 run.stop_after_steps=%d", JOB, end - 1);
    run_expecting(0, "%s train.patience=3 run.stop_after_steps=1", JOB);
    assert_same_as_whole();

    run_expecting(0, "rm -r run; %s train.patience=1 && cp -r run before", JOB);
    assert_contains(run_expecting(0, "%s train.patience=1", JOB)->out, "already finished");
    assert_contains(run_expecting(0, "%s train.patience=1 train.steps=99 --extend", JOB)->err,
                    "raise train.patience");
    run_expecting(0, "diff -r before run && %s train.patience=3 --extend", JOB);
    assert_same_as_whole();
}

static void the_best_stands_by_its_own_score_when_the_criterion_changes(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(75, SPOILT " train.steps=12 eval.best_by=top1 run.stop_after_steps=6");
    run_expecting(0, SPOILT " train.steps=12");
    assert_int_equal(saved_step("run/best.h5"), 6);
}

static void the_result_says_what_computed_it(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(0, "mpirun -np 2 cohort-f64 train c.yaml run.isa=im2col");
    json_t *result = read_json("run/result.json");
    const char *version, *isa, *precision;
    int ranks;
    assert_int_equal(json_unpack(result, "{s:s, s:s, s:s, s:i}", "version", &version, "isa", &isa,
                                 "precision", &precision, "ranks", &ranks),
                     0);
    char *line = format_text("cohort %s (float32)\n", version);
    assert_string_equal(run("cohort --version")->out, line);
    assert_string_equal(isa, "im2col");
    assert_string_equal(precision, "fp64");
    assert_int_equal(ranks, 2);
    free(line);
    json_decref(result);
    run_expecting(0, "for p in fp32 bf16; do cohort train c.yaml run.precision=$p run.dir=$p && "
                     "grep 'precision.: .'$p $p/result.json || exit; done");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(an_extended_run_is_one_that_was_that_long_from_the_start),
        scratch_test(a_last_evaluation_off_the_period_is_undone_wherever_a_kill_falls),
        scratch_test(extending_is_asked_for_and_changes_nothing_else),
        scratch_test(cosine_and_renorm_say_what_changes),
        scratch_test(a_run_of_the_release_grows),
        scratch_test(patience_ends_the_run_by_the_chosen_score),
        scratch_test(patience_survives_a_resume_on_several_ranks_and_can_grow),
        scratch_test(the_best_stands_by_its_own_score_when_the_criterion_changes),
        scratch_test(the_result_says_what_computed_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
