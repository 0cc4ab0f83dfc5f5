/* What devices, ranks and accumulation do to a step and to its statistics, in real float64 runs. */
#include "runs.h"

#include <math.h>
#include <string.h>

static const double ROUNDING = 1e-11;

/* A net that does not learn, on one-pixel images that keep their whole-number values. */
static void write_pixel_job(const uint8_t *pixels, int count) {
    write_pixel_set(pixels, (uint8_t[]){0, 0, 1, 1, 0, 0, 1, 1}, count);
    write_text("c.yaml", "model: {arch: mlp, width: 0.03125}\n"
                         "batch.per_device: 2\n"
                         "data: {train: " PIXEL_SET ", order: sequential}\n"
                         "data.mean: 0\n"
                         "data.std: 0.003921568627450980392 # 1 / 255\n"
                         "optim.lr: 0\n"
                         "train.steps: 1\n"
                         "run: {dir: run, threads: 1}\n");
}

/* The first norm sees w·pixel + b, so its statistics tell the pixels'. */
static void check_pixel_statistics(const char *path, double mean, double variance) {
    double w = first_value(path, "fc1.weight"), b = first_value(path, "fc1.bias");
    assert_near((first_value(path, "bn1.running_mean") - b) / w, mean, 1e-9);
    assert_near(first_value(path, "bn1.running_var") / w / w, variance, 1e-9);
}

static json_t *evaluate_on(int ranks) {
    return parse_json(run_expecting(0,
                                    "timeout 100 mpirun -np %d cohort-f64 eval run/checkpoint.h5 "
                                    "--json run.max_resident=2 data.val=" PIXEL_SET,
                                    ranks)
                          ->out);
}

static void running_statistics_follow_the_mean_or_the_first_device(void **state) {
    (void)state;
    write_pixel_job((uint8_t[]){1, 3, 11, 13}, 4);
    for (int first = 0; first < 2; first++) {
        /* Each rank scores half of the images, so the logged loss depends on both's buffers. */
        run_expecting(0,
                      "rm -rf run; mpirun -np 2 cohort-f64 train c.yaml norm.momentum=1 "
                      "norm.running_stats=%s run.max_resident=2 data.val=" PIXEL_SET,
                      first ? "first" : "mean");
        check_pixel_statistics("run/checkpoint.h5", first ? 2 : 7, 2);
        json_t *logged = read_events("run", "eval"), *scores = evaluate_on(1);
        assert_near(number_in(scores, "loss"), number_in(json_array_get(logged, 0), "loss"), 1e-9);
        json_decref(logged);
        json_decref(scores);
    }
}

static void interleaving_deals_examples_to_the_devices_in_turn(void **state) {
    (void)state;
    write_pixel_job((uint8_t[]){1, 3, 11, 13, 20, 22, 24, 40}, 8);
    run_expecting(0, "mpirun -np 2 cohort-f64 train c.yaml norm.momentum=1 batch.accumulate=2 "
                     "norm.running_stats=first batch.interleave=true");
    check_pixel_statistics("run/checkpoint.h5", 22, 8); /* of 20 and 24 */
}

/* When all devices share their statistics, it does not matter which device has an example. */
static void interleaving_keeps_each_steps_examples_and_their_augmentation(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(0, "for deal in true false; do cohort-f64 train c.yaml norm.type=sync "
                     "data.augment=[crop,flip,mixup] model.dropout=0.3 batch.interleave=$deal "
                     "run.dir=$deal || exit; done");
    assert_near(runs_difference("true", "false"), 0, 1e-9);
}

static void sync_groups_are_runs_of_consecutive_devices(void **state) {
    (void)state;
    write_pixel_job((uint8_t[]){1, 3, 5, 7, 101, 103, 105, 107}, 8);
    run_expecting(0, "mpirun -np 4 cohort-f64 train c.yaml norm.type=sync norm.sync_devices=2 "
                     "norm.momentum=1");
    check_pixel_statistics("run/checkpoint.h5", (4 + 104) / 2.0, 20 / 3.0);
}

/* docs/experiments.md trains only one of two such cells. The tiny job has 4 devices of 2 images. */
static void splits_with_the_same_norm_batches_are_the_same_computation(void **state) {
    (void)state;
    static const struct {
        const char *split, *whole;
        int per_device;
        bool same;
    } CASES[] = {{"sync", "batch", 8, true},
                 {"sync norm.sync_devices=2", "batch", 4, true},
                 {"group", "group", 8, true},
                 {"frn", "frn", 8, true},
                 {"batch", "batch", 8, false}};
    write_tiny_config();
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        run_expecting(0,
                      "rm -rf run whole; train='cohort-f64 train c.yaml data.augment=[crop,flip]'; "
                      "$train norm.type=%s && "
                      "$train norm.type=%s batch.per_device=%d batch.devices=%d run.dir=whole",
                      CASES[i].split, CASES[i].whole, CASES[i].per_device, 8 / CASES[i].per_device);
        double difference = runs_difference("run", "whole");
        assert_true(CASES[i].same ? difference < 1e-9 : difference > 1e-3);
    }
}

static void precise_statistics_count_the_spread_between_batches(void **state) {
    (void)state;
    write_pixel_job((uint8_t[]){0, 2, 10, 12}, 4);
    run_expecting(0, "cohort-f64 train c.yaml && mpirun -np 2 cohort-f64 recalibrate "
                     "run/checkpoint.h5 out.h5 run.max_resident=2");
    check_pixel_statistics("out.h5", 6, 26);
    Checkpoint before = read_weights("run/checkpoint.h5"), after = read_weights("out.h5");
    assert_near(largest_difference(&after.sections[SECTION_PARAMETERS],
                                   &before.sections[SECTION_PARAMETERS]),
                0, 0);
    checkpoint_free(&before);
    checkpoint_free(&after);
}

static void class_weights_are_normalised_over_the_step_batch(void **state) {
    (void)state;
    write_pixel_job((uint8_t[]){1, 2, 3, 4}, 4);
    run_expecting(0, "cohort-f64 train c.yaml norm.type=group");
    Checkpoint start = read_weights("run/checkpoint.h5");
    for (int i = 0; i < 2; i++) {
        Array *array = arrays_find(&start.sections[0], i ? "fc.bias" : "fc.weight");
        memset(array->data, 0, array_bytes(array));
    }
    assert_int_equal(checkpoint_write(&start, "start.h5", &(Error){0}), STATUS_OK);
    checkpoint_free(&start);
    for (int accumulate = 1; accumulate <= 2; accumulate++) {
        run_expecting(0,
                      "rm -r run; cohort-f64 train c.yaml norm.type=group model.init=start.h5 "
                      "optim.lr=1 loss.class_weights=[1,9] batch.per_device=%d batch.accumulate=%d",
                      4 / accumulate, accumulate);
        assert_near(first_value("run/checkpoint.h5", "fc.bias"), -0.4, ROUNDING);
    }
}

static void accumulation_changes_the_update_only_under_batch_statistics(void **state) {
    (void)state;
    static const char *const NORMS[] = {"group", "batch", "sync"};
    write_tiny_config();
    for (int n = 0; n < COUNT_OF(NORMS); n++) {
        run_expecting(0,
                      "rm -rf by*; for a in 1 2 8; do cohort-f64 train c.yaml norm.type=%s "
                      "train.steps=1 batch.devices=2 batch.accumulate=$a "
                      "batch.per_device=$((8 / a)) run.dir=by$a || exit; done",
                      NORMS[n]);
        Checkpoint runs[] = {read_weights("by1/checkpoint.h5"), read_weights("by2/checkpoint.h5"),
                             read_weights("by8/checkpoint.h5")};
        for (int i = 0; i < 3; i++) {
            double difference = largest_difference(&runs[i].sections[SECTION_PARAMETERS],
                                                   &runs[(i + 1) % 3].sections[SECTION_PARAMETERS]);
            assert_true(n == 0 ? difference < ROUNDING : difference > 1e-5);
        }
        for (int i = 0; i < 3; i++)
            checkpoint_free(&runs[i]);
    }
}

static void evaluation_counts_each_example_once_on_any_ranks(void **state) {
    (void)state;
    static const struct {
        int examples, ranks;
    } CASES[] = {{10, 1}, {10, 3}, {10, 4}, {3, 1}, {3, 4}};
    static const uint8_t PIXELS[] = {5, 1, 9, 2, 6, 5, 3, 5, 8, 7}, LABELS[10] = {0, 1, 1, 0, 1};
    write_pixel_job((const uint8_t[]){4, 0, 10, 11}, 4); /* none of those that are scored */
    run_expecting(0, "cohort-f64 train c.yaml");
    double loss = NAN, top1 = NAN;
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        write_pixel_set(PIXELS, LABELS, CASES[i].examples);
        json_t *scores = evaluate_on(CASES[i].ranks);
        if (CASES[i].ranks == 1)
            loss = number_in(scores, "loss"), top1 = number_in(scores, "top1");
        assert_int_equal(number_in(scores, "count"), CASES[i].examples);
        assert_near(number_in(scores, "loss"), loss, ROUNDING);
        assert_near(number_in(scores, "top1"), top1, 0);
        json_decref(scores);
    }
}

static void the_whole_recipe_trains_alike_on_any_ranks(void **state) {
    (void)state;
    static const char TRAIN[] =
        "cohort-f64 train c.yaml norm.type=sync norm.sync_devices=2 batch.accumulate=2 "
        "data.augment=[crop,flip,erase,mixup,cutmix] model.dropout=0.3 optim.type=adamw "
        "optim.ema=0.9 optim.clip_norm=1 loss.class_weights=[1,2,3] data.val=synthetic "
        "eval.stats=[precise,batch,adapt] eval.every=3";
    write_tiny_config();
    run_expecting(0, "%s run.dir=alone", TRAIN);
    run_expecting(75, "mpirun -np 4 %s run.stop_after_steps=4", TRAIN);
    run_expecting(0, "mpirun -np 3 %s run.max_resident=1 run.isa=portable", TRAIN);
    assert_near(runs_difference("alone", "run"), 0, 1e-9);
    json_t *alone = read_events("alone", "eval"), *shared = read_events("run", "eval");
    assert_int_equal(json_array_size(shared), 3);
    for (int i = 0; i < 3; i++)
        assert_near(number_in(json_array_get(shared, i), "ema_loss"),
                    number_in(json_array_get(alone, i), "ema_loss"), 1e-9);
    json_decref(alone);
    json_decref(shared);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(running_statistics_follow_the_mean_or_the_first_device),
        scratch_test(interleaving_deals_examples_to_the_devices_in_turn),
        scratch_test(interleaving_keeps_each_steps_examples_and_their_augmentation),
        scratch_test(sync_groups_are_runs_of_consecutive_devices),
        scratch_test(splits_with_the_same_norm_batches_are_the_same_computation),
        scratch_test(precise_statistics_count_the_spread_between_batches),
        scratch_test(class_weights_are_normalised_over_the_step_batch),
        scratch_test(accumulation_changes_the_update_only_under_batch_statistics),
        scratch_test(evaluation_counts_each_example_once_on_any_ranks),
        scratch_test(the_whole_recipe_trains_alike_on_any_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
