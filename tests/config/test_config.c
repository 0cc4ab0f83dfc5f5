/* What keys mean: defaults, overrides, combinations and notices. */
#include "loading.h"

#include "base/memory.h"
#include "base/process.h"

#include <stdlib.h>

static void an_empty_file_gives_the_defaults(void **state) {
    (void)state;
    const Config *config = accepted("", NULL);
    assert_string_equal(choice_name(architecture_names, config->model.arch).text, "resnet20");
    assert_true(config->model.width == 1 && !config->model.init && !config->model.blocks.count);
    assert_true(config->norm.type == NORM_BATCH && config->norm.eps == 1e-5);
    assert_true(config->batch.per_device == 32 && config->batch.devices == 0);
    assert_true(config->data.exif_orientation && !config->data.skip_unreadable);
    assert_true(config->data.class_run == 2 && config->data.synthetic.examples == 1024);
    assert_true(config->optim.lr == 0.1 && config->optim.weight_decay == 1e-4);
    assert_true(config->schedule.type == SCHEDULE_COSINE && config->train.epochs == 0);
    assert_true(config->eval.stats.count == 0);
    assert_true(config->run.stall_minutes == 30);
    assert_string_equal(config->run.dir, "runs/c");
}

static void the_default_eps_follows_the_norm(void **state) {
    (void)state;
    assert_true(accepted("norm.type: rms", NULL)->norm.eps == 1e-6);
    assert_true(accepted("norm.type: rms", "norm.type=layer")->norm.eps == 1e-5);
    assert_true(accepted("norm.eps: 1e-5", "norm.type=rms")->norm.eps == 1e-5);
    assert_true(load_stored("", "norm.type=rms")->config.norm.eps == 1e-6);
}

static void overrides_work_as_a_shell_leaves_them(void **state) {
    (void)state;
    const char *file = "data: {augment: [erase], val: v.h5}\noptim.lr: 1";
    unsigned crop = 1U << AUGMENT_CROP, flip = 1U << AUGMENT_FLIP;
    assert_int_equal(accepted(file, "data.augment=[crop,flip]")->data.augment.set, crop | flip);
    assert_int_equal(accepted(file, "data.augment=flip")->data.augment.set, flip);
    assert_int_equal(accepted(file, "data.augment=[]")->data.augment.set, 0);
    assert_int_equal(accepted(file, "data.augment=")->data.augment.set, 0);
    assert_true(accepted(file, "optim.lr=2|optim.lr=3")->optim.lr == 3);
    assert_true(accepted(file, "optim={lr: 4}")->optim.lr == 4);
    assert_true(accepted(file, "run.stall_minutes=none")->run.stall_minutes == 0);
    assert_true(accepted(file, "loss.class_weights=balanced")->loss.class_weights.balanced);
    assert_null(accepted(file, "data.val=none")->data.val);
    assert_string_equal(accepted(file, "data.val='none'")->data.val, "none");

    const char *paths[] = {"my data/a #1", "c: d", "1e3", "007", "[a]", "*x", "a=b", "%y", "- z"};
    for (int i = 0; i < COUNT_OF(paths); i++) {
        char *override = format_text("data.train=%s", paths[i]);
        assert_string_equal(accepted(file, override)->data.train, paths[i]);
        free(override);
    }
    process.home = "/home/me";
    assert_string_equal(accepted(file, "data.train=~/x")->data.train, "/home/me/x");
}

static void an_override_replaces_its_rival(void **state) {
    (void)state;
    const Config *config = accepted("train.epochs: 2", "train.steps=7");
    assert_true(config->train.epochs == 0 && config->train.steps == 7);
    config = accepted("train.steps: 7", "train.epochs=2");
    assert_true(config->train.epochs == 2 && config->train.steps == 0);
    assert_int_equal(accepted("train.steps: 7", "train.epochs=none")->train.steps, 7);
    assert_null(accepted("data.val: v.h5", "data.val_fraction=0.1")->data.val);
}

static void values_out_of_range_are_refused(void **state) {
    (void)state;
    const Refusal refusals[] = {
        {"\ndata.std: [0.2, 0, 0.2]", NULL, "c.yaml:2",
         "data.std takes auto or a list of numbers above 0"},
        {"norm.groups: -1", NULL, "c.yaml:1", "from 1"},
        {"train.epochs: 1.5", NULL, "c.yaml:1", "train.steps"},
        {"batch.per_device: 99999999999", NULL, "c.yaml:1", "to 16777216"},
        {"model.dropout: 1", NULL, "c.yaml:1", "below 1"},
        {"model.blocks: [1, 1.5]", NULL, "c.yaml:1", "whole numbers"},
        {"optim.lr: 1e999", NULL, "c.yaml:1", "not '1e999'"},
        {"optim.lr: [1]", NULL, "c.yaml:1", "not a list"},
        {"optim.momentum:", NULL, "c.yaml:1", "has no value"},
        {"eval.stats: []", NULL, "c.yaml:1", "at least one"},
        {"eval.stats: [reset, batch, reset]", NULL, "c.yaml:1", "reset twice"},
        {"data.augment: [flip, flip]", NULL, "c.yaml:1", "flip twice"},
        {"", "optim.lr=-1", "argument 'optim.lr=-1'", "from 0"},
        {"", "optim.lr", "'optim.lr'", "KEY=VALUE"},
        {"", "optim=", "argument 'optim='", "unknown key optim"},
        {"", "data.augment=crop,flip", "argument", "in brackets"},
        {"", "data.train=caf\xe9", "argument", "not UTF-8"},
    };
    check_refusals(refusals, COUNT_OF(refusals));
}

static void senseless_combinations_are_refused(void **state) {
    (void)state;
    const Refusal refusals[] = {
        {"train: {epochs: 1,\n steps: 2}", NULL, "c.yaml:2", "both given"},
        {"", "train.epochs=1|train.steps=2", "argument", "both given"},
        {"data: {val: v, val_fraction: 0.1}", NULL, "c.yaml:1", "both given"},
        {"norm: {type: sync, sync_devices: 3}", "batch.devices=4", "c.yaml", "does not divide"},
        {"batch: {per_device: 65536, devices: 65536}", NULL, "c.yaml", "over the limit"},
        {"optim: {nesterov: true, momentum: 0}", NULL, "c.yaml", "optim.momentum above 0"},
        {"optim: {nesterov: true, type: adamw}", NULL, "c.yaml", "needs optim.type=sgd"},
        {"schedule.type: step", NULL, "c.yaml", "needs schedule.milestones"},
        {"data.augment: [crop, resized_crop]", NULL, "c.yaml", "keep one"},
        {"data: {resize: 8, size: 9}", NULL, "c.yaml", "cannot be cropped"},
        {"data: {mean: [1, 2], std: [1, 2, 3]}", NULL, "c.yaml", "one for each channel"},
        {"batch: {per_device: 1, devices: 1}", "data.augment=mixup", "c.yaml", "step batch is 1"},
        {"loss.class_weights: [0, 0]", NULL, "c.yaml", "all 0"},
        {"loss.class_weights: [1, 2]", "model.classes=3", "c.yaml", "2 values for 3 classes"},
        {"model.zero_init_residual: true", "norm.type=frozen", "c.yaml", "at zero"},
    };
    check_refusals(refusals, COUNT_OF(refusals));
}

static void sync_groups_are_checked_once_devices_are_known(void **state) {
    (void)state;
    Config config = *accepted("norm: {type: sync, sync_devices: 3}", NULL);
    Error error = {0};
    config.batch.devices = 6;
    assert_int_equal(config_check(&config, &error), STATUS_OK);
    config.batch.devices = 4;
    assert_int_equal(config_check(&config, &error), STATUS_BAD_INPUT);
}

static void a_key_without_effect_gets_one_notice(void **state) {
    (void)state;
    const char *cases[][3] = {
        /* the file, overrides under which it has no effect, and under which it has */
        {"norm.groups: 4", NULL, "norm.type=group"},
        {"norm.sync_devices: 3", "batch.devices=4", "norm.type=sync"},
        {"norm.momentum: 0.1", "norm.type=group", "norm.type=renorm"},
        {"norm.rmax: 2", NULL, "norm.type=renorm"},
        {"norm.eps: 0.1", "norm.type=none", "norm.type=frozen"},
        {"eval.adapt_prior: 1", "norm.type=layer", NULL},
        {"schedule.gamma: 0.5", NULL, "schedule.type=step|schedule.milestones=1"},
        {"schedule.warmup_epochs: 5", "train.epochs=1", "train.epochs=5"},
        {"{schedule.milestones: [1, 2], schedule.type: step}", "train.epochs=2", "train.epochs=3"},
        {"data.class_run: 4", NULL, "data.order=by_class"},
        {"data.synthetic.size: 8", "data.train=a.h5", "data.train=synthetic"},
        {"data.synthetic.size: 8", "data.train=a.h5", "data.train=Synthetic"},
        {"data.interpolation: bicubic", NULL, "data.resize=8"},
        {"model.reset: [fc]", NULL, "model.init=w.h5"},
        {"model.preact: true", "model.arch=mlp", NULL},
        {"eval.every: 2", NULL, "data.val_fraction=0.1"},
        {"optim.decay_norm_and_bias: false", "optim.weight_decay=0", NULL},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(load(cases[i][0], cases[i][2])->notices, "");
        const Loaded *loaded = load(cases[i][0], cases[i][1]);
        assert_int_equal(loaded->status, STATUS_OK);
        assert_int_equal(count_occurrences(loaded->notices, "\n"), 1);
        char *dump = config_dump(&loaded->config);
        assert_string_equal(load_stored(dump, NULL)->notices, "");
        free(dump);
    }
    assert_contains(load_stored("", "norm.groups=2")->notices, "norm.groups has no effect");
}

static void a_fold_needs_folds_unless_an_override_replaced_them(void **state) {
    (void)state;
    const char *const FOLDS = "data: {folds: 3, fold: 1}";
    Error error = {0};
    assert_int_equal(config_check_new_run(accepted("data.fold: 0", "data.val=v"), &error),
                     STATUS_BAD_INPUT);
    assert_contains(error.message, "add data.folds");
    assert_int_equal(config_check_new_run(accepted(FOLDS, "data.val=v|data.fold=2"), &error),
                     STATUS_BAD_INPUT);
    assert_int_equal(config_check_new_run(accepted("data.fold: 1", "data.folds=3"), &error),
                     STATUS_OK);
    assert_int_equal(config_check_new_run(accepted(FOLDS, "data.val=v"), &error), STATUS_OK);
    assert_contains(load(FOLDS, "data.val=v")->notices, "data.fold has no effect");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(an_empty_file_gives_the_defaults),
        scratch_test(the_default_eps_follows_the_norm),
        scratch_test(overrides_work_as_a_shell_leaves_them),
        scratch_test(an_override_replaces_its_rival),
        scratch_test(values_out_of_range_are_refused),
        scratch_test(senseless_combinations_are_refused),
        scratch_test(sync_groups_are_checked_once_devices_are_known),
        scratch_test(a_key_without_effect_gets_one_notice),
        scratch_test(a_fold_needs_folds_unless_an_override_replaced_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
