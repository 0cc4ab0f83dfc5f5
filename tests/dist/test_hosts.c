/* Jobs with more ranks than devices, and on several hosts. fake_hosts.c plays the hosts. */
#include "train/runs.h"

#include <stdlib.h>
#include <string.h>

#define LAUNCH                                                                           \
    "timeout 100 mpirun -np %d env ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 " \
    "LD_PRELOAD=" FAKE_HOSTS " "
/* Three buckets, with tensors that lie across their borders. */
#define WIDE "model.width=1.5 data.synthetic.size=6 "
#define MASKS \
    "data.train=masks data.size=16 model.decoder=unet model.arch=resnet18 model.width=0.0625 "

static void compare_with_one_rank(const char *hosts, const char *overrides) {
    run_expecting(0,
                  "rm -rf one run; cohort-f64 train c.yaml train.steps=2 run.dir=one %s && " LAUNCH
                  "FAKE_HOSTS=%s cohort-f64 train c.yaml train.steps=2 %s",
                  overrides, (int)strlen(hosts), hosts, overrides);
    assert_near(runs_difference("run", "one"), 0, 1e-10);
}

static void ranks_share_a_device_under_every_norm(void **state) {
    (void)state;
    write_tiny_config();
    static const char *const NORMS[] = {"batch",    "sync", "renorm", "group", "layer",
                                        "instance", "rms",  "frn",    "none"};
    for (int i = 0; i < COUNT_OF(NORMS); i++) {
        char overrides[128];
        snprintf(overrides, sizeof overrides,
                 "batch.devices=2 batch.per_device=3 batch.accumulate=2 norm.type=%s", NORMS[i]);
        compare_with_one_rank("000", overrides);
    }
}

static void shared_devices_keep_their_statistics_and_losses(void **state) {
    (void)state;
    write_tiny_config();
    compare_with_one_rank("00011", "batch.devices=1 batch.per_device=3 eval.stats=precise "
                                   "'data.augment=[flip, mixup]' data.val=synthetic");
    compare_with_one_rank("000111", "norm.type=sync norm.sync_devices=2 batch.interleave=true "
                                    "norm.running_stats=first");
    compare_with_one_rank("0000", "batch.devices=2 batch.accumulate=2 loss.average_over=device "
                                  "'loss.class_weights=[1, 2, 5]' norm.running_stats=first");
}

static void shared_devices_train_on_masks(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(0, "python -c 'import os, numpy as n; from PIL import Image as I\n"
                     "r = n.random.default_rng(0)\n"
                     "for d, top, c in (\"images\", 256, (3,)), (\"masks\", 3, ()):\n"
                     "  os.makedirs(\"masks/\" + d)\n"
                     "  for i in range(16): I.fromarray(r.integers(0, top, (16, 16, *c), "
                     "\"uint8\")).save(f\"masks/{d}/{i}.png\")'");
    compare_with_one_rank("0011", MASKS "batch.devices=2 batch.per_device=4 norm.type=sync "
                                        "norm.decoder=batch loss.dice=0.5");
}

static void any_placement_gives_one_ranks_update(void **state) {
    (void)state;
    write_tiny_config();
    compare_with_one_rank("0011", WIDE "optim.type=lars optim.clip_norm=0.1 optim.ema=0.9");
    compare_with_one_rank("0001", WIDE "optim.type=adamw optim.lr=1e-5 optim.clip_norm=0.1");
    compare_with_one_rank("01010", WIDE "optim.type=lars 'model.freeze=[layer1]' optim.ema=0.9");
    compare_with_one_rank("00011", WIDE "optim.type=muon optim.lr=1e-5 optim.ema=0.9");
}

static void shared_memory_and_resuming_change_no_bit(void **state) {
    (void)state;
    static const char JOB[] = "FAKE_HOSTS=00011 cohort train c.yaml " WIDE
                              "optim.clip_norm=0.1 optim.ema=0.9 train.steps=3";
    static const char *const TYPES[] = {"optim.type=lars", "optim.type=muon"};
    write_tiny_config();
    for (int i = 0; i < COUNT_OF(TYPES); i++) {
        run_expecting(0, "rm -rf run whole; " LAUNCH "%s %s run.dir=whole", 5, JOB, TYPES[i]);
        run_expecting(75, LAUNCH "FAKE_SMALL_SHM=1 %s %s run.stop_after_steps=1", 5, JOB, TYPES[i]);
        run_expecting(75, LAUNCH "%s %s run.stop_after_steps=1", 5, JOB, TYPES[i]);
        run_expecting(0, LAUNCH "FAKE_SMALL_SHM=04 %s %s", 5, JOB, TYPES[i]);
        assert_true(same_bytes("run/checkpoint.h5", "whole/checkpoint.h5"));
    }
}

static void a_run_resumes_on_any_allocation(void **state) {
    (void)state;
    static const char JOB[] = "cohort-f64 train c.yaml batch.devices=auto train.steps=3";
    write_tiny_config();
    run_expecting(0, "%s run.dir=one", JOB);
    run_expecting(75, "%s run.stop_after_steps=1", JOB);
    assert_contains(run_expecting(0, LAUNCH "%s", 3, JOB)->err, "1 of the 3 ranks get no examples");
    assert_near(runs_difference("run", "one"), 0, 1e-10);
}

static void a_run_of_0_2_sums_as_it_did_on_any_placement(void **state) {
    (void)state;
    run_expecting(0, "cp -r " SOURCE_DIR "/tests/formats/0.2/. . && cp -r stopped-run other");
    run_expecting(0, LAUNCH "cohort-f64 train job.yaml run.dir=stopped-run", 4);
    run_expecting(0, LAUNCH "FAKE_HOSTS=0111 cohort-f64 train job.yaml run.dir=other", 4);
    assert_true(same_bytes("stopped-run/checkpoint.h5", "other/checkpoint.h5"));
}

static double bytes_between_hosts(const char *hosts, int steps) {
    static const char LABEL[] = "bytes between hosts: ";
    const char *text =
        run_expecting(0,
                      "rm -rf run; " LAUNCH "FAKE_HOSTS=%s FAKE_COUNT_BYTES=1 cohort "
                      "train c.yaml " WIDE "train.steps=%d run.log_every=100",
                      (int)strlen(hosts), hosts, steps)
            ->err;
    double bytes = 0;
    while ((text = strstr(text, LABEL)))
        bytes += strtod(text += strlen(LABEL), NULL);
    return bytes;
}

static void what_leaves_a_host_does_not_grow_with_its_ranks(void **state) {
    (void)state;
    write_tiny_config();
    json_t *plan = parse_json(
        run_expecting(0, "cohort explain c.yaml " WIDE "--json --ranks 4 --hosts 2")->out);
    double expected = 2 * number_in(plan, "bytes_between_hosts");
    assert_true(number_in(plan, "host_memory_bytes") < 2 * number_in(plan, "peak_memory_bytes"));
    json_decref(plan);
    assert_near(bytes_between_hosts("01", 3) - bytes_between_hosts("01", 2), expected, 0);
    assert_near(bytes_between_hosts("0011", 3) - bytes_between_hosts("0011", 2), expected, 0);
}

static void an_epoch_is_written_once(void **state) {
    (void)state;
    write_tiny_config();
    const char *err =
        run_expecting(
            0, LAUNCH "FAKE_WATCH_FILES=1 cohort train c.yaml data.val=synthetic train.steps=18", 2)
            ->err;
    assert_int_equal(count_occurrences(err, "creates run/checkpoint.h5") +
                         count_occurrences(err, "creates run/best.h5"),
                     3);
    /* As if it were killed between giving the file its two names. */
    run_expecting(0, "cohort train c.yaml data.val=synthetic train.steps=6 run.dir=short && "
                     "mv short/checkpoint.h5 whole.h5 && rm short/result.json && "
                     "cohort train c.yaml data.val=synthetic train.steps=6 run.dir=short");
    assert_true(same_bytes("short/checkpoint.h5", "whole.h5"));
}

static void a_resume_reads_the_tensors_once_a_host(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(75, "cohort train c.yaml run.stop_after_steps=1");
    const char *err =
        run_expecting(0, LAUNCH "FAKE_HOSTS=0101 FAKE_WATCH_FILES=1 cohort train c.yaml", 4)->err;
    assert_int_equal(count_occurrences(err, "reads /parameters/fc.weight"), 2);
}

static void explain_recommends_without_changing_the_experiment(void **state) {
    (void)state;
    write_tiny_config();
    const char *out = run_expecting(0, "cohort explain c.yaml --hosts 2 --cores 4")->out;
    assert_contains(out, "4 ranks × 1 thread on each of 2 hosts");
    assert_contains(out, "step batch           8");
    out = run_expecting(0, "cohort explain c.yaml --hosts 32 --cores 16 run.threads=auto")->out;
    assert_contains(out, "4 ranks × 4 threads on each of 2 hosts");
    assert_contains(out, "480 of the 512 cores would idle");
    assert_contains(run_expecting(0, "cohort explain c.yaml --cores 8 batch.devices=auto")->out,
                    "batch.devices=1\n");
    assert_contains(run_expecting(0, "cohort explain c.yaml --ranks 9")->out, "1  get no examples");
    assert_contains(run_expecting(0, "cohort explain c.yaml --ranks 6")->out, "33%  as the ranks'");
    assert_contains(run_expecting(2, "cohort explain c.yaml --hosts 2")->err, "--cores");
    assert_contains(run_expecting(2, "cohort explain c.yaml --ranks 2 --cores 2")->err, "either");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(ranks_share_a_device_under_every_norm),
        scratch_test(shared_devices_keep_their_statistics_and_losses),
        scratch_test(shared_devices_train_on_masks),
        scratch_test(any_placement_gives_one_ranks_update),
        scratch_test(shared_memory_and_resuming_change_no_bit),
        scratch_test(a_run_resumes_on_any_allocation),
        scratch_test(a_run_of_0_2_sums_as_it_did_on_any_placement),
        scratch_test(what_leaves_a_host_does_not_grow_with_its_ranks),
        scratch_test(an_epoch_is_written_once),
        scratch_test(a_resume_reads_the_tensors_once_a_host),
        scratch_test(explain_recommends_without_changing_the_experiment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
