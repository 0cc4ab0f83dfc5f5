/* Net files as a user meets them: printed, trained, resumed and mistyped. */
#include "support/support.h"

#include <stdio.h>

#define EVERY_KIND SOURCE_DIR "/tests/models/every-kind.yaml"
#define HEAD "- {kind: adaptive_avg_pool}\n- {name: fc, kind: linear, out_features: classes}\n"
#define CONV "- {name: a, kind: conv, out_channels: 4, kernel_size: 3}\n"

static void write_config(void) {
    write_text("c.yaml", "batch: {per_device: 2, devices: 2}\n"
                         "data.train: synthetic\n"
                         "data.synthetic: {examples: 8, size: 33, classes: 3}\n"
                         "optim.lr: 0.01\n"
                         "train.steps: 3\n"
                         "run.threads: 1\n");
}

static void assert_same_tensors(const char *run, const char *other_run) {
    run_expecting(0,
                  "python3 -c \"import h5py, sys; a, b = map(h5py.File, sys.argv[1:]); "
                  "assert all(list(a[g]) == list(b[g]) and all((a[g][k][()] == b[g][k][()]).all() "
                  "for k in a[g]) for g in ('parameters', 'buffers') if g in a)\" "
                  "%s/checkpoint.h5 %s/checkpoint.h5",
                  run, other_run);
}

static void a_printed_model_trains_to_the_same_bits(void **state) {
    (void)state;
    static const char *const MODELS[] = {
        "model.arch=resnet8 model.dropout=0.2 model.drop_path=0.3",
        "model.arch=resnet14 model.width=0.25 norm.type=none",
        "model.arch=resnet18d model.width=0.125 model.decoder=unet",
        "model.arch=mobilenetv3_small_100 model.width=0.25", "model.arch=mlp"};
    write_config();
    for (int i = 0; i < (int)(sizeof MODELS / sizeof *MODELS); i++) {
        run_expecting(0, "rm -rf a b; cohort explain c.yaml --net %s > net.yaml", MODELS[i]);
        run_expecting(0, "cohort explain c.yaml --net model.net=net.yaml | cmp - net.yaml");
        run_expecting(0, "cohort train c.yaml run.dir=a %s", MODELS[i]);
        run_expecting(0, "cohort train c.yaml run.dir=b model.net=net.yaml");
        assert_same_tensors("a", "b");
    }
}

static void a_run_keeps_its_net(void **state) {
    (void)state;
    write_config();
    run_expecting(0,
                  "cp " EVERY_KIND " n.yaml; cohort train c.yaml model.net=n.yaml run.dir=whole");
    run_expecting(75, "cohort train c.yaml model.net=n.yaml run.dir=parts run.stop_after_steps=1");
    run_expecting(0, "sed -i 's/eps: 0.02/eps: 0.03/' n.yaml");
    assert_contains(run_expecting(2, "cohort train c.yaml model.net=n.yaml run.dir=parts")->err,
                    "model.net");
    run_expecting(0, "rm n.yaml; cohort train parts/config.yaml run.stop_after_steps=none");
    assert_same_tensors("whole", "parts");
    run_expecting(0, "cohort eval parts/checkpoint.h5 data.val=synthetic");
}

static void a_layer_keeps_its_eps_and_momentum_unless_the_config_sets_them(void **state) {
    (void)state;
    write_config();
    write_text("own.yaml", CONV "- {name: bn, kind: norm, eps: 0.5, momentum: 0.7}\n" HEAD);
    write_text("plain.yaml", CONV "- {name: bn, kind: norm}\n" HEAD);
    run_expecting(0, "cohort train c.yaml run.dir=a model.net=own.yaml");
    run_expecting(
        0, "cohort train c.yaml run.dir=b model.net=plain.yaml norm.eps=0.5 norm.momentum=0.7");
    assert_same_tensors("a", "b");
    run_expecting(
        0, "cohort train c.yaml run.dir=c model.net=own.yaml norm.eps=1e-5 norm.momentum=0.1");
    run_expecting(0, "cohort train c.yaml run.dir=d model.net=plain.yaml");
    assert_same_tensors("c", "d");
}

static void model_dropout_replaces_a_files_rate(void **state) {
    (void)state;
    write_config();
    write_text("own.yaml", CONV "- {kind: dropout, p: 0.9}\n" HEAD);
    write_text("plain.yaml", CONV HEAD);
    run_expecting(0, "cohort train c.yaml run.dir=a model.net=own.yaml model.dropout=0");
    run_expecting(0, "cohort train c.yaml run.dir=b model.net=plain.yaml");
    assert_same_tensors("a", "b");
}

static void a_config_finds_the_net_beside_it(void **state) {
    (void)state;
    write_config();
    run_expecting(0, "mkdir far; (cat c.yaml; echo 'model.net: n.yaml') > far/c.yaml");
    write_text("far/n.yaml", CONV HEAD);
    assert_contains(run_expecting(0, "cohort explain far/c.yaml --net")->out, "name: a,");
    assert_contains(run_expecting(2, "cohort explain far/c.yaml model.net=n.yaml")->err, "n.yaml");
    write_text("n.yaml", "- {name: near, kind: conv, out_channels: 4, kernel_size: 3}\n" HEAD);
    assert_contains(run_expecting(0, "cohort explain far/c.yaml --net")->out, "name: near,");
}

static void dct_filters_are_the_cosine_basis_and_its_negative(void **state) {
    (void)state;
    write_config();
    write_text("n.yaml",
               "- {name: a, kind: conv, out_channels: 48, kernel_size: [2, 4], init: dct, "
               "gain: 2}\n" HEAD);
    run_expecting(0, "cohort train c.yaml model.net=n.yaml model.freeze=a run.dir=run");
    run_expecting(0,
                  "python3 -c \"import h5py, numpy as n\n"
                  "def basis(size):\n"
                  "  b = n.cos(n.pi * n.outer(range(size), n.arange(size) + 0.5) / size)\n"
                  "  return b / n.linalg.norm(b, axis=1, keepdims=True)\n"
                  "b = 2 * n.kron(basis(3), n.kron(basis(2), basis(4)))\n"
                  "w = h5py.File('run/checkpoint.h5')['parameters/a.weight'][()].reshape(48, 24)\n"
                  "assert abs(w[::2] - b).max() < 1e-6 and (w[1::2] == -w[::2]).all()\"");
}

static void standardising_needs_a_convolution(void **state) {
    (void)state;
    static const char TRAIN[] = "cohort train c.yaml model.net=n.yaml batch.per_device=2";
    write_config();
    write_text("n.yaml", "- {name: bn, kind: norm}\n" HEAD);
    assert_contains(run_expecting(2, "%s model.standardize_weights=true", TRAIN)->err,
                    "model.standardize_weights is true, but the net has no convolution");
    assert_contains(run_expecting(0, "%s", TRAIN)->err, "norm.type=group\n");
}

static void a_bad_flag_of_an_augmentation_gets_no_range(void **state) {
    (void)state;
    write_config();
    const char *command = "cohort explain c.yaml 'data.augment=[{flip: {alternate: 2}}]'";
    assert_contains(run_expecting(2, "%s", command)->err, "takes true or false, not '2'");
}

static void a_bad_file_gets_its_line_and_layer(void **state) {
    (void)state;
    static const char *const CASES[][2] = {
        {"", "n.yaml:1: a net file needs `layers:`"},
        {CONV "- {kind: rleu}\n" HEAD, "did you mean relu?"},
        {CONV CONV HEAD, "n.yaml:2: a is already the name of the layer on line 1"},
        {CONV "- {kind: add, inputs: [a, b]}\n" HEAD, "n.yaml:2: no layer above is named 'b'"},
        {CONV "- {kind: add, inputs: [a, input]}\n" HEAD,
         "n.yaml:2: layer add_2 gets 4×31×31 from a and 3×33×33 from input"},
        {CONV "- {kind: concat, inputs: [a, input]}\n" HEAD, "equal heights and widths"},
        {CONV "- {kind: relu, inputs: input}\n" HEAD, "n.yaml:1: no layer reads a"},
        {CONV "- {kind: norm}\n" HEAD, "n.yaml:2: a norm layer has tensors, so give it a name"},
        {CONV "- {name: b, kind: norm, affine: false, gain: 2}\n" HEAD, "no weight for its gain"},
        {CONV "- {kind: max_pool}\n" HEAD, "lacks kernel_size"},
        {CONV "- {kind: max_pool, kernel_size: 40}\n" HEAD, "leaves it no output"},
        {CONV "- {kind: resize, scale_factor: 500}\n- {kind: resize, scale_factor: 500}\n" HEAD,
         "over the limit"},
        {CONV "- {name: b, kind: conv, out_channels: 4, kernel_size: 1, groups: 3}\n" HEAD,
         "n.yaml:2: layer b gets 4×31×31 from a, but its 3 groups"},
        {CONV "- {name: b, kind: linear, in_features: 4}\n" HEAD, "Cohort works that out"},
        {CONV "- {name: a.weight, kind: scale}\n" HEAD, "a tensor of the layer on line 1"},
        {CONV "- {kind: flatten}\n- {name: fc, kind: linear, out_features: 7}\n",
         "gives 7 outputs for 3 classes"},
        {"- {name: a, kind: conv, out_channels: classes, kernel_size: 3}\n",
         "gives logits of 31×31 for images of 33×33"},
    };
    write_config();
    for (int i = 0; i < (int)(sizeof CASES / sizeof *CASES); i++) {
        write_text("n.yaml", CASES[i][0]);
        assert_contains(run_expecting(2, "cohort train c.yaml model.net=n.yaml")->err, CASES[i][1]);
    }
    run_expecting(0, "yes -- '- {kind: relu}' | head -n 4001 > n.yaml");
    assert_contains(run_expecting(2, "cohort explain c.yaml model.net=n.yaml")->err,
                    "limit of 4000");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_printed_model_trains_to_the_same_bits),
        scratch_test(a_run_keeps_its_net),
        scratch_test(standardising_needs_a_convolution),
        scratch_test(a_bad_flag_of_an_augmentation_gets_no_range),
        scratch_test(a_layer_keeps_its_eps_and_momentum_unless_the_config_sets_them),
        scratch_test(model_dropout_replaces_a_files_rate),
        scratch_test(a_config_finds_the_net_beside_it),
        scratch_test(dct_filters_are_the_cosine_basis_and_its_negative),
        scratch_test(a_bad_file_gets_its_line_and_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
