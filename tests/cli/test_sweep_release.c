/* Defaults that depend on the release, or that `auto` chooses, across a sweep's runs. */
#include "support/support.h"

static void write_sweep(const char *text) {
    write_text("base.yaml", "model: {arch: resnet8, width: 0.25}\nbatch.per_device: 8\n"
                            "data:\n  train: synthetic\n  val: synthetic\n"
                            "  synthetic: {examples: 32, size: 8, classes: 4}\n"
                            "train.steps: 2\nrun: {threads: 1, dir: s}\n");
    write_text("s.yaml", text);
}

static void an_automatic_rate_is_no_part_of_a_name(void **state) {
    (void)state;
    write_sweep("base: base.yaml\ngrid: {optim.type: [sgd, adamw], optim.lr: [auto, 0.1]}\n");
    run_expecting(0, "cohort sweep s.yaml");
    assert_string_equal(run("cut -d, -f1,3 s/results.csv")->out,
                        "run,optim.lr\nbase+seed-0,0.1\noptim.type-adamw+seed-0,0.001\n"
                        "optim.type-adamw+optim.lr-0.1+seed-0,0.1\n");
    assert_contains(run("cat s/sweep.json")->out, "\"began_with\": \"0.3.0\"");
}

static void new_cells_of_an_old_sweep_take_its_defaults(void **state) {
    (void)state;
    write_sweep("base: base.yaml\ngrid: {optim.type: [adamw]}\n");
    run_expecting(
        0, "mkdir s; echo '{\"format_version\": 1, \"axes\": [], \"runs\": []}' >s/sweep.json");
    run_expecting(0, "cohort sweep s.yaml && cohort sweep s.yaml train.seed=1");
    assert_string_equal(run("cut -d, -f1,12 s/results.csv")->out,
                        "run,stats\noptim.type-adamw+seed-1,running\n");
    const char *config = run("cat s/optim.type-adamw+seed-1/config.yaml")->out;
    assert_contains(config, "Cohort 0.2.0");
    assert_contains(config, "\n  lr: 0.1\n");
    assert_contains(run("cohort sweep s.yaml eval.stats=running")->out, "0 of 1 runs");
}

static void automatic_statistics_make_one_curve_and_one_row(void **state) {
    (void)state;
    write_sweep("base: base.yaml\nseeds: [0, 1]\n");
    run_expecting(0, "cohort sweep s.yaml train.steps=12 norm.momentum=0.5");
    assert_string_equal(run("grep -o 'precise\\|running' s/base+seed-0/metrics.jsonl")->out,
                        "precise\nrunning\nrunning\n");
    run_expecting(0, "sed -i s/running/precise/ s/base+seed-1/result.json && cohort report s && "
                     "cohort report s/base+seed-0 --no-data");
    assert_string_equal(run("cut -d, -f3,4 s/summary.csv")->out, "stats,count\nauto,2\n");
    assert_int_equal(count_occurrences(run("cat s/base+seed-0/loss.svg")->out, "precise"), 0);
}

static void runs_that_are_averaged_are_measured_alike(void **state) {
    (void)state;
    write_sweep("base: base.yaml\n");
    run_expecting(0, "cohort sweep s.yaml eval.stats=batch eval.norm_batch=8");
    assert_contains(run_expecting(2, "cohort sweep s.yaml eval.stats=batch ")->err,
                    "another eval.");
}

static void a_notice_that_cells_share_is_given_once(void **state) {
    (void)state;
    write_sweep("base: base.yaml\ngrid: {optim.lr: [0.1, 0.2, 0.3]}\n");
    run_expecting(0, "cohort train base.yaml run.dir=first");
    const char *notices =
        run_expecting(0, "cohort sweep s.yaml --dry-run model.init=first/checkpoint.h5 "
                         "data.synthetic.classes=3")
            ->err;
    assert_int_equal(count_occurrences(notices, "starts fresh"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(an_automatic_rate_is_no_part_of_a_name),
        scratch_test(new_cells_of_an_old_sweep_take_its_defaults),
        scratch_test(automatic_statistics_make_one_curve_and_one_row),
        scratch_test(runs_that_are_averaged_are_measured_alike),
        scratch_test(a_notice_that_cells_share_is_given_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
