/* A run is known by its config and by the content of its files, and its results are never lost. */
#include "runs.h"

#include <stdlib.h>
#include <string.h>

#define TRAIN "cohort train c.yaml"
#define STOP " run.stop_after_steps=3"

/* `count` noise images of 4×4 in two classes. A larger set begins with the smaller one's. */
static void write_set(const char *folder, int count, unsigned seed) {
    enum { PIXELS = 16 };
    uint8_t images[16 + UINT8_MAX * PIXELS] = {0, 0, 8, 3, 0, 0, 0, count, 0, 0, 0, 4, 0, 0, 0, 4};
    uint8_t labels[8 + UINT8_MAX] = {0, 0, 8, 1, 0, 0, 0, count};
    for (int i = 0; i < count * PIXELS; i++)
        images[16 + i] = rand_r(&seed) % 256;
    for (int i = 0; i < count; i++)
        labels[8 + i] = i % 2;
    write_bytes("new-images", images, 16 + count * PIXELS);
    write_bytes("new-labels", labels, 8 + count);
    run_expecting(0, "mkdir -p %s && mv new-images %s/images && mv new-labels %s/labels", folder,
                  folder, folder);
}

static void write_job(void) {
    write_set("x", 40, 1);
    write_text("c.yaml", "model: {arch: mlp, width: 0.1}\nbatch: {per_device: 4, devices: 2}\n"
                         "data: {train: x/images, val_fraction: 0.2}\ntrain.steps: 10\n"
                         "run: {dir: run, threads: 1}\n");
}

static double scored_examples(const char *overrides) {
    json_t *scores =
        parse_json(run_expecting(0, "cohort eval run/best.h5 --json %s", overrides)->out);
    double count = number_in(scores, "count");
    json_decref(scores);
    return count;
}

static void no_training_image_is_scored_as_held_out(void **state) {
    (void)state;
    write_job();
    run_expecting(0, TRAIN " && cp -r x moved");
    assert_near(scored_examples("data.train=moved/images"), 8, 0);
    assert_near(scored_examples("data.val_fraction=0.1"), 4, 0);
    assert_contains(run_expecting(2, "cohort eval run/best.h5 data.val_fraction=0.5")->err,
                    "training held out 20%");
    write_set("x", 42, 1);
    static const char *const COMMANDS[] = {"eval run/best.h5", "diagnose run/best.h5",
                                           "eval run/best.h5 data.val_fraction=0.1",
                                           "recalibrate run/best.h5 new.h5 eval.stats=adapt"};
    for (int i = 0; i < COUNT_OF(COMMANDS); i++)
        assert_contains(run_expecting(2, "cohort %s", COMMANDS[i])->err,
                        "may hold training images");
    assert_near(scored_examples("data.val=x/images"), 42 - 32, 0);

    run_expecting(0, TRAIN " run.dir=all data.val_fraction=none");
    assert_contains(run_expecting(2, "cohort eval all/checkpoint.h5 data.val_fraction=0.2")->err,
                    "on its training images");
}

static void weights_are_not_scored_on_images_that_they_have_seen(void **state) {
    (void)state;
    static const struct {
        const char *command;
        int status;
        const char *message; /* NULL: none about that */
    } CASES[] = {
        {"cohort eval run/best.h5", 0, NULL},
        {"cohort eval run/best.h5 data.val=y/images", 0, NULL},
        {"cohort eval run/best.h5 data.val=./x/images", 0, "trained on 32 of the 40 images"},
        {"cohort eval all/checkpoint.h5 data.val=copy/images", 0, "is a training score"},
        {TRAIN " model.init=run/best.h5", 0, NULL},
        {TRAIN " model.init=run/best.h5 data.train=y/images", 0, NULL},
        {TRAIN " model.init=run/best.h5 data.val_fraction=0.4", 0, "8 images instead of 16"},
        {TRAIN " model.init=all/checkpoint.h5", 2, "data.val=PATH"},
    };
    write_job();
    write_set("y", 40, 2);
    run_expecting(0, TRAIN " && " TRAIN " run.dir=all data.val_fraction=none && cp -r x copy");
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        const char *err =
            run_expecting(CASES[i].status, "%s run.dir=case%d", CASES[i].command, i)->err;
        if (CASES[i].message)
            assert_contains(err, CASES[i].message);
        else
            assert_null(strstr(err, "trained on"));
    }
}

static void a_run_that_diverged_before_its_first_checkpoint_starts_afresh(void **state) {
    (void)state;
    write_job();
    run_expecting(1, TRAIN " optim.lr=1e6 eval.every=0.25 run.checkpoint_every=100");
    assert_true(file_exists("run/best.h5") && !file_exists("run/checkpoint.h5"));
    run_expecting(0, TRAIN " && " TRAIN " run.dir=fresh");
    assert_true(same_bytes("run/best.h5", "fresh/best.h5"));
}

static void a_finished_run_keeps_its_records_without_its_checkpoints(void **state) {
    (void)state;
    write_job();
    write_set("y", 40, 2);
    run_expecting(0, TRAIN " && cp -r run whole && rm run/checkpoint.h5");
    assert_contains(run_expecting(0, TRAIN)->err, "going back to run/checkpoint.prev.h5");
    run_expecting(0, "diff -r whole run");

    static const char *const DELETED[] = {"checkpoint*.h5", "best.h5"};
    for (int i = 0; i < COUNT_OF(DELETED); i++) {
        run_expecting(0, "rm run/%s whole/%s", DELETED[i], DELETED[i]);
        assert_contains(run_expecting(0, TRAIN " eval.every=2")->out, "already finished");
        assert_contains(run_expecting(0, TRAIN " data.train=./x/images")->out, "already finished");
        assert_contains(run_expecting(2, TRAIN " optim.lr=0.5")->err, "optim.lr: stored 0.1");
        assert_contains(run_expecting(2, TRAIN " data.train=y/images")->err,
                        "different experiment");
        run_expecting(0, "diff -r whole run");
    }
}

static void an_unfinished_run_goes_on_from_its_best_checkpoint(void **state) {
    (void)state;
    write_job();
    run_expecting(0, TRAIN " run.dir=whole");
    run_expecting(75, TRAIN " run.stop_after_steps=5");
    assert_contains(run_expecting(2, "rm run/checkpoint*.h5; " TRAIN " train.seed=1")->err,
                    "train.seed: stored 0");
    assert_contains(run_expecting(0, TRAIN)->err, "going back to run/best.h5, at step 4");
    assert_true(same_bytes("run/checkpoint.h5", "whole/checkpoint.h5"));
    assert_true(same_bytes("run/best.h5", "whole/best.h5"));
}

static void paths_may_be_spelt_otherwise_and_files_may_move(void **state) {
    (void)state;
    write_job();
    run_expecting(0, "for s in 1 2; do " TRAIN " train.seed=$s run.dir=w$s; done; " TRAIN
                     " model.init=w1/checkpoint.h5 run.dir=whole");
    run_expecting(75, TRAIN " model.init=w1/checkpoint.h5" STOP);
    run_expecting(75, TRAIN " model.init=./w1/checkpoint.h5 data.train=$PWD/x//images" STOP);
    assert_contains(run_expecting(2, TRAIN " model.init=w2/checkpoint.h5")->err,
                    "model.init: stored ./w1/checkpoint.h5, now w2/checkpoint.h5");
    run_expecting(0, "mv x z; mv w1 w3; " TRAIN " model.init=w3/checkpoint.h5 data.train=z/images");
    assert_near(runs_difference("run", "whole"), 0, 0);
}

static void a_sweep_compares_content_too(void **state) {
    (void)state;
    write_job();
    write_set("y", 40, 2);
    write_text("s.yaml", "base: c.yaml\nseeds: [0, 1]\n");
    run_expecting(0, "cohort sweep s.yaml && mv x z");
    assert_contains(run_expecting(0, "cohort sweep s.yaml data.train=z/images")->out,
                    "0 of 2 runs");
    assert_contains(run_expecting(2, "cohort sweep s.yaml data.train=y/images")->err,
                    "different data");
}

static void a_sweep_names_its_runs_by_what_was_asked(void **state) {
    (void)state;
    write_job();
    write_text("s.yaml", "base: run/config.yaml\ngrid: {data.val_fraction: [0.2, 0.4]}\n");
    run_expecting(0, TRAIN " && cohort sweep s.yaml run.dir=s");
    assert_true(file_exists("s/base+seed-0/result.json"));
    assert_true(file_exists("s/data.val_fraction-0.4+seed-0/result.json"));
}

static void derived_values_follow_the_keys_that_they_come_from(void **state) {
    (void)state;
    static const char *const OVERRIDES[] = {"", "norm.type=rms", "data.train=y/images",
                                            "data.val=y/images", "data.train=synthetic"};
    write_job();
    write_set("y", 30, 2);
    run_expecting(0, TRAIN);
    for (int i = 0; i < COUNT_OF(OVERRIDES); i++) {
        run_expecting(0, "rm -rf a b; " TRAIN " run.dir=a train.steps=2 %s", OVERRIDES[i]);
        const Outcome *outcome = run_expecting(
            0, "cohort train run/config.yaml run.dir=b train.steps=2 %s", OVERRIDES[i]);
        assert_null(strstr(outcome->err, "no effect"));
        assert_true(same_bytes("a/checkpoint.h5", "b/checkpoint.h5"));
    }
    run_expecting(0, "sed -i '0,/ eps: .*/s// eps: 0.001/' run/config.yaml && cohort train "
                     "run/config.yaml run.dir=edited norm.type=rms && grep -x '  eps: 0.001' "
                     "edited/config.yaml");
}

static void ranks_with_different_jobs_are_refused(void **state) {
    (void)state;
    static const struct {
        const char *prepare, *both, *second, *named;
    } CASES[] = {
        {"", "", "optim.lr=0.2", "this rank has  optim.lr: 0.2"},
        {"", "", "train.seed=1", "train.seed: 1"},
        {"", "", "model.width=0.2", "model.width: 0.2"},
        {"", "", "data.val_fraction=none", "data.val_fraction: none"},
        {"", "", "run.log_every=3", "run.log_every: 3"},
        {"cp w1/best.h5 a; cp w2/best.h5 b", "model.init=best.h5", "", "model.init: weights"},
        {"cp y/images b/x", "", "", "read different pixels"},
        {"cp -r w1 a/run; cp -r w1 b/run; cp w1/checkpoint.prev.h5 b/run/checkpoint.h5",
         "train.seed=1", "", "the checkpoint: checksum"},
    };
    write_job();
    write_set("y", 40, 2);
    run_expecting(75, "for s in 1 2; do " TRAIN
                      " train.seed=$s run.dir=w$s run.stop_after_steps=5; done");
#define IN_TWO_FOLDERS \
    "timeout 60 mpirun -np 1 -wdir a " TRAIN " %s : -np 1 -wdir b " TRAIN " %s %s"
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        run_expecting(0, "rm -rf a b; mkdir a b; cp -r x c.yaml a; cp -r x c.yaml b; %s",
                      CASES[i].prepare);
        const char *refusal =
            run_expecting(2, IN_TWO_FOLDERS, CASES[i].both, CASES[i].both, CASES[i].second)->err;
        assert_contains(refusal, CASES[i].named);
        assert_contains(refusal, "rank 1");
        assert_false(file_exists("a/run/result.json"));
    }
    run_expecting(0, "rm -r a/run b/run");
    const char *own = "run.threads=2 run.cache_mb=1 data.train=../x/images run.dir=../a/run";
    run_expecting(75, IN_TWO_FOLDERS, STOP, STOP, own);
    run_expecting(0, IN_TWO_FOLDERS, "", "", own);
    assert_true(file_exists("a/run/result.json"));
}

static void keys_that_only_training_uses_do_not_stop_an_evaluation(void **state) {
    (void)state;
    write_job();
    run_expecting(0, TRAIN " data.augment=mixup");
    assert_near(scored_examples("optim.nesterov=true optim.momentum=0 schedule.type=step "
                                "loss.class_weights=[0] model.init=a model.reset=[b] "
                                "batch.per_device=1 batch.devices=1"),
                8, 0);
    assert_contains(run_expecting(2, "cohort eval run/best.h5 optim.lr=fast")->err,
                    "takes auto or a number");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(no_training_image_is_scored_as_held_out),
        scratch_test(weights_are_not_scored_on_images_that_they_have_seen),
        scratch_test(a_run_that_diverged_before_its_first_checkpoint_starts_afresh),
        scratch_test(a_finished_run_keeps_its_records_without_its_checkpoints),
        scratch_test(an_unfinished_run_goes_on_from_its_best_checkpoint),
        scratch_test(paths_may_be_spelt_otherwise_and_files_may_move),
        scratch_test(a_sweep_compares_content_too),
        scratch_test(a_sweep_names_its_runs_by_what_was_asked),
        scratch_test(derived_values_follow_the_keys_that_they_come_from),
        scratch_test(ranks_with_different_jobs_are_refused),
        scratch_test(keys_that_only_training_uses_do_not_stop_an_evaluation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
