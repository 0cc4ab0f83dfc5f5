/* A ResNet without norms has a bias before its classifier, which a U-Net on it lacks. */
#include "support/support.h"

#define UNET "model.decoder=unet "

static void train(const char *dir, const char *keys) {
    write_text("c.yaml", "model: {arch: resnet18, blocks: [1, 1, 1, 1], width: 0.125}\n"
                         "norm.type: none\n"
                         "batch: {per_device: 2, devices: 1}\n"
                         "data.train: synthetic\n"
                         "data.synthetic: {examples: 4, size: 32, classes: 3}\n"
                         "optim.lr: 0.001\n"
                         "train.steps: 1\n"
                         "run.threads: 1\n");
    run_expecting(0, "cohort train c.yaml run.dir=%s %s", dir, keys);
}

static void the_export_of_a_unet_can_be_imported(void **state) {
    (void)state;
    train("unet", UNET);
    run_expecting(0, "cohort export unet/checkpoint.h5 w.safetensors");
    run_expecting(0, "cohort import w.safetensors again.h5");
}

static void either_kind_of_model_starts_the_other(void **state) {
    (void)state;
    train("first", "");
    train("unet", UNET "model.init=first/checkpoint.h5");
    train("last", "model.decoder=none model.init=unet/checkpoint.h5");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_export_of_a_unet_can_be_imported),
        scratch_test(either_kind_of_model_starts_the_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
