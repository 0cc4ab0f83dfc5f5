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

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_convnet_trains_in_bf16),
        scratch_test(the_longest_net_fits_its_run_and_checkpoint),
        scratch_test(a_weight_too_large_to_count_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
