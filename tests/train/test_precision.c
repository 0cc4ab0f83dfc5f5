/* run.precision=bf16 in whole commands. scripts/dev/check_bf16.py compares it with autocast. */
#include "core/kernels/kernels.h"
#include "runs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TRAIN "cohort train c.yaml data.val=synthetic "
#define BF16 " run.precision=bf16 "

/* bf16 keeps 8 bits, so it must differ from fp32 by more than fp32's own rounding, but not much. */
static void check_rounded(double difference, double most) {
    print_message("bf16 and fp32 differ by %.2g\n", difference);
    assert_true(difference > 1e-6);
    assert_near(difference, 0, most);
}

static double parameters_difference(const char *path, const char *other_path) {
    Checkpoint one = read_weights(path), other = read_weights(other_path);
    double difference =
        largest_difference(&one.sections[SECTION_PARAMETERS], &other.sections[SECTION_PARAMETERS]);
    checkpoint_free(&one);
    checkpoint_free(&other);
    return difference;
}

static void every_kind_of_net_stays_near_fp32(void **state) {
    (void)state;
    static const char *const CASES[] = {
        "",
        "norm.type=frn",
        "norm.type=group model.standardize_weights=true",
        "norm.type=none",
        "model.preact=true model.dropout=0.1 batch.accumulate=2",
        "model.arch=resnet50d model.blocks=[1,1,0,0] data.synthetic.size=32",
    };
    write_tiny_config();
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        /* Each step is measured against its own length, which a run with no learning shows. */
        run_expecting(0,
                      "rm -rf start fp32 bf16; for keys in 'run.dir=start optim.lr=0' run.dir=fp32 "
                      "'run.dir=bf16" BF16 "'; do " TRAIN "train.steps=1 batch.per_device=6 %s "
                      "$keys || exit; done",
                      CASES[i]);
        check_rounded(parameters_difference("bf16/checkpoint.h5", "fp32/checkpoint.h5") /
                          parameters_difference("start/checkpoint.h5", "fp32/checkpoint.h5"),
                      0.25);
    }
}

static double evaluated_loss(const char *overrides) {
    json_t *scores =
        parse_json(run_expecting(0, "cohort eval run/checkpoint.h5 --json %s", overrides)->out);
    double value = number_in(scores, "loss");
    json_decref(scores);
    return value;
}

static double first_logit(const char *overrides) {
    const char *table =
        run_expecting(0, "cohort predict run/checkpoint.h5 a.ppm --logits %s | cut -d, -f4",
                      overrides)
            ->out;
    assert_contains(table, "logit_0\n");
    return strtod(strchr(table, '\n'), NULL);
}

static void it_learns_and_then_evaluates_and_predicts(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(0, TRAIN BF16 "train.steps=120 optim.lr=0.1 batch.per_device=8 "
                                "batch.devices=1 data.val=none");
    json_t *steps = read_events("run", "step");
    assert_true(number_in(json_array_get(steps, json_array_size(steps) - 1), "loss") <
                number_in(json_array_get(steps, 0), "loss") / 2);
    json_decref(steps);

    check_rounded(fabs(evaluated_loss("data.val=synthetic" BF16) -
                       evaluated_loss("data.val=synthetic run.precision=fp32")),
                  0.02);
    run_expecting(0, "{ echo P6 8 8 255; seq 100 | head -c 192; } >a.ppm");
    check_rounded(fabs(first_logit(BF16) - first_logit("run.precision=fp32")), 0.2);
}

static void widening_is_announced_and_recorded(void **state) {
    (void)state;
    write_tiny_config();
    Kernels best;
    assert_int_equal(kernels_select(&best, kernels_best(PRECISION_BF16, false), &(Error){0}),
                     STATUS_OK);
    const char *said = run_expecting(0, TRAIN BF16 "train.steps=1")->err;
    assert_int_equal(count_occurrences(said, "widens"), !best.bf16->multiplies_bf16);
    run_expecting(!best.bf16->multiplies_bf16, "grep '\"multiplies_bf16\": true' run/result.json");
    said = run_expecting(0, TRAIN BF16 "train.steps=1 run.dir=other run.isa=portable")->err;
    assert_int_equal(count_occurrences(said, "widens"), 1);
    run_expecting(0, "grep '\"multiplies_bf16\": false' other/result.json");
}

static void a_resume_gives_the_same_bits_and_may_change_the_precision(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(0, TRAIN BF16 "run.dir=whole");
    run_expecting(75, TRAIN BF16 "run.stop_after_steps=3");
    run_expecting(0, "cp -r run changed && " TRAIN BF16);
    assert_true(same_bytes("run/checkpoint.h5", "whole/checkpoint.h5"));
    assert_contains(run_expecting(0, TRAIN "run.dir=changed run.precision=fp32")->out,
                    "resuming after");
    check_rounded(parameters_difference("changed/checkpoint.h5", "whole/checkpoint.h5"), 0.01);
}

static void a_checkpoint_that_is_moved_alone_keeps_its_precision(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(0, TRAIN BF16 "run.dir=whole");
    run_expecting(75, TRAIN BF16 "run.stop_after_steps=3");
    run_expecting(0, "mkdir moved && cp run/checkpoint.h5 moved");
    assert_contains(run_expecting(2, TRAIN "run.dir=moved run.isa=im2col")->err, "run.precision");
    run_expecting(75, TRAIN "run.dir=moved run.stop_after_steps=1");
    run_expecting(0, TRAIN "run.dir=moved");
    assert_true(same_bytes("moved/checkpoint.h5", "whole/checkpoint.h5"));
}

static void two_ranks_with_syncbn_follow_one(void **state) {
    (void)state;
    static const char JOB[] = TRAIN BF16 "norm.type=sync train.steps=1";
    write_tiny_config();
    run_expecting(
        0, "%1$s run.dir=one && %1$s run.dir=fp32 run.precision=fp32 && mpirun -np 2 %1$s", JOB);
    assert_true(runs_difference("run", "one") < runs_difference("fp32", "one") / 2);
}

static void builds_and_kernels_without_it_refuse_it(void **state) {
    (void)state;
    write_tiny_config();
    assert_contains(run_expecting(2, TRAIN BF16 "run.isa=im2col")->err, "im2col has no bf16");
    assert_contains(run_expecting(2, "cohort-f64 train c.yaml" BF16)->err, "computes in float64");
    assert_false(file_exists("run"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_kind_of_net_stays_near_fp32),
        scratch_test(it_learns_and_then_evaluates_and_predicts),
        scratch_test(widening_is_announced_and_recorded),
        scratch_test(a_resume_gives_the_same_bits_and_may_change_the_precision),
        scratch_test(a_checkpoint_that_is_moved_alone_keeps_its_precision),
        scratch_test(two_ranks_with_syncbn_follow_one),
        scratch_test(builds_and_kernels_without_it_refuse_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
