/* timm's mobile nets as bare files and hub folders. scripts/dev/check_agreement.py compares their
 * logits with timm's own. */
#include "support/support.h"

#include "base/arena.h"
#include "io/weights/checkpoint.h"

#define TRAIN "cohort train c.yaml "
#define NORMALISED " data.mean=0.5 data.std=0.25"

/* Writes hub/model.safetensors, with nothing of Cohort's in it. */
static void write_bare(const char *keys) {
    write_text("c.yaml", "data.train: synthetic\nrun.threads: 1\nbatch.per_device: 2\n"
                         "data.synthetic: {examples: 4, classes: 3, size: 33}\ntrain.steps: 1\n");
    run_expecting(0,
                  "mkdir -p hub; rm -rf a; " TRAIN "run.dir=a model.width=0.5 %s && "
                  "cohort export a/checkpoint.h5 a.safetensors",
                  keys);
    SCOPED(arrays_free) Arrays tensors = {0};
    assert_int_equal(safetensors_read("a.safetensors", &tensors, &(json_t *){NULL}, &(Error){0}),
                     STATUS_OK);
    assert_int_equal(safetensors_write("hub/model.safetensors", &tensors,
                                       arena_keep_json(json_object()), &(Error){0}),
                     STATUS_OK);
}

static void a_folder_says_which_variant_it_is(void **state) {
    (void)state;
    write_bare("model.arch=mobilenetv3_small_100");
    assert_contains(run_expecting(2, "cohort import hub/model.safetensors b.h5" NORMALISED)->err,
                    "its tf_ variant has the same tensors");
    const Outcome *bare = run_expecting(
        0, "cohort import hub/model.safetensors b.h5 model.arch=mobilenetv3_small_100" NORMALISED);
    assert_contains(bare->out, "mobilenetv3_small_100, 3 classes");
    write_text("hub/config.json", "{\"architecture\": \"mobilenetv3_small_050\"}");
    assert_string_equal(run_expecting(0, "cohort import hub b.h5" NORMALISED)->err,
                        "cohort: hub: recognised model.width=0.5\n");
    const char *variants[] = {
        "\"tf_mobilenetv3_small_100\"",
        "\"mobilenetv3_rw\"",
        "\"mobilenetv3_small_100\", \"model_args\": {\"act_layer\": \"relu\"}",
        "\"mobilenetv3_small_100\", \"model_args\": {\"bn_eps\": 0.001}",
        "\"mobilenetv3_small_100\", \"model_args\": {\"pad_type\": \"same\"}",
    };
    for (int i = 0; i < COUNT_OF(variants); i++) {
        write_text("hub/config.json", arena_text("{\"architecture\": %s}", variants[i]));
        assert_contains(run_expecting(2, "cohort import hub b.h5" NORMALISED)->err, "cohort.save");
    }
}

static void a_classifier_and_a_unet_start_each_other(void **state) {
    (void)state;
    write_bare("model.arch=efficientnet_b0");
    assert_contains(run_expecting(0, TRAIN "model.init=hub model.decoder=unet run.dir=unet "
                                           "model.reset=[encoder.model.blocks.6]" NORMALISED)
                        ->err,
                    "fills the encoder");
    write_bare("model.arch=efficientnet_b0 model.decoder=unet");
    assert_contains(
        run_expecting(0, "cohort import hub b.h5 model.arch=efficientnet_b0" NORMALISED)->err,
        "model.decoder=unet");
    assert_contains(run_expecting(0, TRAIN "model.init=b.h5 model.decoder=none run.dir=back")->err,
                    "classifier starts fresh");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_folder_says_which_variant_it_is),
        scratch_test(a_classifier_and_a_unet_start_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
