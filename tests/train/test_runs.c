/* A run's life, in float32: refusals, resuming, the best weights and divergence. */
#include "runs.h"

#include <sched.h>
#include <string.h>

static void check_refused(const char *launcher, const char *overrides, const char *const *parts) {
    const Outcome *outcome = run_expecting(2, "%s cohort train c.yaml %s", launcher, overrides);
    for (; *parts; parts++) {
        assert_contains(outcome->err, *parts);
        assert_int_equal(count_occurrences(outcome->err, *parts), 1);
    }
}

static void impossible_jobs_are_refused_once_and_leave_nothing(void **state) {
    (void)state;
    static const struct {
        const char *launcher, *overrides, *parts[4];
    } CASES[] = {
        {"mpirun -np 3", "batch.devices=25", {"48 training", "batch of 50"}},
        {"", "norm.type=sync norm.sync_devices=3", {"norm.sync_devices is 3"}},
        {"", "data.synthetic.examples=100 batch.per_device=32", {"100 training", "batch of 128"}},
        /* Before the data is opened: these would otherwise fail on the missing file. */
        {"",
         "model.width=1 norm.type=group norm.groups=32 data.train=missing",
         {"16 channels of bn1", "1, 2, 4, 8, 16"}},
        {"", "norm.type=group norm.groups=0 data.train=missing", {"4 channels of bn1", "1, 2, 4"}},
        {"", "data.synthetic.size=4 batch.per_device=1", {"layer3.0.bn1", "single value"}},
        {"",
         "model.arch=mlp data.val=synthetic eval.stats=batch eval.norm_batch=1",
         {"eval.norm_batch", "bn1", "single value"}},
        {"", "data.augment=[scale,resized_crop]", {"scale and resized_crop"}},
        {"", "model.freeze=[layer]", {"model.freeze", "starts with layer;"}},
    };
    write_tiny_config();
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        check_refused(CASES[i].launcher, CASES[i].overrides, CASES[i].parts);
        assert_false(file_exists("run"));
    }
}

static void one_value_a_device_works_when_synchronised(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(0, "mpirun -np 2 cohort train c.yaml data.synthetic.size=4 norm.type=sync "
                     "batch.per_device=1 batch.devices=2 train.steps=1");
    run_expecting(0, "cohort train c.yaml data.synthetic.size=4 batch.per_device=2 batch.devices=1 "
                     "train.steps=1 run.dir=one");
    assert_near(runs_difference("run", "one"), 0, 1e-3);
}

static void statistics_that_the_norm_lacks_are_skipped_with_one_notice(void **state) {
    (void)state;
    write_tiny_config();
    const Outcome *outcome = run_expecting(
        0, "mpirun -np 2 cohort train c.yaml norm.type=gn data.val=synthetic eval.stats=precise");
    assert_int_equal(count_occurrences(outcome->err, "eval.stats"), 1);
    json_t *events = read_events("run", "eval");
    assert_int_equal(json_array_size(events), 2);
    assert_string_equal(json_string_value(json_object_get(json_array_get(events, 1), "stats")),
                        "running");
    json_decref(events);
}

static void float32_trains_as_float64_does(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(0, "for program in cohort cohort-f64; do $program train c.yaml model.width=1 "
                     "batch.per_device=4 train.steps=2 run.dir=$program || exit; done");
    assert_near(runs_difference("cohort", "cohort-f64"), 0, 1e-4);
}

static void a_resumed_run_has_the_bits_and_metrics_of_an_unbroken_one(void **state) {
    (void)state;
    static const char *const JOBS[] = {
        "mpirun -np 2 cohort train c.yaml data.augment=[crop,flip] optim.nesterov=true",
        ("cohort train c.yaml data.augment=[erase,mixup,cutmix] model.dropout=0.3 optim.type=adamw "
         "optim.ema=0.9 norm.type=renorm run.threads=2 model.width=1"),
        ("cohort train c.yaml optim.type=lars optim.clip_norm=1 loss.label_smoothing=0.1 "
         "data.augment=[scale,rotate,color_jitter,trivial_augment]"),
    };
    static const char KEYS[] = "train.steps=20 batch.accumulate=2 data.val=synthetic eval.every=2";
    write_tiny_config();
    for (int i = 0; i < COUNT_OF(JOBS); i++) {
        run_expecting(0, "rm -rf run whole; %s %s run.dir=whole", JOBS[i], KEYS);
        run_expecting(75, "%s %s run.stop_after_steps=7", JOBS[i], KEYS);
        run_expecting(0, "%s %s", JOBS[i], KEYS);
        assert_true(same_bytes("run/checkpoint.h5", "whole/checkpoint.h5"));
        for (int evals = 0; evals < 2; evals++) {
            json_t *resumed = read_events("run", evals ? "eval" : "step");
            json_t *whole = read_events("whole", evals ? "eval" : "step");
            assert_int_equal(json_array_size(whole), evals ? 4 : 7);
            assert_true(json_equal(resumed, whole));
            json_decref(resumed);
            json_decref(whole);
        }
    }
}

static void a_changed_experiment_or_changed_data_is_refused(void **state) {
    (void)state;
    static const uint8_t LABELS[] = {0, 1, 0, 1};
    write_pixel_set((uint8_t[]){1, 2, 3, 4}, LABELS, 4);
    write_text("c.yaml", "{model.arch: mlp, batch.per_device: 4, data.train: " PIXEL_SET
                         ", train.steps: 4, run.dir: run, run.threads: 1}");
    run_expecting(75, "cohort train c.yaml run.stop_after_steps=2");
    run_expecting(0, "cp run/checkpoint.h5 kept.h5");
    check_refused("", "optim.lr=0.25 train.seed=1",
                  (const char *[]){"different experiment", "optim.lr", "train.seed", NULL});
    write_pixel_set((uint8_t[]){1, 2, 3, 5}, LABELS, 4);
    check_refused("", "", (const char *[]){"different data", PIXEL_SET, NULL});
    assert_true(same_bytes("run/checkpoint.h5", "kept.h5"));
}

static void a_worse_score_after_resuming_leaves_the_best_checkpoint(void **state) {
    (void)state;
    /* The images lie far from zero, so that `reset` statistics score badly. */
    static const char TRAIN[] =
        "cohort train c.yaml model.arch=mlp data.mean=-5 data.val=synthetic "
        "batch.per_device=12 norm.momentum=1 train.steps=11 eval.every=10";
    write_tiny_config();
    run_expecting(75, "%s run.stop_after_steps=10", TRAIN);
    run_expecting(0, "cp run/best.h5 kept.h5 && %s eval.stats=reset", TRAIN);
    json_t *events = read_events("run", "eval");
    assert_int_equal(json_array_size(events), 2);
    assert_true(number_in(json_array_get(events, 1), "top1") <
                number_in(json_array_get(events, 0), "top1"));
    assert_true(same_bytes("run/best.h5", "kept.h5"));
    json_decref(events);
}

static void a_frozen_stage_keeps_its_bytes_while_earlier_layers_learn(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(0, "cohort train c.yaml run.dir=first && cohort train c.yaml train.steps=10 "
                     "model.init=first/checkpoint.h5 model.freeze=[layer2] optim.weight_decay=0.1 "
                     "data.val=synthetic eval.stats=[running,precise,reset]");
    Checkpoint before = read_weights("first/checkpoint.h5");
    Checkpoint after = read_weights("run/checkpoint.h5");
    for (Section s = SECTION_PARAMETERS; s <= SECTION_BUFFERS; s++)
        for (int i = 0; i < before.sections[s].count; i++) {
            const Array *old = &before.sections[s].items[i];
            const Array *new = arrays_find(&after.sections[s], old->name);
            assert_int_equal(memcmp(old->data, new->data, array_bytes(old)) == 0,
                             strncmp(old->name, "layer2.", 7) == 0);
        }
    checkpoint_free(&before);
    checkpoint_free(&after);
}

/* The first step is the rate times a gradient that does not depend on it. BatchNorm's weights have
 * no thresholds for FRN, so those are fresh though model.reset does not name them. */
static void pretrained_tensors_take_their_own_rate_also_after_resuming(void **state) {
    (void)state;
    static const char JOB[] = "cohort-f64 train c.yaml model.init=first.h5 model.reset=[fc] "
                              "norm.type=frn schedule.type=constant";
    write_tiny_config();
    run_expecting(0, "cohort-f64 train c.yaml train.steps=1 && mv run/checkpoint.h5 first.h5");
    run_expecting(0,
                  "%s train.steps=1 run.dir=fast && %s train.steps=1 optim.lr=0.0025 run.dir=slow",
                  JOB, JOB);
    run_expecting(0, "rm -r run; %s optim.pretrained_lr_scale=0.25 run.dir=whole", JOB);
    run_expecting(75, "%s optim.pretrained_lr_scale=0.25 run.stop_after_steps=1", JOB);
    Checkpoint both = read_weights("run/checkpoint.h5");
    Checkpoint plain[] = {read_weights("slow/checkpoint.h5"), read_weights("fast/checkpoint.h5")};
    const Arrays *tensors = &both.sections[SECTION_PARAMETERS];
    for (const Array *array = tensors->items; array < tensors->items + tensors->count; array++)
        for (int is_fast = 0; is_fast < 2; is_fast++) {
            const Array *other = arrays_find(plain[is_fast].sections, array->name);
            bool is_fresh = strstr(array->name, "fc.") || strstr(array->name, ".tau");
            assert_int_equal(memcmp(array->data, other->data, array_bytes(array)) == 0,
                             is_fresh == is_fast);
        }
    run_expecting(0, "rm first.h5; %s optim.pretrained_lr_scale=0.25", JOB);
    assert_true(same_bytes("run/checkpoint.h5", "whole/checkpoint.h5"));
    checkpoint_free(&both);
    checkpoint_free(&plain[0]);
    checkpoint_free(&plain[1]);
}

static void divergence_ends_every_rank_and_keeps_the_last_good_checkpoint(void **state) {
    (void)state;
    static const char *const NORMS[] = {"sync", "group"};
    write_tiny_config();
    for (int i = 0; i < COUNT_OF(NORMS); i++) {
        const Outcome *outcome = run_expecting(
            1,
            "rm -rf run; timeout 100 mpirun -np 3 cohort train c.yaml norm.type=%s train.steps=50 "
            "optim.weight_decay=1 optim.lr=1e4 run.checkpoint_every=1",
            NORMS[i]);
        assert_int_equal(count_occurrences(outcome->err, "training diverged"), 1);
        Checkpoint kept; /* reading refuses values that are not finite */
        assert_int_equal(checkpoint_read(&kept, "run/checkpoint.h5", &(Error){0}), STATUS_OK);
        assert_in_range(kept.info.step, 1, 49);
        checkpoint_free(&kept);
        assert_false(file_exists("run/result.json"));
        json_t *result = read_json("run/diverged.json");
        assert_string_equal(json_string_value(json_object_get(result, "status")), "diverged");
        json_decref(result);
    }
}

/* 48 examples make two norm batches of 23 and a rest of 2, which is fewer than the ranks. */
static void ranks_that_share_a_norm_batch_score_as_one_rank_does(void **state) {
    (void)state;
    static const char JOB[] =
        "cohort-f64 train c.yaml data.val=synthetic train.steps=2 run.max_resident=8 "
        "eval.norm_batch=23 eval.stats=[precise,batch,adapt]";
    write_tiny_config();
    run_expecting(0, "%s run.dir=one && mpirun -np 4 %s", JOB, JOB);
    json_t *one = read_events("one", "eval"), *four = read_events("run", "eval");
    for (int i = 0; i < 3; i++) {
        assert_near(number_in(json_array_get(four, i), "count"), 48, 0);
        assert_near(number_in(json_array_get(four, i), "loss"),
                    number_in(json_array_get(one, i), "loss"), 1e-10);
    }
    json_decref(one);
    json_decref(four);
}

/* A folder in the place of its temporary file keeps best.h5 from being written. */
static void a_failed_evaluation_loses_no_training(void **state) {
    (void)state;
    static const char JOB[] = "mpirun -np 2 cohort train c.yaml data.val=synthetic eval.every=0.5";
    write_tiny_config();
    run_expecting(0, "%s run.dir=whole", JOB);
    assert_contains(run_expecting(1, "mkdir -p run/best.h5.partial; %s", JOB)->err, "best.h5");
    assert_contains(run_expecting(0, "rmdir run/best.h5.partial; %s", JOB)->out,
                    "resuming after step 3");
    assert_true(same_bytes("run/checkpoint.h5", "whole/checkpoint.h5"));
    assert_true(same_bytes("run/best.h5", "whole/best.h5"));
    json_t *resumed = read_events("run", "eval"), *whole = read_events("whole", "eval");
    assert_true(json_equal(resumed, whole));
    json_decref(resumed);
    json_decref(whole);
}

/* With a cache of 1 MB the images are read on demand, and so by the second thread. */
static void loading_ahead_gives_the_same_batches(void **state) {
    (void)state;
    static const char JOB[] =
        "taskset -c %d cohort train c.yaml data.synthetic.size=128 data.size=8 "
        "data.augment=[crop,flip,mixup] model.dropout=0.2 run.max_resident=6 %s";
    write_tiny_config();
    run_expecting(0, JOB, sched_getcpu(), "run.dir=cached");
    run_expecting(0, JOB, sched_getcpu(), "run.cache_mb=1");
    assert_true(same_bytes("run/checkpoint.h5", "cached/checkpoint.h5"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(impossible_jobs_are_refused_once_and_leave_nothing),
        scratch_test(one_value_a_device_works_when_synchronised),
        scratch_test(statistics_that_the_norm_lacks_are_skipped_with_one_notice),
        scratch_test(loading_ahead_gives_the_same_batches),
        scratch_test(float32_trains_as_float64_does),
        scratch_test(a_resumed_run_has_the_bits_and_metrics_of_an_unbroken_one),
        scratch_test(a_changed_experiment_or_changed_data_is_refused),
        scratch_test(a_worse_score_after_resuming_leaves_the_best_checkpoint),
        scratch_test(a_frozen_stage_keeps_its_bytes_while_earlier_layers_learn),
        scratch_test(pretrained_tensors_take_their_own_rate_also_after_resuming),
        scratch_test(divergence_ends_every_rank_and_keeps_the_last_good_checkpoint),
        scratch_test(ranks_that_share_a_norm_batch_score_as_one_rank_does),
        scratch_test(a_failed_evaluation_loses_no_training),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
