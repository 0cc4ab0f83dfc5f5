/* Each fault is caused in a real training, and must get its verdict. */
#include "base/types.h"
#include "cli/stripes.h"
#include "study/diagnose/diagnose.h"
#include "support/support.h"

#include <math.h>
#include <string.h>

static void train(const char *overrides) {
    run_expecting(0, "rm -rf r; cohort train c.yaml %s", overrides);
}

static json_t *expect_verdict(const char *verdict, const char *path, const char *overrides) {
    const char *out =
        run_expecting(0, "cohort diagnose %s run.threads=1 %s --json", path, overrides)->out;
    json_t *json = parse_json(out);
    if (strcmp(json_string_value(json_object_get(json, "verdict")), verdict) != 0)
        fail_msg("the verdict is not %s:\n%s", verdict, out);
    return json;
}

static void check_verdict(const char *verdict, const char *path, const char *overrides) {
    json_decref(expect_verdict(verdict, path, overrides));
}

static json_t *scores_on(const json_t *json, const char *set) {
    return json_object_get(json_object_get(json, "scores"), set);
}

static double top1(const json_t *json, const char *set, const char *stats) {
    return number_in(json_object_get(scores_on(json, set), stats), "top1");
}

static double stem_drift(const json_t *json, const char *set, const char *key) {
    json_t *stem = json_array_get(json_object_get(json, "layers"), 0);
    assert_string_equal(json_string_value(json_object_get(stem, "name")), "bn1");
    return number_in(json_object_get(stem, set), key);
}

static double stem_buffer(const Checkpoint *checkpoint, const char *name, int channel) {
    return array_get(arrays_find(&checkpoint->sections[SECTION_BUFFERS], name), channel);
}

/* The drift must be the distance to the buffers of the recalibrated copy. */
static void check_stem_drift(const json_t *json, const char *set, const char *path,
                             const char *copy_path) {
    enum { CHANNELS = 8 };
    Checkpoint stored, copy;
    Error error = {0};
    assert_int_equal(checkpoint_read(&stored, path, &error), STATUS_OK);
    assert_int_equal(checkpoint_read(&copy, copy_path, &error), STATUS_OK);
    double shift = 0, log_factor = 0;
    for (int c = 0; c < CHANNELS; c++) {
        double variance = stem_buffer(&copy, "bn1.running_var", c) + 1e-5;
        double apart =
            stem_buffer(&stored, "bn1.running_mean", c) - stem_buffer(&copy, "bn1.running_mean", c);
        shift = hypot(shift, apart / sqrt(variance * CHANNELS));
        log_factor =
            hypot(log_factor, log((stem_buffer(&stored, "bn1.running_var", c) + 1e-5) / variance) /
                                  sqrt(CHANNELS));
    }
    assert_near(stem_drift(json, set, "mean_shift"), shift, 1e-4);
    assert_near(stem_drift(json, set, "variance_factor"), exp(log_factor), 1e-4);
    checkpoint_free(&stored);
    checkpoint_free(&copy);
}

/* Runs the command that comes with the verdict, and releases the diagnosis. */
static void follow_advice(json_t *json, const char *part) {
    json_t *finding = json_array_get(json_object_get(json, "findings"), 0);
    const char *command = json_string_value(json_object_get(finding, "command"));
    assert_contains(command, part);
    run_expecting(0, "%s", command);
    json_decref(json);
}

static const char *remedy_field(const json_t *json, int index, const char *field) {
    json_t *finding = json_array_get(json_object_get(json, "findings"), 0);
    json_t *remedy = json_array_get(json_object_get(finding, "remedies"), index);
    assert_non_null(remedy);
    return json_string_value(json_object_get(remedy, field));
}

/* Runs one of the verdict's commands, and returns what `eval` makes of its result. */
static double top1_after(const json_t *json, int index, const char *part) {
    assert_contains(remedy_field(json, index, "command"), part);
    run_expecting(0, "%s run.threads=1", remedy_field(json, index, "command"));
    json_t *scores =
        parse_json(run_expecting(0, "cohort eval \"./%s\" data.val=val-images run.threads=1 --json",
                                 remedy_field(json, index, "result"))
                       ->out);
    double after = number_in(scores, "top1");
    json_decref(scores);
    return after;
}

static json_t *rung(const json_t *json, int index) {
    return json_array_get(json_object_get(json, "by_norm_batch"), index);
}

static bool seems(const json_t *json, const char *key) {
    return json_is_true(json_object_get(json_object_get(json, "seems_trained_at"), key));
}

/* The run's weights as PyTorch would save them, with no word of how they were trained. */
static void export_bare(const char *name) {
    run_expecting(0,
                  "cohort export r/checkpoint.h5 full.safetensors && python -c \""
                  "from safetensors.numpy import *; "
                  "save_file(load_file('full.safetensors'), 'bare')\" && mv bare \"./%s\"",
                  name);
}
#define ON_STRIPES "data.train=train-images data.val=val-images --examples 1000"
#define BARE_MODEL "model.width=0.5 data.mean=0 data.std=0.25"

static void vary_brightness(void) {
    stripes_write("train", (Stripes){4000, .seed = 1, .brightness_spread = 40});
    stripes_write("val", (Stripes){1000, .seed = 2, .brightness_spread = 40});
}

static void healthy_runs_are_called_healthy(void **state) {
    (void)state;
    static const char *const RUNS[] = {"train.seed=1", "train.seed=2", "train.seed=3",
                                       "train.seed=4 model.arch=mlp",
                                       "train.seed=5 norm.type=renorm"};
    stripes_set_up();
    for (int i = 0; i < COUNT_OF(RUNS); i++) {
        train(RUNS[i]);
        json_t *json = expect_verdict("healthy", "r/checkpoint.h5", "--examples 1000");
        assert_int_equal(json_array_size(json_object_get(json, "findings")), 0);
        assert_near(top1(json, "val", "running"), 83, 10);
        assert_true(stem_drift(json, "val", "mean_shift") < 0.2);
        json_decref(json);
    }
    /* Were the sample the start of the epoch, it would hold only what this run has memorised. */
    train("model.arch=mlp norm.type=layer train.steps=1 optim.lr=1 data.mean=0.5 data.std=0.12 "
          "data.train=synthetic data.val=synthetic data.synthetic.size=8 "
          "data.synthetic.classes=1000");
    json_t *json =
        parse_json(run_expecting(0, "cohort diagnose r/checkpoint.h5 --examples 32 --json")->out);
    assert_true(top1(json, "train", "running") < 25);
    json_decref(json);
}

static void a_slow_momentum_leaves_stale_statistics(void **state) {
    (void)state;
    stripes_set_up();
    train("norm.momentum=0.001 eval.stats=running");
    run_expecting(0, "mv r \"it's a run\"");
    check_verdict("statistics", "it*/checkpoint.h5", "data.val=none --examples 500");
    json_t *json = expect_verdict("statistics", "it*/checkpoint.h5", "--examples 500");
    follow_advice(json_incref(json), "cohort recalibrate");
    check_stem_drift(json, "train", "it's a run/checkpoint.h5", "it's a run/checkpoint-precise.h5");
    json_decref(json);
    json = expect_verdict("healthy", "it*/checkpoint-precise.h5", "--examples 500");
    assert_near(stem_drift(json, "train", "mean_shift"), 0, 1e-5);
    assert_near(stem_drift(json, "train", "variance_factor"), 1, 1e-5);
    json_decref(json);
}

/* Alone in its batch an image loses its brightness, which stored statistics cannot take away. */
static void a_norm_batch_of_one_is_depended_on(void **state) {
    (void)state;
    stripes_set_up();
    vary_brightness();
    train("batch.per_device=1 batch.devices=32");
    json_t *json = expect_verdict("batch_dependence", "r/checkpoint.h5", "--examples 1000");
    double before = top1(json, "val", "running");
    assert_true(top1_after(json, 0, "norm.type=sync") > before + 5);
    assert_true(top1_after(json, 1, "model.standardize_weights=true norm.type=group") > before + 5);
    json_decref(json);
    check_verdict("healthy", "r-sync/checkpoint.h5", "");
    check_verdict("healthy", "r-group/checkpoint.h5", "");
}

static void imported_weights_tell_their_norm_batch(void **state) {
    (void)state;
    stripes_set_up();
    vary_brightness();
    train("batch.per_device=1 batch.accumulate=8 train.steps=500 optim.lr=0.02");
    export_bare("my model.safetensors");
    run_expecting(0, "cohort import my*.safetensors w.h5 " BARE_MODEL);
    json_t *json = expect_verdict("batch_dependence", "w.h5", ON_STRIPES);
    assert_near(number_in(json_object_get(json, "seems_trained_at"), "norm_batch"), 1, 0);
    assert_false(seems(json, "sorted_by_class"));
    for (int i = 0; i < LADDER_RUNGS; i++)
        assert_near(number_in(rung(json, i), "norm_batch"), 1 << i, 0);
    assert_true(number_in(rung(json, 0), "top1") > number_in(rung(json, 5), "top1") + 5);
    assert_near(top1_after(json, 0, "eval.norm_batch=1"), top1(json, "val", "batch"), 0.11);

    json_t *direct =
        expect_verdict("batch_dependence", "my*.safetensors", BARE_MODEL " " ON_STRIPES);
    assert_true(json_equal(rung(json, 3), rung(direct, 3)));
    double before = top1(direct, "val", "running");
    assert_true(top1_after(direct, 0, "my model-instance.h5") > before + 5);
    assert_true(top1_after(direct, 1, "model.init=my model") > before + 5);
    json_decref(json);
    json_decref(direct);
    const char *text = run_expecting(0, "cohort diagnose w.h5 run.threads=1 " ON_STRIPES)->out;
    assert_contains(text, "trained at a norm batch of 1.");
    assert_contains(text, " w-instance-2.h5 "); /* the first name is taken by now */
}

static void imported_weights_tell_of_sorted_batches(void **state) {
    (void)state;
    stripes_set_up();
    train("data.order=by_class data.class_run=8 batch.per_device=8 batch.devices=4");
    export_bare("-a=b");
    json_t *json = expect_verdict("batch_dependence", "./-a=b", BARE_MODEL " " ON_STRIPES);
    assert_true(seems(json, "sorted_by_class"));
    assert_true(top1_after(json, 0, "model.init") > top1(json, "val", "running") + 5);
    json_decref(json);
}

/* Evaluation is as good as training here, and only the ladder shows the fault. */
static void imported_weights_tell_of_small_batches(void **state) {
    (void)state;
    stripes_set_up();
    train("batch.per_device=2 batch.devices=16");
    export_bare("w.safetensors");
    json_t *json = expect_verdict("small_batches", "w.safetensors", BARE_MODEL " " ON_STRIPES);
    assert_true(number_in(json_object_get(json, "seems_trained_at"), "norm_batch") <= 4);
    assert_true(top1_after(json, 0, "batch.per_device=16") > top1(json, "val", "running"));
    json_decref(json);
    follow_advice(expect_verdict("small_batches", "r/checkpoint.h5", "--examples 500"),
                  "norm.type=sync");
    check_verdict("healthy", "r-sync/checkpoint.h5", "--examples 500");
}

/* So short a run leaves no sign in the ladder, and no statistics score better than its own. */
static void fine_tuning_on_small_batches_is_never_healthy(void **state) {
    (void)state;
    stripes_set_up();
    train("train.steps=100");
    run_expecting(0, "mv r/checkpoint.h5 start.h5");
    train("model.init=start.h5 batch.per_device=2 batch.devices=16 train.steps=10");
    json_t *json = expect_verdict("small_batches", "r/checkpoint.h5", "--examples 200");
    assert_contains(remedy_field(json, 0, "command"), "norm.type=sync");
    assert_contains(remedy_field(json, 1, "command"), "norm.type=frozen");
    top1_after(json, 1, "run.dir=r-frozen");
    json_decref(json);
    check_verdict("healthy", "r-frozen/checkpoint.h5", "--examples 200 norm.type=batch");
}

static void sound_imported_weights_are_healthy_only_on_their_own_classes(void **state) {
    (void)state;
    stripes_set_up();
    train("");
    export_bare("w.safetensors");
    json_t *json = expect_verdict("healthy", "w.safetensors", BARE_MODEL " " ON_STRIPES);
    assert_true(json_is_null(json_object_get(json, "seems_trained_at")));
    const char *text =
        run_expecting(0, "cohort diagnose w.safetensors " BARE_MODEL " " ON_STRIPES)->out;
    assert_memory_equal(text, "verdict: healthy\n", strlen("verdict: healthy\n"));
    assert_contains(text, "Small batches");
    assert_null(strstr(text, "seems to have been trained"));
    json_decref(json);
    run_expecting(0, "python -c \"from safetensors.numpy import *; w = load_file('w.safetensors'); "
                     "save_file({k: v[[1, 2, 3, 0]] if k.startswith('fc') else v "
                     "for k, v in w.items()}, 'w.safetensors')\"");
    check_verdict("guessing", "w.safetensors", BARE_MODEL " " ON_STRIPES);
}

static const char *finding_text(const json_t *json) {
    return json_string_value(
        json_object_get(json_array_get(json_object_get(json, "findings"), 0), "text"));
}

static void check_mismatch(const char *path, const char *overrides, const char *cause) {
    json_t *json = expect_verdict("mismatch", path, overrides);
    json_t *findings = json_object_get(json, "findings");
    assert_int_equal(json_array_size(findings), 1);
    assert_int_equal(json_array_size(json_object_get(json_array_get(findings, 0), "remedies")), 0);
    assert_contains(finding_text(json), cause);
    json_decref(json);
}

/* Writes `edited`: the weights `w`, with each tensor v of the name k replaced by the expression. */
static void edit_weights(const char *expression) {
    run_expecting(0,
                  "python -c \"from safetensors.numpy import *; save_file({k: %s "
                  "for k, v in load_file('w').items()}, 'edited')\"",
                  expression);
}

#define QUICKLY "data.train=train-images data.val=val-images --examples 300"

static void another_net_or_normalisation_gets_no_repair(void **state) {
    (void)state;
    stripes_set_up();
    train("");
    export_bare("w");
    check_mismatch("w", "data.mean=0 data.std=1 " QUICKLY, "data.mean and data.std");
    check_mismatch("r/checkpoint.h5", "data.mean=0.5 --examples 300", "data.mean and data.std");
    edit_weights("v * 0.2 if k == 'layer2.0.conv1.weight' else v"); /* as a scale before it would */
    check_mismatch(
        "edited", "data.mean=0 data.std=0.25 " QUICKLY,
        "Up to layer1.0.bn2 the norms agree with their statistics, and layer2.0.bn1 is off");

    edit_weights("v * 9 if 'running_var' in k else v");
    check_verdict("statistics", "edited", "data.mean=0 data.std=0.25 " QUICKLY);
    edit_weights("v * 0 + ('var' in k) if 'running' in k else v");
    json_t *json = expect_verdict("statistics", "edited", "data.mean=0 data.std=0.25 " QUICKLY);
    assert_contains(finding_text(json), "are lost");
    json_decref(json);
}

static void the_batches_of_an_import_can_be_stated(void **state) {
    (void)state;
    stripes_set_up();
    train("");
    export_bare("w");
    json_t *json = expect_verdict("healthy", "w",
                                  BARE_MODEL " batch.per_device=32 data.order=sequential " QUICKLY);
    assert_int_equal(json_array_size(json_object_get(json, "by_class_run")), 0);
    json_decref(json);
    json = expect_verdict("inconclusive", "w", BARE_MODEL " batch.per_device=6 " QUICKLY);
    assert_contains(finding_text(json), "A norm batch of 6 can harm");
    assert_near(number_in(json, "measured_at_norm_batch"), 6, 0);
    json_decref(json);
    check_verdict("small_batches", "w", BARE_MODEL " batch.per_device=4 " QUICKLY);
}

static void a_net_file_is_trusted_and_its_remedies_run(void **state) {
    (void)state;
    stripes_set_up();
    run_expecting(0, "cohort explain c.yaml --net >n.yaml");
    train("model.net=n.yaml batch.per_device=2 batch.devices=16");
    export_bare("w");
    run_expecting(0, "cp r/checkpoint.h5 alone.h5; mv n.yaml moved.yaml");
    const char *cases[][3] = {
        {"r/checkpoint.h5", "--examples 500", "norm.type=sync"},
        {"alone.h5", "--examples 500", "model.init=alone.h5"},
        {"full.safetensors", "batch.per_device=2 " QUICKLY, "model.init=full.safetensors"},
        {"w", "model.net=moved.yaml data.mean=0 data.std=0.25 batch.per_device=2 " QUICKLY,
         "model.net=moved.yaml"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        json_t *json = expect_verdict("small_batches", cases[i][0], cases[i][1]);
        assert_contains(remedy_field(json, 0, "command"), cases[i][2]);
        run_expecting(75, "%s run.threads=1 run.stop_after_steps=1",
                      remedy_field(json, 0, "command"));
        json_decref(json);
    }

    run_expecting(0,
                  "python -c \"from safetensors import safe_open; from safetensors.numpy import *; "
                  "w = load_file('w'); w['layer2.0.conv1.weight'] *= 0.2; "
                  "save_file(w, 'edited', safe_open('full.safetensors', 'np').metadata())\"");
    check_verdict("statistics", "edited", QUICKLY);
    check_mismatch("edited", "model.net=moved.yaml " QUICKLY, "not seem to be the net");
}

static void the_size_of_training_is_found(void **state) {
    (void)state;
    stripes_set_up();
    train("data.resize=16 train.steps=100");
    export_bare("w");
    check_mismatch("w", "data.mean=0 data.std=0.25 " QUICKLY, "With data.resize=16 they fit");
    check_mismatch("w", "data.mean=0 data.std=0.25 data.resize=24 data.size=24 " QUICKLY,
                   "With data.resize=16 data.size=16 they fit");
    assert_contains(
        run_expecting(
            0, "mpirun -np 2 cohort diagnose w run.threads=1 data.mean=0 data.std=0.25 " QUICKLY)
            ->out,
        "With data.resize=16 they fit");
    check_verdict("healthy", "w", "data.mean=0 data.std=0.25 data.resize=16 " QUICKLY);
}

static void the_order_of_channels_is_found(void **state) {
    (void)state;
    stripes_set_up();
    write_text("tint.py",
               "import h5py, numpy as np\n"
               "random = np.random.default_rng(0)\n"
               "labels = np.arange(600) % 3\n"
               "images = random.normal([170, 120, 70], 20, (600, 8, 8, 3))\n"
               "images += 25 * np.eye(3)[labels, None, None]\n"
               "for name, order in ('rgb.h5', 1), ('bgr.h5', -1):\n"
               "    with h5py.File(name, 'w') as file:\n"
               "        file['images'] = images[..., ::order].clip(0, 255).astype('u1')\n"
               "        file['labels'] = labels\n");
    run_expecting(0, "python tint.py");
    train("data.train=bgr.h5 data.val=none train.steps=80");
    export_bare("w");
    check_mismatch("w", "data.mean=0 data.std=0.25 data.train=rgb.h5 --examples 300",
                   "red and blue swapped");
}

static void the_groups_of_bare_weights_are_found(void **state) {
    (void)state;
    stripes_set_up();
    train("norm.type=group norm.groups=2");
    export_bare("w");
    const Outcome *outcome =
        run_expecting(0, "cohort diagnose w run.threads=1 data.mean=0 data.std=0.25 " QUICKLY);
    assert_contains(outcome->err, "with GroupNorm and norm.groups=2,");
    assert_contains(outcome->out, "verdict: healthy");
}

static void check_doubt(const char *overrides, const char *reason) {
    json_t *json = expect_verdict("inconclusive", "r/checkpoint.h5", overrides);
    assert_contains(finding_text(json), reason);
    json_decref(json);
}

static void lack_of_evidence_is_not_health(void **state) {
    (void)state;
    stripes_set_up();
    train("");
    check_doubt("data.val=none --examples 300", "add data.val=PATH");
    check_doubt("data.val=train-images --examples 300", "images that it was not trained on");
    check_doubt("--examples 8", "raise --examples");
    train("train.steps=2 optim.lr=1e-6");
    check_verdict("guessing", "r/checkpoint.h5", "--examples 300");
    train("train.steps=8");
    check_doubt("--examples 1000", "learnt too little");
}

/* Its checkpoint ships the statistics that it was scored with. */
static void a_slow_momentum_is_no_fault_by_default(void **state) {
    (void)state;
    stripes_set_up();
    train("norm.momentum=0.001");
    const char *text = run_expecting(0, "cohort diagnose r/checkpoint.h5 --examples 300")->out;
    assert_contains(text, "verdict: healthy");
    assert_contains(text, "The stored statistics are the precise ones");
}

static void the_ladder_leaves_out_what_cannot_run(void **state) {
    (void)state;
    stripes_set_up();
    train("model.arch=mlp model.width=0.25"); /* BatchNorm1d cannot take one example */
    json_t *json = parse_json(run_expecting(0, "mpirun -np 2 cohort diagnose r/checkpoint.h5 "
                                               "run.max_resident=4 --examples 100 --json")
                                  ->out);
    assert_near(number_in(rung(json, 0), "norm_batch"), 2, 0);
    assert_near(number_in(rung(json, 2), "norm_batch"), 8, 0);
    assert_null(rung(json, 3));
    json_decref(json);
}

static void pretrained_weights_keep_their_batch_norm(void **state) {
    (void)state;
    stripes_set_up();
    stripes_write("train", (Stripes){4000, .seed = 1, .brightness_spread = 70});
    stripes_write("val", (Stripes){1000, .seed = 2, .brightness_spread = 70});
    train("train.steps=60");
    run_expecting(0, "mv r/checkpoint.h5 start.h5");
    const char *tune = "model.init=start.h5 batch.per_device=1 batch.devices=32 optim.lr=0.3";
    const char *warned = run_expecting(0, "rm -r r; cohort train c.yaml %s", tune)->err;
    assert_contains(warned, "set norm.type=frozen");
    assert_null(strstr(warned, "norm.type=group"));
    json_t *json = expect_verdict("batch_dependence", "r/checkpoint.h5", "--examples 1000");
    double before = top1(json, "val", "running");
    assert_true(top1_after(json, 0, "norm.type=sync") > before + 5);
    assert_true(top1_after(json, 1, "norm.type=frozen") > before + 5);
    json_decref(json);

    /* The commands still run once the run's folder and its data have moved, */
    run_expecting(0, "mv r/checkpoint.h5 alone.h5; mkdir 'new #1'; mv train-* 'new #1'");
    const char *moved = "'data.train=new #1/train-images' --examples 1000";
    json = expect_verdict("batch_dependence", "alone.h5", moved);
    assert_true(top1_after(json, 0, "norm.type=sync") > before + 5);
    json_decref(json);
    /* and once the initial weights are gone. */
    run_expecting(0, "rm start.h5");
    json = expect_verdict("batch_dependence", "alone.h5", moved);
    assert_true(top1_after(json, 1, "model.init=alone.h5") > before + 5);
    json_decref(json);
}

static void batches_of_one_class_are_depended_on(void **state) {
    (void)state;
    stripes_set_up();
    train("data.order=by_class data.class_run=8 batch.per_device=8 batch.devices=4");
    follow_advice(expect_verdict("batch_dependence", "r/checkpoint.h5", "--examples 500"),
                  "data.order=shuffle");
    check_verdict("healthy", "r-shuffle/checkpoint.h5", "--examples 500");
}

static void brighter_images_are_a_shift(void **state) {
    (void)state;
    stripes_set_up();
    train("");
    json_t *json = expect_verdict("shift", "r/checkpoint.h5", "data.val=shifted-images");
    assert_true(stem_drift(json, "train", "mean_shift") < 0.2);
    follow_advice(json_incref(json), "data.val=shifted-images eval.stats=adapt");
    check_stem_drift(json, "val", "r/checkpoint.h5", "r/checkpoint-adapt.h5");
    json_decref(json);
    /* Measuring on the training data again would undo the adaptation. */
    json = parse_json(run_expecting(0, "cohort diagnose r/checkpoint-adapt.h5 run.threads=1 "
                                       "data.val=shifted-images --examples 500 --json")
                          ->out);
    assert_true(top1(json, "train", "precise") > top1(json, "train", "running") + 10);
    assert_int_equal(json_array_size(json_object_get(json, "findings")), 0);
    json_decref(json);
}

static void prepared_sets_on_two_scales_are_a_shift(void **state) {
    (void)state;
    stripes_set_up();
    write_text("floats.py",
               "import h5py, numpy as np\n"
               "labels = np.arange(600) % 3\n"
               "for name, offset in ('signed.h5', 0), ('raised.h5', 9):\n"
               "    noise = np.random.default_rng(offset).normal(offset, 1, (600, 8, 8, 3))\n"
               "    with h5py.File(name, 'w') as file:\n"
               "        file['images'] = (noise + np.eye(3)[labels, None, None]).astype('f4')\n"
               "        file['labels'] = labels\n");
    run_expecting(0, "python floats.py");
    train("data.train=signed.h5 data.val=none data.mean=0 data.std=1 train.steps=40");
    follow_advice(expect_verdict("shift", "r/checkpoint.h5", "data.val=raised.h5 --examples 300"),
                  "eval.stats=adapt");
}

static void few_examples_are_overfitted(void **state) {
    (void)state;
    stripes_set_up();
    stripes_write("train", (Stripes){96, .seed = 1});
    train("train.steps=100");
    follow_advice(expect_verdict("overfitting", "r/checkpoint.h5", ""), "optim.weight_decay");
    train("train.steps=100 optim.type=adamw optim.lr=0.01");
    follow_advice(expect_verdict("overfitting", "r/checkpoint.h5", ""), "optim.weight_decay=2 ");
    train("train.steps=100 data.resize=24 batch.per_device=16 data.augment=[flip]");
    follow_advice(expect_verdict("overfitting", "r/checkpoint.h5", "--examples 200"),
                  "'data.augment=[crop, flip]'");
    train("train.steps=100 norm.type=group model.arch=mlp");
    check_verdict("overfitting", "r/checkpoint.h5", "");
}

static void scores_are_those_of_eval_on_any_ranks(void **state) {
    (void)state;
    stripes_set_up();
    train("model.arch=mlp model.width=0.25 train.steps=10 eval.stats=running");
    json_t *json = parse_json(
        run_expecting(0, "mpirun -np 3 cohort diagnose r/checkpoint.h5 --json --examples 1500")
            ->out);
    assert_near(number_in(json_object_get(scores_on(json, "train"), "batch"), "count"), 1500, 0);
    assert_int_equal(json_object_size(scores_on(json, "val")), EVAL_STATS_COUNT);
    const char *kind;
    json_t *scores;
    json_object_foreach (scores_on(json, "val"), kind, scores) {
        json_t *eval = parse_json(
            run_expecting(0, "cohort eval r/checkpoint.h5 run.threads=1 eval.stats=%s --json", kind)
                ->out);
        assert_near(number_in(scores, "loss"), number_in(eval, "loss"), 1e-4);
        json_decref(eval);
    }
    json_decref(json);
}

static void every_norm_gets_the_kinds_that_it_has(void **state) {
    (void)state;
    static const struct {
        const char *type;
        int kinds, layers;
    } NORMS[] = {{"sync", 5, 7}, {"layer", 1, 0},  {"instance", 1, 0},
                 {"rms", 1, 0},  {"frozen", 2, 0}, {"none", 1, 0}};
    stripes_set_up();
    train("train.steps=1 optim.lr=1e-6 run.dir=start");
    for (int i = 0; i < COUNT_OF(NORMS); i++) {
        run_expecting(0,
                      "rm -rf r; cohort train c.yaml train.steps=1 optim.lr=1e-6 data.val=none %s "
                      "norm.type=%s",
                      strcmp(NORMS[i].type, "frozen") == 0 ? "model.init=start/checkpoint.h5" : "",
                      NORMS[i].type);
        json_t *json = expect_verdict("guessing", "r/checkpoint.h5", "--examples 64");
        assert_int_equal(json_object_size(scores_on(json, "train")), NORMS[i].kinds);
        assert_null(scores_on(json, "val"));
        assert_int_equal(json_array_size(json_object_get(json, "layers")), NORMS[i].layers);
        json_decref(json);
    }
    assert_contains(run_expecting(2, "cohort diagnose r/checkpoint.h5 eval.stats=batch")->err,
                    "leave out eval.stats");
    assert_contains(run_expecting(2, "cohort diagnose r/checkpoint.h5 data.train=none")->err,
                    "data.train is not set");
}

/* Of two classes of one size. A guess has the loss log(2) = 0.69. */
static Scores scored(double top1, double loss, int count) {
    static ClassScores halves[2] = {{.examples = 500}, {.examples = 500}};
    return (Scores){.task = &CLASSIFY,
                    .count = count,
                    .classes = 2,
                    .per_class = halves,
                    .top1 = top1,
                    .balanced_accuracy = top1,
                    .loss = loss};
}

static Verdict verdict_of(double running, double precise, int count) {
    Diagnosis diagnosis = {.task = &CLASSIFY, .sets = SET_COUNT};
    for (int set = 0; set < SET_COUNT; set++) {
        diagnosis.scores[set][STATS_RUNNING] = scored(running, 0.5, count);
        diagnosis.scores[set][STATS_PRECISE] = scored(precise, 0.5, count);
    }
    diagnosis_judge(&diagnosis);
    return diagnosis.verdict;
}

static Mismatch mismatch_of(const double drifts[4]) {
    LayerDrift layers[4] = {0};
    for (int i = 0; i < COUNT_OF(layers); i++)
        layers[i].drift[ON_TRAIN] = (Drift){drifts[i], 1, drifts[i]};
    Diagnosis diagnosis = {.task = &CLASSIFY,
                           .may_mismatch = true,
                           .sets = 1,
                           .layers = layers,
                           .layer_count = COUNT_OF(layers)};
    diagnosis.scores[ON_TRAIN][STATS_RUNNING] = scored(60, 0.7, 1000);
    diagnosis.scores[ON_TRAIN][STATS_PRECISE] = scored(80, 0.5, 1000);
    diagnosis_judge(&diagnosis);
    assert_int_equal(diagnosis.verdict, diagnosis.mismatch ? VERDICT_MISMATCH : VERDICT_STATISTICS);
    return diagnosis.mismatch;
}

/* The first four norms of narrow ResNet-18s that PyTorch trained on CIFAR-10. */
static void the_pattern_of_drift_tells_the_cause(void **state) {
    (void)state;
    static const double NO_MAX_POOL[] = {0.01, 0.67, 0.09, 0.32}, SILU[] = {0.04, 0.18, 0.52, 0.31},
                        OTHER_MEAN[] = {1.42, 0.20, 0.10, 0.15}, STALE[] = {0.15, 0.34, 0.23, 0.38};
    assert_int_equal(mismatch_of(NO_MAX_POOL), MISMATCH_NET);
    assert_int_equal(mismatch_of(SILU), MISMATCH_NET);
    assert_int_equal(mismatch_of(OTHER_MEAN), MISMATCH_NORMALISATION);
    assert_int_equal(mismatch_of(STALE), MISMATCH_NONE);
    assert_int_equal(mismatch_of((double[]){0.3, 0.05, 0.04, 0.06}), MISMATCH_NONE);
}

static void a_gap_between_unlike_sets_is_a_shift(void **state) {
    (void)state;
    Diagnosis diagnosis = {.task = &CLASSIFY, .sets = SET_COUNT, .input_distance = 0.07};
    diagnosis.scores[ON_TRAIN][STATS_RUNNING] = scored(85, 0, 2000);
    diagnosis.scores[ON_VAL][STATS_RUNNING] = scored(70, 0, 2000);
    Diagnosis unlike = diagnosis;
    unlike.input_distance = 0.08; /* over 0.01 + 2·sqrt(2 / 2000) */
    diagnosis_judge(&diagnosis);
    diagnosis_judge(&unlike);
    assert_int_equal(diagnosis.verdict, VERDICT_OVERFITTING);
    assert_int_equal(unlike.verdict, VERDICT_SHIFT);
    assert_false(unlike.findings[VERDICT_OVERFITTING].found);
}

/* An import that was given its loader's batches, with 1,000 and 700 examples. */
static Verdict verdict_on_loaders(int norm_batch, double precise, double val, double distance) {
    Diagnosis diagnosis = {.task = &CLASSIFY,
                           .imported = true,
                           .may_be_augmented = true,
                           .run_norm_batch = norm_batch,
                           .sets = SET_COUNT,
                           .input_distance = distance};
    diagnosis.scores[ON_TRAIN][STATS_RUNNING] = scored(80, 0.5, 1000);
    diagnosis.scores[ON_TRAIN][STATS_PRECISE] = scored(precise, 0.5, 1000);
    diagnosis.scores[ON_VAL][STATS_RUNNING] = scored(val, 0.5, 700);
    diagnosis_judge(&diagnosis);
    return diagnosis.verdict;
}

static void frozen_statistics_and_augmentation_are_no_faults(void **state) {
    (void)state;
    assert_int_equal(verdict_on_loaders(2, 78, 78, 0), VERDICT_SMALL_BATCHES);
    assert_int_equal(verdict_on_loaders(2, 60, 78, 0), VERDICT_HEALTHY);
    assert_int_equal(verdict_on_loaders(32, 80, 74, 0.2), VERDICT_HEALTHY);
    assert_int_equal(verdict_on_loaders(32, 80, 72, 0.2), VERDICT_OVERFITTING);
    assert_int_equal(verdict_on_loaders(32, 80, 72, 0.5), VERDICT_SHIFT);
}

static bool finds_shift(double top1_with_own_batches, double input_distance) {
    Diagnosis diagnosis = {.task = &CLASSIFY, .sets = SET_COUNT, .input_distance = input_distance};
    for (int set = 0; set < SET_COUNT; set++)
        diagnosis.scores[set][STATS_RUNNING] = scored(65, 0, 2000);
    diagnosis.scores[ON_TRAIN][STATS_BATCH] = scored(top1_with_own_batches, 0, 2000);
    diagnosis.scores[ON_VAL][STATS_ADAPT] = scored(71, 0, 2000);
    diagnosis_judge(&diagnosis);
    return diagnosis.findings[VERDICT_SHIFT].found;
}

static void beside_batch_dependence_a_shift_needs_unlike_sets(void **state) {
    (void)state;
    assert_true(finds_shift(65, 0.03));
    assert_false(finds_shift(88, 0.03));
    assert_true(finds_shift(88, 0.08));
}

/* A net whose last stage has one pixel has no rung 1. */
static void a_ladder_that_is_best_at_two_shows_small_batches(void **state) {
    (void)state;
    for (int is_faulty = 0; is_faulty < 2; is_faulty++) {
        Diagnosis diagnosis = {
            .task = &CLASSIFY, .infers_batches = true, .sets = SET_COUNT, .ladder.count = 6};
        Scores scores = scored(80, 0.45, 1000);
        diagnosis.scores[ON_TRAIN][STATS_RUNNING] = diagnosis.scores[ON_VAL][STATS_RUNNING] =
            scores;
        for (int rung = 0; rung < diagnosis.ladder.count; rung++)
            diagnosis.ladder.items[rung] = (Trial){2 << rung, .scores = scores};
        diagnosis.ladder.items[0].scores.loss = is_faulty ? 0.44 : 0.46;
        diagnosis_judge(&diagnosis);
        assert_int_equal(diagnosis.verdict, is_faulty ? VERDICT_SMALL_BATCHES : VERDICT_HEALTHY);
    }
}

static Verdict verdict_with_loss(double top1, double loss) {
    Diagnosis diagnosis = {.task = &CLASSIFY, .sets = SET_COUNT};
    for (int set = 0; set < SET_COUNT; set++) {
        diagnosis.scores[set][STATS_RUNNING] = scored(80, 0.5, 2000);
        diagnosis.scores[set][STATS_PRECISE] = scored(top1, loss, 2000);
    }
    diagnosis_judge(&diagnosis);
    return diagnosis.verdict;
}

static void a_small_gain_counts_if_the_loss_falls_too(void **state) {
    (void)state;
    assert_int_equal(verdict_with_loss(81.1, 0.47), VERDICT_STATISTICS);
    assert_int_equal(verdict_with_loss(81.1, 0.49), VERDICT_HEALTHY);
    assert_int_equal(verdict_with_loss(80.9, 0.47), VERDICT_HEALTHY);
}

/* Around 80% of 2000, a difference has a standard error of 1.26 points. */
static void a_gain_must_pass_the_noise_and_the_floor(void **state) {
    (void)state;
    assert_int_equal(verdict_of(78.9, 81.1, 2000), VERDICT_HEALTHY);
    assert_int_equal(verdict_of(78.3, 81.7, 2000), VERDICT_INCONCLUSIVE);
    assert_int_equal(verdict_of(78.2, 81.8, 2000), VERDICT_STATISTICS);
    assert_int_equal(verdict_of(70, 100, 10), VERDICT_INCONCLUSIVE);
    assert_int_equal(verdict_of(80, 80.9, 100000000), VERDICT_HEALTHY);
    assert_int_equal(verdict_of(80, 81.1, 100000000), VERDICT_STATISTICS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(healthy_runs_are_called_healthy),
        scratch_test(a_slow_momentum_leaves_stale_statistics),
        scratch_test(a_norm_batch_of_one_is_depended_on),
        scratch_test(imported_weights_tell_their_norm_batch),
        scratch_test(imported_weights_tell_of_sorted_batches),
        scratch_test(imported_weights_tell_of_small_batches),
        scratch_test(fine_tuning_on_small_batches_is_never_healthy),
        scratch_test(sound_imported_weights_are_healthy_only_on_their_own_classes),
        scratch_test(another_net_or_normalisation_gets_no_repair),
        scratch_test(the_batches_of_an_import_can_be_stated),
        scratch_test(a_net_file_is_trusted_and_its_remedies_run),
        scratch_test(the_size_of_training_is_found),
        scratch_test(the_order_of_channels_is_found),
        scratch_test(the_groups_of_bare_weights_are_found),
        scratch_test(lack_of_evidence_is_not_health),
        scratch_test(a_slow_momentum_is_no_fault_by_default),
        scratch_test(the_ladder_leaves_out_what_cannot_run),
        scratch_test(pretrained_weights_keep_their_batch_norm),
        scratch_test(batches_of_one_class_are_depended_on),
        scratch_test(brighter_images_are_a_shift),
        scratch_test(prepared_sets_on_two_scales_are_a_shift),
        scratch_test(few_examples_are_overfitted),
        scratch_test(scores_are_those_of_eval_on_any_ranks),
        scratch_test(every_norm_gets_the_kinds_that_it_has),
        cmocka_unit_test(the_pattern_of_drift_tells_the_cause),
        cmocka_unit_test(a_gap_between_unlike_sets_is_a_shift),
        cmocka_unit_test(frozen_statistics_and_augmentation_are_no_faults),
        cmocka_unit_test(beside_batch_dependence_a_shift_needs_unlike_sets),
        cmocka_unit_test(a_ladder_that_is_best_at_two_shows_small_batches),
        cmocka_unit_test(a_small_gain_counts_if_the_loss_falls_too),
        cmocka_unit_test(a_gain_must_pass_the_noise_and_the_floor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
