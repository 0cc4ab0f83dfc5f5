/* Net files at their limits, and keys and commands on nets that are unlike the built-in ones. */
#include "base/types.h"
#include "support/support.h"

#define HEAD "- {kind: adaptive_avg_pool}\n- {name: fc, kind: linear, out_features: classes}\n"
#define CONV "- {name: a, kind: conv, out_channels: 4, kernel_size: 3}\n"

static void write_config(void) {
    write_text("c.yaml", "batch: {per_device: 2, devices: 1}\n"
                         "data.train: synthetic\n"
                         "data.synthetic: {examples: 4, size: 8, classes: 3}\n"
                         "train.steps: 2\n"
                         "run.threads: 1\n");
}

static void every_convnet_trains_in_bf16(void **state) {
    (void)state;
    static const char *const MODELS[] = {"model.net=n.yaml",
                                         "model.arch=mobilenetv3_small_100 model.width=0.25"};
    write_config();
    write_text("n.yaml", CONV HEAD);
    for (int i = 0; i < COUNT_OF(MODELS); i++)
        run_expecting(0,
                      "cohort train c.yaml run.precision=bf16 run.dir=%1$d %2$s && "
                      "grep 'precision: bf16' %1$d/config.yaml",
                      i, MODELS[i]);
}

/* 3,998 convolutions, whose names have this many bytes, and a head. */
static void write_longest_net(int name_bytes) {
    write_text("head", HEAD);
    run_expecting(0,
                  "seq -f '- {name: c%%0%d.0f, kind: conv, out_channels: 1, kernel_size: [1, 3], "
                  "stride: [1, 2], padding: [0, 1], dilation: [2, 1], bias: false}' 3998 | "
                  "cat - head > n.yaml",
                  name_bytes - 1);
}

static void the_longest_net_fits_its_run_and_checkpoint(void **state) {
    (void)state;
    write_config();
    write_longest_net(40);
    run_expecting(75, "cohort train c.yaml model.net=n.yaml run.dir=run run.stop_after_steps=1");
    run_expecting(0, "cohort explain run/config.yaml --net | grep -c kind: | grep -x 4000");
    run_expecting(0, "cohort inspect run/checkpoint.h5");
    write_longest_net(120);
    assert_contains(run_expecting(2, "cohort train c.yaml model.net=n.yaml")->err,
                    "n.yaml:1: written out, the net is over the limit");
}

static void a_weight_too_large_to_count_is_refused(void **state) {
    (void)state;
    write_config();
    write_text("n.yaml", CONV "- {kind: resize, size: 8192}\n- {kind: flatten}\n"
                              "- {name: b, kind: conv, out_channels: 1048576, kernel_size: 512, "
                              "padding: 256, stride: 2}\n" HEAD);
    assert_contains(run_expecting(2, "cohort explain c.yaml model.net=n.yaml")->err,
                    "n.yaml:4: layer b gets 268435456×1×1 from flatten_3, and its weight is over");
}

static void norm_eps_stays_with_a_run_whose_norms_are_all_fixed(void **state) {
    (void)state;
    write_config();
    write_text("n.yaml", CONV "- {name: gn, kind: norm, type: group}\n" HEAD);
    const Outcome *outcome = run_expecting(
        0, "cohort train c.yaml model.net=n.yaml norm.eps=0.5 norm.momentum=0.5 run.dir=run");
    assert_contains(outcome->err, "norm.momentum has no effect");
    run_expecting(0, "grep 'eps: 0.5' run/config.yaml");
}

/* Each net's features are its input, and other layers run after its head. */
static void features_are_the_heads_inputs_in_pytorchs_order(void **state) {
    (void)state;
    static const char *const NETS[] = {
        "- {kind: flatten}\n- {name: fc, kind: linear, out_features: 1}\n",
        "- {name: fc, kind: conv, out_channels: 2, kernel_size: 1}\n"
        "- {kind: resize, scale_factor: 2}\n- {kind: relu}\n- {kind: adaptive_avg_pool}\n"};
    write_config();
    write_text("i.ppm", "P3 2 1 255 255 0 0 255 255 0\n");
    for (int i = 0; i < COUNT_OF(NETS); i++) {
        write_text("n.yaml", NETS[i]);
        run_expecting(0,
                      "cohort train c.yaml model.net=n.yaml data.synthetic.classes=2 run.dir=%d "
                      "data.synthetic.size=[1,2] data.mean=0 data.std=1",
                      i);
        run_expecting(0,
                      "for p in fp32 bf16; do cohort predict %d/checkpoint.h5 i.ppm --features "
                      "run.precision=$p | grep ',1,1,0,1,0,0$' || exit 1; done",
                      i);
    }
}

static void a_frozen_norm_needs_no_counter_beside_one_that_counts(void **state) {
    (void)state;
    write_config();
    write_text("n.yaml", CONV "- {name: frozen, kind: norm, type: frozen}\n"
                              "- {name: bn, kind: norm}\n" HEAD);
    run_expecting(0, "cohort train c.yaml model.net=n.yaml run.dir=run && "
                     "cohort export run/checkpoint.h5 w.safetensors && "
                     "cohort export run/checkpoint.h5 folded.safetensors --fold && "
                     "grep -a bn.num_batches_tracked w.safetensors >/dev/null && "
                     "! grep -a frozen.num_batches_tracked w.safetensors >/dev/null && "
                     "cohort import w.safetensors back.h5");
}

static void a_tensor_cannot_take_a_name_that_its_file_needs(void **state) {
    (void)state;
    write_config();
    write_text("n.yaml", CONV "- {name: input, kind: shift}\n- {name: logits, kind: scale}\n" HEAD);
    run_expecting(0, "cohort train c.yaml model.net=n.yaml run.dir=run && "
                     "cohort export run/checkpoint.h5 n.onnx && python -c "
                     "\"import onnx; onnx.checker.check_model('n.onnx', full_check=True)\"");
    write_text("n.yaml", CONV "- {name: __metadata__, kind: shift}\n" HEAD);
    assert_contains(run_expecting(2, "cohort explain c.yaml model.net=n.yaml")->err, "reserves");
}

static void a_long_flag_does_not_run_into_its_help(void **state) {
    (void)state;
    run_expecting(0, "cohort predict --help | grep -e '--probabilities '");
}

static void groups_that_do_not_fit_get_their_line(void **state) {
    (void)state;
    write_config();
    write_text("n.yaml", CONV "- {name: gn, kind: norm, type: group, num_groups: 3}\n" HEAD);
    assert_contains(run_expecting(2, "cohort explain c.yaml model.net=n.yaml")->err,
                    "n.yaml:2: layer gn gets 4×6×6 from a, but its num_groups");
}

static void padding_makes_a_vector_a_map_again(void **state) {
    (void)state;
    write_config();
    write_text("n.yaml", "- {kind: adaptive_avg_pool}\n- {kind: pad, padding: 1}\n"
                         "- {name: fc, kind: linear, out_features: classes}\n"
                         "- {kind: adaptive_max_pool}\n");
    assert_contains(run_expecting(0, "cohort explain c.yaml model.net=n.yaml")->out,
                    " 12 parameters");
}

static void a_net_that_fits_only_its_own_size_predicts_masks(void **state) {
    (void)state;
    write_config();
    write_text("n.yaml", "- {name: a, kind: conv, out_channels: classes, kernel_size: 1}\n"
                         "- {kind: resize, size: [1, 2]}\n");
    write_text("i.ppm", "P3 2 1 255 255 0 0 255 255 0\n");
    run_expecting(0,
                  "cohort train c.yaml model.net=n.yaml data.synthetic.size=[1,2] run.dir=run && "
                  "cohort predict run/checkpoint.h5 i.ppm --out masks");
}

static void im2col_adds_a_transposed_convolutions_gradient(void **state) {
    (void)state;
    write_config();
    write_text("n.yaml", CONV "- {name: b, kind: conv_transpose, out_channels: 4, kernel_size: 1}\n"
                              "- {kind: concat, inputs: [a, b]}\n" HEAD);
    run_expecting(0, "for isa in im2col portable; do cohort train c.yaml model.net=n.yaml "
                     "run.isa=$isa run.dir=$isa || exit 1; done; python -c \"import h5py; "
                     "a, b = (h5py.File(f + '/checkpoint.h5')['parameters/a.weight'][()] "
                     "for f in ('im2col', 'portable')); assert abs(a - b).max() < 1e-5\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_convnet_trains_in_bf16),
        scratch_test(the_longest_net_fits_its_run_and_checkpoint),
        scratch_test(a_weight_too_large_to_count_is_refused),
        scratch_test(norm_eps_stays_with_a_run_whose_norms_are_all_fixed),
        scratch_test(a_frozen_norm_needs_no_counter_beside_one_that_counts),
        scratch_test(a_tensor_cannot_take_a_name_that_its_file_needs),
        scratch_test(a_long_flag_does_not_run_into_its_help),
        scratch_test(groups_that_do_not_fit_get_their_line),
        scratch_test(padding_makes_a_vector_a_map_again),
        scratch_test(features_are_the_heads_inputs_in_pytorchs_order),
        scratch_test(a_net_that_fits_only_its_own_size_predicts_masks),
        scratch_test(im2col_adds_a_transposed_convolutions_gradient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
