/* Training a U-Net as a user does. test_reference.c holds its numbers against PyTorch's. */
#include "runs.h"

#include "base/memory.h"

#include <stdlib.h>

#define ENCODER "model.arch=resnet18 'model.blocks=[1,1,1,1]' model.width=0.125 "
#define UNET ENCODER "model.decoder=unet "
#define VARIED                                                                       \
    "data.size=34 'data.augment=[scale,crop,rotate,flip,color_jitter]' loss.dice=1 " \
    "loss.class_weights=balanced model.dropout=0.1 data.val=synthetic "

static void write_config(void) {
    write_text("c.yaml", "batch: {per_device: 2, devices: 2}\n"
                         "data.train: synthetic\n"
                         "data.synthetic: {examples: 8, size: [33, 47], classes: 3}\n"
                         "optim.lr: 0.01\n"
                         "train.steps: 4\n"
                         "run: {dir: run, threads: 1, log_every: 1}\n");
}

static double result_of(const char *dir, const char *key) {
    char *path = format_text("%s/result.json", dir);
    json_t *result = read_json(path);
    double value = number_in(result, key);
    json_decref(result);
    free(path);
    return value;
}

static void it_learns_to_segment(void **state) {
    (void)state;
    write_config();
    run_expecting(0, "cohort train c.yaml " UNET "model.width=0.25 train.steps=100 "
                     "optim.type=adamw data.synthetic.examples=32 batch.devices=1 "
                     "data.val=synthetic eval.every=100");
    assert_true(result_of("run", "miou") > 70); /* guessing gives 20 */
}

static void a_resumed_run_has_the_same_bits(void **state) {
    (void)state;
    write_config();
    const char *train = "mpirun -np 2 cohort train c.yaml " UNET VARIED
                        "norm.type=sync run.precision=bf16 batch.accumulate=2";
    run_expecting(0, "%s run.dir=whole", train);
    run_expecting(75, "%s run.stop_after_steps=3", train);
    run_expecting(0, "%s", train);
    assert_near(runs_difference("run", "whole"), 0, 0);
    assert_near(result_of("run", "miou"), result_of("whole", "miou"), 0);
}

static void any_rank_count_and_chunk_size_train_alike(void **state) {
    (void)state;
    write_config();
    const char *const KEYS[] = {"norm.type=renorm norm.decoder=sync norm.sync_devices=2",
                                "norm.type=frn loss.average_over=device"};
    for (int i = 0; i < COUNT_OF(KEYS); i++) {
        const char *train = "cohort-f64 train c.yaml " UNET VARIED "batch.devices=4 train.steps=2";
        run_expecting(0, "rm -rf one run; %s %s run.dir=one", train, KEYS[i]);
        run_expecting(0, "mpirun -np 3 %s %s run.max_resident=1", train, KEYS[i]);
        assert_near(runs_difference("run", "one"), 0, 1e-9);
        assert_near(result_of("run", "miou"), result_of("one", "miou"), 1e-9);
    }
}

static void bf16_gives_nearly_the_same_loss_in_every_form(void **state) {
    (void)state;
    write_config();
    const char *const FORMS[] = {"", "model.arch=resnet50d model.preact=true norm.type=group",
                                 "model.arch=resnext50_32x4d norm.type=none model.dropout=0.2"};
    for (int i = 0; i < COUNT_OF(FORMS); i++) {
        const char *train = "cohort train c.yaml " UNET "train.steps=2 data.val=synthetic";
        run_expecting(0, "rm -rf full run; %s %s run.dir=full", train, FORMS[i]);
        run_expecting(0, "%s %s run.precision=bf16", train, FORMS[i]);
        double loss = result_of("full", "loss");
        assert_near(result_of("run", "loss"), loss, 0.02 * loss);
        assert_true(result_of("run", "loss") != loss);
    }
}

/* Two masks with 1 and 9 counted pixels. The head alone makes the logits, and its bias gives class
 * 0 the loss 2 and class 1 the loss 1. */
static void step_and_device_averages_have_their_worked_values(void **state) {
    (void)state;
    write_config();
    run_expecting(0, "cohort-f64 train c.yaml " UNET "norm.type=layer train.steps=1");
    write_text("make.py", "import h5py, numpy as np\n"
                          "with h5py.File('run/checkpoint.h5', 'r+') as f:\n"
                          "    f['parameters/segmentation_head.0.weight'][...] = 0\n"
                          "    p = np.exp([-2, -1])\n"
                          "    f['parameters/segmentation_head.0.bias'][...] = "
                          "np.log([*p, 1 - p.sum()])\n"
                          "masks = np.full((2, 9, 9), 255, 'u1')\n"
                          "masks[0, 0, 0], masks[1, 0] = 0, 1\n"
                          "with h5py.File('set.h5', 'w') as f:\n"
                          "    f.update(images=np.zeros((2, 9, 9, 3), 'u1'), labels=masks)\n");
    run_expecting(0, "python make.py");
    const char *train =
        "cohort-f64 train /dev/null model.init=run/checkpoint.h5 model.classes=3 "
        "data.train=set.h5 batch.per_device=1 batch.accumulate=2 train.steps=1 --force";
    run_expecting(0, "%s run.dir=step && %s run.dir=device loss.average_over=device", train, train);
    assert_near(result_of("step", "train_loss"), 1.1, 1e-12);
    assert_near(result_of("device", "train_loss"), 1.5, 1e-12);
}

static void a_classifier_fills_the_encoder_alone(void **state) {
    (void)state;
    write_config();
    run_expecting(0, "cohort train c.yaml " ENCODER "run.dir=classifier");
    const char *train = "cohort train c.yaml model.init=classifier/checkpoint.h5 norm.type=frozen "
                        "model.decoder=unet optim.pretrained_lr_scale=0";
    const char *said = run_expecting(0, "%s run.dir=whole", train)->err;
    assert_contains(said, "the decoder starts fresh");
    assert_contains(said, "norm.decoder=group");
    run_expecting(75, "%s run.stop_after_steps=1", train);
    const char *fresh = "decoder.blocks.0.conv1.0.weight";
    double early = first_value("run/checkpoint.h5", fresh);
    run_expecting(0, "%s", train);
    assert_near(runs_difference("run", "whole"), 0, 0);
    assert_true(first_value("run/checkpoint.h5", fresh) != early);
    assert_near(first_value("run/checkpoint.h5", "encoder.layer4.0.conv2.weight"),
                first_value("classifier/checkpoint.h5", "layer4.0.conv2.weight"), 0);
    assert_near(first_value("run/checkpoint.h5", "encoder.bn1.running_var"),
                first_value("classifier/checkpoint.h5", "bn1.running_var"), 0);
    run_expecting(0, "cohort train run/config.yaml run.dir=again");
    assert_near(runs_difference("run", "again"), 0, 0);
}

static double evaluated_loss(const char *checkpoint) {
    json_t *scores =
        parse_json(run_expecting(0,
                                 "cohort eval %s data.val=synthetic data.synthetic.examples=2 "
                                 "data.synthetic.classes=3 --json",
                                 checkpoint)
                       ->out);
    double loss = number_in(scores, "loss");
    json_decref(scores);
    return loss;
}

/* The plain HDF5 file has no config, so that the model must be read off its tensors. */
static void weights_come_back_with_or_without_their_config(void **state) {
    (void)state;
    write_config();
    run_expecting(0, "cohort train c.yaml " UNET
                     "norm.decoder=rms data.synthetic.size=32 eval.stats=running "
                     "'data.mean=[0.5]' 'data.std=[0.2]'");
    write_text("bare.py",
               "import h5py\n"
               "with h5py.File('run/checkpoint.h5') as f, h5py.File('bare.h5', 'w') as b:\n"
               "    for group in ('parameters', 'buffers'):\n"
               "        for name, tensor in f[group].items():\n"
               "            b[f'{group}/module.{name}'] = tensor[()]\n");
    run_expecting(0, "cohort export run/checkpoint.h5 w.safetensors && python bare.py && "
                     "cohort import w.safetensors a.h5 && "
                     "cohort import bare.h5 b.h5 'data.mean=[0.5]' 'data.std=[0.2]'");
    double loss = evaluated_loss("run/checkpoint.h5");
    assert_near(evaluated_loss("a.h5"), loss, 0);
    assert_near(evaluated_loss("b.h5"), loss, 0);
    assert_contains(run_expecting(0, "cohort train c.yaml model.init=w.safetensors run.dir=more "
                                     "data.synthetic.classes=4 train.steps=1")
                        ->err,
                    "segmentation_head starts fresh");
}

static void what_makes_no_sense_with_masks_is_refused(void **state) {
    (void)state;
    write_config();
    static const char *const CASES[][2] = {
        {UNET "'data.augment=[mixup]'", "no sense with masks"},
        {UNET "'data.augment=[flip,cutmix]'", "no sense with masks"},
        {UNET "data.order=balanced", "a mask has many"},
        {"model.arch=resnet20 model.decoder=unet", "needs an encoder with four stages"},
        {UNET "'model.blocks=[1,0,1,1]'", "at least one block"},
        {ENCODER "eval.best_by=miou data.val=synthetic", "needs masks"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        assert_contains(run_expecting(2, "cohort train c.yaml %s", CASES[i][0])->err, CASES[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(it_learns_to_segment),
        scratch_test(a_resumed_run_has_the_same_bits),
        scratch_test(any_rank_count_and_chunk_size_train_alike),
        scratch_test(bf16_gives_nearly_the_same_loss_in_every_form),
        scratch_test(step_and_device_averages_have_their_worked_values),
        scratch_test(a_classifier_fills_the_encoder_alone),
        scratch_test(weights_come_back_with_or_without_their_config),
        scratch_test(what_makes_no_sense_with_masks_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
