/* `cohort sweep`, as a user runs it. */
#include "base/types.h"
#include "support/support.h"

#include <stdlib.h>
#include <string.h>

static const char BASE[] = "model: {arch: resnet8, width: 0.25}\n"
                           "batch: {per_device: 4}\n"
                           "data:\n  train: synthetic\n  val: synthetic\n"
                           "  synthetic: {examples: 32, size: 8, classes: 4}\n"
                           "train.steps: 6\nrun.threads: 1\n";

#define BATCH_RUN "runs/s/base+seed-0"
#define GROUP_RUN "runs/s/norm.type-group+seed-0"

static void write_sweep(const char *text) {
    char *whole;
    assert_true(asprintf(&whole, "base: base.yaml\n%s", text) > 0);
    write_text("base.yaml", BASE);
    write_text("s.yaml", whole);
    free(whole);
}

static void check_file_has(const char *path, const char *part, int times) {
    char *text = read_bytes(path, NULL);
    assert_int_equal(count_occurrences(text, part), times);
    free(text);
}

static void a_sweep_trains_each_run_as_train_would(void **state) {
    (void)state;
    write_sweep("seeds: [0, 1]\ngrid:\n  norm.type: [BatchNorm, gn]\n  split:\n"
                "    - {batch.per_device: 4}\n    - {batch: {per_device: 2, devices: 2}}\n"
                "report: {x: norm_batch, series: norm.type}\n");
    assert_contains(run_expecting(0, "cohort sweep s.yaml")->out, "8 finished, 0 diverged");
    check_file_has("runs/s/results.csv", ",finished,", 8);
    assert_true(file_exists("runs/s/report.html"));

    json_t *plan = json_load_file("runs/s/sweep.json", 0, NULL);
    json_t *expected = parse_json(
        "[[\"norm.type\", \"batch.per_device\", \"batch.devices\"],"
        " {\"x\": \"norm_batch\", \"series\": \"norm.type\"},"
        " {\"dir\": \"batch.per_device-2+batch.devices-2+seed-1\", \"seed\": 1, \"step_batch\": 4,"
        "  \"norm_batch\": 2, \"settings\":"
        "  {\"norm.type\": \"batch\", \"batch.per_device\": \"2\", \"batch.devices\": \"2\"}}]");
    json_t *actual =
        json_pack("[O, O, O]", json_object_get(plan, "axes"), json_object_get(plan, "report"),
                  json_array_get(json_object_get(plan, "runs"), 5));
    assert_true(json_equal(actual, expected));
    json_decref(plan);
    json_decref(expected);
    json_decref(actual);

    run_expecting(0, "cohort train base.yaml norm.type=group train.seed=1");
    assert_true(
        same_bytes("runs/base/checkpoint.h5", "runs/s/norm.type-group+seed-1/checkpoint.h5"));
}

static void a_baseline_is_named_as_any_setting_is(void **state) {
    (void)state;
    write_sweep("seeds: [0, 1]\ngrid: {norm.type: [group, batch], optim.lr: 0.05}\n"
                "report: {baseline: {norm: {type: BatchNorm}, optim.lr: 5e-2}}\n");
    run_expecting(0, "cohort sweep s.yaml");
    json_t *plan = json_load_file("runs/s/sweep.json", 0, NULL);
    json_t *expected = parse_json("{\"norm.type\": \"batch\", \"optim.lr\": \"0.05\"}");
    assert_true(json_equal(json_object_get(json_object_get(plan, "report"), "baseline"), expected));
    json_decref(plan);
    json_decref(expected);
    check_file_has("runs/s/summary.csv", ",top1_diff_low,", 1);
    assert_true(file_exists("runs/s/difference.svg"));

    assert_contains(run_expecting(0, "cohort sweep s.yaml norm.type=group")->err,
                    "the overrides leave out report.baseline");
    assert_false(file_exists("runs/s/difference.svg"));
}

static void an_interrupted_sweep_resumes_to_the_same_bits(void **state) {
    (void)state;
    write_sweep("grid: {norm.type: [batch, group]}");
    run_expecting(0, "cohort sweep s.yaml run.dir=whole");
    run_expecting(75, "cohort sweep s.yaml run.max_minutes=1e-6");
    assert_false(file_exists(BATCH_RUN "/result.json") || file_exists(GROUP_RUN));
    const Outcome *outcome = run_expecting(75, "cohort sweep s.yaml run.stop_after_steps=5");
    assert_contains(outcome->out, "resuming after step 1");
    assert_contains(outcome->err, "stopped after step 5 of 6");
    assert_contains(run_expecting(0, "cohort sweep s.yaml")->out, "1 of 2 runs to train");
    assert_true(same_bytes(BATCH_RUN "/checkpoint.h5", "whole/base+seed-0/checkpoint.h5"));
    assert_true(
        same_bytes(GROUP_RUN "/checkpoint.h5", "whole/norm.type-group+seed-0/checkpoint.h5"));
}

static void a_grown_grid_keeps_its_finished_runs(void **state) {
    (void)state;
    write_sweep("grid: {norm.type: [group]}");
    run_expecting(0, "cohort sweep s.yaml && cp " GROUP_RUN "/result.json before.json");
    write_sweep(
        "seeds: [1, 0]\ngrid:\n  optim.lr: [0.2, 1e-1]\n  norm: {type: [batch, GN, group]}");
    assert_contains(run_expecting(0, "cohort sweep s.yaml")->out, "7 of 8 runs to train");
    assert_true(same_bytes(GROUP_RUN "/result.json", "before.json"));
    check_file_has("runs/s/results.csv", ",finished,", 8);
    assert_contains(run_expecting(0, "cohort sweep s.yaml norm.type=batch")->out, "0 of 4 runs");
    assert_contains(run_expecting(0, "cohort sweep s.yaml eval.every=2")->err, "keep their scores");
    assert_contains(run_expecting(2, "cohort sweep s.yaml train.steps=7")->err,
                    "train.steps: stored 6, now 7");
}

static void changed_data_is_refused(void **state) {
    (void)state;
    unsigned char images[16 + 8 * 64] = {0, 0, 8, 3, 0, 0, 0, 8, 0, 0, 0, 8, 0, 0, 0, 8, 200};
    const unsigned char labels[] = {0, 0, 8, 1, 0, 0, 0, 8, 0, 1, 0, 1, 0, 1, 0, 1};
    write_bytes("train-images-idx3-ubyte", images, sizeof images);
    write_bytes("train-labels-idx1-ubyte", labels, sizeof labels);
    write_sweep("");
    const char *sweep = "cohort sweep s.yaml data.train=train-images-idx3-ubyte data.val=none";
    run_expecting(0, "%s", sweep);
    images[20] = 100;
    write_bytes("train-images-idx3-ubyte", images, sizeof images);
    write_sweep("seeds: [0, 1]");
    assert_contains(run_expecting(2, "%s", sweep)->err, "different data");
}

static void a_diverged_cell_is_recorded_and_the_rest_go_on(void **state) {
    (void)state;
    write_sweep("grid: {optim.lr: [1e30, 0.1]}");
    assert_contains(run_expecting(0, "cohort sweep s.yaml")->out, "1 finished, 1 diverged");
    check_file_has("runs/s/results.csv", ",diverged,", 1);
    assert_contains(run_expecting(0, "cohort sweep s.yaml")->out, "0 of 2 runs to train");
}

static void a_fault_in_the_last_cell_stops_the_sweep_before_it_starts(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"{norm.tpye: group}", "s.yaml:5: unknown key norm.tpye; did you mean norm.type?"},
        {"{optim.lr: fast}", "s.yaml:5: optim.lr takes auto or a number"},
        {"{schedule.type: step}", "needs schedule.milestones"},
        {"{norm.type: group, norm.groups: 3}", "in the run norm.type-group+norm.groups-3+seed-0"},
        {"{norm.type: group, norm.groups: 0}", "norm.groups-0+seed-0: norm.groups"},
        {"{batch.per_device: 64}", "fewer than the step batch of 64"},
        {"{data.val: missing.h5}", "missing.h5"},
        {"{model.init: missing.h5}", "missing.h5"},
        {"{train.steps: none}", "no length"},
        {"{train.seed: 1}", "use `seeds"},
        {"{run.dir: x}", "run.dir cannot be in the grid"},
        {"{}\n  optim.lr: [1]", "optim.lr is given twice"},
        {"{}\n  norm.type: []", "empty list"},
        {"{}\nreport: {x: norm.type}", "s.yaml:6: report.x is 'norm.type'"},
        {"{}\nreport: {baseline: batch}", "s.yaml:6: report.baseline takes keys and values"},
        {"{}\nreport: {baseline: {optim.rl: 1}}", "did you mean optim.lr?"},
        {"{}\nreport: {baseline: {optim.lr: 7}}", "s.yaml:6: no run has all the settings"},
        {"{}\nreport: {baseline: {norm.type: batch}}", "seed-0; give optim.lr too"},
        {"{}\nreport: {baseline: {train.seed: 0}}", "leave out train.seed"},
        {"{}\nseed: [1]", "s.yaml:6: unknown key seed; a sweep file has base, seeds"},
        {"{}\n  a: &n [{}, {}, {}, {}, {}, {}, {}, {}, {}, {}]\n  b: *n\n  c: *n\n  d: *n",
         "10000 runs"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "grid:\n  cell:\n    - {optim.lr: 0.2}\n    - %s\n",
                 cases[i][0]);
        write_sweep(text);
        assert_contains(run_expecting(2, "cohort sweep s.yaml")->err, cases[i][1]);
        assert_false(file_exists("runs"));
    }
}

static void a_dry_run_lists_each_experiment_once_and_writes_nothing(void **state) {
    (void)state;
    write_sweep("grid:\n  norm.type: [batch, layer, group]\n  norm.groups: [1, 2]\n"
                "  batch.devices: 2\n  data.augment: [[], [crop, flip]]\n");
    const Outcome *outcome =
        run_expecting(0, "mkdir up && cd up && cohort sweep ../s.yaml --dry-run");
    assert_contains(outcome->out, "8 of 8 runs to train");
    assert_contains(outcome->out, "         8          4        6 ");
    assert_contains(outcome->out, "  data.augment-crop_flip+");
    assert_contains(outcome->out, " on 1 rank\n");
    assert_int_equal(count_occurrences(outcome->err, "norm.groups has no effect"), 1);
    assert_false(file_exists("up/runs"));
}

static void each_task_is_checked_on_its_own_labels(void **state) {
    (void)state;
    write_sweep("grid: {model.task: [classify, regress]}");
    assert_contains(run_expecting(0, "cohort sweep s.yaml --dry-run")->out, "2 of 2 runs");

    /* These images have no masks, and only its net says that the second run needs them. */
    unsigned char images[16 + 8 * 64] = {0, 0, 8, 3, 0, 0, 0, 8, 0, 0, 0, 8, 0, 0, 0, 8, 200};
    const unsigned char labels[] = {0, 0, 8, 1, 0, 0, 0, 8, 0, 1, 0, 1, 0, 1, 0, 1};
    write_bytes("train-images-idx3-ubyte", images, sizeof images);
    write_bytes("train-labels-idx1-ubyte", labels, sizeof labels);
    write_sweep("grid: {model.net: [plain.yaml, unet.yaml]}");
    run_expecting(
        0, "cohort explain base.yaml --net >plain.yaml && "
           "cohort explain base.yaml --net model.arch=resnet18 model.decoder=unet >unet.yaml");
    assert_contains(
        run_expecting(2, "cohort sweep s.yaml data.train=train-images-idx3-ubyte data.val=none")
            ->err,
        "mask");
    assert_false(file_exists("runs"));
}

static void ranks_take_whole_runs_and_share_the_last(void **state) {
    (void)state;
    write_sweep("grid:\n  batch.devices: [1, 2]\n  norm.type: [batch, sync]\nseeds: [0]");
    const Outcome *outcome = run_expecting(0, "mpirun -np 3 cohort sweep s.yaml");
    assert_int_equal(count_occurrences(outcome->out, "on 1 rank\n"), 3);
    assert_contains(outcome->out, "starting norm.type-sync+batch.devices-2+seed-0 on 2 ranks\n");
    assert_contains(outcome->out, "4 finished");
    check_file_has(BATCH_RUN "/train.log", "finished in", 1);
    run_expecting(0, "cohort train base.yaml");
    assert_true(same_bytes("runs/base/checkpoint.h5", BATCH_RUN "/checkpoint.h5"));

    write_sweep("grid: {optim.lr: [1e30, 0.2, 0.3]}");
    outcome = run_expecting(0, "mpirun -np 2 cohort sweep s.yaml");
    assert_int_equal(count_occurrences(outcome->out, "on 1 rank\n"), 3);
    assert_contains(outcome->out, "2 finished, 1 diverged");
}

static void shards_divide_the_runs(void **state) {
    (void)state;
    write_sweep("seeds: [0, 1, 2]");
    assert_contains(run_expecting(0, "cohort sweep s.yaml --shard 1/2")->out, "2 unfinished");
    assert_true(file_exists("runs/s/base+seed-1/result.json"));
    assert_contains(run_expecting(0, "cohort sweep s.yaml --shard 0/2")->out, "3 finished");
    assert_contains(run_expecting(2, "cohort sweep s.yaml --shard 2/2")->err, "from 0 to N - 1");
}

/* With stand-ins for Slurm's commands. */
static void the_slurm_scripts_requeue_a_stopped_job(void **state) {
    (void)state;
    const char *slurm = "export PATH=$PWD:$PATH SLURM_JOB_ID=7 SLURM_NTASKS=2 SLURM_ARRAY_JOB_ID=5 "
                        "SLURM_ARRAY_TASK_ID=1 SLURM_ARRAY_TASK_COUNT=2; chmod +x scontrol srun";
    write_text("scontrol", "#!/bin/sh\necho scontrol \"$@\"\n");
    write_text("srun", "#!/bin/sh\nexec \"$@\"\n");
    write_sweep("seeds: [0, 1]");
    const Outcome *outcome = run_expecting(
        0,
        "%s; %s/scripts/slurm-job.sh sweep s.yaml train.steps=1e6 run.dir=long & "
        "until [ -s long/base+seed-0/train.log ] && [ -s long/base+seed-1/train.log ]; do "
        "kill -0 $! || exit 1; sleep 0.1; done; kill -USR1 $!; wait $!",
        slurm, SOURCE_DIR);
    assert_contains(outcome->out, "scontrol requeue 7\n");
    assert_true(file_exists("long/base+seed-0/checkpoint.h5"));
    assert_true(file_exists("long/base+seed-1/checkpoint.h5"));

    const char *array = SOURCE_DIR "/scripts/slurm-array.sh s.yaml run.stop_after_steps=4";
    assert_contains(run_expecting(0, "%s; %s", slurm, array)->out, "scontrol requeue 5_1\n");
    assert_null(strstr(run_expecting(0, "%s; %s", slurm, array)->out, "scontrol"));
    assert_true(file_exists("runs/s/base+seed-1/result.json") && !file_exists(BATCH_RUN));
}

/* The third run has both ranks in an unbroken sweep, and would have one if it went by what is left.
 */
static void a_run_has_the_same_ranks_after_an_interruption(void **state) {
    (void)state;
    const char *sweep = "mpirun -np 2 cohort sweep s.yaml batch.devices=2";
    write_sweep("seeds: [0, 1, 2]");
    run_expecting(0, "%s run.dir=whole", sweep);
    for (int lost = 1; lost <= 2; lost++) {
        run_expecting(0,
                      "rm -rf part; cp -r whole part; rm -r part/base+seed-[1-%d]; %s run.dir=part",
                      lost, sweep);
        run_expecting(0, "for run in base+seed-1 base+seed-2; do cmp whole/$run/checkpoint.h5 "
                         "part/$run/checkpoint.h5 || exit; done");
    }
}

static void what_a_killed_sweep_leaves_is_cleared_away(void **state) {
    (void)state;
    write_sweep("seeds: [0, 1]");
    run_expecting(128 + 9, "cohort sweep s.yaml train.steps=1e6 & until [ -e " BATCH_RUN
                           "/checkpoint.h5 ]; do "
                           "kill -0 $! || exit 1; sleep 0.02; done; kill -KILL $!; wait $!");
    run_expecting(0, "ls -d runs/s/.claims-* && touch " BATCH_RUN "/best.h5.partial");
    run_expecting(75, "cohort sweep s.yaml train.steps=1e6 run.stop_after_steps=1");
    assert_string_equal(run("find runs -name '.claims-*' -o -name '*.partial'")->out, "");
}

static void train_sweep_and_report_agree_that_a_run_is_damaged(void **state) {
    (void)state;
    static const char *const COMMANDS[] = {("train base.yaml run.dir=" BATCH_RUN), "sweep s.yaml",
                                           "report runs/s"};
    write_sweep("");
    run_expecting(0, "cohort sweep s.yaml && : >" BATCH_RUN "/result.json");
    for (int i = 0; i < COUNT_OF(COMMANDS); i++)
        assert_contains(run_expecting(2, "cohort %s", COMMANDS[i])->err, "result.json is damaged");
    run_expecting(0, "rm " BATCH_RUN "/result.json && cohort sweep s.yaml");
    check_file_has("runs/s/results.csv", ",finished,", 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_sweep_trains_each_run_as_train_would),
        scratch_test(a_baseline_is_named_as_any_setting_is),
        scratch_test(an_interrupted_sweep_resumes_to_the_same_bits),
        scratch_test(a_grown_grid_keeps_its_finished_runs),
        scratch_test(changed_data_is_refused),
        scratch_test(a_diverged_cell_is_recorded_and_the_rest_go_on),
        scratch_test(a_fault_in_the_last_cell_stops_the_sweep_before_it_starts),
        scratch_test(a_dry_run_lists_each_experiment_once_and_writes_nothing),
        scratch_test(each_task_is_checked_on_its_own_labels),
        scratch_test(ranks_take_whole_runs_and_share_the_last),
        scratch_test(shards_divide_the_runs),
        scratch_test(the_slurm_scripts_requeue_a_stopped_job),
        scratch_test(a_run_has_the_same_ranks_after_an_interruption),
        scratch_test(what_a_killed_sweep_leaves_is_cleared_away),
        scratch_test(train_sweep_and_report_agree_that_a_run_is_damaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
